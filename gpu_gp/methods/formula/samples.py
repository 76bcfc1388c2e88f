"""The rows that a search for a formula works on."""

from collections.abc import Callable
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.formula.links import IDENTITY, Link
from gpu_gp.methods.formula.probes import PROBES, probe_features
from gpu_gp.methods.scoring import Objective
from gpu_gp.native.streams import generator
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.rows import Numbers, Rows, rows_of

MOST_ROWS, MOST_VALUES = 2**16, 2**23
FINE = 1e-4  # of the target's spread
MOST_LEADING = 32
SLACK = 0.25  # how far past the targets' range an output may lie, as a share of it


class Samples:
    """At most MOST_ROWS rows, in an order in which the first few are always a fair sample."""

    def __init__(self, whole: Objective) -> None:
        problem, output, own = whole.problem, whole.output, whole.own
        most = max(1024, MOST_VALUES // len(problem.features) // len(problem.outputs))
        most = min(most, MOST_ROWS // 8 if own else MOST_ROWS)
        self.is_thinned = problem.size > most and not (own and own.needs_all_rows)
        problem = _thinned(problem, most) if self.is_thinned else problem
        self.whole = whole
        self.objective = Objective.of(own.function, problem, output) if own else whole
        self.loss, self.is_class = whole.built_in, bool(problem.classes)
        self.worth = problem.worth
        rows, self.weights = _merged(problem, bool(own))
        features = problem.features.take(rows)
        self.features = np.array([features[at] for at in range(len(features))])
        self.targets, self.size = problem.targets(output)[rows], len(rows)
        if self.is_class:  # as Platt does, which keeps the weights of a perfect split finite
            self.targets = (self.targets * self.worth + 0.5) / (self.worth + 1)
        self.rows: Callable[[int, str, Link], Rows] = lru_cache(12)(self._rows)
        self.probes: Callable[[str, Link], Rows] = lru_cache(8)(self._probes)

    @cached_property
    def useful(self) -> NDArray[np.intp]:
        """The features that vary, less those that only repeat a two-valued one, or its opposite."""
        first_by_pattern: dict[bytes | int, int] = {}
        for at, column in enumerate(self.features):
            if (differs := column != column[0]).any():
                is_two_valued = np.ptp(column[differs]) == 0
                first_by_pattern.setdefault(
                    np.packbits(differs).tobytes() if is_two_valued else at, at
                )
        return np.array(sorted(first_by_pattern.values()), np.intp)

    @property
    def fine(self) -> float:
        """What is left below this loss is likely a file's rounding."""
        error = FINE * float(np.std(self.targets))
        return error if self.loss == "mae" else error**2

    @property
    def all_rows(self) -> Rows:
        return self.rows(self.size, "float64", IDENTITY)

    def _rows(self, count: int, precision: str, link: Link) -> Rows:
        targets = link.forward(self.targets[None, :count])
        return rows_of(
            self.features[:, :count], targets, self.weights[:count], self.loss, precision
        )

    def _probes(self, precision: str, link: Link) -> Rows:
        """Their two targets are the bounds of a plausible output."""
        targets = link.forward(self.targets)
        slack = 1e100 if self.is_class else SLACK * np.ptp(targets)
        bounds = np.array([[targets.min() - slack], [targets.max() + slack]]).repeat(4 * PROBES, 1)
        return rows_of(self._probe_features, bounds, np.ones(4 * PROBES), self.loss, precision)

    @cached_property
    def _probe_features(self) -> Numbers:
        return probe_features(self.features, self.worth)


def _thinned(problem: NumericProblem, count: int) -> NumericProblem:
    """With each input's extremes, where a formula is likeliest to fail."""
    ends = _extreme_rows(problem, np.nanargmin) + _extreme_rows(problem, np.nanargmax)
    rows = np.union1d(
        generator(0).choice(problem.size, count, replace=False), np.array(ends, np.intp)
    )
    return problem.part(rows)


def _extreme_rows(problem: NumericProblem, find: Callable[[Numbers], np.intp]) -> list[np.intp]:
    columns = (cells.values for cells in problem.cells if cells.categories is None)
    return [find(column) for column in columns if not np.isnan(column).all()]


def _merged(problem: NumericProblem, keeps_order: bool) -> tuple[NDArray[np.intp], Numbers]:
    """Each distinct row, and its weight. Inputs' minima lead, as most domains end there."""
    if keeps_order:
        return np.arange(problem.size), problem.weights
    firsts, weights = problem.distinct_rows()
    order = np.arange(len(firsts))
    lowest = _extreme_rows(problem.take(firsts), np.nanargmin)[:MOST_LEADING]
    order = order[np.argsort(~np.isin(order, lowest), kind="stable")]
    return firsts[order], weights[order]
