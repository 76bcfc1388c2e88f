"""Fitting a user's own formula, its errors and bands, and other ways to get a model."""

import json

import numpy as np
import pandas
import pytest
import sympy
from scipy.optimize import curve_fit
from support.numbers import problem, python_module, sample
from support.tables import csv_text

import gpu_gp
from gpu_gp import DataWarning, InputError
from gpu_gp.models.export.latex import latex_name
from gpu_gp.sklearn import SymbolicRegressor

QUICK = {"seed": 1, "generations": 16, "population": 300}


def normal(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def figures(fit, key):
    return np.array([each[key] for each in fit.parameters.values()])


@pytest.mark.parametrize(
    ("formula", "truth", "x", "noise"),
    [
        ("a*(1 - exp(-b*x0))", [3100, 2e-5], np.linspace(1e3, 9e4, 15), 20),
        ("a/b*exp(-((x0 - c)/b)^2)", [7, 2.5, 1290], np.linspace(1200, 1400, 150), 0.05),
        ("a*exp(-x0/b)*cos(c*x0)", [3e-6, 0.02, 2300], np.linspace(0, 0.05, 200), 2e-7),
        ("(a + b*x0)/(1 + c*x0^2)", [4, 0.3, 1e-3], np.linspace(0, 200, 40), 0.1),
    ],
)
def test_values_and_errors_are_those_that_scipy_finds_from_the_truth(formula, truth, x, noise):
    def function(x0, *values):
        return eval(formula.replace("^", "**"), vars(np) | dict(zip("abc", values)) | {"x0": x0})  # noqa: B905

    y = function(x, *truth) + noise * normal(len(x))
    values, covariance = curve_fit(function, x, y, truth, xtol=1e-14, ftol=1e-14)
    fit = gpu_gp.fit(problem(x, y), formula)
    np.testing.assert_allclose(figures(fit, "value"), values, 1e-5)
    np.testing.assert_allclose(figures(fit, "error"), np.sqrt(covariance.diagonal()), 1e-3)


def test_a_fit_works_on_every_backend_and_keeps_its_bounds(backend):
    x = np.linspace(1, 3, 12)
    fit = gpu_gp.fit(problem(x, 2 * x**3), "a*x0^b", bounds={"b": (2.5, 2.5)}, backend=backend)
    assert figures(fit, "value") == pytest.approx([(2 * x**5.5).sum() / (x**5).sum(), 2.5])


def test_a_bound_that_binds_is_reached():
    x = np.linspace(1, 3, 12)
    fit = gpu_gp.fit(problem(x, 2 * x - 1), "a*x0 + b", bounds="b=0:")
    assert figures(fit, "value") == pytest.approx([(2 * x - 1) @ x / (x @ x), 0])


def test_error_bars_set_the_errors_and_the_bands(record, cli, file, tmp_path):
    x, bars = np.linspace(1, 5, 9), np.linspace(0.1, 0.5, 9)
    y, out = 2 * x + bars * normal(9), tmp_path / "model.json"
    path = file("t.csv", csv_text(["x", "y", "dy"], np.c_[x, y, bars]))
    fit, error = (
        record("fit", path, "y = k*x", "--sigma", "dy", "--out", out),
        ((x / bars) ** 2).sum() ** -0.5,
    )
    k = fit["parameters"]["k"]
    assert (k["error"], fit["degrees_of_freedom"]) == (pytest.approx(error), 8)
    assert k["interval"] == pytest.approx(k["value"] + np.array([-1.96, 1.96]) * error, 1e-5)
    header, row = cli("predict", out, file("new.csv", "x\n3\n"), "--interval").stdout.split()
    assert header == "y,y_low,y_high,y_curve_low,y_curve_high"
    assert json.loads(f"[{row}]")[3:] == pytest.approx(3 * np.array(k["interval"]))


def test_bands_hold_as_often_as_they_say():
    x, held = np.linspace(1, 3, 8), []
    for seed in range(200):
        y = 2 * x + 1 + 0.3 * normal(8, seed)
        bands = gpu_gp.fit(problem(x, y), "a*x0 + b").model.predict_interval([[2.5]], 0.8)
        new = 6 + 0.3 * normal(1, 1000 + seed)
        held.append(
            [bands["low"] < new < bands["high"], bands["curve_low"] < 6 < bands["curve_high"]]
        )
    assert np.mean(held, axis=0).ravel() == pytest.approx([0.8, 0.8], abs=0.07)


def test_parameters_that_cannot_be_told_apart_are_named():
    x = np.linspace(1, 3, 20)
    with pytest.warns(DataWarning, match="cannot tell 'a', 'b' apart"):
        fit = gpu_gp.fit(problem(x, 6 * x + 1 + normal(20) / 10), "a*b*x0 + c")
    assert np.isinf(figures(fit, "error")).tolist() == [True, True, False]


def test_each_group_gets_its_own_values(cli, file):
    t, run = np.tile(np.linspace(0, 3, 10), 2), np.repeat([7, 12], 10)
    path = file("t.csv", csv_text(["run", "t", "y"], np.c_[run, t, run * np.exp(-t * run / 10)]))
    fit = gpu_gp.fit(path, "a*exp(-k*t)", group="run")
    assert list(fit.parameters) == ["a[7]", "a[12]", "k[7]", "k[12]"]
    assert figures(fit, "value") == pytest.approx([7, 12, 0.7, 1.2])
    assert fit.model.predict(pandas.DataFrame({"run": [12], "t": [0]})) == pytest.approx([12])
    assert "\n12   12 +- " in cli("fit", path, "a*exp(-k*t)", "--group", "run").stdout


def test_a_row_with_an_empty_input_is_not_filled_in(file):
    with pytest.warns(DataWarning, match=r"dropped \(1\)"):
        fit = gpu_gp.fit(file("t.csv", "x,y\n1,2\n2,4\n,9\n5,10\n"), "k*x")
    assert figures(fit, "value") == pytest.approx([2])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["a*ln(length)"], "unknown function 'ln'"),
        (["a*period"], "is the target"),
        (["a*length", "--bounds", "b=0:1"], "unknown parameter 'b'"),
        (["a*length", "--bounds", "a=2:1"], "LOW:HIGH"),
        (["a*log(-length)"], "finite on every row"),
        (["a*length", "--out", "README.md"], "exists already"),
        (["+".join(f"b{at}*length^{at}" for at in range(41))], "at most 40"),
    ],
)
def test_what_cannot_be_fitted_is_refused(refusal, words, cause):
    assert cause in refusal("fit", "examples/pendulum.csv", *words)


def test_a_found_formulas_numbers_have_errors_that_are_saved(tmp_path):
    x = sample(60, 1)[:, 0]
    result = gpu_gp.run(problem(x, 1.73 * x + 0.1 * normal(60)), out=tmp_path, **QUICK)
    assert result.parameters["c1"]["error"] == pytest.approx(0.1 / np.sqrt(x @ x), 0.2)
    assert gpu_gp.load(tmp_path).parameters == result.parameters


def test_each_formula_on_the_front_is_a_model_with_a_test_score(record, cli, refusal, tmp_path):
    table, out = "examples/pendulum.csv", tmp_path / "run"
    result = record("run", table, "--test", table, "--seed", 1, "--generations", 10, "--out", out)
    for each in result["front"]:
        assert each["test"]["loss"] == pytest.approx(each["loss"])
        assert cli("export", out, "--pick", each["size"]).stdout.strip() == each["program"]
        assert record("eval", table, out, "--pick", each["size"])["loss"] == pytest.approx(
            each["loss"]
        )
    assert len(set(cli("predict", out, table, "--pick", 1).stdout.split())) == 2
    assert [x.program for x in gpu_gp.resume(out).models] == [x["program"] for x in result["front"]]
    assert "no formula of size 999" in refusal("export", out, "--pick", 999)


def test_text_is_a_model(cli, refusal, file, tmp_path):
    path = file("t.csv", "m,v\n2,3\n4,\n")
    assert cli("predict", "E = m*v^2/2", path).stdout.split() == ["E", "9.0", "nan"]
    gpu_gp.load("E = m*v^2/2").save(tmp_path / "e.json")
    exported = python_module(gpu_gp.load(tmp_path / "e.json"))["predict"]([[2, 3], [4, np.nan]])
    np.testing.assert_equal(exported, [9, np.nan])
    assert "No such file" in refusal("export", "my-run")


def test_a_formula_is_mathematics_and_a_plot():
    model, (theta, k) = gpu_gp.load("omega_0 = pi/2*sin(theta)/k_B"), sympy.symbols("theta k_B")
    assert float(model.sympy().subs({theta: 1, k: 2})) == pytest.approx(np.pi / 4 * np.sin(1))
    assert (
        r"\omega_{0} = \frac{\frac{\pi}{2} \cdot \sin\left(\theta\right)}{k_{B}}"
        in model._repr_latex_()
    )
    assert latex_name("T_max") == r"T_{\mathrm{max}}"
    fit = gpu_gp.fit("examples/pendulum.csv", "2*pi*sqrt(length/g)")
    upper, lower = fit.plot().axes
    assert (upper.get_ylabel(), lower.get_xlabel()) == ("period", "length")
    assert np.mean(lower.lines[0].get_ydata().astype(float) ** 2) == pytest.approx(fit.loss)


def test_several_targets_each_get_a_formula(record, cli, file, tmp_path, run_c):
    X, out = sample(40, 2), tmp_path / "run"
    Y = np.c_[X[:, 0] * X[:, 1], 1e6 * (X[:, 0] - 2 * X[:, 1])]
    path = file("t.csv", csv_text("abuv", np.c_[X, Y]))
    words = "--target", "u,v", "--test", path, "--seed", 1, "--generations", 30, "--out", out
    result, model = record("run", path, *words), gpu_gp.load(out)
    assert result["solved"] and result["test"]["r2"] == pytest.approx(1)
    assert result["formula"].startswith("u = a*b\nv = ")
    for found in model.predict(X), python_module(model)["predict"](X), run_c(model, X, 2):
        np.testing.assert_allclose(found, Y, 1e-9)
    assert cli("predict", out, path).stdout.startswith("u,v\n")
    assert record("eval", path, out)["solved"] and record("resume", out)["solved"]
    assert cli("report", out).returncode == 0
    regressor = SymbolicRegressor(generations=30, random_state=1).fit(X, Y)
    np.testing.assert_allclose(regressor.predict(X), Y, 1e-9)
    with pytest.raises(InputError, match="for method formula"):
        gpu_gp.run(path, target=["u", "v"], method="gep")
