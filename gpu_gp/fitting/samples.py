"""The rows that a search for a formula works on, and the transforms of their target.

A sum may be fitted to the target's logarithm, inverse or square. A power law is a sum of
logarithms, and many ratios and lengths are sums after one of the others.
"""

from collections.abc import Callable, Container
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.fitting.description_length import PROBES, probe_features
from gpu_gp.fitting.objective import Objective
from gpu_gp.fitting.sums import Sum
from gpu_gp.native.streams import generator
from gpu_gp.primitives import DIV, EXP, FUNCTIONS, MUL, POW, SQRT
from gpu_gp.problems.features import Numbers, Rows, rows_of
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.tokens import number_token

TokenTuple = tuple[int, ...]
IsNegative = Callable[[TokenTuple], bool]
LOGARITHM = FUNCTIONS["plog"]  # of the size, so that factors may change sign
NEAR_PER_HALF = 0.06


class TargetTransform(NamedTuple):
    forward: Callable[[Numbers], Numbers]
    formulas: Callable[[Sum, IsNegative], list[TokenTuple]]  # for the target, up to a factor
    share: float  # of the search, while no transform leads
    needs: tuple[str, ...] = ()  # functions
    wrapper: int = -1

    def suits(self, targets: Numbers, functions: Container[str]) -> bool:
        with np.errstate(all="ignore"):
            sizes = np.abs(self.forward(targets))
        has_one_sign = self.wrapper == LOGARITHM or targets.min() * targets.max() >= 0
        is_defined = bool(has_one_sign and sizes.max() < 1e100)
        return is_defined and all(x in functions for x in self.needs)


def _products(logs: Sum, is_negative: IsNegative) -> list[TokenTuple]:
    """Write a product with the exponents as they are, and one with those near halves rounded."""
    found = []
    for reach in 0, NEAR_PER_HALF:
        tokens: TokenTuple = (number_token(1.0),)
        for weight, tree in logs.terms:
            if tree[-1] != LOGARITHM:
                tokens += (number_token(weight), *tree, MUL, EXP, MUL)
                continue
            half, base = round(2 * weight) / 2, tree[:-1]
            base += (number_token(-1.0), MUL) * is_negative(base)
            exponent = half if abs(weight - half) < reach else weight
            tokens += (*base, number_token(exponent), POW, MUL)
        found.append(tokens)
    return found


IDENTITY = TargetTransform(lambda y: y, lambda found, _: [found.tokens()], 0.36)
OTHER_TRANSFORMS = (
    TargetTransform(lambda y: np.log(np.abs(y)), _products, 0.36, ("div",), LOGARITHM),
    TargetTransform(
        lambda y: 1 / y,
        lambda found, _: [(number_token(1.0), *found.tokens(), DIV)],
        0.14,
        ("div",),
    ),
    TargetTransform(np.square, lambda found, _: [(*found.tokens(), SQRT)], 0.14, ("sqrt",)),
)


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
        self.effective_size = problem.effective_size
        rows, self.weights = _merged(problem, bool(own))
        features = problem.features.take(rows)
        self.features = np.array([features[at] for at in range(len(features))])
        self.targets, self.size = problem.targets(output)[rows], len(rows)
        if self.is_class:  # as Platt does, which keeps the weights of a perfect split finite
            self.targets = (self.targets * self.effective_size + 0.5) / (self.effective_size + 1)
        self.rows: Callable[[int, str, TargetTransform], Rows] = lru_cache(12)(self._rows)
        self.probes: Callable[[str, TargetTransform], Rows] = lru_cache(8)(self._probes)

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
        return self.loss.of_error(error)

    @property
    def all_rows(self) -> Rows:
        return self.rows(self.size, "float64", IDENTITY)

    def _rows(self, count: int, precision: str, transform: TargetTransform) -> Rows:
        targets = transform.forward(self.targets[None, :count])
        return rows_of(
            self.features[:, :count], targets, self.weights[:count], self.loss, precision
        )

    def _probes(self, precision: str, transform: TargetTransform) -> Rows:
        """Return the probes, whose two targets are the bounds of a plausible output."""
        targets = transform.forward(self.targets)
        slack = 1e100 if self.is_class else SLACK * np.ptp(targets)
        bounds = np.array([[targets.min() - slack], [targets.max() + slack]]).repeat(4 * PROBES, 1)
        return rows_of(self._probe_features, bounds, np.ones(4 * PROBES), self.loss, precision)

    @cached_property
    def _probe_features(self) -> Numbers:
        return probe_features(self.features, self.effective_size)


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
