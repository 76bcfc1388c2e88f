"""Models of the noise in a target, and the likelihood of a formula's errors under each.

Noise whose variance grows with the target is scored by its deviance, as in Nelder and Pregibon's
(1987) extended quasi-likelihood. That makes the models comparable, and none needs its scale given.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_gp.fitting.samples import Samples
from gpu_gp.losses import LOSSES, MSE, Loss
from gpu_gp.problems.features import Numbers
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.computing import compute
from gpu_gp.programs.tree import Tree

NOISES = {"constant": "mse", "proportional": "gamma", "counts": "poisson", "heavy-tailed": "mae"}
UNUSUAL_NOISE = 4.0  # the nats that it takes to name any but the first
MOST_OUTLIERS, OUTLIER_SCALE = 0.05, 2.0  # a share of the rows; the nats that their own scale takes
FEWEST_ROWS = 8  # from which the kind of noise can be told
SERIES_ROWS, FEWEST_INDEPENDENT = 8192, 40  # that correlation is judged on; that it always leaves
CHANCE_CORRELATION = 4.0  # in standard errors
FINEST_SHARE = 1e-9  # of a row's own target: where sums cancel, float64 gives no more


@dataclass(frozen=True)
class Likelihood:
    """Turns mean losses into the length of the data, given a formula."""

    loss: Loss
    size: float  # rows of evidence
    least: float  # losses below this are all the same
    noise: str | None = None  # among NOISES
    offset: float = 0.0
    variance: float = 0.0  # what error bars promise; larger errors scale them up
    has_outliers: bool = False

    def nll(self, losses: Any) -> Any:
        """Return the negative log-likelihood, in nats."""
        if self.loss.task == "classification":
            return self.size * losses
        scales = np.maximum(losses, max(self.least, self.variance) + 1e-300)
        shortfall = np.minimum(losses / self.variance, 1) if self.variance else 0
        return self.size / self.loss.power * (np.log(scales) + shortfall) + self.offset

    @np.errstate(all="ignore")
    def saved_by_outliers(self, errors: Numbers, weights: Numbers) -> Numbers:
        """Return the nats saved by listing the largest of (formulas, rows) errors apart.

        An outlier then costs only the logarithm of its error, so a term that learns it cannot pay.
        """
        shares, count = weights / weights.sum(), int(MOST_OUTLIERS * len(weights)) or 1
        order = np.argsort(-errors, axis=1)
        parts = np.take_along_axis(errors, order, axis=1) * shares[order]
        share, apart = shares[order[:, :count]].cumsum(axis=1), parts[:, :count].cumsum(axis=1)
        rest = parts[:, ::-1].cumsum(axis=1)[:, ::-1][:, 1 : count + 1]
        nats = sum(
            part * np.log(np.maximum(total / part, self.least + 1e-300) / part)
            for part, total in ((share, apart), (1 - share, rest))
        )
        whole = np.log(np.maximum(parts.sum(axis=1, keepdims=True), self.least + 1e-300))
        is_few = share <= max(MOST_OUTLIERS, 1.001 / self.size)
        saved = self.size * (whole - nats) - OUTLIER_SCALE
        return np.asarray(saved.max(axis=1, where=is_few & np.isfinite(saved), initial=0))

    def savings(self, nats: float) -> tuple[float, float]:
        """Return what is worth that much: a share of the loss, or an amount of it."""
        if self.loss.task == "classification":
            return 0.0, nats / max(self.size, 10)
        return self.loss.power * nats / max(self.size, 10), 0.0

    def raised(self, losses: Any, nats: Any) -> Any:
        """Return the losses that are so many nats worse."""
        share, amount = self.savings(1.0)
        return losses * np.exp(np.minimum(share * nats, 50)) + amount * nats


def likelihoods(samples: Samples, noise: str | None) -> list[Likelihood]:
    """Return the likelihood under the named noise, or for `auto` under each that can apply."""
    problem, size = samples.whole.problem, samples.effective_size
    if noise is None:
        named = (name for name, loss in NOISES.items() if loss == samples.loss.name)
        return [Likelihood(samples.loss, size, samples.objective.least, next(named, None))]
    if problem.has_error_bars:
        variance = 1 / float(problem.weights.mean())
        return [Likelihood(MSE, size, samples.objective.least, "constant", 0.0, variance)]
    if noise != "auto":
        return [_likelihood(samples, noise)]
    if size < FEWEST_ROWS or not problem.has_counted_rows:  # other weights say what the noise is
        return [_likelihood(samples, "constant")]
    suitable = (x for x in NOISES if not LOSSES[NOISES[x]].fault_in(problem.answers))
    return [_likelihood(samples, name) for name in suitable]


@np.errstate(all="ignore")
def independent_rows(problem: NumericProblem, tree: Tree) -> float:
    """Return how many rows a table is worth, if each of a formula's errors is like the one before.

    That is n(1 - r)/(1 + r) for a correlation of r (Bartlett, 1935). Repeated rows, and an order
    that comes from sorting the target, say nothing of the noise.
    """
    size, series = problem.effective_size, problem.part(np.arange(min(problem.size, SERIES_ROWS)))
    errors = series.answers - compute(tree, series.features, series.size)
    steps = np.diff(series.answers)
    errors = errors[np.append(True, np.diff(errors) != 0)]
    if len(errors) <= FEWEST_INDEPENDENT or (steps >= 0).all() or (steps <= 0).all():
        return size
    ranks = errors.argsort().argsort() - (len(errors) - 1) / 2
    correlation = float(ranks[1:] @ ranks[:-1] / (ranks @ ranks))
    if correlation * math.sqrt(len(errors)) < CHANCE_CORRELATION:
        return size
    return min(size, max(size * (1 - correlation) / (1 + correlation), FEWEST_INDEPENDENT))


def _likelihood(samples: Samples, noise: str) -> Likelihood:
    loss, size, sizes = LOSSES[NOISES[noise]], samples.effective_size, np.abs(samples.targets)
    per_row = math.log(2 * math.e) if loss.power == 1 else math.log(2 * math.pi * math.e) / 2
    least = samples.whole.problem.least_loss(loss)
    if loss.variance_power:
        # A count of 0 has a variance too; they add a sixth of a unit to each.
        sizes = sizes + (0 if sizes.all() else sizes[sizes > 0].min(initial=1) / 6)
        logs = float(np.average(np.log(sizes), weights=samples.weights))
        per_row += loss.variance_power / 2 * logs
        least = FINEST_SHARE**2 * float(np.mean(sizes ** (2 - loss.variance_power)))
    offset = size * per_row + UNUSUAL_NOISE * (loss != MSE)
    # Where most targets are equal, the others are what there is to explain.
    has_outliers = loss.power == 1 and not _is_mostly_constant(samples)
    return Likelihood(loss, size, least, noise, offset, has_outliers=has_outliers)


def _is_mostly_constant(samples: Samples) -> bool:
    places = np.unique(samples.targets, return_inverse=True)[1]
    return bool(np.bincount(places, samples.weights).max() > samples.weights.sum() / 2)
