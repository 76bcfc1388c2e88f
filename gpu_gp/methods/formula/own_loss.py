"""Fitting numbers to a user's own loss, which has no known slope."""

import numpy as np

from gpu_gp.methods.formula.judge import Judge
from gpu_gp.methods.formula.rounding import with_numbers
from gpu_gp.methods.formula.sums import Sums
from gpu_gp.programs.tokens import FIRST_NUMBER
from gpu_gp.programs.tree import Tree

ROUNDS, TRIALS, MOST_NUMBERS = 60, 24, 40


def shaken(sums: Sums, spread: float, rng: np.random.Generator) -> Sums:
    """In place: some weights move, by anything from a thousandth to a half."""
    shape = sums.weights.shape
    steps = rng.normal(size=shape) * 10 ** rng.uniform(-3, -0.3, (shape[0], 1))
    steps *= rng.random(shape) < 0.5
    is_used = np.arange(shape[1]) <= sums.counts[:, None]
    sums.weights[~is_used] = 0
    sums.weights[:, 1:] *= 1 + steps[:, 1:]
    sums.weights[:, 0] += spread * steps[:, 0]
    return sums


def polished(tree: Tree, judge: Judge, rng: np.random.Generator) -> Tree:
    """By differential evolution from a cloud around its numbers."""
    count = sum(token >= FIRST_NUMBER for token in tree.tokens)
    if not 0 < count <= MOST_NUMBERS:
        return tree
    programs, rows = judge.packed([tree] * TRIALS), judge.samples.all_rows
    trials = programs.constants[:, :count]
    trials[1:] *= 1 + rng.normal(size=(TRIALS - 1, count)) * 10 ** rng.uniform(
        -2, 0, (TRIALS - 1, 1)
    )
    cloud, losses = trials.copy(), judge.losses(programs, rows)
    for _ in range(ROUNDS):
        one, other = (cloud[rng.permutation(TRIALS)] for _ in range(2))
        pulls = rng.uniform(0.4, 1, (TRIALS, 1))
        trials[:] = cloud + pulls * (cloud[losses.argmin()] - cloud + one - other)
        found = judge.losses(programs, rows)
        is_better = found < losses
        cloud[is_better], losses[is_better] = trials[is_better], found[is_better]
    return with_numbers(tree, cloud[losses.argmin()])
