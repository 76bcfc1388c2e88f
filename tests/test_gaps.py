import numpy as np
import pytest

import gpu_gp

QUICK = {"seed": 1, "generations": 30, "population": 500}


def with_gaps(target_where_empty, rows=300):
    X = np.random.default_rng(1).uniform(1, 5, (rows, 3))
    y, is_empty = X[:, 0] * X[:, 1] ** 2, np.arange(rows) % 10 == 0
    y[is_empty] = target_where_empty(X[is_empty], np.median(X[~is_empty, 0]))
    X[is_empty, 0] = np.nan
    return X, y


@pytest.mark.parametrize("loss", ["mse", "mae"])
def test_a_few_empty_cells_leave_the_formula_of_the_clean_table(loss):
    X, y = with_gaps(lambda X, _: X[:, 0] * X[:, 1] ** 2)
    result = gpu_gp.run(gpu_gp.Problem.from_arrays(X, y), loss=loss, **QUICK)
    errors = result.model.predict(X) - y
    expected = np.mean(errors**2 if loss == "mse" else abs(errors))
    assert (result.formula, result.solved, result.stop_reason) == ("x0*x1^2", False, "target")
    assert result.loss == pytest.approx(expected) == result.history[-1].loss
    assert [each["loss"] for each in result.front if each["chosen"]] == [pytest.approx(expected)]


@pytest.mark.parametrize("slope", [0, 2])
def test_what_an_empty_cell_tells_is_learnt(slope):
    X, y = with_gaps(lambda X, median: median * X[:, 1] ** 2 + 7 + slope * X[:, 2])
    result = gpu_gp.run(gpu_gp.Problem.from_arrays(X, y), **QUICK)
    assert result.solved and result.stop_reason == "target"
    np.testing.assert_allclose(result.model.predict(X), y)


def test_a_resumed_run_is_the_unbroken_one(tmp_path):
    table = gpu_gp.Problem.from_arrays(*with_gaps(lambda X, _: X[:, 2] ** 3))
    gpu_gp.run(table, **QUICK | {"generations": 4}, out=tmp_path)
    resumed, unbroken = gpu_gp.resume(tmp_path, table, generations=30), gpu_gp.run(table, **QUICK)
    assert (resumed.program, resumed.front) == (unbroken.program, unbroken.front)


def test_a_correction_is_finite_on_the_complete_rows_too():
    rng, is_empty = np.random.default_rng(1), np.arange(500) % 6 == 0
    X = rng.uniform(-9, 9, (500, 2))
    X[is_empty, 1] = rng.lognormal(0, 1.5, is_empty.sum())
    X[is_empty, 0] = np.nan
    y = np.where(is_empty, 20 * np.log(abs(X[:, 1]) + 0.3), 2 * X[:, 0])
    result = gpu_gp.run(gpu_gp.Problem.from_arrays(X, y), **QUICK)
    np.testing.assert_allclose(result.model.predict(X[~is_empty]), y[~is_empty])
    assert result.loss == pytest.approx(result.history[-1].loss)
