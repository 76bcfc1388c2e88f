"""The `numpy` backend: short and plain, so that the others can be held to it."""

import numpy as np
from numpy.typing import NDArray

from gpu_gp.primitives import OPERATIONS
from gpu_gp.problems.cases import Cases, Words
from gpu_gp.programs.packed import RUNNING, SLOTS, Programs, unpack
from gpu_gp.programs.tokens import FIRST_LEAF


class NumpyBackend:
    name = "numpy"
    hardware = "1 thread"

    def errors(self, programs: Programs, cases: Cases) -> NDArray[np.int64]:
        errors = np.zeros(len(programs.lengths), np.int64)
        for row in np.flatnonzero(programs.lengths):
            target = programs.targets[row]
            wrong = (_run(programs, int(row), cases) ^ cases.targets[target]) & cases.care[target]
            errors[row] = np.bitwise_count(wrong).sum()
        return errors

    def outputs(self, programs: Programs, cases: Cases) -> Words:
        rows = [_run(programs, row, cases) for row in range(len(programs.lengths))]
        return np.array(rows, np.uint64).reshape(len(rows), cases.words)


def _run(programs: Programs, row: int, cases: Cases) -> Words:
    slots: list[Words] = [cases.leaves[0]] * SLOTS
    for entry in programs.entries[row, : programs.lengths[row]].tolist():
        opcode, destination, *operands = unpack(entry)
        values = [slots[x] if x < FIRST_LEAF else cases.leaves[x - FIRST_LEAF] for x in operands]
        operation = OPERATIONS[opcode]
        slots[destination] = operation.apply(*values[: operation.arity])
    return slots[RUNNING]
