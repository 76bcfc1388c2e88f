"""Lower a netlist's depth by rewriting its longest paths as sums of products.

This is SOP balancing (Mishchenko, Brayton, Jang and Kravets, 2011). It adds many gates, most of
which annealing then takes away again.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from gpu_gp.methods.circuit.covers import Cube, irredundant_cover, two_level
from gpu_gp.primitives import OPERATIONS
from gpu_gp.programs.netlist import Netlist
from gpu_gp.programs.wiring import Signal, Wiring

MOST_LEAVES, MOST_CUT_GATES = 6, 12
_COLUMNS = [sum((case >> at & 1) << case for case in range(64)) for at in range(MOST_LEAVES)]


def balanced(netlist: Netlist, max_depth: int) -> Netlist:
    """Rewrite each gate that lies on a path of over `max_depth`, where that lowers its level."""
    wiring, first = Wiring(netlist.inputs), netlist.first_gate
    signals, levels = list(wiring.leaves), netlist.levels
    latest = [max_depth] * len(levels)  # the level by which each signal is needed
    for signal in range(len(levels) - 1, first - 1, -1):
        operands = netlist.gates[signal - first][1]
        delay = levels[signal] - max(levels[each] for each in operands)
        for each in operands:
            latest[each] = min(latest[each], latest[signal] - delay)
    for signal, (opcode, operands) in enumerate(netlist.gates, first):
        choices = [wiring.gate(opcode, *(signals[each] for each in operands))]
        if levels[signal] > latest[signal] and len(operands) > 1:
            for leaves, table in _cuts(netlist, signal, signals):
                inputs = [signals[each] for each in reversed(leaves)]
                choices.append(two_level(_cover(table, len(leaves)), inputs))
                choices.append(~two_level(_cover(~table, len(leaves)), inputs))
        signals.append(min(choices, key=lambda each: each.level))
    return wiring.netlist(netlist.outputs, [signals[root] for root in netlist.roots])


def _cuts(netlist: Netlist, root: int, signals: list[Signal]) -> Iterator[tuple[list[int], int]]:
    """Yield ever deeper sets of signals that decide a gate, each with its truth table."""
    leaves, inner, first = {root}, list[int](), netlist.first_gate
    while len(inner) < MOST_CUT_GATES and max(leaves) >= first:
        gates = (each for each in leaves if each >= first)
        inner.append(last := max(gates, key=lambda x: (x == root or signals[x].level, x)))
        leaves = (leaves | set(netlist.gates[last - first][1])).difference(inner)
        if len(leaves) > MOST_LEAVES:
            return
        values = dict(zip(sorted(leaves), _COLUMNS, strict=False))
        for each in sorted(inner):
            opcode, operands = netlist.gates[each - first]
            values[each] = OPERATIONS[opcode].apply(*(values[x] for x in operands))
        yield sorted(leaves), values[root]


@lru_cache(2**14)
def _cover(table: int, inputs: int) -> list[Cube]:
    cases = [table >> case & 1 for case in range(2**inputs)]
    ones = np.array(cases, np.bool_).reshape([2] * inputs)
    return irredundant_cover(ones, ones, 2**inputs)
