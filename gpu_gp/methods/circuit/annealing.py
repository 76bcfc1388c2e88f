"""Anneal a circuit at one temperature, and keep the best that is right on every case."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.circuit.graph import Circuit, Graph, pack, unpack
from gpu_gp.methods.circuit.moves import measure, visit
from gpu_gp.methods.circuit.specification import UNBOUNDED, Specification, check
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.intrinsics import move
from gpu_gp.problems.cases import Words

GATES, COST, DEPTH = range(3)


class Slots(NamedTuple):
    """Three circuits with room to grow: the latest that is right, the best, and a spare."""

    gates: NDArray[np.uint32]  # (3, most gates, 4)
    outputs: NDArray[np.uint32]  # (3, outputs)
    figures: NDArray[np.int64]  # (3, 3): GATES, COST and DEPTH


LATEST, BEST, SPARE = range(3)


@inlined
def _copy(slots: Slots, into: int, source: int) -> None:
    move(slots.gates[into], 0, slots.gates[source], 0, 4 * slots.figures[source, GATES])
    move(slots.outputs[into], 0, slots.outputs[source], 0, slots.outputs.shape[1])
    move(slots.figures[into], 0, slots.figures[source], 0, 3)


# Work is in units of about a third of a nanosecond, counted so that runs repeat.
EFFORT = np.dtype([*((x, np.int64) for x in ("moves", "work", "checking")), ("batch", np.float64)])
WORK_PER_MOVE, WORK_PER_GATE = 2500, 24


@inlined
def work_of_move(gates: int, words: int) -> int:
    return WORK_PER_MOVE + gates * (WORK_PER_GATE + words)


@compiled
def anneal(
    graph: Graph,
    spec: Specification,
    slots: Slots,
    efforts: NDArray[Any],
    work: int,
    temperature: float,
    tables: Words,
) -> None:
    """Go on from the LATEST circuit until this much work is done.

    Moves see only the sample. A batch of them is checked on all cases, and undone if it fails.
    """
    counts, figures, effort = graph.counts[0], slots.figures, efforts[0]
    latest = Circuit(slots.gates[LATEST], slots.outputs[LATEST])
    spare = Circuit(slots.gates[SPARE], slots.outputs[SPARE])
    is_sampled, is_bounded = spec.sample.shape[1] < spec.cases.shape[1], spec.max_depth < UNBOUNDED
    unchecked, is_stale, is_measured, depth = 0, True, False, 0
    while True:
        if is_stale:
            unpack(graph, latest, figures[LATEST, GATES], spec.sample)
            is_stale, is_measured, unchecked = False, False, 0
        gates = counts["ordered"] - graph.first_gate
        is_over = effort["work"] >= work or not gates
        is_cheaper = counts["cost"] < figures[BEST, COST]
        if (is_bounded or is_over or is_cheaper) and not is_measured:
            depth, is_measured = measure(graph), True
        excess = max(depth, spec.max_depth) - max(figures[BEST, DEPTH], spec.max_depth)
        is_best = excess < 0 or (excess == 0 and is_cheaper)
        is_due = unchecked >= effort["batch"] / (4 if is_best else 1) if is_sampled else is_best
        if is_over or is_due:
            pack(graph, spare)
            if is_sampled and unchecked:
                checked, is_stale = check(graph, spec, spare, gates, tables)
                wasted = is_stale * unchecked * work_of_move(gates, graph.words)
                effort["checking"] += checked * gates + wasted
                effort["work"] += checked * gates
                # The batch settles where checks cost about as much as the moves that they undo.
                change = 0.7 if is_stale else 1.1 if unchecked >= effort["batch"] else 1.0
                effort["batch"] = max(1, effort["batch"] * change)
                if is_stale:
                    continue
            figures[SPARE, GATES], figures[SPARE, COST] = gates, counts["cost"]
            figures[SPARE, DEPTH], unchecked = depth, 0
            for into in range(1 + is_best):
                _copy(slots, into, SPARE)
        if is_over:
            return
        tried, made = visit(graph, spec, temperature)
        effort["moves"] += tried
        effort["work"] += tried * work_of_move(gates, graph.words)
        unchecked, is_measured = unchecked + made, is_measured and not made
