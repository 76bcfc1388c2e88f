"""The rows that a search on numbers works on."""

from collections.abc import Callable
from copy import copy
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gpu_gp.fitting.objective import Objective
from gpu_gp.losses import Loss
from gpu_gp.native.streams import generator
from gpu_gp.problems.features import Numbers, Rows, rows_of
from gpu_gp.problems.numeric import NumericProblem

MOST_ROWS, MOST_VALUES = 2**16, 2**23
MOST_LEADING = 32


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
        self.effective_size = problem.effective_size
        rows, self.weights = _merged(problem, bool(own))
        self.features = problem.features.take(rows).matrix()
        self.targets, self.size = problem.targets(output)[rows], len(rows)
        if self.is_class:  # as Platt does, which keeps the weights of a perfect split finite
            self.targets = (self.targets * self.effective_size + 0.5) / (self.effective_size + 1)
        self._rows = lru_cache(12)(self._laid_out)

    def with_effective_size(self, effective_size: float) -> Self:
        """Return the same rows, as so many rows of evidence."""
        other = copy(self)
        other.effective_size = effective_size
        return other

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

    def rows(self, most: int | None = None, loss: Loss | None = None) -> Rows:
        """Return the first rows in float64: by default all, under the search's own loss."""
        return self._rows(min(most or self.size, self.size), loss or self.loss)

    def _laid_out(self, count: int, loss: Loss) -> Rows:
        features, targets = self.features[:, :count], self.targets[None, :count]
        return rows_of(features, targets, self.weights[:count], loss, "float64")


def _thinned(problem: NumericProblem, count: int) -> NumericProblem:
    """Draw rows, and add each input's extremes, where a formula is likeliest to fail."""
    ends = _extreme_rows(problem, np.nanargmin) + _extreme_rows(problem, np.nanargmax)
    rows = np.union1d(
        generator(0).choice(problem.size, count, replace=False), np.array(ends, np.intp)
    )
    return problem.part(rows)


def _extreme_rows(problem: NumericProblem, find: Callable[[Numbers], np.intp]) -> list[np.intp]:
    columns = (cells.values for cells in problem.cells if cells.categories is None)
    return [find(column) for column in columns if not np.isnan(column).all()]


def _merged(problem: NumericProblem, keeps_order: bool) -> tuple[NDArray[np.intp], Numbers]:
    """Return each distinct row and its weight. Inputs' minima lead, as most domains end there."""
    if keeps_order:
        return np.arange(problem.size), problem.weights
    firsts, weights = problem.distinct_rows()
    order = np.arange(len(firsts))
    lowest = _extreme_rows(problem.take(firsts), np.nanargmin)[:MOST_LEADING]
    order = order[np.argsort(~np.isin(order, lowest), kind="stable")]
    return firsts[order], weights[order]
