import itertools
import math

import numpy as np
import pytest
from deap import gp
from hypothesis import given, settings
from scipy import special
from support import numbers
from support.numbers import problem, sample

from gpu_gp import Evaluator, InputError, Primitive, Problem

PRECISIONS = pytest.mark.parametrize("precision", ["float32", "float64"])
# Tables hold only finite numbers, so programs make the others.
SPELLED = [
    {"inf": "div(1, 0)", "-inf": "div(-1, 0)", "nan": "div(0, 0)"}.get(str(x), str(x))
    for x in numbers.SPECIAL
]


@PRECISIONS
def test_every_primitive_at_the_special_values(backend, precision):
    texts, expected, dtype = [], [], np.dtype(precision).type
    for name, arity in numbers.ARITIES.items():
        for picks in itertools.product(range(len(SPELLED)), repeat=arity):
            texts.append(f"{name}({', '.join(SPELLED[at] for at in picks)})")
            operands = (float(dtype(numbers.SPECIAL[at])) for at in picks)
            expected.append(numbers.value((name, *operands), {}))
    found = Evaluator(problem([1, 2]), backend, precision=precision).outputs(texts)[:, 0]
    with np.errstate(over="ignore"):
        is_right = np.isclose(found, dtype(expected), 4 * np.finfo(dtype).eps, 0, equal_nan=True)
    assert not [(texts[at], found[at], expected[at]) for at in np.flatnonzero(~is_right)]


@PRECISIONS
def test_functions_are_right_to_a_few_units_in_the_last_place(backend, precision):
    rng, dtype = np.random.default_rng(1), np.dtype(precision).type
    x = dtype(rng.normal(size=4000) * 10 ** rng.uniform(-8, 8, 4000))
    x[:1000] = rng.uniform(-80, 80, 1000)
    evaluator, wide = Evaluator(problem(x), backend, precision=precision), x.astype(np.longdouble)
    with np.errstate(all="ignore"):
        names = "sin", "cos", "tan", "atan", "tanh", "exp"
        truths = {f"{name}(x0)": getattr(np, name)(wide) for name in names}
        truths["erf(x0)"] = special.erf(x.astype(float))
        truths |= {"log(abs(x0))": np.log(abs(wide)), "pow(x0, -3)": wide**-3}
        for found, truth in zip(evaluator.outputs(list(truths)), truths.values(), strict=True):
            is_normal = (abs(truth) > np.finfo(dtype).tiny) & (abs(truth) < np.finfo(dtype).max)
            assert (abs(found - truth) / np.spacing(abs(dtype(truth))))[is_normal].max() < 5


@settings(max_examples=60)
@given(numbers.trees(["x0", "x1"], [*numbers.SMOOTH, "min", "if", "abs"]))
def test_random_trees_match_the_oracle(backend, tree):
    X, y = sample(37, 2), np.arange(37.0)
    evaluator, text = Evaluator(problem(X, y), backend, precision="float64"), numbers.text(tree)
    expected = np.array([numbers.value(tree, {"x0": a, "x1": b}) for a, b in X.tolist()])
    np.testing.assert_allclose(evaluator.outputs(text)[0], expected, 1e-7, 1e-12)
    with np.errstate(all="ignore"):
        loss = np.mean((expected - y) ** 2)
    assert evaluator.losses(text)[0] == pytest.approx(loss if loss < np.inf else np.inf, 1e-6)


@pytest.mark.parametrize("rows", [1, 10, 33, 257, 513, 40_000])
def test_losses_with_weights_on_any_number_of_rows(backend, rows):
    x, y, weights = sample(rows, 3).T
    for loss, errors in ("mse", (2 * x - y) ** 2), ("mae", abs(2 * x - y)):
        evaluator = Evaluator(problem(x, y, weights=weights), backend, loss=loss)
        assert evaluator.losses("2*x0")[0] == pytest.approx(
            np.average(errors, weights=weights), 1e-5
        )
    np.testing.assert_array_equal(evaluator.outputs(["x0", "2.5"]), [x, np.full(rows, 2.5)])


def test_log_loss_takes_log_odds_and_never_overflows(backend):
    evaluator = Evaluator(Problem.from_arrays([[-1.5], [2.0]], ["no", "yes"]), backend)
    right = (math.log1p(math.exp(-1.5)) + math.log1p(math.exp(-2))) / 2
    assert evaluator.losses(["x0", "0", "-1000*x0"]) == pytest.approx([right, math.log(2), 1750])


def test_division_is_plain(backend):
    assert Evaluator(problem([[2e-4, 5e-4]]), backend).outputs("x0/x1")[0, 0] == 0.4


def test_an_invalid_program_ranks_last_and_no_operator_hides_it(backend):
    evaluator = Evaluator(problem([1000, -1], [0, 0]), backend)
    invalid = ["exp(x0) - exp(x0)", "max(sqrt(x0), 0)", "max(0, sqrt(x0))", "sqrt(x0) > 1", "1/0"]
    assert evaluator.losses(invalid).tolist() == [np.inf] * 5
    assert evaluator.losses("if(x0 > 0, sqrt(x0), 0)")[0] == pytest.approx(500)


def test_a_row_of_no_weight_is_absent(backend):
    evaluator = Evaluator(problem([0, 1, 2], [9, 1, 1], weights=[0, 1, 1]), backend)
    assert (evaluator.cases, evaluator.losses("1/x0")[0]) == (2, 0.125)


def test_float64_takes_over_where_float32_would_mislead(backend):
    stamps = Evaluator(problem([1700000001, 1700000002, 1700000003], [1, 2, 3]), backend)
    assert stamps.losses(["x0 - 1700000000", "x0 - 1699999999"]).tolist() == pytest.approx([0, 1])
    x = sample(50, 1)[:, 0]
    losses = Evaluator(problem(x, x * x), backend).losses(["x0^2", "log(exp(100*x0))^2/1e4 + 1"])
    assert losses.tolist() == [0, pytest.approx(1)]


def test_threads_do_not_change_a_sum():
    table = problem(sample(50_000, 2), sample(50_000, 1, 1)[:, 0])
    texts = [f"sin({k}*x0)/x1" for k in range(50)]
    one, two = (Evaluator(table, "cpu", threads=count).losses(texts) for count in (1, 2))
    assert one.tolist() == two.tolist()


@pytest.mark.parametrize("arrange", [np.asfortranarray, np.int16, lambda x: x.repeat(2, 0)[::2]])
def test_any_kind_of_array_reads_the_same(backend, arrange):
    X = np.arange(12.0).reshape(4, 3)
    evaluator = Evaluator(Problem.from_arrays(arrange(X), arrange(X[:, 0])), backend)
    assert evaluator.losses(["x0", "x2"]).tolist() == [0, 4]


def test_a_deep_program_and_many_programs(backend):
    evaluator = Evaluator(problem([2, 3], [2, 3]), backend)
    lopsided = "add(mul(x0, 0), " * 1500 + "x0" + ")" * 1500
    assert evaluator.losses(["neg(" * 1500 + "x0" + ")" * 1500, lopsided]).tolist() == [0, 0]
    if backend != "numpy":
        programs = evaluator.pack(["x0 + 1", "x0 + 2"]).only(np.arange(66_000) % 2)
        assert evaluator.losses(programs).tolist() == [1, 4] * 33_000


def test_own_primitives_nest_without_running_an_argument_twice(backend):
    own = [Primitive("softsign", "a / (1 + abs(a))"), "pick=(b + 2)*(b - 3) if a > 1.5 else c"]
    (x, z), evaluator = sample(9, 2).T, Evaluator(problem(sample(9, 2)), backend, functions=own)
    texts = ["softsign(" * 50 + "x0" + ")" * 50, "sin(x1)*pick(x0*1, x1 + 1, softsign(-x0)) + 7"]
    picked = np.where(x > 1.5, (z + 3) * (z - 2), -x / (1 + x))
    np.testing.assert_allclose(evaluator.outputs(texts), [x / (1 + 50 * x), np.sin(z) * picked + 7])
    assert evaluator.pack(texts[0]).lengths[0] < 250


@pytest.mark.parametrize(
    ("name", "formula", "cause"),
    [
        ("sin", "a", "a plain name of its own"),
        ("f", "x + 1", "unknown input 'x'"),
        ("f", "2", "must use a, b or c"),
        ("f", "__import__('os')", "unknown function"),
    ],
)
def test_a_bad_primitive_names_the_cause(name, formula, cause):
    with pytest.raises(InputError, match=cause):
        Primitive(name, formula)


def test_an_own_loss_gets_outputs_and_targets(backend):
    evaluator = Evaluator(problem([1, 2], [1, 5]), backend, loss=lambda f, y: abs(f - y).max())
    assert evaluator.losses(["x0", "log(-x0)"]).tolist() == [3, np.inf]


def test_programs_packed_for_another_problem_are_refused(backend):
    narrow, wide = (Evaluator(problem(sample(4, columns)), backend) for columns in (1, 3))
    for programs in wide.pack("x2"), Evaluator("mux6", backend).pack("a0"):
        with pytest.raises(InputError, match=r"pack .* again"):
            narrow.losses(programs)
    programs = narrow.pack("x0 + 1 + 2")
    with pytest.raises(InputError, match="pack it again"):
        narrow.losses(programs._replace(constants=programs.constants[:, :1]))


def test_deap_trees_bring_their_numbers():
    primitives = gp.PrimitiveSet("main", 1)
    primitives.addPrimitive(np.multiply, 2, name="mul")
    tree = gp.PrimitiveTree.from_string("mul(-2.5, ARG0)", primitives)
    assert Evaluator(problem([2, 4])).outputs([tree]).tolist() == [[-5, -10]]
