"""Templates, groups, units and constraints: they guide the search, and are never broken."""

import numpy as np
import pandas
import pytest
import sympy
from support.numbers import problem, sample
from support.tables import csv_text

import gpu_gp
from gpu_gp import InputError
from gpu_gp.programs.computing import compute
from gpu_gp.programs.derivatives import _PARTIALS, derivative
from gpu_gp.programs.tokens import FIRST_INPUT
from gpu_gp.programs.tree import Tree
from gpu_gp.sklearn import SymbolicRegressor

QUICK = {"seed": 1, "generations": 17, "population": 200}


def wild(seed):
    """Rows of a random function that knows of no constraint."""
    rng, X = np.random.default_rng(seed), sample(80, 3, seed, 0.5)
    a, b, c, d = rng.uniform(-2, 2, 4)
    y = 1 + a * np.sin(3 * b * X[:, 0]) + c * X[:, 0] * X[:, 1] / 2 + d * np.log(X[:, 2])
    return problem(X, y + 0.05 * rng.normal(size=80)), rng.uniform(X.min(0), X.max(0), (3000, 3))


@pytest.mark.parametrize("name", _PARTIALS)
def test_derivatives_match_differences(name):
    table = problem(sample(9, 2, 0, 0.2, 0.7))
    arguments = ["x0*x1", "x0 + 1"][: len(_PARTIALS[name])]
    tree, X = (
        Tree.read(f"{name}({', '.join(arguments)})", table.vocabulary),
        sample(9, 2, 0, 0.2, 0.7).T,
    )
    up, down = (compute(tree, X + np.array([[step], [0]]), 9) for step in (1e-6, -1e-6))
    slope = Tree(derivative(tree, FIRST_INPUT), table.vocabulary)
    np.testing.assert_allclose(compute(slope, X, 9), (up - down) / 2e-6, 1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_signs_and_slopes_hold_on_the_whole_box(seed):
    table, points = wild(seed)
    extra = {"template": "f(x0, x1) + k*x2"} if seed == 3 else {}
    result = gpu_gp.run(table, increasing="x0", decreasing="x1", positive=True, **extra, **QUICK)
    for model in result.models:
        assert (model.predict(points) > 0).all()
        for at, sign in (0, 1), (1, -1):
            moved = points.copy()
            moved[:, at] = np.maximum(points[:, at], points[::-1, at])
            assert (sign * (model.predict(moved) - model.predict(points)) >= -1e-12).all()


def test_a_constraint_that_the_law_keeps_does_not_hide_it():
    x = np.linspace(0, 4, 50)
    result = gpu_gp.run(
        problem(x, np.sqrt(x) + x - x**2 / 10), increasing="x0", seed=1, generations=200
    )
    assert result.solved


@pytest.mark.parametrize("seed", range(3))
def test_rules_of_form_hold_on_the_whole_front(seed):
    options = {"require": "x2", "no_intercept": True, "max_nesting": 1, "costs": {"tanh": 1e5}}
    result, waves = gpu_gp.run(wild(seed)[0], **options, **QUICK), sympy.Function
    assert "tanh" not in result.formula
    for expression in (model.sympy() for model in result.models):
        assert sympy.Symbol("x2") in expression.free_symbols
        assert expression.as_coeff_Add()[0] == 0
        assert not any(each.args[0].has(waves) for each in expression.atoms(waves))


def test_a_template_is_filled_and_its_parameter_fitted():
    X = sample(150, 2)
    table = problem(X, X[:, 0] * np.exp(-(X[:, 1] ** 2) / 4) + 1.7)
    result = gpu_gp.run(
        table, template="x0*exp(f(x1)) + c", seed=1, generations=150, population=400
    )
    assert (result.formula, result.stop_reason) == ("x0*exp(-0.25*x1^2) + 1.7", "target")
    assert result.parameters["c"]["value"] == 1.7


@pytest.mark.parametrize("seed", range(3))
def test_a_hole_sees_only_its_arguments(seed):
    table, points = wild(seed)
    for model in gpu_gp.run(table, template="x0*f(x1/x2) + g(x2)", **QUICK).models:

        def at(x0, x1, x2, model=model):
            return model.predict(np.c_[np.full(3000, x0), points[:, 1:] * [x1, x2]])

        for found, expected in [
            (at(2, 1, 1) - at(1, 1, 1), at(1, 1, 1) - at(0, 1, 1)),
            (at(1, 1.1, 1.1) - at(0, 1.1, 1.1), at(1, 1, 1) - at(0, 1, 1)),
            (at(0, 0.9, 1), at(0, 1, 1)),
        ]:
            is_defined = np.isfinite(found + expected)
            assert is_defined.mean() > 0.5
            np.testing.assert_allclose(found[is_defined], expected[is_defined], 1e-6, 1e-6)


def test_a_template_works_on_every_backend(backend):
    X = sample(30, 2)
    options = {"template": "x0/f(x1)", "backend": backend, "options": {"seed": 1}}
    fitted = SymbolicRegressor(generations=8, population=20, **options).fit(X, X[:, 0] / X[:, 1])
    assert fitted.result_.r2 > 0.9 and fitted.formula_.startswith("x0/")


def test_one_law_is_found_with_constants_for_each_group(tmp_path):
    t, kind = sample(120, 1)[:, 0], np.arange(120) % 3
    y = np.array([2, 7.5, 4])[kind] * np.exp(-np.array([1, 0.4, 1.6])[kind] * t)
    table = gpu_gp.Problem.from_arrays(pandas.DataFrame({"t": t, "kind": kind}), y)
    result = gpu_gp.run(table, group="kind", seed=1, generations=150, population=400)
    values = sorted(each["value"] for each in result.parameters.values())
    assert values == pytest.approx([-1.6, -1, -0.4, 2, 4, 7.5])


@pytest.mark.parametrize(
    "options",
    [{"template": "a*x0*f(x1) + g(x2)", "bounds": "a=1:"}, {"units": "x0=m,x1=s,x2=m,y=m/s"}],
    ids=["template", "units"],
)
def test_a_resumed_run_is_the_unbroken_one_and_keeps_what_was_known(tmp_path, options):
    table = wild(0)[0]
    gpu_gp.run(table, **options, **QUICK | {"generations": 11}, out=tmp_path)
    resumed, whole = (
        gpu_gp.resume(tmp_path, table, generations=17),
        gpu_gp.run(table, **options, **QUICK),
    )
    assert resumed.front == whole.front
    assert gpu_gp.load(tmp_path).assumptions.keys() == options.keys()
    assert all(f"{next(iter(options))}" in whole.model.export(x) for x in ("python", "c"))


@pytest.mark.parametrize("seed", range(3))
def test_a_change_of_units_scales_every_formula_as_it_scales_the_target(seed):
    table, points = wild(seed)
    for model in gpu_gp.run(table, units="x0=km,x1=s,x2=m/s,y=m^2/h", **QUICK).models:
        expected = model.predict(points) * 3**2 / 7
        np.testing.assert_allclose(model.predict(points * [3, 7, 3 / 7]), expected, 1e-6, 1e-9)


@pytest.mark.parametrize("header", ["m (kg),v [m/s],E (J)", "m,v,E\nkg,m/s,J"])
def test_a_tables_own_units_settle_the_law_at_once(record, file, header):
    X = sample(30, 2)
    path = file(
        "t.csv", header + csv_text([], np.c_[X, X[:, 0] * X[:, 1] ** 2 / 2]).replace('""', "")
    )
    assert record("run", path, "--units", "auto", "--generations", 0)["solved"]


def test_a_constant_may_have_units_only_if_that_is_allowed():
    X = sample(40, 2)
    table, units = problem(X, 9.81 * X[:, 0] * X[:, 1]), {"x0": "kg", "x1": "m", "y": "J"}
    with pytest.raises(InputError, match="no formula of these inputs has the target's unit, 'J'"):
        gpu_gp.run(table, units=units)
    assert (
        gpu_gp.run(table, units=units, dimensional_constants=True, **QUICK).formula == "9.81*x0*x1"
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--increasing length --decreasing length", "both increasing and decreasing"),
        ("--increasing lenght", "did you mean 'length'"),
        ("--require length,mass --max-nodes 1", "no simple formula keeps require"),
        ("--costs sine=3", "unknown function 'sine'"),
        ("--units length=m,period=s", "units lacks 'mass'"),
        ("--units length=metr,mass=kg,period=s", "'metr', is not known"),
        ("--units length=m^9^9^9,mass=kg,period=s", "is not known"),
        ("--units length=degC,mass=kg,period=s", "does not start at 0"),
        ("--units auto", "no row of units"),
        ("--template f(length)/f(mass)", "a name of its own"),
        ("--template f(a*length)", "inputs alone"),
        ("--template ln(length)", "unknown function 'ln'"),
        ("--template f(length", "lacks a ')'"),
        ("--template log(-length)+f(mass)", "finite on every row"),
        ("--template a-length --increasing length", "keeps both the template and the limits"),
        ("--bounds a=0:1", "bounds needs template"),
        ("--method gep --positive", "positive is for method formula"),
    ],
)
def test_what_cannot_be_met_is_refused(refusal, words, cause):
    assert cause in refusal(
        "run", "examples/pendulum.csv", "--generations", 1, "--json", *words.split()
    )
