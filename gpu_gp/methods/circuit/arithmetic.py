"""Circuits from the arithmetic in a truth table: inputs that are only counted, and polynomials."""

from collections.abc import Sequence
from itertools import combinations
from typing import cast

import numpy as np
from numpy.typing import NDArray

from gpu_gp.problems.cases import Bits
from gpu_gp.programs.wiring import Signal

MOST_NUMBER_BITS = 62


def with_counters(
    table: Bits, signals: Sequence[Signal], rng: np.random.Generator
) -> tuple[Bits, list[Signal]]:
    """Replace any three interchangeable signals with a full adder's two, for as long as possible.

    Return the smaller table, and the signals of its axes.
    """
    signals = list(signals)
    hashes = np.zeros(table.shape[1:], np.uint64)
    for output in table:
        hashes ^= output * np.uint64(rng.integers(2**63))
    while triple := _interchangeable(hashes, sorted(range(len(signals)), key=signals.__getitem__)):
        bits = [~signals[axis] if flip else signals[axis] for axis, flip in triple.items()]
        signals = [each for axis, each in enumerate(signals) if axis not in triple]
        signals += reversed(bits[0].wiring.summed([bits, []]))
        table, hashes = _by_count(table, triple, 1), _by_count(hashes, triple, 0)
    return table, signals


def _interchangeable(hashes: NDArray[np.uint64], axes: list[int]) -> dict[int, int] | None:
    """Find three axes of which only the count of ones matters, each with 1 if it is inverted."""
    axes = [x for x in axes if (hashes.take(0, x) != hashes.take(1, x)).any()]
    groups: dict[int, dict[int, int]] = {axis: {axis: 0} for axis in axes}
    for a, b in combinations(axes, 2):
        pairs = np.moveaxis(hashes, (a, b), (0, 1))
        for flip in 0, 1:
            if np.array_equal(pairs[0, 1 - flip], pairs[1, flip]):
                groups[a][b] = flip
                break
        if len(groups[a]) == 3:
            return groups[a]
    return None


def _by_count[Cells: NDArray[np.generic]](
    table: Cells, triple: dict[int, int], first: int
) -> Cells:
    """Put the two bits of a count, as the last axes, in place of the three axes that it counts."""
    moved = np.moveaxis(table, [first + axis for axis in triple], (-3, -2, -1))
    places = ((np.arange(4) > at) ^ flip for at, flip in enumerate(triple.values()))
    a, b, c = places
    return cast(Cells, moved[..., a, b, c].reshape(*moved.shape[:-3], 2, 2))


def polynomial(table: Bits, signals: Sequence[Signal], most_terms: int) -> list[Signal] | None:
    """Wire the outputs, as a number from its lowest bit, as a short sum of weighted products."""
    if (width := len(table)) > MOST_NUMBER_BITS:
        return None
    weights = np.tensordot(2 ** np.arange(width), table, 1).ravel()
    for step in range(len(signals)):
        halves = weights.reshape(-1, 2, 2**step)
        halves[:, 1] -= halves[:, 0]
    weights &= 2**width - 1
    if np.count_nonzero(weights) > most_terms:
        return None
    wiring, constant = signals[0].wiring, 0
    columns: list[list[Signal]] = [[] for _ in range(width)]
    for case in np.flatnonzero(weights).tolist():
        factors = (each for at, each in enumerate(reversed(signals)) if case >> at & 1)
        term, weight = wiring.joined("and", factors), int(weights[case])
        if (negated := -weight % 2**width).bit_count() < weight.bit_count():  # -x is not(x) - 1
            term, weight, constant = ~term, negated, constant - negated
        for at in (at for at in range(width) if weight >> at & 1):
            columns[at].append(term)
    return wiring.summed([[*x, wiring.leaves[constant >> at & 1]] for at, x in enumerate(columns)])
