"""Fitting numbers to a user's own loss, which has no known slope."""

from collections.abc import Callable
from dataclasses import replace
from timeit import repeat
from typing import Any

import numpy as np

from gpu_gp.engine.deadline import is_overdue
from gpu_gp.fitting.noise import Likelihood
from gpu_gp.fitting.objective import Objective, OwnLoss
from gpu_gp.fitting.rounding import with_numbers
from gpu_gp.fitting.samples import Samples
from gpu_gp.fitting.sums import Sums
from gpu_gp.losses import MSE
from gpu_gp.methods.formula.candidates import CandidateScorer
from gpu_gp.native.compiler import clock
from gpu_gp.problems.features import Numbers
from gpu_gp.problems.numeric import EXACT, NumericProblem
from gpu_gp.programs.tokens import FIRST_NUMBER
from gpu_gp.programs.tree import Tree

ROUNDS, TRIALS, MOST_NUMBERS = 60, 24, 40
MOST_PROBED_ROWS, MOST_SWEEPS = 2**14, 6
PROBE = 1e-2  # of an output
NEARLY_ZERO = 1e-3  # of a constant's loss: if no outputs do better, the loss is not about rows
FINISHING_CALLS = 5000  # about as many as it takes to polish three formulas and round a front


def finishing_seconds(loss: Callable[..., Any], problem: NumericProblem) -> float:
    """Time a call of the loss, to tell how long it will take to finish every formula."""
    objective = Samples(Objective.of(loss, problem, 0)).objective
    outputs = np.zeros(objective.problem.size)
    # The first call may compile or load something.
    calls = repeat(lambda: objective.of_outputs(outputs), timer=clock, repeat=2, number=1)
    return min(calls) * FINISHING_CALLS * len(problem.outputs)


def aimed_at_own_loss(samples: Samples) -> Likelihood:
    """Give the samples the targets and weights under which least squares best mimics their loss.

    It probes the loss one row at a time: for the output that is best there, and for what a miss
    costs. Returns the likelihood, in which that cost's power of the miss is the loss's power.
    """
    own, size, power = samples.objective.own, samples.effective_size, 2
    assert own
    baseline = own(np.full(samples.size, 0.0 if samples.is_class else samples.targets.mean()))
    if not samples.is_class and samples.size <= MOST_PROBED_ROWS:
        targets = samples.targets if own(samples.targets) <= 1e-20 * baseline else None
        targets = _best_outputs(own, samples.targets) if targets is None else targets
        steps, lowest = _steps(targets), own(targets)
        if lowest <= NEARLY_ZERO * baseline:
            near, far = (own(targets + steps * times) - lowest for times in (1, 2))
            power = 1 if near > 0 and 1.5 < far / near < 2.8 else 2
            weights = (_rises(own, targets, steps, lowest) ** (1 / power) / steps) ** 2
            samples.targets = targets
            if np.isfinite(weights).all() and (weights > 0).mean() > 0.5:
                samples.weights = np.maximum(weights / weights.max(), 1e-200)
    least = baseline * EXACT**power if baseline < np.inf else 0.0
    return Likelihood(replace(MSE, power=power), size, least)


def _steps(outputs: Numbers) -> Numbers:
    return PROBE * np.where(outputs, np.abs(outputs), np.abs(outputs).mean() or 1)


def _rises(own: OwnLoss, outputs: Numbers, steps: Numbers, lowest: float) -> Numbers:
    """Return what the loss gains as each output in turn takes its step. NaN if time runs out."""
    moved, rises = outputs.copy(), np.full(len(outputs), np.nan)
    for row in range(len(outputs)):
        if is_overdue():
            break
        moved[row] += steps[row]
        rises[row], moved[row] = own(moved) - lowest, outputs[row]
    return rises


@np.errstate(all="ignore")
def _best_outputs(own: OwnLoss, outputs: Numbers) -> Numbers:
    """Minimise the loss over all outputs, by Newton's steps on each and a search along them."""
    loss = own(outputs)
    for _ in range(min(MOST_SWEEPS, MOST_PROBED_ROWS // len(outputs))):
        steps = _steps(outputs)
        up, down = (_rises(own, outputs, sign * steps, loss) for sign in (1, -1))
        moves = np.nan_to_num(
            steps * (down - up) / (2 * (up + down)) * (up + down > 0), posinf=0, neginf=0
        )
        trials = [outputs + moves * share for share in (1, 0.5, 0.25, 0.05)]
        losses = [own(each) for each in trials]
        if not min(losses) < 0.99 * loss:
            break
        loss, outputs = min(losses), trials[int(np.argmin(losses))]
    return outputs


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
    programs, rows = scorer.packed([tree] * TRIALS), scorer.samples.rows()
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
