"""Estimating a formula's uncertainty from its errors on the training rows."""

import numpy as np

from gpu_gp.fitting.noise import NOISES, independent_rows
from gpu_gp.fitting.round_numbers import are_round
from gpu_gp.fitting.rounding import numbers_of
from gpu_gp.losses import LOSSES, Loss
from gpu_gp.models.uncertainty import Uncertainty
from gpu_gp.native.streams import generator
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.computing import compute
from gpu_gp.programs.forms import FIXED, Form, numbered
from gpu_gp.programs.tree import Tree

MOST_NUMBERS = 40  # of a formula that was found
MOST_VALUES = 2**25  # rows times parameters times nodes: past this, a sample stands for the rows
SINGULAR, INVOLVED = 1e-8, 1e-3
OUTLIER, MEDIAN_VARIANCE = 7.0, np.pi / 2  # in median errors; and a median's over a mean's


def with_free_numbers(tree: Tree) -> Form | None:
    """Take the numbers that are not round for parameters, unless they are very many."""
    is_free, names = ~are_round(numbers_of(tree)), numbered(tree.inputs)
    places = np.where(is_free, is_free.cumsum() - 1, FIXED).tolist()
    form = Form(tree, tuple(places), tuple(next(names) for _ in range(is_free.sum())))
    return form if is_free.sum() <= MOST_NUMBERS else None


@np.errstate(all="ignore")
def uncertainty_of(
    form: Form, problem: NumericProblem, loss: Loss, noise: str | None
) -> Uncertainty | None:
    """Linearise the formula in its parameters. Returns None if no rows are left for the noise."""
    loss = LOSSES[NOISES[noise]] if noise in NOISES else loss
    count = min(problem.size, max(MOST_VALUES // (len(form.tree) * len(form.names) + 1), 1024))
    rows = problem.part(np.sort(generator(0).choice(problem.size, count, replace=False)))
    outputs, slopes = compute(form.tree, rows.features, count), form.slopes(rows.features, count)
    weights = rows.weights * problem.size / count / np.abs(outputs) ** loss.variance_power
    errors = (rows.answers - outputs) * np.sqrt(weights)
    is_used = np.isfinite(errors) & np.isfinite(slopes).all(axis=0)
    if loss.power == 1:
        is_used &= np.abs(errors) <= OUTLIER * np.median(np.abs(errors))
    slopes, errors = (slopes * np.sqrt(weights))[:, is_used], errors[is_used]
    scales = np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-300
    if not (is_used.any() and np.isfinite(scales).all()):
        return None
    square = np.linalg.qr((slopes / scales).T, mode="r") if len(slopes) else np.zeros((0, 0))
    _, strengths, axes = np.linalg.svd(square)
    rank = int(np.count_nonzero(strengths > SINGULAR))
    freedom = problem.effective_size * is_used.mean() - rank
    if freedom <= 0 and not problem.has_error_bars:
        return None
    variance = 1.0 if problem.has_error_bars else float(errors @ errors / freedom)
    times = MEDIAN_VARIANCE if loss.power == 1 else 1.0
    if noise == "correlated":
        times = problem.effective_size / independent_rows(problem, form.tree)
    factors = axes[:rank].T / strengths[:rank] / scales * np.sqrt(variance * times)
    is_undetermined = np.linalg.norm(axes[rank:], axis=0) > INVOLVED
    variance *= 1 if problem.has_counted_rows else float(np.mean(1 / problem.weights))
    if not (np.isfinite(factors).all() and variance < np.inf):
        return None
    return Uncertainty(
        form,
        tuple(map(tuple, factors.tolist())),
        tuple(name for name, is_so in zip(form.names, is_undetermined, strict=True) if is_so),
        None if problem.has_error_bars else float(freedom),
        variance,
        loss.variance_power,
    )
