"""Logistic regression on rules, and a quadratic model of it for adding, dropping and swapping them.

A tableau is [[curvature, pull], [pull, 0]], swept on the terms in use (Goodnight, 1979). Its last
column then holds those terms' weights, and what pull is left on the others.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.base import Vote, VoteSums
from gpu_gp.methods.rules.conditions import Genomes
from gpu_gp.methods.rules.goal import Goal
from gpu_gp.native.compiler import compiled
from gpu_gp.problems.features import Numbers

LEAST_SAVING = 1e-3


def tableau_of(curvature: Numbers, pull: Numbers, used: int) -> Numbers:
    """Return a tableau that is swept on the first `used` terms."""
    tableau = np.zeros((len(pull) + 1,) * 2)
    tableau[:-1, :-1], tableau[:-1, -1], tableau[-1, :-1] = curvature, pull, pull
    _sweep(tableau, np.arange(used))
    return tableau


@compiled
def _sweep(tableau: Numbers, terms: NDArray[np.intp]) -> None:
    """Take each term into use, or out of it."""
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
    """Make the move that saves most, if any does.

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
    """Votes of rules for one output. An `nll` is the log loss of all rows, in nats."""

    def __init__(self, goal: Goal) -> None:
        self.goal, self.total = goal, float(goal.training.weights.sum())
        cautious = CAUTIOUS._replace(ridge=CAUTIOUS.ridge * min(1, FEW_ROWS / self.total))
        self.prior = BOLD if goal.training.condition_table.is_discrete.all() else cautious
        self.share = float(np.maximum(goal.signed_weights, 0).sum(dtype=float)) / self.total
        self._is_evenly_weighted = not np.ptp(goal.training.weights)
        totals = self.total * np.array([1 - self.share, self.share]) + 0.5
        self.entropy = float(-(totals * np.log(totals / totals.sum())).sum())

    def rate(self, nll: float) -> float:
        return CLEAN_RATE + NOISE_RATE * nll / self.entropy

    def cost(self, nll: float, signs: Numbers, weights: Numbers) -> float:
        """Return what is minimised, in which each nat of log loss counts 1 / rate."""
        rows = self.entropy / NOISE_RATE * math.log(self.rate(nll) / CLEAN_RATE)
        sizes = (signs * weights)[1:]
        return rows + float(
            (sizes * (self.prior.lasso + self.prior.ridge * sizes / 2)).sum()
            + DEFAULT_RIDGE * weights[0] ** 2 / 2
        )

    def sums(self, rules: Genomes, weights: Numbers, is_paired: bool = False) -> VoteSums:
        """Score a vote on all rows. The weights are those of the first rules."""
        vote = Vote(self.goal.packed(rules), weights, self.goal.signed_weights, is_paired)
        return self.goal.backend.vote(vote, self.goal.training.cases)

    def fit(
        self, rules: Genomes, signs: Numbers, weights: Numbers, curvature: Numbers | None = None
    ) -> tuple[Numbers, float]:
        """Run Newton's method from these weights, halving any step that overshoots.

        The curvature is dear, so it is kept while steps are small. One from nearby may be given.
        """
        now = self.sums(rules, weights, curvature is None)
        curvature = now.curvatures if curvature is None else curvature
        for number in range(MOST_STEPS):
            tableau = self.tableau(now._replace(curvatures=curvature), signs, weights)
            step, before = tableau[:-1, -1] - weights, self.cost(now.nll, signs, weights)
            tolerance = CLOSE_ENOUGH * (1 + SMALL_STEP * now.nll)
            for halvings in range(MOST_STEPS):
                now = self.sums(rules, moved := weights + step / 2**halvings)
                if (gain := before - self.cost(now.nll, signs, moved)) > -CLOSE_ENOUGH:
                    break
            weights = moved
            if gain < tolerance:
                break
            if gain > SMALL_STEP * now.nll or halvings or number % 4 == 3:
                curvature = self.sums(rules, weights, is_paired=True).curvatures
        return weights, now.nll

    def tableau(self, near: VoteSums, signs: Numbers, weights: Numbers) -> Numbers:
        """Model the log loss and the ridge near these weights, which are the first rules'."""
        pull = near.pulls + (near.curvatures[:, : len(weights)] * weights).sum(axis=1)
        ridges, rate = np.where(signs, self.prior.ridge, DEFAULT_RIDGE), self.rate(near.nll)
        curvature = near.curvatures + np.diag(rate * ridges)
        return tableau_of(curvature, pull - rate * self.prior.lasso * signs, len(weights))

    def signs(self, rules: Genomes) -> Numbers:
        """Return the class that each rule clearly favours by itself, as 1 or -1; else 0.

        A vote gives no rule another sign, so that each can be read alone.
        """
        if self._is_evenly_weighted:
            false, true = self.goal.counts(rules).T * self.goal.training.weights[0]
        else:  # with every row at even odds, the derivatives tell the weights of each class
            _, pulls, curvatures = self.sums(rules, np.empty(0))
            false, true = 2 * curvatures - pulls, 2 * curvatures + pulls
        rows, share = false + true, self.share
        excess = true - rows * share
        spread = rows * (1 - rows / self.total) * share * (1 - share)
        clear = min(CLEAR_SQUARED, CLEAR_SQUARED_PER_ROW * self.total)
        is_clear = (excess**2 > clear * spread) & (rows > 0) & (rows < (1 - 1e-6) * self.total)
        signs = np.sign(excess) * is_clear
        return np.asarray(np.maximum(signs, 0) if self.goal.is_one_sided else signs)

    def gains(self, rules: Genomes, signs: Numbers, weights: Numbers) -> Numbers:
        """Return what each rule after those with `weights` would save, if those stayed fixed."""
        nll, pulls, curvatures = self.sums(rules, weights)
        pulls = np.maximum(pulls[len(weights) :] * signs - self.prior.lasso * self.rate(nll), 0)
        ridge = self.prior.ridge * self.rate(nll)
        return np.asarray(pulls**2 / (curvatures[len(weights) :] + ridge) / 2)
