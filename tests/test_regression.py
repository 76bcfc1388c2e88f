import numpy as np
import pytest
from support import numbers
from support.numbers import problem, sample
from support.tables import csv_text

import gpu_gp
from gpu_gp import InputError, Primitive
from gpu_gp.fitting import samples

QUICK = {"seed": 1, "generations": 20, "population": 300}


def noisy(rows, seed=0):
    X, noise = sample(rows, 3, seed), np.random.default_rng(seed + 1).normal(0, 0.1, rows)
    return X, X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + noise


def test_constants_are_fitted_on_every_backend(backend):
    x = sample(40, 1)[:, 0]
    table, start = problem(x, 3 * np.sin(1.7 * x + 0.4) - 2), "sin(1.5*x0 + 0.6)"
    result = gpu_gp.run(
        table, backend=backend, start_from=start, generations=1, population=20, seed=1
    )
    assert (result.formula, result.solved) == ("3*sin(1.7*x0 + 0.4) - 2", True)


@pytest.mark.parametrize("loss", ["mse", "mae"])
def test_a_noisy_run_works_on_every_backend(backend, loss):
    result = gpu_gp.run(
        problem(*noisy(300)), backend=backend, loss=loss, **QUICK | {"population": 60}
    )
    assert result.r2 > 0.95


@pytest.mark.parametrize(
    "truth",
    [
        lambda a, b, c: a * b**2 / (4 * np.pi * c),
        lambda a, b, c: a * np.exp(-b / c),
        lambda a, b, c: 1 / (1 / a + b / c),
        lambda a, b, c: np.sqrt(a**2 + b * c),
        lambda a, b, c: a * np.cos(b) - 2.5 * c,
    ],
)
def test_exact_formulas_hold_far_from_the_rows(truth):
    X, far = sample(300, 3), sample(100, 3, 1, 3, 9)
    result = gpu_gp.run(problem(X, truth(*X.T)), seed=1, generations=300)
    assert (result.solved, result.stop_reason) == (True, "target") and result.size <= 12
    np.testing.assert_allclose(result.model.predict(far), truth(*far.T), 1e-9)


@pytest.mark.parametrize(
    ("x", "truth"),
    [
        (np.linspace(1e5, 2e5, 30), lambda x: 1e-13 * x**2),
        (np.linspace(1, 5, 30), lambda x: 1e20 * x + 3e20),
        (1700000000.0 + np.arange(1, 4), lambda x: x - 1700000000),
        (np.linspace(0, 10, 100), lambda x: 1e4 * x + 0.01 * np.sin(x)),
    ],
)
def test_extreme_scales_are_right_by_default_and_in_the_text(x, truth):
    table = problem(x, truth(x))
    result = gpu_gp.run(table, seed=1, generations=200)
    for text in result.program, result.formula:
        outputs = gpu_gp.Evaluator(table, "numpy").outputs(text)[0]
        assert abs(outputs - truth(x)).max() <= 1e-6 * min(
            np.ptp(truth(x)), max(1, 1e-6 * truth(x).max())
        )
    assert result.loss == pytest.approx(np.mean((result.model.predict(x) - truth(x)) ** 2), 1e-9, 0)


@pytest.mark.parametrize("X", [[[1], [2], [3]], [[5, 6]], [[4], [4]]])
def test_a_target_with_no_variance_gives_its_value(X):
    result = gpu_gp.run(gpu_gp.Problem.from_arrays(X, [7] * len(X)))
    assert (result.program, result.loss, result.r2, result.solved) == ("7.0", 0, 1, True)


@pytest.mark.parametrize("seed", range(4))
def test_fifty_rows_are_not_overfitted(seed):
    X = sample(50, 5, seed)
    fresh = sample(500, 5, 9)
    noise = np.random.default_rng(seed).normal(size=50)
    result = gpu_gp.run(problem(X, 3 * X[:, 0] + noise), seed=1, generations=100)
    assert np.mean((result.model.predict(fresh) - 3 * fresh[:, 0]) ** 2) < 0.4


@pytest.mark.parametrize("rows", [3, 10, 1000])
def test_an_exact_line_has_round_numbers(rows):
    x = np.arange(rows) + 1.0
    assert gpu_gp.run(problem(x, 2 * x + 1), seed=1).formula == "2*x0 + 1"


def test_four_noisy_rows_are_not_interpolated():
    result = gpu_gp.run(problem([1, 2, 3, 7], [2, 4.1, 6, 14]), seed=1, generations=100)
    assert not result.solved and result.model.predict([[20]]) == pytest.approx([40], 0.02)


def test_a_files_rounding_is_not_fitted():
    X = sample(300, 3)
    table = np.char.mod("%.6g", np.c_[X, 9.81 * X[:, 0] ** 2 / X[:, 1]]).astype(float)
    result = gpu_gp.run(problem(table[:, :3], table[:, 3]), seed=1, generations=60)
    assert result.size == 6 and float(result.formula.split("*")[0]) == pytest.approx(9.81, 1e-6)


def test_a_few_wild_rows_earn_no_nodes():
    X = sample(200, 4)
    y = 5 * X[:, 0] + np.random.default_rng(1).normal(0, 0.01, 200) + 4 * (np.arange(200) < 2)
    fresh = sample(2000, 4, 2)
    model = gpu_gp.run(problem(X, y), seed=1, generations=150).model
    assert abs(model.predict(fresh) - 5 * fresh[:, 0]).max() < 0.3


def test_a_wide_table_does_as_well_as_a_linear_fit():
    X, slopes = sample(600, 80), np.random.default_rng(1).normal(size=80)
    y = X @ slopes + np.random.default_rng(2).normal(size=600)
    assert gpu_gp.run(problem(X, y), holdout=0.25, **QUICK).test["r2"] > 0.92


def test_the_front_trades_loss_for_size_and_holds_the_choice():
    table = problem(*noisy(200))
    result = gpu_gp.run(table, **QUICK)
    sizes, losses, programs = (
        [x[key] for x in result.front] for key in ("size", "loss", "program")
    )
    assert sizes == sorted(set(sizes)) and losses == sorted(losses, reverse=True) and len(sizes) > 3
    assert losses == pytest.approx(gpu_gp.Evaluator(table, precision="float64").losses(programs))
    assert [each["program"] for each in result.front if each["chosen"]] == [result.program]


def test_a_seed_repeats_on_any_threads_and_in_any_row_order():
    X, y = noisy(400)
    runs = [
        gpu_gp.run(problem(X[::step], y[::step]), threads=n, **QUICK)
        for n, step in [(1, 1), (2, -1)]
    ]
    assert runs[0].program == runs[1].program


def test_the_choice_is_finite_on_rows_that_the_search_never_saw(monkeypatch):
    monkeypatch.setattr(samples, "MOST_ROWS", 100)
    x = sample(5000, 1)[:, 0]
    y, x[1234] = np.log(x), -1
    result = gpu_gp.run(problem(x, y), **QUICK)
    assert np.isfinite(result.model.predict(x)).all() and result.r2 > 0.8


@pytest.mark.parametrize("preset", ["auto", "koza", "deap"])
@pytest.mark.parametrize("limits", [{"max_nodes": 1}, {"max_nodes": 9}, {"max_depth": 3}])
def test_limits_and_functions_are_kept(preset, limits):
    result = gpu_gp.run(problem(*noisy(100)), preset=preset, functions="sub,cos", **limits | QUICK)
    assert result.size <= limits.get("max_nodes", 99) and result.depth <= limits.get(
        "max_depth", 99
    )
    assert set(filter(str.isalpha, result.tree.nodes)) <= {"sub", "cos", "add", "mul"}


def test_the_textbook_preset_returns_the_best_ever_seen(backend):
    x = np.linspace(-1, 1, 20)
    options = {"elitism": False, "mutation_rate": 1, "generations": 8, "population": 200, "seed": 1}
    result = gpu_gp.run(problem(x, x**3 + x), preset="koza", backend=backend, **options)
    assert result.loss == pytest.approx(
        min(row.population.minimum for row in result.history), 1e-4, 1e-9
    )


def is_well_typed(tree):
    stack = []
    for name in tree.nodes:
        count = numbers.ARITIES.get(name, 0)
        wanted = {"if": "bnn", "and": "bb", "not": "b"}.get(name, "n" * count)
        if "".join(stack[len(stack) - count :]) != wanted:
            return False
        stack[len(stack) - count :] = ["b" if name in ("gt", "lt", "and", "not") else "n"]
    return stack == ["n"]


@pytest.mark.parametrize("preset", ["auto", "koza"])
def test_every_tree_bred_is_well_typed(preset):
    seen, X = [], sample(100, 2)

    def pick(population, count, rng):
        seen.extend(population[at] for at in range(len(population)))
        return gpu_gp.double_tournament(population, count, rng)

    table = problem(X, np.where(X[:, 0] > 2, X[:, 1], -1) + sample(100, 1, 5)[:, 0] / 9)
    gpu_gp.run(table, preset=preset, functions="add,mul,gt,lt,and,not,if", selection=pick, **QUICK)
    assert all(map(is_well_typed, seen)) and sum("if" in tree.nodes for tree in seen) > 50


def test_a_threshold_is_found():
    X = sample(200, 3)
    y = np.where(X[:, 0] > 2, X[:, 1] * X[:, 2], -X[:, 1])
    result = gpu_gp.run(problem(X, y), functions="add,sub,mul,gt,if", seed=1, generations=300)
    assert result.solved and "if" in result.tree.nodes


def test_an_own_primitive_is_used_and_kept_in_the_config(tmp_path):
    x = np.linspace(-4, 4, 60)
    own, table = Primitive("softsign", "a / (1 + max(a, -a))"), problem(x, 2 * x / (1 + abs(x)))
    result = gpu_gp.run(table, functions=["add", own], out=tmp_path, **QUICK)
    assert result.formula == "2*softsign(x0)"
    assert gpu_gp.run(table, config=tmp_path / "config.toml").program == result.program
    assert gpu_gp.load(tmp_path).predict([[3.0]]).tolist() == [1.5]


def test_an_own_loss_sets_the_constants():
    x = sample(300, 1)[:, 0]
    y = 2 * x + np.random.default_rng(1).uniform(0, 1, 300)

    def ninth_decile(outputs, targets):
        return np.maximum(0.9 * (targets - outputs), 0.1 * (outputs - targets)).mean()

    result = gpu_gp.run(problem(x, y), loss=ninth_decile, **QUICK)
    predicted = result.model.predict(x)
    assert np.mean(predicted >= y) == pytest.approx(0.9, abs=0.03)
    assert result.loss == ninth_decile(predicted, y)


def test_absolute_error_shrugs_off_outliers():
    x = sample(100, 1)[:, 0]
    model = gpu_gp.run(
        problem(x, 2 * x + 1 + 30 * (np.arange(100) < 10)), loss="mae", **QUICK
    ).model
    np.testing.assert_allclose(model.predict(x), 2 * x + 1, 0.01)


def test_an_own_loss_of_another_scale_still_allows_curves():
    x = sample(200, 1)[:, 0]
    y = 1000 * (4 + np.sin(3 * x) + np.random.default_rng(1).normal(0, 0.1, 200))
    result = gpu_gp.run(problem(x, y), loss=lambda f, y: np.mean((f / y - 1) ** 2), **QUICK)
    assert result.r2 > 0.95


def test_simplifying_brings_in_no_other_function():
    x = sample(50, 1)[:, 0]
    result = gpu_gp.run(problem(x, 2 / x + 1), functions="inv", **QUICK)
    assert result.solved and "div" not in result.program


def test_an_own_mutation_breeds_formulas():
    X = sample(50, 2)
    result = gpu_gp.run(problem(X, X[:, 0] * X[:, 1] ** 2), mutation=gpu_gp.wrap_mutation, **QUICK)
    assert result.r2 > 0.9999


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"loss": "log_loss"}, "takes the loss mse or mae"),
        ({"loss": lambda outputs, targets: -1}, "one number of at least 0"),
        ({"loss": lambda outputs, targets: np.nan}, "not finite for a constant"),
        ({"parsimony": 1}, "parsimony is for method tree, not formula"),
        ({"selection": "lexicase", "method": "formula"}, "is for method tree"),
        ({"start_from": "abs(x0)"}, "add it to functions"),
        ({"start_from": "if(x0, 1, 2)", "functions": "if"}, "a number where it takes a Boolean"),
        ({"test": "mux6"}, "the test is a boolean problem"),
    ],
)
def test_bad_options_name_the_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        gpu_gp.run(problem(*noisy(20)), generations=0, **options)


def test_numeric_options_on_a_boolean_problem_are_refused(refusal):
    for option in ["--functions", "and,add"], ["--loss", "mae"], ["--task", "regression"]:
        assert " for " in refusal("run", "mux6", *option)


def test_run_eval_and_predict_agree(cli, record, file, tmp_path):
    X, y = noisy(80)
    path = file("t.csv", csv_text(["a b", "a_b", "rate %", "y"], np.c_[X, y]))
    result = record("run", path, "--generations", 10, "--test", path, "--out", tmp_path / "run")
    for program in tmp_path / "run", result["program"], result["formula"]:
        assert record("eval", path, program)["loss"] == result["loss"] == result["test"]["loss"]
    reordered = file("new.csv", csv_text(["rate %", "a_b", "a b"], X[:, ::-1]))
    header, *cells = cli("predict", tmp_path / "run", reordered).stdout.split()
    assert header == "y" and np.mean((np.float64(cells) - y) ** 2) == pytest.approx(result["loss"])
    short = file("short.csv", csv_text(["rate %", "a_b"], X[:, :2]))
    assert "no column 'a b'" in cli("predict", tmp_path / "run", short).stderr
    invalid = record("eval", path, "-log(-a_b)")
    assert (invalid["loss"], invalid["r2"], invalid["solved"]) == (None, None, False)


def test_the_front_and_the_formula_are_shown_in_the_users_names(cli, file):
    X = sample(30, 2)
    shown = cli(
        "run",
        file("t.csv", csv_text(["mass", "top speed", "E"], np.c_[X, X[:, 0] * X[:, 1] ** 2 / 2])),
    )
    assert 'E = 0.5*mass*"top speed"^2' in shown.stdout and "nodes  mse" in shown.stdout
