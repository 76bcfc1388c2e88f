"""Ridge regression, so that no result is worse than a linear fit for want of search or room."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpu_gp.fitting.samples import Samples
from gpu_gp.fitting.sums import Sum
from gpu_gp.primitives import ADD, LOG
from gpu_gp.problems.features import Numbers
from gpu_gp.programs.tokens import FIRST_INPUT, number_token

MOST_FEATURES, MOST_VALUES = 1000, 2**19
PENALTIES = 10.0 ** np.arange(-12, 1.1, 0.25)[:, None]
NO_NOISE = 1e-9  # a penalty this small is chosen only for an exact fit
NEWTON_STEPS = 8
SIGNIFICANCES = 1, 2  # in standard errors
SKEWED = 2.0
FLAG_SCALE = 0.5  # whatever its share of 1s, so that rare categories are shrunk most


class _Ridge(NamedTuple):
    intercept: float
    slopes: Numbers
    freedom: float
    significances: Numbers


def linear_fits(samples: Samples) -> Iterator[tuple[Sum, float, float]]:
    """Yield fits on all features, then on those that matter.

    With each come its degrees of freedom, and the nats that it takes to name its features.
    """
    if not 0 < len(samples.useful) <= MOST_FEATURES or samples.effective_size < 3:
        return
    for trees, x in _bases(samples):
        everything = _ridge(samples, x)
        choices = [everything.significances > least for least in SIGNIFICANCES]
        for is_used in np.unique([np.ones(len(trees), bool), *choices], axis=0):
            if count := int(is_used.sum()):
                fit = everything if count == len(trees) else _ridge(samples, x[:, is_used])
                used = (trees[at] for at in np.flatnonzero(is_used))
                terms = list(zip(fit.slopes.tolist(), used, strict=True))
                picking = math.log(math.comb(len(trees), count))
                if np.isfinite(fit.slopes.sum() + fit.intercept):
                    yield Sum(fit.intercept, terms), fit.freedom, picking


def _bases(samples: Samples) -> Iterator[tuple[list[tuple[int, ...]], Numbers]]:
    """Yield terms and their (rows, terms) values: the features, then with logs of skewed ones."""
    count = max(8 * len(samples.useful), MOST_VALUES // len(samples.useful))
    x = samples.features[samples.useful, :count].T
    plain = [(FIRST_INPUT + at,) for at in samples.useful.tolist()]
    yield list(plain), x
    trees, x, weights = list[tuple[int, ...]](plain), x.copy(), samples.weights[:count]
    for at, column in enumerate(x.T):
        if column.min() < 0 or len(values := np.unique(column)) <= 2:
            continue
        centred = (column - np.average(column, weights=weights)) / values[-1]
        second, third = (np.average(centred**power, weights=weights) for power in (2, 3))
        if third > SKEWED * second**1.5:
            shift = float(f"{np.quantile(values, 0.25):.1g}")
            column[:] = np.log(column + shift)
            trees[at] += number_token(shift), ADD, LOG
    if trees != plain:
        yield trees, x


@np.errstate(all="ignore")
def _ridge(samples: Samples, x: Numbers) -> _Ridge:
    """Fit a ridge regression. For a class, each step of Newton's method is such a fit."""
    y, given = samples.targets[: len(x)], samples.weights[: len(x)]
    given, rows = given / given.sum(), samples.effective_size * len(x) / samples.size
    scales = np.abs(x - x[0]).max(axis=0) + 1e-300
    scales *= np.sqrt(given @ np.square((x - given @ x) / scales)) + 1e-9
    scales[((x == 0) | (x == 1)).all(axis=0)] = FLAG_SCALE
    x, outputs, weights, z = x / scales, np.zeros(len(y)), given, y
    for _ in range(NEWTON_STEPS if samples.is_class else 1):
        if samples.is_class:
            chance = np.clip(1 / (1 + np.exp(-outputs)), 1e-4, 1 - 1e-4)
            weights = given * chance * (1 - chance)
            z = outputs + (y - chance) / chance / (1 - chance)
        centre, level = weights @ x / weights.sum(), weights @ z / weights.sum()
        weighted = (x - centre).T * weights
        strengths, axes = np.linalg.eigh(np.nan_to_num(weighted @ (x - centre)))
        pulls, strengths = axes.T @ (weighted @ (z - level)), np.maximum(strengths, 0)
        inverses = 1 / (strengths + PENALTIES)
        # The penalty that makes the data likeliest (MacKay, 1992).
        errors = np.maximum(weights @ np.square(z - level) - inverses @ pulls**2, 1e-300)
        nlls = rows * errors if samples.is_class else (rows - 1) * np.log(errors)
        best = (nlls + np.log1p(strengths / PENALTIES).sum(axis=1)).argmin()
        slopes = axes @ (inverses[best] * pulls)
        if PENALTIES[best] < NO_NOISE:  # then take out what bias the penalty leaves
            left = z - level - (x - centre) @ slopes
            slopes += axes @ (inverses[best] * (axes.T @ (weighted @ left)))
        outputs = level + (x - centre) @ slopes
    noise = (1 if samples.is_class else errors[best]) / rows
    spreads = np.sqrt(noise * np.square(axes) @ (inverses[best] ** 2 * strengths))
    freedom = 1 + float(inverses[best] @ strengths)
    return _Ridge(
        float(level - centre @ slopes), slopes / scales, freedom, np.abs(slopes) / spreads
    )
