"""Run each program on states of its own, as a simulation of a whole population needs."""

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.cpu_numeric import NANOSECONDS_PER_ENTRY, TILE_BYTES, Slots, new_slots, run
from gpu_gp.native.compiler import compiled
from gpu_gp.native.intrinsics import aligned, move
from gpu_gp.native.lanes import LANES
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.packed import Programs

PROGRAMS_PER_TICKET = 16


class StateEvaluator:
    """Keeps each thread's scratch from one step of a simulation to the next."""

    def __init__(self, programs: Programs, inputs: int, threads: int) -> None:
        self._programs, self._threads, self._scratch = programs, threads, []
        self._nanoseconds = (
            int(programs.lengths.sum() + len(programs.lengths)) * NANOSECONDS_PER_ENTRY
        )
        for _ in range(threads):
            leaves = aligned((2 + inputs, TILE_BYTES // 8 + LANES), np.float64)
            leaves[0], leaves[1:] = 0, 1
            rows = Rows(leaves, leaves[:0], leaves[0], 0, 0, 0.0, 0.0)
            self._scratch.append((rows, new_slots(rows)))

    def outputs(self, states: Numbers) -> Numbers:
        """Return (programs, cases), given (inputs, programs, cases)."""
        outputs, (entries, lengths, _, constants) = np.empty(states.shape[1:]), self._programs

        def job(tickets: Tickets) -> None:
            _run(tickets, entries, lengths, constants, states, outputs, *self._scratch[tickets[1]])

        share(job, self._threads, self._nanoseconds * (1 + states.shape[2] / LANES))
        return outputs


@compiled
def _run(
    tickets: Tickets,
    entries: NDArray[np.int64],
    lengths: NDArray[np.int32],
    constants: Numbers,
    states: Numbers,
    outputs: Numbers,
    rows: Rows,
    slots: Slots,
) -> None:
    for row in claimed(tickets, len(outputs), PROGRAMS_PER_TICKET):
        for first in range(0, outputs.shape[1], slots.shape[1]):
            count = min(slots.shape[1], outputs.shape[1] - first)
            for at in range(len(states)):
                move(rows.leaves[2 + at], 0, states[at, row], first, count)
            padded = -(-count // LANES) * LANES
            run(entries[row, : lengths[row]], constants[row], rows, 0, padded, slots)
            move(outputs[row], first, slots[0], 0, count)
