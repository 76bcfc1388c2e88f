"""Run each program on states of its own, as a simulation of a whole population needs."""

import numpy as np

from gpu_gp.backends.cpu_numeric import NANOSECONDS_PER_ENTRY, TILE_BYTES, Slots, new_slots, run
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.intrinsics import aligned, move
from gpu_gp.native.lanes import LANES
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.packed import Programs

PROGRAMS_PER_TICKET = 8


class StateEvaluator:
    """Keeps each thread's scratch from one call to the next."""

    def __init__(self, programs: Programs, states: int, threads: int) -> None:
        self._programs, self._threads, self._scratch = programs, threads, []
        self._entries = int(programs.lengths.sum() + len(programs.lengths))
        for _ in range(threads):
            # After false and true come the states, the output, the next states and what still runs.
            leaves = aligned((2 * states + 4, TILE_BYTES // 8 + LANES), np.float64)
            leaves[0], leaves[1:] = 0, 1
            rows = Rows(leaves, leaves[:0], leaves[0], 0, 0, 0.0, 0.0)
            self._scratch.append((rows, new_slots(rows)))

    def outputs(self, states: Numbers) -> Numbers:
        """Return (programs, cases), given (inputs, programs, cases)."""
        return self.simulate(states, self._programs.part(slice(0)), 0)

    def simulate(self, states: Numbers, rules: Programs, steps: int) -> Numbers:
        """Advance the states in place, and return how many steps each case took.

        `rules` has each state's next value, and then the test that ends a case. With no rules it
        returns the programs' outputs.
        """
        found = np.zeros(states.shape[1:])
        plan = self._programs, rules, steps, states, found
        work = self._entries * max(steps, 1) * (1 + states.shape[2] / LANES) * NANOSECONDS_PER_ENTRY
        share(lambda x: _run(x, *plan, *self._scratch[x[1]]), self._threads, work)
        return found


@compiled
def _run(
    tickets: Tickets,
    programs: Programs,
    rules: Programs,
    steps: int,
    states: Numbers,
    found: Numbers,
    rows: Rows,
    slots: Slots,
) -> None:
    leaves, output, running = rows.leaves, 2 + len(states), rows.leaves[-1]
    for row in claimed(tickets, len(found), PROGRAMS_PER_TICKET):
        for first in range(0, found.shape[1], slots.shape[1]):
            count, taken = min(slots.shape[1], found.shape[1] - first), found[row, first:]
            for at in range(len(states)):
                move(leaves[2 + at], 0, states[at, row], first, count)
            move(running, 0, leaves[1], 0, count)
            for _ in range(steps if len(rules.lengths) else 1):
                left = 0
                for part in range(-1, len(rules.lengths)):  # the program, and then each rule
                    source, at = (programs, row) if part < 0 else (rules, part)
                    if part == len(states):
                        _advance(leaves, len(states), count)
                    entries = source.entries[at, : source.lengths[at]]
                    run(entries, source.constants[at], rows, 0, -(-count // LANES) * LANES, slots)
                    if part < len(states):
                        move(leaves[output + 1 + part], 0, slots[0], 0, count)
                for at in range(np.uintp(count * (len(rules.lengths) > 0))):
                    taken[at] += running[at]
                    running[at] = 0 if slots[0, at] > 0 else running[at]
                    left += running[at] > 0
                if not left:
                    break
            for at in range(len(states)):
                move(states[at, row], first, leaves[2 + at], 0, count)
            if not len(rules.lengths):
                move(taken, 0, leaves[output], 0, count)


@inlined
def _advance(leaves: Numbers, states: int, count: int) -> None:
    """Give the cases that still run their next states."""
    for state in range(2, 2 + states):
        now, then, running = leaves[state], leaves[state + states + 1], leaves[-1]
        for at in range(np.uintp(count)):
            now[at] = then[at] if running[at] else now[at]
