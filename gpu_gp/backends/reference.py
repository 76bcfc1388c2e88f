"""The `numpy` backend: short and plain, so that the others can be held to it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.base import Vote, VoteSums, total_losses
from gpu_gp.losses import LOSSES
from gpu_gp.primitives import DIV, OPERATIONS, evaluate
from gpu_gp.problems.cases import AnyCases, Cases, Words, to_bits
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.computing import INTEGERS, NUMPY
from gpu_gp.programs.packed import (
    DIFFERENCE_STEPS,
    FIRST_CONSTANT,
    LEAST_PERTURBED,
    RUNNING,
    SLOTS,
    NormalEquations,
    PackedSums,
    Programs,
    block_starts,
    unpack,
)
from gpu_gp.programs.tokens import FIRST_LEAF


class NumpyBackend:
    name = "numpy"
    hardware = "1 thread"
    in_flight = 1

    def errors(self, programs: Programs, cases: AnyCases) -> NDArray[np.int64]:
        errors = np.zeros(len(programs.lengths), np.int64)
        for row in np.flatnonzero(programs.lengths).tolist():
            target, answers = programs.targets[row], _run(programs, row, _leaves(cases))
            wrong = (answers ^ cases.targets[target]) & cases.care[target]
            errors[row] = np.bitwise_count(wrong).sum()
        return errors

    def matches(self, programs: Programs, cases: AnyCases) -> NDArray[np.int64]:
        counts = np.zeros((len(programs.lengths), 2), np.int64)
        by_class = np.stack([~cases.targets & cases.care, cases.targets & cases.care], axis=1)
        for row in np.flatnonzero(programs.lengths).tolist():
            matched = _run(programs, row, _leaves(cases)) & by_class[programs.targets[row]]
            counts[row] = np.bitwise_count(matched).sum(axis=1)
        return counts

    def outputs(self, programs: Programs, cases: AnyCases) -> Words:
        rows = [_run(programs, row, _leaves(cases)) for row in range(len(programs.lengths))]
        return np.array(rows, np.uint64).reshape(len(rows), cases.words)

    @np.errstate(all="ignore")
    def losses(self, programs: Programs, rows: Rows) -> Numbers:
        losses = np.zeros((1, len(programs.lengths)))
        for row in np.flatnonzero(programs.lengths).tolist():
            f, y = _run(programs, row, rows.leaves), rows.targets[programs.targets[row]]
            losses[0, row] = (_loss(rows, f.astype(np.float64), y)[0] * rows.weights).sum()
        return total_losses(losses)

    @np.errstate(all="ignore")
    def values(self, programs: Programs, rows: Rows) -> NDArray[Any]:
        outputs = np.empty((len(programs.lengths), rows.size), rows.leaves.dtype)
        for row in range(len(outputs)):
            outputs[row] = _run(programs, row, rows.leaves)[: rows.size]
        return outputs

    @np.errstate(all="ignore")
    def normal_equations(
        self, sums: PackedSums, chosen: NDArray[np.intp], rows: Rows
    ) -> NormalEquations:
        blocks = [_block(sums, which, rows).ravel() for which in chosen.tolist()]
        return NormalEquations(np.concatenate([[], *blocks]), block_starts(sums, chosen))

    def vote(self, vote: Vote, cases: Cases) -> VoteSums:
        holds = to_bits(self.outputs(vote.terms, cases), len(vote.rows)).astype(np.float64)
        margins = vote.weights @ holds[: len(vote.weights)] * np.sign(vote.rows)
        misses, weights = np.exp(-np.logaddexp(0, margins)), np.abs(vote.rows, dtype=np.float64)
        weighted = holds * (weights * misses * (1 - misses))
        return VoteSums(
            float(weights @ np.logaddexp(0, -margins)),
            holds @ (vote.rows * misses),
            weighted @ holds.T if vote.is_paired else weighted.sum(axis=1),
        )


def _leaves(cases: AnyCases) -> Words:
    return cases.leaves[:, cases.first : cases.first + cases.words]


def _run(
    programs: Programs, row: int, leaves: NDArray[Any], difference_steps: Any = -0.0
) -> NDArray[Any]:
    slots: list[NDArray[Any]] = [leaves[0]] * SLOTS
    constants = programs.constants[row] + difference_steps  # adding +0 would lose the sign of -0

    def fetch(operand: int) -> Any:
        if operand >= FIRST_CONSTANT:
            return np.full_like(leaves[0], constants[operand - FIRST_CONSTANT])
        return slots[operand] if operand < FIRST_LEAF else leaves[operand - FIRST_LEAF]

    for entry in programs.entries[row, : programs.lengths[row]].tolist():
        opcode, destination, *operands = unpack(entry)
        operation = OPERATIONS[opcode]
        values = map(fetch, operands[: operation.arity])
        if leaves.dtype.kind == "i":
            if opcode == DIV and not fetch(operands[1]).all():
                return np.full(leaves.shape[1], np.nan)
            result = operation.on_integers(INTEGERS, *values)
        elif leaves.dtype.kind == "f":
            result = operation.compute(NUMPY, *values)
        else:
            result = operation.apply(*values)
        slots[destination] = result.astype(leaves.dtype, copy=False)
    return slots[RUNNING]


def _loss(rows: Rows, f: Numbers, y: Numbers) -> list[Numbers]:
    """Its value, weight and residual on each row."""
    loss = list(LOSSES.values())[rows.loss]
    values = {"f": f, "y": y, "parameter": rows.parameter, "tiny": rows.tiny}
    return [evaluate(formula, NUMPY, **values) for formula in loss.formulas]


def _block(sums: PackedSums, which: int, rows: Rows) -> Numbers:
    ones = np.ones(len(rows.weights))
    columns, model = [], sums.weights[which, 0] * ones
    for term in range(sums.counts[which]):
        row = which * sums.free.shape[1] + term
        columns.append(base := _run(sums.terms, row, rows.leaves).astype(np.float64))
        model += sums.weights[which, term + 1] * base
        sizes = np.abs(sums.terms.constants[row])
        difference_steps = np.diag(
            DIFFERENCE_STEPS[rows.leaves.itemsize] * np.where(sizes > LEAST_PERTURBED, sizes, 1)
        )
        for one_difference_step in difference_steps[: sums.free[which, term]]:
            columns.append(_run(sums.terms, row, rows.leaves, one_difference_step) - base)
    value, weight, residual = _loss(rows, model, rows.targets[0])
    shifted = np.array([ones, *(column - column[0] for column in columns), residual])
    last = [(value * rows.weights).sum(), *(column[0] for column in columns), 0]
    return np.column_stack([shifted * (weight * rows.weights) @ shifted.T, last])
