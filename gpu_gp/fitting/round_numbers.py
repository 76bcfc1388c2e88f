"""The numbers that laws are written with, and the nats that it takes to name each."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import inlined
from gpu_gp.problems.features import Numbers

TOLERANCE = 1e-14  # what simplifying can leave of arithmetic on round numbers
PI = 4.0  # nats, beyond those of its multiple


class RoundNumbers(NamedTuple):
    values: Numbers  # ascending, from 0
    costs: Numbers


def _table() -> RoundNumbers:
    costs = {0.0: 0.0} | {float(whole): 0.5 + 1.2 * math.log(whole) for whole in range(1, 101)}
    for below, most in {2: 9, 3: 4, 4: 3}.items():
        for above in range(1, most + 1):
            costs.setdefault(above / below, 0.5 + math.log(above * below) + (below > 2))
    for times in 1, 2, 3, 4, 8:
        for value in times * math.pi, math.pi / times, 1 / (times * math.pi):
            costs.setdefault(value, PI + math.log(times))
    values, nats = np.array(sorted(costs.items())).T
    return RoundNumbers(values.copy(), nats.copy())


ROUND = _table()


@inlined
def round_cost(number: float, table: RoundNumbers) -> float:
    """Return the cost of a round number, and infinity for any other."""
    low, high, size = 0, len(table.values) - 1, abs(number)
    while low < high:
        middle = (low + high) // 2
        if table.values[middle] < size * (1 - TOLERANCE):
            low = middle + 1
        else:
            high = middle
    return table.costs[low] if abs(table.values[low] - size) <= size * TOLERANCE else math.inf


def are_round(numbers: Numbers) -> NDArray[np.bool_]:
    return np.asarray(np.abs(_next_round(numbers) - numbers) <= np.abs(numbers) * TOLERANCE)


def exactly_round(numbers: Numbers) -> Numbers:
    """Take out of round numbers the last digit's error that arithmetic has left."""
    return np.where(are_round(numbers), _next_round(numbers), numbers)


def _next_round(numbers: Numbers) -> Numbers:
    places = ROUND.values.searchsorted(np.abs(numbers) * (1 - TOLERANCE))
    return np.copysign(ROUND.values.take(places, mode="clip"), numbers)
