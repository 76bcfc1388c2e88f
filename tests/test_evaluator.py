import operator
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from deap import gp
from hypothesis import given, strategies
from support import oracle

from gpu_gp import Evaluator, InputError, Problem
from gpu_gp.backends.choice import named_backend
from gpu_gp.problems.cases import cases_of
from gpu_gp.programs.packed import SLOTS, unpack

MUX6 = ("a0", "a1", "d0", "d1", "d2", "d3")


def test_published_vectors(backend):
    assert Evaluator("mux11", backend).losses(["d0", oracle.MUX11]).tolist() == [2048 - 1152, 0]


@pytest.mark.parametrize(
    ("program", "column"),
    [
        ("false", "00000000"),
        ("true", "11111111"),
        ("d2", "00001111"),
        ("not(d0)", "10101010"),
        ("and(d0, d1)", "00010001"),
        ("or(d0, d1)", "01110111"),
        ("xor(d0, d1)", "01100110"),
        ("nand(d0, d1)", "11101110"),
        ("nor(d0, d1)", "10001000"),
        ("xnor(d0, d1)", "10011001"),
        ("maj(d0, d1, d2)", "00010111"),
        ("if(d0, d1, d2)", "00011011"),
    ],
)
def test_each_primitive_has_its_truth_table(backend, program, column):
    assert Evaluator("parity3", backend).outputs([program])[0].tolist() == [
        c == "1" for c in column
    ]


@given(strategies.lists(oracle.trees(MUX6), min_size=1, max_size=6))
def test_any_tree_agrees_with_the_oracle(backend, trees):
    evaluator = Evaluator("mux6", backend)
    programs = evaluator.pack(map(oracle.text, trees))
    answers = [[oracle.value(tree, case) for case in oracle.all_cases(MUX6)] for tree in trees]
    assert evaluator.outputs(programs).tolist() == answers
    errors = [oracle.errors(tree, MUX6, oracle.multiplexer) for tree in trees]
    assert evaluator.losses(programs).tolist() == errors


@pytest.mark.parametrize("rows", [1, 65, 8192, 70_001])
def test_matches_are_counted_by_class(backend, rows):
    a, b, target, care = np.random.default_rng(rows).random((4, rows)) < [
        [0.5],
        [0.9],
        [0.3],
        [0.9],
    ]
    targets, cares = np.c_[target, [True] * rows], np.c_[care, [True] * rows]
    programs = Evaluator("parity2", "cpu").pack(["and(d0, not(d1))", "true", "true"])
    programs.targets[2] = 1
    counts = named_backend(backend, 2).matches(programs, cases_of(np.c_[a, b], targets, cares))
    expected = [[(x & care & ~target).sum(), (x & care & target).sum()] for x in (a & ~b, True)]
    assert counts.tolist() == [*expected, [0, rows]]


@pytest.mark.parametrize("inputs", [2, 5, 6, 7, 11, 13, 14, 20])
def test_padding_never_counts(backend, inputs):
    evaluator = Evaluator(f"parity{inputs}", backend)
    exact = "true"
    for i in range(inputs):
        exact = f"xor(d{i}, {exact})"
    losses = evaluator.losses([exact, f"not({exact})", "true"])
    assert losses.tolist() == [0, 2**inputs, 2 ** (inputs - 1)]
    top = evaluator.outputs([f"d{inputs - 1}"])[0]
    assert np.array_equal(top, np.arange(2**inputs) >= 2 ** (inputs - 1))


def test_mux20_selects_the_addressed_bit(backend):
    level = [f"d{i}" for i in range(16)]
    for bit in range(4):
        level = [f"if(a{bit}, {level[i + 1]}, {level[i]})" for i in range(0, len(level), 2)]
    assert Evaluator("mux20", backend).losses([*level, "d5"]).tolist() == [0, 15 * 2**15]


def test_deep_nesting_needs_no_recursion(backend):
    programs = ["not(" * count + oracle.MUX11 + ")" * count for count in (1500, 20_001)]
    assert Evaluator("mux11", backend).losses(programs).tolist() == [0, 2048]


@pytest.mark.parametrize("levels", [14, 15, 16, 30, 31, 32, 33, 62, 63, 150])
@pytest.mark.parametrize("seed", range(3))
def test_trees_at_and_past_the_slots_of_left_to_right_order(backend, levels, seed):
    rng, tree = random.Random(seed), "d0"
    for _ in range(levels):
        sibling, other = (("not", rng.choice(MUX6)) for _ in range(2))
        shapes = [("xor", sibling, tree), ("if", sibling, other, tree), ("xor", "a1", tree)]
        tree = rng.choice([*shapes, ("if", other, tree, "d2")] if seed == 2 else shapes[seed:][:1])
    evaluator = Evaluator("mux6", backend)
    programs = evaluator.pack([oracle.text(tree)])
    assert max(unpack(int(e))[1] for e in programs.entries[0, : programs.lengths[0]]) < SLOTS
    answers = [oracle.value(tree, case) for case in oracle.all_cases(MUX6)]
    assert evaluator.outputs(programs)[0].tolist() == answers


def test_more_programs_than_sixteen_bits_count(backend):
    evaluator = Evaluator("mux3", backend)
    tokens = np.resize([evaluator.tokens[name] for name in ("a0", "d0", "true")], (70_002, 1))
    programs = evaluator.pack_postfix(tokens, np.ones(70_002, int))
    assert evaluator.losses(programs).tolist() == [4, 2, 4] * 23_334


def test_no_programs(backend):
    evaluator = Evaluator("mux6", backend)
    assert (evaluator.losses([]).shape, evaluator.outputs([]).shape) == ((0,), (0, 64))


def test_callers_may_share_an_evaluator(backend):
    evaluator = Evaluator("mux11", backend)
    batches = [["d0"] * count + [oracle.MUX11] for count in range(1, 40)]
    with ThreadPoolExecutor(4) as pool:
        for batch, losses in zip(batches, pool.map(evaluator.losses, batches), strict=True):
            assert losses.tolist() == [896] * (len(batch) - 1) + [0]


@pytest.mark.parametrize("arrange", [np.asfortranarray, np.uint8, lambda x: x.repeat(2, 0)[::2]])
def test_any_array_layout_reads_the_same(backend, arrange):
    evaluator = Evaluator("mux3", backend)
    rows = [["a0", "d1", "d0", "if"], ["d0", "not", "if", "if"]]
    tokens = np.array([[evaluator.tokens[name] for name in row] for row in rows])
    assert evaluator.losses(evaluator.pack_postfix(arrange(tokens), [4, 2])).tolist() == [0, 6]


@pytest.mark.parametrize("row", ["d0 d1", "d0 and", "not d0", "d0 and d1", "d0 nothing"])
def test_malformed_postfix_is_refused(row):
    evaluator = Evaluator("mux3", "cpu")
    tokens = [evaluator.tokens.get(name, 2**16 + 66) for name in row.split()]
    with pytest.raises(InputError, match="row 1 "):
        evaluator.pack_postfix([[evaluator.tokens["d0"]] * len(tokens), tokens], [1, len(tokens)])


def test_programs_of_a_wider_problem_are_refused(backend):
    programs = Evaluator("mux11", "cpu").pack(["d0", "d7"])
    with pytest.raises(InputError, match="program 1 does not fit"):
        Evaluator("mux6", backend).losses(programs)


def test_deap_trees_score_as_deap_compiles_them():
    primitives = gp.PrimitiveSet("main", 6, "IN")
    for function, arity in (operator.and_, 2), (operator.or_, 2), (operator.not_, 1):
        primitives.addPrimitive(function, arity)
    primitives.addPrimitive(operator.xor, 2)
    primitives.addPrimitive(oracle.FUNCTIONS["if"], 3, name="if_then_else")
    primitives.addTerminal(1)
    primitives.addTerminal(False)
    primitives.renameArguments(IN0="first")
    random.seed(1)
    trees = [gp.PrimitiveTree(gp.genHalfAndHalf(primitives, 0, 4)) for _ in range(100)]
    functions = [gp.compile(tree, primitives) for tree in trees]
    answers = [[bool(f(*case.values())) for case in oracle.all_cases(MUX6)] for f in functions]
    assert Evaluator("mux6", "cpu").outputs(trees).tolist() == answers


def test_renamed_deap_arguments_are_bound_by_name(caplog):
    primitives = gp.PrimitiveSet("main", 3)
    primitives.addPrimitive(operator.and_, 2)
    primitives.renameArguments(ARG0="d3", ARG1="A0", ARG2="other")
    trees = [gp.PrimitiveTree.from_string(x, primitives) for x in ("and_(d3, A0)", "other")]
    evaluator = Evaluator("mux6", "cpu")
    assert (evaluator.outputs(trees) == evaluator.outputs(["and(d3, a0)", "d0"])).all()
    assert caplog.messages == ["No input is called 'other', so DEAP's ARG2 is read as d0."]


def test_renamed_deap_arguments_among_numbers():
    primitives = gp.PrimitiveSet("main", 2)
    primitives.addPrimitive(operator.sub, 2)
    primitives.renameArguments(ARG0="x1", ARG1="x0")
    tree = gp.PrimitiveTree.from_string("sub(x1, x0)", primitives)
    problem = Problem.from_arrays([[1.5, 10], [2, 30], [4, 20]], [0.5, 1, 7])
    assert Evaluator(problem).outputs([tree]).tolist() == [[8.5, 28, 16]]
