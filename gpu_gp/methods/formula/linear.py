"""Ridge regression, so that no result is worse than a linear fit for want of search or room."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.formula.samples import Samples
from gpu_gp.methods.formula.sums import Sum
from gpu_gp.problems.rows import Numbers
from gpu_gp.programs.tokens import FIRST_INPUT

MOST_FEATURES, MOST_VALUES = 1000, 2**20
PENALTIES = 10.0 ** np.arange(-12, 1.1, 0.25)
NEWTON_STEPS = 8
SIGNIFICANCES = 1, 2  # in standard errors


def linear_fits(samples: Samples) -> Iterator[tuple[Sum, float]]:
    """On all features, then on those that matter; each with its degrees of freedom."""
    used = np.flatnonzero(np.ptp(samples.features, axis=1))
    if not 0 < len(used) <= MOST_FEATURES or samples.worth < 3:
        return
    fit, freedom, significance = _ridge(samples, used)
    yield fit, freedom
    for least in SIGNIFICANCES:
        if 0 < (count := np.count_nonzero(significance > least)) < len(used):
            fit, freedom, _ = _ridge(samples, used[significance > least])
            yield fit, freedom + min(len(used) - count, least**2 * count) / 2  # they were picked


@np.errstate(all="ignore")
def _ridge(samples: Samples, used: NDArray[np.intp]) -> tuple[Sum, float, Numbers]:
    """The penalty is chosen by generalised cross-validation; for a class, under Newton's method."""
    count = max(8 * len(used), MOST_VALUES // len(used))
    x, y, given = samples.features[used, :count].T, samples.targets[:count], samples.weights[:count]
    given, rows = given / given.sum(), samples.worth * len(y) / samples.size
    scales = np.abs(x - x[0]).max(axis=0) + 1e-300
    scales *= np.sqrt(given @ np.square((x - given @ x) / scales)) + 1e-9
    x, outputs = x / scales, np.zeros(len(y))
    for _ in range(NEWTON_STEPS if samples.is_class else 1):
        weights, z = given, y
        if samples.is_class:
            chance = np.clip(1 / (1 + np.exp(-outputs)), 1e-4, 1 - 1e-4)
            weights, z = (
                given * chance * (1 - chance),
                outputs + (y - chance) / chance / (1 - chance),
            )
        centre, level = weights @ x / weights.sum(), weights @ z / weights.sum()
        weighted = (x - centre).T * weights
        strengths, axes = np.linalg.eigh(np.nan_to_num(weighted @ (x - centre)))
        pulls, strengths = axes.T @ weighted @ (z - level), np.maximum(strengths, 0)
        inverses = 1 / (
            strengths + (np.array([[1 / rows]]) if samples.is_class else PENALTIES[:, None])
        )
        freedoms = 1 + inverses @ strengths
        errors = weights @ np.square(z - level) - (2 - inverses * strengths) * inverses @ pulls**2
        best = (np.maximum(errors, 0) / np.maximum(rows - 1.4 * freedoms, 1e-9) ** 2).argmin()
        slopes = axes @ (inverses[best] * pulls)
        outputs = level + (x - centre) @ slopes
    noise = (1 if samples.is_class else max(errors[best], 0)) / max(rows - freedoms[best], 1)
    spreads = np.sqrt(noise * np.square(axes) @ (inverses[best] ** 2 * strengths))
    terms = [
        (float(a), (FIRST_INPUT + int(at),)) for a, at in zip(slopes / scales, used, strict=True)
    ]
    fit = Sum(float(level - centre @ slopes), terms)
    return fit, float(freedoms[best]), np.abs(slopes) / spreads
