"""Epsilon-lexicase selection (La Cava, Spector and Danai, 2016), as DEAP does it."""

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.streams import Stream, below, draw_key, new_stream, restart
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.operators.tournament import Indices, bounded
from gpu_gp.problems.cases import distinct_rows
from gpu_gp.problems.features import Numbers

AUTOMATIC = -1.0
PICKS_PER_TICKET, NANOSECONDS_PER_CANDIDATE = 16, 20


def epsilon_lexicase(
    errors: Numbers, count: int, rng: np.random.Generator, epsilon: float | None, threads: int = 1
) -> Indices:
    """Filter the candidates on one random case after another, and pick any that is left.

    `errors` is (candidates, cases). One passes a case if it is within `epsilon` of the best that
    is left. By default that is the median absolute deviation of the errors that are left.
    """
    errors = np.ascontiguousarray(bounded(errors), np.float64)
    firsts, kinds = distinct_rows(errors.view(np.uint8))  # equal candidates go through as one
    counts, picked = np.bincount(kinds), np.empty(count, np.intp)
    by_case = np.ascontiguousarray(errors[firsts].T)
    plan = by_case, counts, AUTOMATIC if epsilon is None else epsilon, picked, draw_key(rng)

    def pick(tickets: Tickets) -> None:
        alive, weights = np.empty((2, len(counts)), np.intp)
        cases, values = np.empty(len(by_case), np.intp), np.empty(len(counts))
        _pick(tickets, *plan, new_stream(), cases, alive, weights, values)

    share(pick, threads, count * len(counts) * NANOSECONDS_PER_CANDIDATE)
    members = counts.cumsum()[picked] - 1 - rng.integers(counts[picked])
    return np.asarray(kinds.argsort(kind="stable")[members])


@compiled
def _pick(
    tickets: Tickets,
    by_case: Numbers,
    counts: Indices,
    epsilon: float,
    picked: Indices,
    key: int,
    stream: Stream,
    cases: Indices,
    alive: Indices,
    weights: Indices,
    values: Numbers,
) -> None:
    for pick in claimed(tickets, len(picked), PICKS_PER_TICKET):
        restart(stream, key, pick)
        left, total = len(counts), 0
        for at in range(left):
            alive[at], total = at, total + counts[at]
        for at in range(len(cases)):
            cases[at] = at
        for step in range(len(cases)):
            if left == 1:
                break
            at = step + below(stream, len(cases) - step)
            errors, cases[at] = by_case[cases[at]], cases[step]
            least, margin, middle = np.inf, epsilon, 0.0
            for at in range(left):
                least = min(least, errors[alive[at]])
            for is_deviation in range(2 * (epsilon == AUTOMATIC)):
                for at in range(left):
                    error, weights[at] = errors[alive[at]], counts[alive[at]]
                    values[at] = abs(error - middle) if is_deviation else error
                margin = middle = _median(values, weights, left, total)
            kept = total = 0
            for at in range(left):
                if errors[alive[at]] <= least + margin:
                    alive[kept], kept, total = alive[at], kept + 1, total + counts[alive[at]]
            left = kept
        draw, at = below(stream, total), 0
        while draw >= counts[alive[at]]:
            draw, at = draw - counts[alive[at]], at + 1
        picked[pick] = alive[at]


@inlined
def _median(values: Numbers, weights: NDArray[np.intp], count: int, total: int) -> float:
    """Return the median of values that each occur `weights` times, by Hoare's selection."""
    low, high, rank, next_up = 0, count, (total - 1) // 2, np.inf
    while True:
        pivot, end, under, equal, over = values[(low + high) // 2], low, 0, 0, np.inf
        for at in range(low, high):
            value, weight = values[at], weights[at]
            values[at], weights[at] = values[end], weights[end]
            values[end], weights[end] = value, weight
            end, under = end + (value < pivot), under + weight * (value < pivot)
            equal = equal + weight * (value == pivot)
            over = min(over, value if value > pivot else over)
        if rank < under:
            high, next_up = end, pivot
        elif rank < under + equal:
            is_between = total % 2 == 0 and rank + 1 == under + equal
            return float((pivot + min(over, next_up)) / 2 if is_between else pivot)
        else:
            rank, low = rank - under - equal, end
            for at in range(low, high):
                values[end], weights[end] = values[at], weights[at]
                end += values[at] > pivot
            high = end
