"""Fitting numbers to a user's own loss, which has no known slope."""

from collections.abc import Callable
from timeit import repeat
from typing import Any

import numpy as np

from gpu_gp.engine.deadline import is_overdue
from gpu_gp.fitting.objective import Objective
from gpu_gp.fitting.rounding import with_numbers
from gpu_gp.fitting.samples import Samples
from gpu_gp.fitting.sums import Sums
from gpu_gp.methods.formula.candidates import CandidateScorer
from gpu_gp.native.compiler import clock
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.tokens import FIRST_NUMBER
from gpu_gp.programs.tree import Tree

ROUNDS, TRIALS, MOST_NUMBERS = 60, 24, 40
FINISHING_CALLS = 5000  # about as many as it takes to polish three formulas and round a front


def finishing_seconds(loss: Callable[..., Any], problem: NumericProblem) -> float:
    """Time a call of the loss, to tell how long it will take to finish every formula."""
    objective = Samples(Objective.of(loss, problem, 0)).objective
    outputs = np.zeros(objective.problem.size)
    # The first call may compile or load something.
    calls = repeat(lambda: objective.of_outputs(outputs), timer=clock, repeat=2, number=1)
    return min(calls) * FINISHING_CALLS * len(problem.outputs)


def with_perturbed_weights(sums: Sums, spread: float, rng: np.random.Generator) -> Sums:
    """Move some weights in place, by anything from a thousandth to a half."""
    shape = sums.weights.shape
    steps = rng.normal(size=shape) * 10 ** rng.uniform(-3, -0.3, (shape[0], 1))
    steps *= rng.random(shape) < 0.5
    is_used = np.arange(shape[1]) <= sums.counts[:, None]
    sums.weights[~is_used] = 0
    sums.weights[:, 1:] *= 1 + steps[:, 1:]
    sums.weights[:, 0] += spread * steps[:, 0]
    return sums


def polished(tree: Tree, scorer: CandidateScorer, rng: np.random.Generator) -> Tree:
    """Fit a tree's numbers by differential evolution, from a cloud around them."""
    count = sum(token >= FIRST_NUMBER for token in tree.tokens)
    if not 0 < count <= MOST_NUMBERS:
        return tree
    programs, rows = scorer.packed([tree] * TRIALS), scorer.samples.all_rows
    trials = programs.constants[:, :count]
    trials[1:] *= 1 + rng.normal(size=(TRIALS - 1, count)) * 10 ** rng.uniform(
        -2, 0, (TRIALS - 1, 1)
    )
    cloud, losses = trials.copy(), scorer.losses(programs, rows, heeds_time=True)
    for _ in range(ROUNDS):
        if is_overdue():
            break
        one, other = (cloud[rng.permutation(TRIALS)] for _ in range(2))
        pulls = rng.uniform(0.4, 1, (TRIALS, 1))
        trials[:] = cloud + pulls * (cloud[losses.argmin()] - cloud + one - other)
        found = scorer.losses(programs, rows, heeds_time=True)
        is_better = found < losses
        cloud[is_better], losses[is_better] = trials[is_better], found[is_better]
    return with_numbers(tree, cloud[losses.argmin()])
