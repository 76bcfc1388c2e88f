"""A loss with a parameter."""

import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.special import huber
from support.numbers import problem, sample
from support.runs import essence
from support.tables import csv_text

import gpu_gp
from gpu_gp import Evaluator

X = np.linspace(-3, 3, 100)
Y = 2 * X + 1 + np.random.default_rng(0).normal(0, 0.1, 100) + 30 * (np.arange(100) % 10 == 3)
SHORT = {"loss": "huber=0.25", "population": 30, "seed": 1}


@pytest.fixture
def table(file):
    return file("outliers.csv", csv_text(["x", "y"], np.c_[X, Y]))


def loss_of(model, delta):
    return pytest.approx(huber(delta, model.predict(X[:, None]) - Y).mean())


@pytest.mark.parametrize(
    ("precision", "loss", "delta"),
    [("float32", "huber=0.5", 0.5), ("float64", "huber", 1)],
)
def test_its_values_are_scipys(backend, precision, loss, delta):
    x, y, weights = sample(600, 3).T
    evaluator = Evaluator(problem(x, y, weights=weights), backend, loss=loss, precision=precision)
    errors = np.array([x, 2 * x, x - 1000]) - y
    expected = [*np.average(huber(delta, errors), 1, weights), np.inf, np.inf]
    found = evaluator.losses(["x0", "2*x0", "x0 - 1000", "sqrt(-x0)", "x0/0"])
    np.testing.assert_allclose(found, expected, 100 * np.finfo(precision).eps)


@pytest.mark.parametrize("method", ["formula", "gep"])
def test_a_search_sees_the_line_through_outliers(table, method):
    result = gpu_gp.run(table, method=method, **SHORT, generations=20, functions="add,mul")
    best = least_squares(lambda p: p[0] * X + p[1] - Y, [0, 0], loss="huber", f_scale=0.25)
    assert result.loss == loss_of(result.model, 0.25) == pytest.approx(best.cost / 100, 1e-3)
    assert result.model.predict([[-3], [0], [3]]) == pytest.approx([-5, 1, 7], abs=0.15)


@pytest.mark.parametrize("how", [{}, {"preset": "koza"}, {"method": "gep"}], ids=str)
def test_the_parameter_survives_resuming_and_the_config(table, tmp_path, how):
    gpu_gp.run(table, **SHORT, **how, generations=1, out=tmp_path / "run")
    resumed = gpu_gp.resume(tmp_path / "run", generations=3)
    assert (resumed.settings["loss"], resumed.loss) == ("huber=0.25", loss_of(resumed.model, 0.25))
    assert essence(gpu_gp.run(table, config=tmp_path / "run/config.toml")) == essence(resumed)


def test_each_of_many_runs_has_the_parameter(table, tmp_path):
    first = gpu_gp.run_many(table, 2, **SHORT, generations=1, out=tmp_path / "runs")
    results = [*first, *gpu_gp.resume(tmp_path / "runs", generations=2)]
    assert [each.generations for each in results] == [1, 1, 2, 2]
    assert [each.loss for each in results] == [loss_of(each.model, 0.25) for each in results]


@pytest.mark.parametrize("delta", [0.25, 40])
def test_eval_takes_the_parameter(table, record, cli, delta):
    words = "eval", table, "2*x + 1", "--loss", f"huber={delta}"
    assert record(*words)["loss"] == pytest.approx(huber(delta, 2 * X + 1 - Y).mean())
    assert "huber" in cli(*words).stdout


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        *((f"huber={x}", "huber's parameter") for x in ("0", "-1", "nan", "inf", "", "a", "1=2")),
        ("mse=2", "mse has no parameter"),
        ("hubr=1", "did you mean 'huber'"),
    ],
)
def test_a_bad_parameter_is_refused(refusal, table, loss, cause):
    assert cause in refusal("run", table, "--loss", loss)
    assert cause in refusal("eval", table, "x", "--loss", loss)


def test_it_is_not_for_classes(refusal, file):
    path = file("pets.csv", "x,y\n1.5,cat\n2,dog\n3,cat\n")
    assert "takes the loss log_loss, not huber=2" in refusal("run", path, "--loss", "huber=2")
