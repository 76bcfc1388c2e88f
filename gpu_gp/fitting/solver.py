"""One step of fitting a sum, from its normal equations.

Weights are solved exactly, and constants take a Levenberg-Marquardt step with the weights projected
out (Kaufman, 1975). Both come from Goodnight's (1979) sweep, which can also take a term out again.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.fitting.sums import TERM_NODES, Sums
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.lanes import Lanes, Strip, loop_of
from gpu_gp.native.threads import Tickets, claimed
from gpu_gp.problems.features import Numbers
from gpu_gp.programs.packed import NormalEquations, PackedSums, difference_step_of
from gpu_gp.programs.tokens import FIRST_NUMBER, to_number, to_token

SUMS_PER_TICKET = 16
RETREAT = 0.25  # of a step that failed
CANCELLATION = 1e-10  # a loss is trusted down to this share of the one that it was solved from


class StepOptions(NamedTuple):
    is_quadratic: bool  # then the loss after solving for the weights is known without a rerun
    node_penalty: float  # what a node must save, as a share of the loss, ...
    least_saving: float  # ... and besides that
    epsilon: float  # of the evaluation
    difference_step: float


class FitProgress(NamedTuple):
    """For each sum. Its best weights and constants so far are in the sum itself."""

    losses: Numbers  # of that best
    promises: Numbers  # the loss that the next step should reach
    sizes: NDArray[np.int32]  # after that step
    damping: Numbers


def _subtract(row: Strip, pivot: Strip, factor: Lanes) -> None:
    row.store(pivot.load().call("fmuladd", -factor, row.load()))


_subtract_row = loop_of([_subtract], lanes=8)


@compiled
def step(
    tickets: Tickets,
    sums: Sums,
    trial: PackedSums,
    chosen: NDArray[np.intp],
    normal_equations: NormalEquations,
    fits: FitProgress,
    options: StepOptions,
    table: Numbers,
    places: NDArray[np.int64],
) -> None:
    """Keep each trial if it is its sum's best, and set up the next.

    The last row of `table` holds the columns' variances, and `places` each term's column.
    """
    for at in claimed(tickets, len(chosen), SUMS_PER_TICKET):
        which = chosen[at]
        block = normal_equations.values[
            normal_equations.starts[at] : normal_equations.starts[at + 1]
        ]
        count, weights = trial.columns[which], trial.weights[which]
        last, loss, is_first = count - 1, block[count], fits.losses[which] == np.inf
        if not (loss < np.inf and _unfold(block, count, table)):
            _retreat(sums, trial, which, fits)
            continue
        if not options.is_quadratic:
            if loss >= fits.losses[which]:
                _retreat(sums, trial, which, fits)
                continue
            fits.losses[which] = loss
            _keep(sums, trial, which)

        beyond_reach, resolution = loss - table[last, last], CANCELLATION * table[last, last]
        kept = _solve_weights(sums, trial, which, block, beyond_reach, options, table, places)
        if options.is_quadratic:
            if max(table[last, last], resolution) >= fits.losses[which]:
                _retreat(sums, trial, which, fits)
                continue
            fits.losses[which] = max(table[last, last], resolution)
            _keep(sums, trial, which)
            _move_weights(sums.weights[which], kept, block, count, table, places)
        if options.is_quadratic or not is_first:
            _move_constants(trial, which, kept, block, fits.damping[which], options, table, places)
        _move_weights(weights, kept, block, count, table, places)
        fits.damping[which] /= 4
        fits.promises[which], fits.sizes[which] = beyond_reach + table[last, last], 1
        for term in range(sums.counts[which]):
            fits.sizes[which] += (kept >> term & 1) * (_length(sums, which, term) + TERM_NODES)


@inlined
def _length(sums: Sums, which: int, term: int) -> int:
    return int(sums.ends[which, term + 1] - sums.ends[which, term])


@inlined
def _unfold(block: Numbers, count: int, table: Numbers) -> bool:
    """Copy a block to the table, and tell whether it is finite."""
    trace = 0.0
    for i in range(count):
        for j in range(count, (count + 7) // 8 * 8):
            table[i, j] = 0
        for j in range(i + 1):
            table[i, j] = table[j, i] = block[i * (count + 1) + j]
        trace += table[i, i]
    return trace < np.inf


@inlined
def _sweep(table: Numbers, count: int, pivot: int) -> None:
    """Take a column into the regression, or out again."""
    inverse, row = 1 / table[pivot, pivot], table[pivot]
    row[pivot] = 1
    for j in range(count):
        row[j] *= inverse
    for i in range(count):
        if i != pivot:
            factor = table[i, pivot]
            _subtract_row(0, count, (table[i], row, factor))
            table[i, pivot] = -factor * inverse  # written first, it would stall the vector's load


@inlined
def _solve_weights(
    sums: Sums,
    trial: PackedSums,
    which: int,
    block: Numbers,
    beyond_reach: float,
    options: StepOptions,
    table: Numbers,
    places: NDArray[np.int64],
) -> int:
    """Return a bit for each term that is worth its nodes. The others get weight 0."""
    count, weights, kept, column = trial.columns[which], trial.weights[which], 0, 1
    last, variances, mass = count - 1, table[len(table) - 1], table[0, 0]
    _sweep(table, count, 0)
    for i in range(count):
        variances[i] = table[i, i]
    for term in range(sums.counts[which]):
        places[term], shift = column, block[column * (count + 1) + count]
        blur = mass * (30 * options.epsilon * shift) ** 2
        if table[column, column] > blur + (1e-12 + options.epsilon / 10) * variances[column]:
            _sweep(table, count, column)
            kept |= 1 << term
        else:
            _release(weights, term, column, shift, count, table)
        column += 1 + trial.free[which, term]
    while True:
        penalty = (
            options.node_penalty * max(beyond_reach + table[last, last], 0) + options.least_saving
        )
        weakest, lowest = -1, penalty
        for term in range(sums.counts[which]):
            column = places[term]
            saving = (weights[term + 1] + table[column, last]) ** 2 / table[column, column]
            if kept >> term & 1 and saving / (_length(sums, which, term) + 1) < lowest:
                weakest, lowest = term, saving / (_length(sums, which, term) + 1)
        if weakest < 0:
            return kept
        column, kept = places[weakest], kept & ~(1 << weakest)
        _sweep(table, count, column)
        _release(weights, weakest, column, block[column * (count + 1) + count], count, table)


@inlined
def _release(
    weights: Numbers, term: int, column: int, shift: float, count: int, table: Numbers
) -> None:
    """Hand a term's share of the output back to the residual."""
    weight, last = weights[term + 1], count - 1
    weights[0] += weight * shift
    weights[term + 1] = 0
    for i in range(count):
        table[i, last] += weight * table[i, column]
    _subtract_row(0, count, (table[last], table[column], -weight))


@inlined
def _move_weights(
    weights: Numbers,
    kept: int,
    block: Numbers,
    count: int,
    table: Numbers,
    places: NDArray[np.int64],
) -> None:
    weights[0] += table[0, count - 1]
    term = 0
    while kept >> term:
        if kept >> term & 1:
            change = table[places[term], count - 1]
            weights[term + 1] += change
            weights[0] -= change * block[places[term] * (count + 1) + count]
        term += 1


@inlined
def _move_constants(
    trial: PackedSums,
    which: int,
    kept: int,
    block: Numbers,
    damping: float,
    options: StepOptions,
    table: Numbers,
    places: NDArray[np.int64],
) -> None:
    count, weights, moved = trial.columns[which], trial.weights[which], 0
    last, variances = count - 1, table[len(table) - 1]
    for term in range(trial.counts[which]):
        base = places[term]
        size = block[base * (count + 1) + count] ** 2 + variances[base]
        for column in range(base + 1, base + 1 + trial.free[which, term] * (kept >> term & 1)):
            rounding = size * (2 * options.epsilon) ** 2
            blur = (1e-13 + 30 * options.epsilon) * variances[column] + rounding
            if table[column, column] > blur:
                table[column, column] *= 1 + damping
                _sweep(table, count, column)
                moved |= 1 << column
    for term in range(trial.counts[which]):
        constants = trial.terms.constants[which * trial.free.shape[1] + term]
        weight = weights[term + 1] + table[places[term], last]
        for index in range(trial.free[which, term]):
            column = places[term] + 1 + index
            if moved >> column & 1:
                change = table[column, last]
                constants[index] += (
                    difference_step_of(constants[index], options.difference_step) * change / weight
                )
                weights[0] -= change * block[column * (count + 1) + count]


@inlined
def _keep(sums: Sums, trial: PackedSums, which: int) -> None:
    _blend(sums, trial, which, 1.0)


@inlined
def _retreat(sums: Sums, trial: PackedSums, which: int, fits: FitProgress) -> None:
    _blend(sums, trial, which, RETREAT)
    fits.damping[which] = 10 * fits.damping[which] + 0.1
    fits.promises[which] += (fits.losses[which] - fits.promises[which]) / 2


@inlined
def _blend(sums: Sums, trial: PackedSums, which: int, share: float) -> None:
    """With a share of 1 the sum becomes its trial; else the trial keeps that share of its step."""
    best, weights, tokens = sums.weights[which], trial.weights[which], sums.tokens[which]
    for at in range(sums.counts[which] + 1):
        if share == 1:
            best[at] = weights[at]
        else:
            weights[at] = best[at] + share * (weights[at] - best[at])
    for term in range(sums.counts[which]):
        constants = trial.terms.constants[which * trial.free.shape[1] + term]
        at = sums.ends[which, term]
        for index in range(trial.free[which, term]):
            while tokens[at] < np.uint64(FIRST_NUMBER):
                at += 1
            if share != 1:
                constants[index] = share * constants[index] + (1 - share) * to_number(tokens[at])
            elif abs(constants[index]) < np.inf:
                tokens[at] = to_token(constants[index])
            at += 1
