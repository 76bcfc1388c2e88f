"""The numerical parts of the searches, each against NumPy, SciPy or scikit-learn."""

import numpy as np
import pytest
from scipy import optimize, special
from sklearn.linear_model import BayesianRidge, LinearRegression, LogisticRegression
from support.numbers import problem, sample

from gpu_gp import Problem, Tree
from gpu_gp.backends.choice import named_backend
from gpu_gp.fitting.fitter import FitOptions, Fitter
from gpu_gp.fitting.objective import Objective
from gpu_gp.fitting.ridge import linear_fits
from gpu_gp.fitting.samples import Samples
from gpu_gp.fitting.sums import Sum, Sums, pack_sums
from gpu_gp.losses import LOSS
from gpu_gp.methods.rules.conditions import as_array
from gpu_gp.methods.rules.goal import Goal, TrainingRows
from gpu_gp.methods.rules.logistic import DEFAULT_RIDGE, Logistic
from gpu_gp.programs.computing import compute
from gpu_gp.programs.packed import DIFFERENCE_STEPS

ROWS = 600  # more than one chunk
A, B, WEIGHTS = sample(ROWS, 3).T
X, SHARES = np.c_[A, B], WEIGHTS / WEIGHTS.sum()
NOISE = np.random.default_rng(1).standard_t(3, ROWS) / 5
Y = 1 + 2 * A - 3 * np.sin(B) + NOISE
IS_TRUE = np.random.default_rng(2).random(ROWS) < special.expit(2 * A - 4 * np.sin(B) - 1)
LOSSES = {
    "mse": lambda f, y: (f - y) ** 2,
    "mae": lambda f, y: abs(f - y),
    "huber=0.5": lambda f, y: special.huber(0.5, f - y),
    "log_loss": lambda f, y: np.logaddexp(0, f) - y * f,
}


def table_for(loss):
    if loss == "log_loss":
        return Problem.from_arrays(X, IS_TRUE, WEIGHTS, "classification"), IS_TRUE
    return problem(X, Y, weights=WEIGHTS), Y


def sums_of(table, *texts):
    return Sums.of([Sum.of(Tree.read(text, table.vocabulary).tokens) for text in texts])


def rows_of(table, loss, precision="float64"):
    return table.rows(LOSS.convert("loss", loss), precision, [0])


def outputs_of(found, table, inputs):
    return compute(Tree(found.tokens(), table.vocabulary), inputs.T, len(inputs))


def fitted(table, text, loss="mse", backend="cpu", **options):
    """Return the sum, and the loss that the fit claims for it."""
    sums, fitter = (
        sums_of(table, text),
        Fitter(table.vocabulary, named_backend(backend, 1), 1),
    )
    (claimed,) = fitter.fit(sums, rows_of(table, loss), FitOptions(**{"steps": 60} | options))
    return sums.one(0), claimed


@pytest.mark.parametrize(
    ("loss", "precision"), [("mse", "float32"), ("mse", "float64"), ("huber=0.5", "float64")]
)
def test_normal_equations_are_the_weighted_products_of_terms_slopes_and_residual(
    backend, loss, precision
):
    table, y = table_for(loss)
    packed = pack_sums(sums_of(table, "x0", "0.5 + 2*x0 - 3*sin(1.25*x1)"), table.vocabulary, 1)
    equations = named_backend(backend, 2).normal_equations(
        packed, np.array([1]), rows_of(table, loss, precision)
    )
    block, f = equations.values.reshape(5, 6), 0.5 + 2 * A - 3 * np.sin(1.25 * B)
    step = 1.25 * DIFFERENCE_STEPS[np.dtype(precision).itemsize]
    columns = np.array([np.ones(ROWS), A, np.sin(1.25 * B), step * B * np.cos(1.25 * B), y - f])
    columns[1:4] -= block[1:4, -1:]  # each backend shifts them by a row of its choice
    weights = SHARES * (1 if loss == "mse" else np.minimum(1, 0.5 / abs(y - f)) / 2)
    expected = columns * weights @ columns.T
    lengths = np.sqrt(expected.diagonal())
    errors = np.tril(block[:, :-1] - expected) / np.outer(lengths, lengths)
    assert abs(errors).max() < (3e-3 if precision == "float32" else 1e-6)
    assert block[0, -1] == pytest.approx(SHARES @ LOSSES[loss](f, y), 1e-5)


def test_one_step_solves_weighted_least_squares(backend):
    table, terms = table_for("mse")[0], np.c_[A, np.sin(B), A * B]
    found, loss = fitted(table, "x0 + sin(x1) + x0*x1", backend=backend, steps=0)
    best = LinearRegression().fit(terms, Y, WEIGHTS)
    assert [found.intercept, *(x for x, _ in found.terms)] == pytest.approx(
        [best.intercept_, *best.coef_], 1e-8
    )
    assert loss == pytest.approx(SHARES @ (best.predict(terms) - Y) ** 2, 1e-9)


@pytest.mark.parametrize("loss", LOSSES)
def test_weights_and_constants_reach_the_minimum_that_scipy_finds(loss):
    table, y = table_for(loss)

    def mean_loss(outputs):
        return SHARES @ LOSSES[loss](outputs, y)

    best = optimize.minimize(
        lambda p: mean_loss(p[0] + p[1] * A + p[2] * np.sin(p[3] * B)), [0, 2, -3, 1]
    )
    found, claimed = fitted(table, "x0 - sin(1.2*x1)", loss)
    assert claimed == pytest.approx(mean_loss(outputs_of(found, table, X)), 1e-7)
    assert claimed == pytest.approx(best.fun, 1e-4 if loss == "mae" else 1e-6)


def test_terms_that_repeat_others_or_do_not_pay_are_dropped():
    table = table_for("mse")[0]
    found, _ = fitted(table, "x0 + sin(x1) + neg(x0) + x1/x1 + cos(x0)", node_penalty=0.01)
    best = LinearRegression().fit(np.c_[A, np.sin(B)], Y, WEIGHTS)
    assert len(found.terms) == 2
    assert outputs_of(found, table, X) == pytest.approx(best.predict(np.c_[A, np.sin(B)]))


def test_a_large_offset_costs_no_accuracy_and_an_undefined_term_has_no_fit():
    stamps = 1.7e9 + np.arange(50.0)
    table = problem(stamps, 3 * np.arange(50.0) + 7)
    assert fitted(table, "x0")[0].terms[0][0] == pytest.approx(3, 1e-9)
    assert fitted(table, "x0 + sqrt(neg(x0))")[1] == np.inf


def ridge_fits(table):
    """By their numbers of terms."""
    samples = Samples(Objective.of(table.checked_loss(None), table, 0))
    return {len(found.terms): (found, freedom) for found, freedom, _ in linear_fits(samples)}


def test_the_ridge_shrinks_as_the_evidence_says():
    rng = np.random.default_rng(3)
    inputs = rng.normal(size=(40, 15)) * np.logspace(-3, 3, 15)
    standard = (inputs - inputs.mean(axis=0)) / inputs.std(axis=0)
    y = 5 + standard @ rng.normal(0, 0.3, 15) + rng.normal(size=40)
    found, freedom = ridge_fits(table := problem(inputs, y))[15]
    slopes = np.array([weight for weight, _ in found.terms]) * inputs.std(axis=0)
    # It tries penalties a factor of 1.8 apart, so its own is near to scikit-learn's.
    best, gram = BayesianRidge().fit(standard, y), standard.T @ standard
    penalties = standard.T @ (y - outputs_of(found, table, inputs)) / slopes
    assert penalties == pytest.approx([penalties[0]] * 15, 1e-4)
    assert 1 / 1.8 < penalties[0] / (best.lambda_ / best.alpha_) < 1.8
    hat = np.linalg.solve(gram + penalties[0] * np.eye(15), gram)
    assert freedom == pytest.approx(1 + hat.trace(), 1e-4)


def test_the_ridge_leaves_an_exact_line_unshrunk():
    found, freedom = ridge_fits(problem(X, 1 + 2 * A - 3 * B, weights=WEIGHTS))[2]
    assert [found.intercept, *(x for x, _ in found.terms)] == pytest.approx([1, 2, -3], 1e-10)
    assert freedom == pytest.approx(3)


def test_the_ridge_on_classes_is_a_penalised_logistic_regression():
    table, standard = Problem.from_arrays(X, IS_TRUE), (X - X.mean(axis=0)) / X.std(axis=0)
    found = outputs_of(ridge_fits(table)[2][0], table, X)
    penalties = ROWS * 10 ** np.arange(-4, -1, 0.25)
    fits = [LogisticRegression(alpha=x, tol=1e-9).fit(standard, IS_TRUE) for x in penalties]
    assert min(abs(fit.decision_function(standard) - found).max() for fit in fits) < 0.03


@pytest.mark.parametrize("is_discrete", [True, False])
def test_a_votes_weights_are_an_elastic_net_logistic_regression(backend, is_discrete):
    table = Problem.from_arrays(X.round() if is_discrete else X, IS_TRUE)
    training = TrainingRows.of(table, np.full(2, 0.5), 1)
    logistic = Logistic(Goal(training, 0, 2, 1, named_backend(backend, 1), 1))
    conditions, inputs = training.condition_table.conditions, X.round() if is_discrete else X
    some = np.linspace(0, len(conditions) - 1, 7).astype(int)
    rules = [(), (some[1],), (some[2], some[4]), (some[5],)]
    holds = np.array([each.holds(inputs[:, each.input]) for each in conditions])
    matches = np.array([holds[list(rule)].all(axis=0) for rule in rules])
    truth, genomes = IS_TRUE, as_array(rules, 2)
    signs = np.array([0, *(np.sign(truth[each].mean() - truth.mean()) for each in matches[1:])])
    weights, nll = logistic.fit(genomes, signs, np.zeros(4))
    assert nll == pytest.approx(LOSSES["log_loss"](weights @ matches, truth).sum(), 1e-5)

    def cost(w):
        net = logistic.prior.lasso * signs @ w + logistic.prior.ridge * w[1:] @ w[1:] / 2
        penalty = net + DEFAULT_RIDGE * w[0] ** 2 / 2
        return LOSSES["log_loss"](w @ matches, truth).sum() + logistic.rate(nll) * penalty

    assert weights == pytest.approx(optimize.minimize(cost, np.zeros(4)).x, abs=0.01)


def test_batches_in_flight_change_no_fit(host_gpu, monkeypatch):
    table, texts = table_for("mse")[0], [f"x0 - sin({1 + at / 20}*x1)" for at in range(9)]
    fitter, found = Fitter(table.vocabulary, named_backend("cuda", 2), 2), []
    for least in 2**30, ROWS:
        monkeypatch.setattr("gpu_gp.fitting.fitter.LEAST_IN_FLIGHT", least)
        losses = fitter.fit(sums := sums_of(table, *texts), rows_of(table, "mse"), FitOptions(3))
        found.append((losses.tolist(), [sums.one(at) for at in range(9)]))
    assert found[0] == found[1]
