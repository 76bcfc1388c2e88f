"""NSGA-II (Deb, Pratap, Agarwal and Meyarivan, 2002), with DEAP's crowding distance."""

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import compiled
from gpu_gp.operators.tournament import Indices, bounded
from gpu_gp.problems.features import Numbers


def front_numbers(objectives: Numbers) -> Indices:
    """Number each row's front: 0 if nothing dominates it, 1 if only those do, and so on.

    A row with an objective that is not finite comes after all others.
    """
    objectives = np.where((objectives < np.inf).all(axis=1, keepdims=True), objectives, np.inf)
    order = np.lexsort(objectives.T[::-1])
    fronts, latest, earlier = np.empty((3, len(order)), np.intp)
    _sort(objectives[order], fronts, latest, earlier)
    fronts[order] = fronts.copy()
    return np.asarray(fronts)


@compiled
def _sort(rows: Numbers, fronts: Indices, latest: Indices, earlier: Indices) -> None:
    """Put sorted rows in fronts by bisection. Each front is a list, linked from its latest row."""
    count = 0
    for row in range(len(rows)):
        low, high = 0, count
        while low < high:
            middle = (low + high) // 2
            rival, is_dominated = latest[middle], False
            while rival >= 0 and not is_dominated:
                is_worse = is_better = False
                for at in range(rows.shape[1]):
                    is_worse |= rows[row, at] > rows[rival, at]
                    is_better |= rows[row, at] < rows[rival, at]
                is_dominated = is_worse and not is_better
                rival = earlier[rival] if rows.shape[1] > 2 else -1  # of two, the latest decides
            low, high = (middle + 1, high) if is_dominated else (low, middle)
        earlier[row] = latest[low] if low < count else -1
        fronts[row], latest[low], count = low, row, max(count, low + 1)


def crowding(objectives: Numbers, fronts: Indices) -> Numbers:
    """Return how far apart each row's neighbours on its front are. A front's ends get infinity."""
    distances, order = np.zeros(len(fronts)), np.arange(len(fronts))
    sizes = np.bincount(fronts)
    lasts = sizes.cumsum() - 1
    firsts = lasts - sizes + 1
    for values in bounded(objectives).T:
        order = order[np.lexsort((values[order], fronts[order]))]
        ranked = values[order]
        spans = (ranked[lasts] - ranked[firsts]).repeat(sizes) * objectives.shape[1]
        gaps: NDArray[np.float64] = np.roll(ranked, -1) - np.roll(ranked, 1)
        gaps[firsts] = gaps[lasts] = 0
        gaps /= np.where(spans > 0, spans, 1)
        gaps[firsts] = gaps[lasts] = np.inf
        distances[order] += gaps
    return distances


def ranking(objectives: Numbers) -> Indices:
    """Order the rows from the best: by front, and then from the least crowded."""
    fronts = front_numbers(objectives)
    return np.lexsort((-crowding(objectives, fronts), fronts))


def crowded_tournament(objectives: Numbers, count: int, rng: np.random.Generator) -> Indices:
    """Pick `count` times from two random rows: the one that dominates, or else the less crowded."""
    distances = crowding(objectives, front_numbers(objectives))
    one, other = rng.integers(len(objectives), size=(2, count))
    a, b = objectives[one], objectives[other]
    gains, loses = (a < b).any(axis=1), (a > b).any(axis=1)
    is_invalid = ~(objectives < np.inf).all(axis=1)
    wins = np.where(gains != loses, gains, distances[one] >= distances[other])
    return np.asarray(np.where(is_invalid[other] | wins & ~is_invalid[one], one, other))
