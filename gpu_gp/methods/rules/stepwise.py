"""Choosing the terms of a quadratic model by adding, dropping and swapping them.

A tableau is [[curvature, pull], [pull, 0]], swept on the terms in use (Goodnight, 1979). Its last
column then holds those terms' weights, and what pull is left on the others.
"""

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import compiled
from gpu_gp.problems.rows import Numbers

LEAST_SAVING = 1e-3


def tableau_of(curvature: Numbers, pull: Numbers, used: int) -> Numbers:
    """Swept on the first `used` terms."""
    tableau = np.zeros((len(pull) + 1,) * 2)
    tableau[:-1, :-1], tableau[:-1, -1], tableau[-1, :-1] = curvature, pull, pull
    _sweep(tableau, np.arange(used))
    return tableau


@compiled
def _sweep(tableau: Numbers, terms: NDArray[np.intp]) -> None:
    """Takes each term into use, or out of it."""
    for term in terms:
        pivots = tableau[term]
        pivot = pivots[term]
        for other in range(len(tableau)):
            if other != term:
                row, factor = tableau[other], pivots[other] / pivot
                for at in range(np.uintp(len(row))):
                    row[at] -= factor * pivots[at]
        for other in range(len(tableau)):
            tableau[other, term] = pivots[other] = pivots[other] / abs(pivot)
        pivots[term] = -1 / pivot


def best_move(tableau: Numbers, prices: Numbers, signs: Numbers) -> bool:
    """Makes the move that saves most, if any does.

    A term enters only with a weight of its sign; one whose sign is 0 neither enters nor leaves.
    """
    diagonal, last = tableau.diagonal()[:-1], tableau[:-1, -1]
    used, spare = (np.flatnonzero(side & (signs != 0)) for side in (diagonal < 0, diagonal > 0))
    ratios = last[used] / -diagonal[used]
    links = tableau[np.ix_(used, spare)]
    savings = np.zeros((len(used) + 1, len(spare) + 1))  # by what leaves, and what enters
    pulls = np.vstack([last[spare] + links * ratios[:, None], last[spare]])
    spreads = np.vstack([diagonal[spare] - links**2 / diagonal[used, None], diagonal[spare]])
    pulls = np.maximum(pulls * signs[spare], 0)
    savings[:, :-1] = pulls**2 / spreads / 2 - prices[spare]
    savings[:-1] += (prices[used] - last[used] * ratios / 2)[:, None]
    out, into = np.unravel_index(savings.argmax(), savings.shape)
    if savings[out, into] < LEAST_SAVING:
        return False
    _sweep(tableau, np.concatenate([used[out : out + 1], spare[into : into + 1]]))
    return True
