import pytest
from hypothesis import given, strategies
from support import oracle
from support.tables import textbook_multiplexer

import gpu_gp
from gpu_gp.problems.builtin import even_parity, multiplexer
from gpu_gp.programs.tree import Forest
from gpu_gp.simplify.simplifier import simplify

INPUTS = ("d0", "d1", "d2", "d3", "d4")


def simplified(problem, text, functions):
    return simplify(Forest.read(text, problem.vocabulary, ["out"]), problem, functions).trees[0]


@pytest.mark.parametrize("inputs", [5, 30], ids=["as-table", "as-diagram"])
@given(oracle.trees(INPUTS, 80), strategies.sets(strategies.sampled_from(list(oracle.FUNCTIONS))))
def test_the_result_is_equivalent_no_larger_and_within_the_functions(inputs, tree, more):
    problem = even_parity(inputs)
    original = Forest.read(oracle.text(tree), problem.vocabulary, ["out"]).trees[0]
    allowed = set(original.nodes).difference(INPUTS) | more
    result = simplified(problem, oracle.text(tree), allowed)
    assert len(result) <= len(original) and set(result.nodes) <= {*allowed, *INPUTS}
    parsed = oracle.parse(str(result))
    assert all(oracle.value(parsed, c) == oracle.value(tree, c) for c in oracle.all_cases(INPUTS))


@pytest.mark.parametrize(
    ("text", "functions", "size"),
    [
        (oracle.MUX11, "if", 22),
        ("or(and(a0, d1), and(not(a0), d0))", "and or not if", 4),
        ("or(and(a0, d1), and(not(a0), d0))", "and or not", 8),
        ("and(d0, not(d0))", "and not false", 1),
        ("and(d0, not(d0))", "and not", 4),
        ("nand(nand(d0, d0), nand(d0, d0))", "nand", 1),
        pytest.param("not(" * 1501 + "d0" + ")" * 1501, "not", 2, id="deep"),
    ],
)
def test_known_sizes(text, functions, size):
    assert len(simplified(multiplexer(3), text, functions.split())) == size


def test_a_padded_wide_multiplexer_comes_back_to_the_textbook_size():
    tree = textbook_multiplexer(7)
    padded = f"if(d5, or({tree}, and(d9, not(d5))), and({tree}, or(a1, not(d5))))"
    assert len(simplified(multiplexer(7), padded, ["and", "or", "not", "if"])) == 382


def test_published_presets_keep_the_evolved_tree():
    result = gpu_gp.run("mux11", seed=2)
    assert result.program == result.history[-1].program == result.model.program
    assert result.size == result.evolved_size > result.simplified_size == 22
