"""Every operation in the table, through the parts that the random trees of other tests may miss."""

from itertools import permutations, product

import numpy as np
import pytest
from support import numbers, oracle
from support.tables import all_rows, pla_text

import gpu_gp
from gpu_gp import Evaluator, Tree
from gpu_gp.backends.cpu_bits import _selection_masks
from gpu_gp.models.user_programs import forest_for
from gpu_gp.primitives import FUNCTIONS, GATES, OPERATIONS, Operation
from gpu_gp.problems.builtin import even_parity
from gpu_gp.programs.computing import compute
from gpu_gp.programs.infix import infix
from gpu_gp.programs.tree import Forest
from gpu_gp.simplify.algebra import simplify_formula
from gpu_gp.simplify.simplifier import simplify

BITS = ("d0", "d1", "d2")
X = numbers.sample(40, 3, low=-2, high=2)
ROWS = [{"x0": a, "x1": b, "x2": c} for a, b, c in X.tolist()]
TABLE = numbers.problem(X)


def call(name, *operands):
    return name, *operands[: numbers.ARITIES[name]]


def values(tree):
    return np.array([numbers.value(tree, row) for row in ROWS])


def test_the_oracles_cover_every_operation():
    assert {name: OPERATIONS[at].arity for name, at in FUNCTIONS.items()} == numbers.ARITIES
    assert oracle.FUNCTIONS.keys() == GATES.keys()


@pytest.mark.parametrize("name", oracle.FUNCTIONS)
def test_a_gate_takes_inputs_and_results_in_any_order(backend, name):
    operands = [*BITS, "true", ("not", "d0"), ("xor", "d1", "d2"), ("maj", *BITS)]
    trees = [call(name, *each) for each in product(operands, repeat=numbers.ARITIES[name])]
    expected = [[oracle.value(tree, case) for case in oracle.all_cases(BITS)] for tree in trees]
    assert Evaluator("parity3", backend).outputs(map(oracle.text, trees)).tolist() == expected


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_each_operation_takes_columns_and_results(backend, precision):
    orders = [("x0", "x1", "x2"), (("neg", "x2"), ("neg", "x0"), ("neg", "x1"))]
    trees = [call(name, *operands) for name in numbers.FUNCTIONS for operands in orders]
    found = Evaluator(TABLE, backend, precision=precision).outputs(map(numbers.text, trees))
    tolerance = 300 * np.finfo(precision).eps
    np.testing.assert_allclose(found, list(map(values, trees)), tolerance, tolerance)


@pytest.mark.parametrize("arity", [1, 2, 3])
def test_a_new_gate_can_have_any_truth_table(arity):
    """The cpu backend's masks, and the order of a netlist's operands, follow from that table."""
    rows = list(product((0, 1), repeat=arity))
    for outputs in product((0, 1), repeat=len(rows)):
        table = dict(zip(rows, outputs, strict=True))
        literals = (zip("abc", row, strict=False) for row in rows if table[row])
        cubes = [" & ".join(x if bit else f"~{x}" for x, bit in cube) for cube in literals]
        gate = Operation("new", "b" * arity, "b", "", " | ".join(cubes) or "a & ~a")
        commutes = all(table[row] == table[other] for row in rows for other in permutations(row))
        assert gate.is_symmetric == commutes
        m = _selection_masks(gate)
        for row in rows:
            a, b, c, *_ = *row, row[-1], row[-1]
            usual = b & m[0] ^ m[1] if a else c & m[2] ^ m[3]
            further = c & (b & m[4] ^ m[5]) if a else b & (c & m[6] ^ m[7])
            assert (usual ^ further * m[8]) & 1 == table[row]


@pytest.mark.parametrize("inputs", [3, 30], ids=["as-table", "as-diagram"])
@pytest.mark.parametrize("name", oracle.FUNCTIONS)
def test_a_circuit_with_a_gate_is_simplified(name, inputs):
    problem, gate = even_parity(inputs), call(name, "d2", "d0", "d1")
    padded = Forest.read(oracle.text(("and", gate, gate)), problem.vocabulary, ["out"])
    (tree,) = simplify(padded, problem, ["and", name]).trees
    assert len(tree) == len(gate)
    assert oracle.errors(oracle.parse(str(tree)), BITS, lambda x: oracle.value(gate, x)) == 0


@pytest.mark.parametrize("name", oracle.FUNCTIONS)
def test_a_gate_is_proved_and_its_opposite_refuted(record, file, name):
    gate, names = call(name, "x02", "x00", "x01"), ["x00", "x01", "x02"]
    ones = [row for row in all_rows(3) if oracle.value(gate, dict(zip(names, row, strict=True)))]
    cubes = [f"{''.join(map(str, row))}{'-' * 37} 1" for row in ones]
    path = file("wide.pla", "\n".join([".i 40", ".o 1", *cubes]))
    assert record("eval", path, oracle.text(gate))["proved"]
    needle = "".join(f"and(x{at:02}, " for at in range(3, 39)) + "x39" + ")" * 36
    case = record("eval", path, f"xor({needle}, {oracle.text(gate)})")["counterexample"]["inputs"]
    assert list(case.values())[3:] == [1] * 37


@pytest.mark.parametrize("name", numbers.FUNCTIONS)
def test_a_formula_keeps_its_values_as_infix_as_a_gene_and_when_simplified(name):
    one = call(name, ("mul", -1.5, "x0"), ("sub", "x1", "x2"), "x2")
    other = call(name, "x2", "x1", ("neg", "x0"))
    nested = "sub", ("add", one, one), other
    tree, expected = Tree.read(numbers.text(nested), TABLE.vocabulary), values(nested)
    is_defined = np.isfinite(expected)
    for each in Tree.read(infix(tree), tree.vocabulary), simplify_formula(tree, FUNCTIONS, True):
        np.testing.assert_allclose(compute(each, X.T, 40)[is_defined], expected[is_defined], 1e-9)
    gene = forest_for(TABLE, f"{name}.x2.x0.x1").trees[0]
    np.testing.assert_allclose(compute(gene, X.T, 40), values(call(name, "x2", "x0", "x1")))


@pytest.mark.parametrize("method", ["tree", "gep"])
def test_a_full_adder_is_found_in_xnor_and_majority_gates(file, method):
    path = file("adder.pla", pla_text(3, 2, int.bit_count))
    linking = {"linking": "maj", "genes": 3} if method == "gep" else {}
    result = gpu_gp.run(path, method=method, functions="xnor,maj", seed=1, **linking)
    assert result.proved and "maj" in result.program
    assert (result.model.predict(all_rows(3)) @ [2, 1] == all_rows(3).sum(axis=1)).all()


@pytest.mark.parametrize("method", ["formula", "gep"])
@pytest.mark.parametrize("name", ["tan", "atan", "erf"])
def test_a_search_finds_a_formula_in_a_function_that_is_no_default(method, name):
    problem = numbers.problem(X, values(("mul", (name, "x0"), "x1")))
    options = {"functions": f"add,mul,{name}", "population": 50, "generations": 100, "seed": 1}
    result = gpu_gp.run(problem, method=method, **options)
    assert result.solved and f"{name}(x0)" in result.program


@pytest.mark.parametrize("method", ["tree", "gep"])
def test_a_users_formula_is_no_gate_even_under_a_gates_name(refusal, method):
    words = "run", "mux6", "--method", method, "--functions", "and,maj=a + b + c"
    assert "function 'maj' is for numbers" in refusal(*words)
