"""Run each program on states of its own, as a simulation of a whole population needs."""

import numpy as np

from gpu_gp.backends.cpu_numeric import NANOSECONDS_PER_ENTRY, TILE_BYTES, Slots, new_slots, run
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.intrinsics import aligned, move
from gpu_gp.native.lanes import LANES
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.packed import Programs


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
        plan = self._programs, rules, steps, states, found.reshape(-1)
        work = self._entries * max(steps, 1) * (1 + states.shape[2] / LANES) * NANOSECONDS_PER_ENTRY
        if found.size:
            share(lambda x: _run(x, *plan, *self._scratch[x[1]]), self._threads, work)
        return found


@compiled
def _run(
    tickets: Tickets,
    programs: Programs,
    rules: Programs,
    steps: int,
    states: Numbers,
    flat: Numbers,
    rows: Rows,
    slots: Slots,
) -> None:
    """A ticket fills a tile: with some of one program's cases, or with all of several programs'.

    Those share each run of the rules, which costs little more on many cases than on few.
    """
    (_, total, cases), leaves, tile = states.shape, rows.leaves, slots.shape[1]
    group, parts = max(1, tile // cases), -(-cases // tile)
    output, running, width = leaves[2 + len(states)], leaves[-1], min(cases, tile)
    for ticket in claimed(tickets, -(-total // group) * parts, 1):
        row, first = ticket // parts * group, ticket % parts * tile
        count = min(group, total - row) * min(width, cases - first)
        taken = flat[row * cases + first :]
        for at in range(len(states)):
            move(leaves[2 + at], 0, states[at, row], first, count)
        move(running, 0, leaves[1], 0, count)
        for _ in range(steps if len(rules.lengths) else 1):
            for job in range(-(-count // width), -len(rules.lengths), -1):
                source, at, start, size = rules, -job, 0, count
                if job > 0:
                    source, at, start = programs, row + job - 1, (job - 1) * width
                    size = min(width, count) * _any(running, start, min(width, count))
                elif at == len(states):
                    _advance(leaves, len(states), count)
                if size:
                    entries, padded = source.entries[at, : source.lengths[at]], size + -size % LANES
                    run(entries, source.constants[at], rows, start, padded, slots)
                if job > 0 or at < len(states):
                    into = output if job > 0 else leaves[3 + len(states) + at]
                    move(into, start, slots[0], 0, size)
            for lane in range(np.uintp(count * (len(rules.lengths) > 0))):
                taken[lane] += running[lane]
                running[lane] = 0 if slots[0, lane] > 0 else running[lane]
            if not _any(running, 0, count):
                break
        for at in range(len(states)):
            move(states[at, row], first, leaves[2 + at], 0, count)
        if not len(rules.lengths):
            move(taken, 0, output, 0, count)


@inlined
def _any(flags: Numbers, start: int, count: int) -> bool:
    for at in range(np.uintp(start), np.uintp(start + count)):  # noqa: SIM110 (not in Numba)
        if flags[at]:
            return True
    return False


@inlined
def _advance(leaves: Numbers, states: int, count: int) -> None:
    """Give the cases that still run their next states."""
    for state in range(2, 2 + states):
        now, then, running = leaves[state], leaves[state + states + 1], leaves[-1]
        for at in range(np.uintp(count)):
            now[at] = then[at] if running[at] else now[at]
