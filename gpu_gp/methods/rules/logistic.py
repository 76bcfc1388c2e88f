"""Logistic regression on rules' match bits.

Choosing the terms of a quadratic model by adding, dropping and swapping them.

A tableau is [[curvature, pull], [pull, 0]], swept on the terms in use (Goodnight, 1979). Its last
column then holds those terms' weights, and what pull is left on the others.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.rules.goal import Goal
from gpu_gp.methods.rules.matching import overlaps
from gpu_gp.native.compiler import compiled
from gpu_gp.problems.cases import Words
from gpu_gp.problems.features import Numbers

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


def best_move(tableau: Numbers, penalties: Numbers, signs: Numbers) -> bool:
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
    savings[:, :-1] = pulls**2 / spreads / 2 - penalties[spare]
    savings[:-1] += (penalties[used] - last[used] * ratios / 2)[:, None]
    out, into = np.unravel_index(savings.argmax(), savings.shape)
    if savings[out, into] < LEAST_SAVING:
        return False
    _sweep(tableau, np.concatenate([used[out : out + 1], spare[into : into + 1]]))
    return True


# Rules and their weights are charged for at a rate: the first of these if the vote fits perfectly,
# up to their sum if it explains nothing. Where nearly all rows are right, luck does little harm.
CLEAN_RATE, NOISE_RATE = 0.1, 0.75
DEFAULT_RIDGE = 0.1
CLEAR_SQUARED, CLEAR_SQUARED_PER_ROW = 11.0, 0.15  # a z-score; few rows cannot reach the first
MOST_STEPS, CLOSE_ENOUGH, SMALL_STEP = 30, 0.01, 0.02


class Prior(NamedTuple):
    """What a vote is charged for, in nats."""

    description: float  # for each nat of the rules' description
    further_condition: float  # for each after a rule's first
    lasso: float  # these two make an elastic net on the weights, the default's aside
    ridge: float


# Categories have sharp effects, and want few, bold rules. A number's effect is smooth more often,
# and several short and cautious rules predict it better.
BOLD, CAUTIOUS = Prior(1, 2, 0.2, 0.1), Prior(0.4, 2.5, 2, 1)
FEW_ROWS = 500  # with more the ridge fades, as it would only split rules into near copies


class Logistic:
    """A score is a row's log-odds, and a misfit is the log loss of all rows, in nats."""

    def __init__(self, goal: Goal) -> None:
        self.goal, self.total = goal, float(goal.row_weights.sum())
        cautious = CAUTIOUS._replace(ridge=CAUTIOUS.ridge * min(1, FEW_ROWS / self.total))
        self.prior = BOLD if goal.training.condition_table.is_discrete.all() else cautious
        self.share = float((goal.truth * goal.row_weights).sum()) / self.total
        totals = self.total * np.array([1 - self.share, self.share]) + 0.5
        self.entropy = float(-(totals * np.log(totals / totals.sum())).sum())

    def rate(self, nll: float) -> float:
        return CLEAN_RATE + NOISE_RATE * nll / self.entropy

    def cost(self, nll: float, signs: Numbers, weights: Numbers) -> float:
        """Each nat of misfit counts 1 / rate."""
        rows = self.entropy / NOISE_RATE * math.log(self.rate(nll) / CLEAN_RATE)
        sizes = (signs * weights)[1:]
        return rows + float(
            (sizes * (self.prior.lasso + self.prior.ridge * sizes / 2)).sum()
            + DEFAULT_RIDGE * weights[0] ** 2 / 2
        )

    def fit(self, bits: Words, signs: Numbers, weights: Numbers) -> tuple[Numbers, float]:
        """By Newton's method from these weights, halving any step that overshoots.

        The curvature is dear, so it is kept while steps are small.
        """
        nll, gain = self._nll(scores := self.scores(bits, weights)), math.inf
        for number in range(MOST_STEPS):
            if gain > SMALL_STEP * nll or number % 4 == 0:
                curvature = self.curvature(bits, scores)
            tableau = self.tableau(curvature, bits, signs, weights, scores, nll)
            step, before = tableau[:-1, -1] - weights, self.cost(nll, signs, weights)
            for halvings in range(MOST_STEPS):
                moved = weights + step / 2**halvings
                nll = self._nll(scores := self.scores(bits, moved))
                if (gain := before - self.cost(nll, signs, moved)) > -CLOSE_ENOUGH:
                    break
            weights = moved
            if gain < CLOSE_ENOUGH * (1 + SMALL_STEP * nll):
                break
        return weights, nll

    def curvature(self, bits: Words, scores: Numbers) -> Numbers:
        return overlaps(bits, None, self._slopes(scores)[0], self.goal.threads)

    def scores(self, bits: Words, weights: Numbers) -> Numbers:
        scores = np.zeros(len(self.goal.row_weights))
        _add_votes(bits, weights, scores)
        return scores

    def tableau(
        self,
        curvature: Numbers,
        bits: Words,
        signs: Numbers,
        weights: Numbers,
        scores: Numbers,
        nll: float,
    ) -> Numbers:
        """The misfit and the ridge near these weights, which are those of the first rules."""
        pull = self._sums(bits, self._slopes(scores)[1])
        pull += (curvature[:, : len(weights)] * weights).sum(axis=1)
        ridges, rate = np.where(signs, self.prior.ridge, DEFAULT_RIDGE), self.rate(nll)
        return tableau_of(
            curvature + np.diag(rate * ridges), pull - rate * self.prior.lasso * signs, len(weights)
        )

    def signs(self, bits: Words) -> Numbers:
        """The class that each rule favours by itself, as 1 or -1; 0 if it favours none clearly.

        A vote gives no rule another sign, so that each can be read alone.
        """
        false, true = overlaps(bits, self.goal.classes, self.goal.row_weights, self.goal.threads).T
        rows, share = false + true, self.share
        excess, spread = true - rows * share, rows * (1 - rows / self.total) * share * (1 - share)
        clear = min(CLEAR_SQUARED, CLEAR_SQUARED_PER_ROW * self.total)
        signs = np.sign(excess) * (excess**2 > clear * spread) * (spread > 1e-9 * self.total)
        return np.asarray(np.maximum(signs, 0) if self.goal.is_one_sided else signs)

    def gains(self, bits: Words, signs: Numbers, scores: Numbers, nll: float) -> Numbers:
        """What each of these further rules would save, if the scores stayed as they are."""
        curvature, pull = (self._sums(bits, each) for each in self._slopes(scores))
        pull = np.maximum(pull * signs - self.prior.lasso * self.rate(nll), 0)
        return np.asarray(pull**2 / (curvature + self.prior.ridge * self.rate(nll)) / 2)

    def _nll(self, scores: Numbers) -> float:
        losses = np.log1p(np.exp(-np.abs(scores))) + np.maximum(scores, 0)
        return float(((losses - self.goal.truth * scores) * self.goal.row_weights).sum())

    def _slopes(self, scores: Numbers) -> tuple[Numbers, Numbers]:
        chances, row_weights = (1 + np.tanh(scores / 2)) / 2, self.goal.row_weights
        return chances * (1 - chances) * row_weights, (self.goal.truth - chances) * row_weights

    def _sums(self, bits: Words, values: Numbers) -> Numbers:
        return overlaps(bits, self.goal.care[None], values, self.goal.threads)[:, 0]


@compiled
def _add_votes(bits: Words, weights: Numbers, scores: Numbers) -> None:
    for at in range(bits.shape[1]):
        near = scores[64 * at :]
        for rule in range(len(bits)):
            word, weight = bits[rule, at], weights[rule]
            for bit in range(np.uint64(64 * (word != 0))):
                near[bit] += weight if word >> bit & np.uint64(1) else 0.0
