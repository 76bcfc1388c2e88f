"""Which formula is chosen from small experiments, and how it is written."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.numbers import problem, sample
from support.tables import csv_text

import gpu_gp
from gpu_gp import DataWarning, InputError
from gpu_gp.fitting.description_length import DescriptionLength
from gpu_gp.fitting.noise import independent_rows
from gpu_gp.programs.computing import compute
from gpu_gp.programs.infix import infix
from gpu_gp.programs.tree import Tree
from gpu_gp.simplify.algebra import simplify_formula
from gpu_gp.sklearn import SymbolicClassifier

NUMBER = r"(?<![\w^])-?\d[\d.]*(?:e-?\d+)?"


def normal(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def found(X, y, generations=60, **options):
    return gpu_gp.run(problem(X, y), seed=1, generations=generations, population=500, **options)


def form(result):
    """The formula, with # for each number but a whole exponent."""
    return re.sub(NUMBER, "#", result.formula)


def functions(result):
    return sorted(re.findall(r"([a-z]+)\(", result.formula))


@pytest.mark.parametrize("role", ["weights", "sigma"])
def test_ten_rows_with_error_bars_give_their_law(record, file, role):
    x = np.geomspace(1, 10, 10)
    bars = 0.02 * 3 * x**2
    columns = np.c_[x, 3 * x**2 + bars * normal(10), bars ** (1 if role == "sigma" else -2)]
    path = file("bars.csv", csv_text("xyw", columns))
    result = record(
        "run", path, "--target", "y", f"--{role}", "w", "--seed", 1, "--generations", 30
    )
    assert result["formula"] == "3*x^2"
    if role == "sigma":
        assert result["chi_square"] == pytest.approx((normal(10) ** 2).sum())
        assert result["degrees_of_freedom"] == 10


def test_a_noisy_cycle_gives_a_sine_of_its_period():
    t = np.arange(1.0, 121)
    result = found(t, 10 + 3 * np.sin(2 * np.pi * t / 12) + 1.5 * normal(120))
    rate = float(
        re.search(rf"(?:sin|cos)\(({NUMBER})\*x0", result.formula.replace("pi/6", "0.524"))[1]
    )
    assert len(functions(result)) == 1 and 2 * np.pi / rate == pytest.approx(12, 0.01)


def test_a_rate_over_many_decades_gives_arrhenius_law():
    kelvin = np.linspace(300, 500, 30)
    result = found(kelvin, 2e12 * np.exp(-11500 / kelvin) * (1 + 0.03 * normal(30)))
    assert (form(result), result.noise) == ("#*exp(#/x0)", "proportional")


def test_counts_give_a_gaussian_on_a_baseline():
    x = np.linspace(480, 510, 200)
    counts = np.random.default_rng(0).poisson(40 + 700 * np.exp(-0.3 * (x - 491.4) ** 2))
    result = found(x, counts, 100)
    assert (form(result), result.noise) == ("#*exp(#*(x0 - #)^2) + #", "counts")


def test_errors_that_follow_each_other_earn_no_terms():
    t = np.linspace(0, 14, 400)
    prey, predators = 5 + 4 * np.sin(t), 3 + 2 * np.sin(t - 1.2)
    drift = np.convolve(normal(411), np.ones(12) / 12, "valid") / 3
    result = found(np.c_[prey, predators], 1.1 * prey - 0.4 * prey * predators + drift, 100)
    assert result.noise == "correlated" and result.size <= 9 and not functions(result)


def test_a_trend_with_a_yearly_wave_is_written_as_one():
    years = np.sort(np.random.default_rng(0).uniform(0, 30, 400))
    truth = lambda t: 315 + 0.8 * t + 0.012 * t**2 + 2.8 * np.sin(2 * np.pi * t + 1.1)  # noqa: E731
    result, later = found(years, truth(years) + 0.4 * normal(400), 150), np.linspace(30, 33, 50)
    assert sum(name in ("sin", "cos") for name in functions(result)) == 1
    with pytest.warns(DataWarning, match=r"rows \(50\) are outside the training range"):
        assert abs(result.model.predict(later[:, None]) - truth(later)).max() < 1


def test_new_combinations_of_skewed_inputs_are_predicted_as_well_as_by_a_line():
    rng = np.random.default_rng(3)
    X = np.exp(rng.normal(size=(150, 1)) * 0.8 + rng.normal(size=(150, 5)) * 0.5)
    y = (20 + 9 * X[:, 0] + 4 * X[:, 1] * np.sqrt(X[:, 2])) * np.exp(0.25 * normal(150))
    mixed = rng.permuted(X, axis=0)
    assert abs(found(X, y, 100).model.predict(mixed)).max() < 2 * y.max()


@pytest.mark.parametrize(
    "loss",
    [
        lambda outputs, targets: np.mean(abs(outputs / targets - 1)),
        lambda outputs: np.mean((outputs * np.exp(np.linspace(0, 10, 100)) / 100 - 1) ** 2),
        "relative",
    ],
    ids=["own", "ignoring the targets", "built in"],
)
def test_the_loss_that_was_asked_for_steers_the_search(loss):
    t = np.linspace(0, 10, 100)
    ignores = callable(loss) and loss.__code__.co_argcount == 1
    result = found(t, t if ignores else 100 * np.exp(-t), 40, loss=loss)
    np.testing.assert_allclose(result.model.predict(t[:, None]), 100 * np.exp(-t), 1e-6)


def test_a_close_series_is_not_the_end():
    mass, speed, light = (sample(300, 3) * [1, 0.3, 1] + [0, 0, 3]).T
    X = np.c_[mass, speed, light]
    result = gpu_gp.run(
        problem(X, mass / np.sqrt(1 - speed**2 / light**2)), seed=1, generations=600
    )
    assert result.solved and result.size <= 10 and functions(result) == ["sqrt"]


def test_a_limit_on_nodes_gives_the_best_formula_within_it():
    x = np.linspace(1, 10, 50)
    assert re.fullmatch(r"3\.01\d*\*x0", found(x, 3 * x + 0.1, 10, max_nodes=3).formula)


def test_a_nearly_straight_law_has_no_line_in_disguise_on_its_front():
    u = np.linspace(0, 100, 60)
    result = found(u, 156 - 11.3 * u + normal(60))
    assert form(result) == "# - #*x0"
    assert not any(re.search(r"exp\(-?[\d.]+e-0[5-9]\*x0\)", x["formula"]) for x in result.front)


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("x0 + (-52)", "x0 - 52"),
        ("cos(14*x0 + 116.6)", "cos(14*x0 - 2.78"),
        ("0.448^x0", "exp(-0.80"),
        ("x0^0.6666666666666666", "x0^(2/3)"),
        ("6.283185307179586*x0", "2*pi*x0"),
        ("9720000000000*x0", "9.72e12*x0"),
    ],
)
def test_formulas_are_written_as_a_person_would(text, written):
    table = problem(np.arange(1.0, 9), np.arange(8.0))
    tree = simplify_formula(Tree.read(text, table.vocabulary), table.default_functions("auto"))
    assert infix(tree).startswith(written)
    again = Tree.read(infix(tree), table.vocabulary)
    assert compute(again, table.features, 8) == pytest.approx(compute(tree, table.features, 8))


def test_the_run_says_why_its_formula_won(cli, file):
    x = sample(40, 1)[:, 0]
    path = file("t.csv", csv_text("xy", np.c_[x, 2 * x + 0.1 * normal(40)]))
    shown = cli("run", path, "--seed", 1, "--generations", 10)
    assert re.search(r"shortest description .* constant noise: [\d.]+ nats less", shown.stdout)


def test_order_from_sorting_the_target_or_from_repeats_is_no_correlation():
    x, y = sample(300, 1)[:, 0], normal(300)
    tree = Tree.read("0", problem(x, y).vocabulary)
    assert independent_rows(problem(x, np.sort(y)), tree) == 300
    assert independent_rows(problem(x.repeat(2), y.repeat(2)), tree) == 600
    series = np.convolve(normal(3001), [1, 1], "valid")  # its correlation is a half
    assert independent_rows(problem(sample(3000, 1), series), tree) == pytest.approx(1000, 0.15)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"noise": "counts"}, "none of which is negative"),
        ({"noise": "constant", "loss": "mae"}, "under mse"),
        ({"loss": "relative"}, "other than 0"),
    ],
)
def test_noise_that_does_not_suit_the_target_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        found(np.arange(9.0), np.arange(9.0) - 2, **options)


TEXTS = st.recursive(
    st.sampled_from(["x0", "x1", "2.5", "-1"]),
    lambda x: (
        st.builds("{}({})".format, st.sampled_from(["sin", "tan", "exp", "sqrt", "log", "abs"]), x)
        | st.builds("(({}){}({}))".format, x, st.sampled_from("+-*/^"), x)
    ),
    max_leaves=5,
)


@given(TEXTS)
def test_a_formulas_range_bounds_it_on_all_combinations_of_inputs(text):
    vocabulary = problem(sample(5, 2), np.arange(5.0)).vocabulary
    box = np.array([[0, 0], [1, 1], [-1, 2], [0.5, 3.0]])
    tree, rows = Tree.read(text, vocabulary), np.random.default_rng(0).uniform(*box[2:].T, (500, 2))
    (width,) = DescriptionLength(50, box, 1, 2, False).structure([tree]).width
    values = compute(tree, rows.T, 500)
    assert width == np.inf or np.ptp(values) <= width * (1 + 1e-9) + 1e-12


def test_class_weight_moves_the_boundary_toward_a_rare_class():
    X = normal((600, 1))
    y = X[:, 0] + normal(600, 1) > 2
    plain, balanced = (
        SymbolicClassifier(generations=3, random_state=0, class_weight=x).fit(X, y)
        for x in (None, "balanced")
    )
    assert balanced.predict(X)[y].mean() > 0.7 > 0.4 > plain.predict(X)[y].mean()
    chances = balanced.predict_proba(X)[:, 1]
    np.testing.assert_allclose(balanced.decision_function(X), np.log(chances / (1 - chances)))
