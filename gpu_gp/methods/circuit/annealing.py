"""Anneal a circuit: replace one gate at a time within its don't-cares, by Metropolis's rule."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.circuit.graph import (
    CARE,
    DROPPED,
    MOST_NEW_GATES,
    NONE,
    ONES,
    UNIT,
    ZEROS,
    Circuit,
    Graph,
    all_bits,
    block_of,
    compute,
    count_uses,
    inverted_table,
    level_of,
    pack,
    scratch,
    select,
    set_level,
    signed,
    simulate,
    sweep,
    unpack,
    uses_of,
)
from gpu_gp.methods.circuit.resubstitution import draw
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.intrinsics import BLOCK_WORDS, load_block, lowest_bit, move, store, union
from gpu_gp.native.streams import below, uniform
from gpu_gp.problems.cases import Words

DEPENDENT, REWIRED, CHANGED = 1, 2, 4  # a node's marks
UNBOUNDED = 2**30
LEVEL_WORTH = 2 * UNIT  # to a gate that is too deep
UNSHARED_VISITS = 0.3  # a gate with one reader also gets moves when that one is visited
CHECKED_WORDS = 2 * BLOCK_WORDS  # at a time, so that the tables stay in the first cache


class Goal(NamedTuple):
    """What a circuit must do.

    Its cases are rows of words: false, the inputs, each output's least value, and its greatest.
    """

    cases: Words
    sample: Words  # the cases that moves see. If they are fewer, counterexamples replace some.
    outputs: int
    is_number: bool  # the bounds are on the outputs as one number, least significant bit first
    max_depth: int


@inlined
def _out_of_bounds(goal: Goal, cases: Words, at: int, output: int, value: Any, so_far: Any) -> Any:
    """Add an output's block to the cases that are below their bounds so far, and above them."""
    outputs = goal.outputs
    least = load_block(cases, (len(cases) - 2 * outputs + output) * cases.shape[1] + at)
    most = load_block(cases, (len(cases) - outputs + output) * cases.shape[1] + at)
    under, over, differs = so_far[0], so_far[1], all_bits(goal.is_number)
    under = (value ^ least) & least | under & ((value ^ least) & differs ^ all_bits(1))
    over = (value ^ most) & value | over & ((value ^ most) & differs ^ all_bits(1))
    return under, over


@inlined
def _set_aside(graph: Graph, place: int) -> None:
    """Take the gate at a place out of the order, with all that depends on it."""
    counts, order, marks, found = graph.counts[0], graph.order, graph.marks, graph.lists[0]
    marks[order[place]], kept, count = DEPENDENT, place, 0
    for start in range(place + 1, counts["ordered"], 64):
        depending, length = 0, min(64, counts["ordered"] - start)
        for at in range(np.uintp(length)):
            node = order[np.uintp(start) + at]
            gate = graph.nodes[node]
            mark = marks[gate["a"] >> 1] | marks[gate["b"] >> 1] | marks[gate["c"] >> 1]
            marks[node] = mark
            depending |= signed(mark) << signed(at)
        count = select(found, count, order, start, depending)
        kept = select(order, kept, order, start, ~depending & (2 << length - 1) - 1)
    for at in range(count):
        graph.dependents[at] = found[count - 1 - at]
    counts["ordered"], counts["dependents"] = kept, count


@inlined
def _invert(graph: Graph, node: int) -> None:
    """Let a node name a table with the opposite of its values."""
    graph.nodes[node]["table"] = table = inverted_table(graph, node)
    for at in range(0, graph.words, BLOCK_WORDS):
        store(graph.tables, table + at, block_of(graph, 2 * node + 1, at))


@inlined
def _find_care(graph: Graph, goal: Goal, node: int) -> None:
    """Find the cases on which inverting a gate would make the outputs wrong."""
    nodes, count, exposed = graph.nodes, 0, graph.lists[0]
    _invert(graph, node)
    for place in range(graph.counts[0]["dependents"] - 1, -1, -1):
        each = graph.dependents[place]
        nodes[each]["table"] = table = inverted_table(graph, each)
        simulate(graph, each, table)
    for output, literal in enumerate(graph.outputs):
        exposed[count] = output
        count += graph.marks[literal >> 1] | goal.is_number
    for at in range(0, graph.words, BLOCK_WORDS):
        wrong = all_bits(0), all_bits(0)
        for place in range(count):
            literal = graph.outputs[exposed[place]]
            value = load_block(graph.tables, nodes[literal >> 1]["table"] + at) ^ all_bits(literal)
            wrong = _out_of_bounds(goal, goal.sample, at, exposed[place], value, wrong)
        store(graph.tables, scratch(graph, CARE) + at, wrong[0] | wrong[1])
    nodes[node]["table"] = node * graph.stride
    for place in range(graph.counts[0]["dependents"]):
        nodes[graph.dependents[place]]["table"] = graph.dependents[place] * graph.stride


@inlined
def _narrow_care(graph: Graph, reader: int, node: int) -> None:
    """Turn a gate's care set into that of an operand which nothing else reads."""
    _invert(graph, node)
    table = inverted_table(graph, reader)
    simulate(graph, reader, table)
    graph.nodes[node]["table"], care = node * graph.stride, scratch(graph, CARE)
    for at in range(0, graph.words, BLOCK_WORDS):
        differs = load_block(graph.tables, table + at) ^ block_of(graph, 2 * reader, at)
        store(graph.tables, care + at, load_block(graph.tables, care + at) & differs)


@inlined
def _redirect(graph: Graph, node: int, literal: int, uses: int) -> None:
    """Let the readers of a node read a literal instead."""
    place, change = graph.counts[0]["dependents"], 2 * node ^ literal
    while uses and place:
        place -= 1
        gate = graph.nodes[graph.dependents[place]]
        a, b, c = gate["a"] >> 1 == node, gate["b"] >> 1 == node, gate["c"] >> 1 == node
        if a | b | c:
            gate["a"], gate["b"] = gate["a"] ^ a * change, gate["b"] ^ b * change
            gate["c"] ^= c * change
            graph.marks[graph.dependents[place]] |= REWIRED
            uses -= a + b + c
    for at in range(len(graph.outputs) if uses else 0):
        graph.outputs[at] ^= (graph.outputs[at] >> 1 == node) * change


@inlined
def _replace(graph: Graph, node: int, temperature: float, deepest: int) -> int:
    """Try one move on a gate whose care set is known. Return the literal that now stands for it.

    The move may not take the gate past the level `deepest`. If it is already past, a lower level
    is worth some area.
    """
    counts, nodes, dropped = graph.counts[0], graph.nodes, graph.lists[DROPPED]
    for at in range(0, graph.words, BLOCK_WORDS):
        care = load_block(graph.tables, scratch(graph, CARE) + at)
        store(graph.tables, scratch(graph, ONES) + at, care & block_of(graph, 2 * node, at))
        store(graph.tables, scratch(graph, ZEROS) + at, care & block_of(graph, 2 * node + 1, at))
    plain, inverted, level = (
        signed(graph.uses[2 * node]),
        signed(graph.uses[2 * node + 1]),
        nodes[node]["level"],
    )
    saved = -count_uses(graph, 2 * node, -plain, -inverted)
    room = saved - int(temperature * UNIT * math.log(1 - uniform(graph.stream)))
    counts["limit"] = max(deepest, level)
    if level > deepest and uniform(graph.stream) < 0.5:
        counts["limit"], room = level - 1, room + LEVEL_WORTH
    for place in range(counts["dropped"] - 1, 0, -1):
        gate = nodes[dropped[place]]
        price = nodes[gate["a"] >> 1]["price"] + nodes[gate["b"] >> 1]["price"]
        gate["price"] = min(price + graph.costs.areas[gate["cell"]], saved - UNIT)
    ordered = counts["ordered"]
    literal = draw(graph, node, room)
    for place in range(counts["dropped"]):
        nodes[dropped[place]]["price"] = 0
    if literal != NONE:
        spent = count_uses(graph, literal, plain, inverted)
        levels = level_of(graph, literal), level_of(graph, literal ^ 1) - level_of(graph, 1)
        level = max(levels[0] * (plain > 0), levels[1] * (inverted > 0))
        if spent <= room and (level <= counts["limit"] or deepest == UNBOUNDED):
            for place in range(ordered, counts["ordered"]):
                simulate(graph, graph.order[place], graph.order[place] * graph.stride)
            _redirect(graph, node, literal, plain + inverted)
            counts["cost"] += spent - saved
            graph.marks[node], graph.free[counts["free"]] = 0, node
            counts["free"] += 1
            return literal
        count_uses(graph, literal, -plain, -inverted)
    count_uses(graph, 2 * node, plain, inverted)
    counts["free"] += counts["ordered"] - ordered
    counts["ordered"] = ordered
    return 2 * node


@inlined
def _put_back(graph: Graph, has_moved: bool) -> None:
    """Return the gates that were set aside to the order, and bring their tables up to date."""
    counts, marks = graph.counts[0], graph.marks
    first = counts["ordered"]
    for place in range(counts["dependents"]):
        graph.order[first + place] = node = graph.dependents[counts["dependents"] - 1 - place]
        if has_moved:
            gate = graph.nodes[node]
            operands = marks[gate["a"] >> 1] | marks[gate["b"] >> 1] | marks[gate["c"] >> 1]
            if marks[node] & REWIRED | operands & CHANGED:
                marks[node] = CHANGED * simulate(graph, node, gate["table"])
    for place in range(counts["dependents"]):
        marks[graph.dependents[place]] = 0
    counts["ordered"] += counts["dependents"]


@inlined
def _measure(graph: Graph) -> int:
    """Set each gate's level, and its height: the most gates between it and an output."""
    nodes, depth, ordered = graph.nodes, 0, graph.counts[0]["ordered"]
    for place in range(graph.first_gate, ordered):
        set_level(graph, graph.order[place])
        nodes[graph.order[place]]["height"] = 0
    for literal in graph.outputs:
        gate = nodes[literal >> 1]
        gate["height"] = max(gate["height"], level_of(graph, literal) - gate["level"])
        depth = max(depth, level_of(graph, literal))
    for place in range(ordered - 1, graph.first_gate - 1, -1):
        reader = nodes[graph.order[place]]
        for literal in reader["a"], reader["b"], reader["c"]:
            gate = nodes[literal >> 1]
            height = reader["height"] + 1 + level_of(graph, literal) - gate["level"]
            gate["height"] = max(gate["height"], height)
    return depth


@inlined
def _visit(graph: Graph, goal: Goal, temperature: float) -> tuple[int, int]:
    """Try a move on a random gate, and then on a line of gates that only it reads.

    Those get their care sets almost for nothing. Return how many moves were tried, and made.
    """
    counts, stream = graph.counts[0], graph.stream
    while True:
        place = graph.first_gate + below(stream, counts["ordered"] - graph.first_gate)
        node = signed(graph.order[place])
        if uses_of(graph, node) > 1 or uniform(stream) < UNSHARED_VISITS:
            break
    deepest = goal.max_depth - graph.nodes[node]["height"] * (goal.max_depth < UNBOUNDED)
    _set_aside(graph, place)
    _find_care(graph, goal, node)
    tried = made = 0
    while True:
        ordered, reader = counts["ordered"], node
        if counts["free"] > MOST_NEW_GATES:
            reader = _replace(graph, node, temperature, deepest) >> 1
        tried, made = tried + 1, made + (reader != node)
        if reader != node:
            if counts["ordered"] != ordered + 1:
                sweep(graph, NONE)
                break
            counts["ordered"] -= 1
        graph.dependents[counts["dependents"]] = reader
        counts["dependents"] += 1
        gate, side = graph.nodes[reader], below(stream, 2)
        sides, is_moved, node = (gate["a"], gate["b"]), reader != node, NONE
        for literal in sides[side], sides[1 - side]:
            if literal >> 1 >= graph.first_gate and uses_of(graph, literal >> 1) == 1:
                node = signed(literal >> 1)
                lower = 1 + level_of(graph, literal) - graph.nodes[node]["level"]
        if is_moved or node != NONE:
            sweep(graph, node)
        if node == NONE:
            break
        deepest -= lower * (deepest < UNBOUNDED)
        _narrow_care(graph, reader, node)
    _put_back(graph, made > 0)
    return tried, made


@inlined
def _check(
    graph: Graph, goal: Goal, circuit: Circuit, gates: int, tables: Words
) -> tuple[int, bool]:
    """Check a circuit on all cases, and put any first ones that it fails into the sample.

    Return how many words of cases that took, and whether it failed.
    """
    cases, sample, words, found = goal.cases, goal.sample, goal.cases.shape[1], 0
    start = below(graph.stream, words // CHECKED_WORDS) * CHECKED_WORDS
    for turn in range(0, words, CHECKED_WORDS):
        first = (start + turn) % words
        for node in range(graph.first_gate):
            for at in range(0, CHECKED_WORDS, BLOCK_WORDS):
                store(
                    tables, node * CHECKED_WORDS + at, load_block(cases, node * words + first + at)
                )
        for place in range(gates):
            row = circuit.gates[place]
            offsets = (
                (row[1] >> 1) * CHECKED_WORDS,
                (row[2] >> 1) * CHECKED_WORDS,
                (row[3] >> 1) * CHECKED_WORDS,
            )
            into = (graph.first_gate + place) * CHECKED_WORDS
            compute(tables, CHECKED_WORDS, into, (row[0], row[1], row[2], row[3]), offsets)
        for at in range(0, CHECKED_WORDS, BLOCK_WORDS):
            wrong = all_bits(0), all_bits(0)
            for output, literal in enumerate(circuit.outputs):
                value = load_block(tables, (literal >> 1) * CHECKED_WORDS + at) ^ all_bits(literal)
                wrong = _out_of_bounds(goal, cases, first + at, output, value, wrong)
            if union(wrong[0] | wrong[1]):
                spare, word = scratch(graph, CARE), 0
                store(graph.tables, spare, wrong[0] | wrong[1])
                while not graph.tables[spare + word]:
                    word += 1
                bit, case = (
                    np.uint64(lowest_bit(graph.tables[spare + word])),
                    np.uint64(below(graph.stream, 64)),
                )
                target = below(graph.stream, sample.shape[1])
                for each in range(len(cases)):
                    differs = cases[each, first + at + word] >> bit ^ sample[each, target] >> case
                    sample[each, target] ^= (differs & np.uint64(1)) << case
                found += 1
        if found >= 2:
            return turn + CHECKED_WORDS, True
    return words, found > 0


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


def work_of_move(gates: int, words: int) -> int:
    return WORK_PER_MOVE + gates * (WORK_PER_GATE + words)


@compiled
def anneal(
    graph: Graph,
    goal: Goal,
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
    is_sampled, is_bounded = goal.sample.shape[1] < goal.cases.shape[1], goal.max_depth < UNBOUNDED
    unchecked, is_stale, is_measured, depth = 0, True, False, 0
    while True:
        if is_stale:
            unpack(graph, latest, figures[LATEST, GATES], goal.sample)
            is_stale, is_measured, unchecked = False, False, 0
        gates = counts["ordered"] - graph.first_gate
        is_over = effort["work"] >= work or not gates
        is_cheaper = counts["cost"] < figures[BEST, COST]
        if (is_bounded or is_over or is_cheaper) and not is_measured:
            depth, is_measured = _measure(graph), True
        excess = max(depth, goal.max_depth) - max(figures[BEST, DEPTH], goal.max_depth)
        is_best = excess < 0 or (excess == 0 and is_cheaper)
        is_due = unchecked >= effort["batch"] / (4 if is_best else 1) if is_sampled else is_best
        if is_over or is_due:
            pack(graph, spare)
            if is_sampled and unchecked:
                checked, is_stale = _check(graph, goal, spare, gates, tables)
                wasted = (
                    is_stale * unchecked * (WORK_PER_MOVE + gates * (WORK_PER_GATE + graph.words))
                )
                effort["checking"] += checked * gates + wasted
                effort["work"] += checked * gates
                # The batch settles where checks cost about as much as the moves that they undo.
                effort["batch"] = max(
                    1,
                    effort["batch"]
                    * (0.7 if is_stale else 1.1 if unchecked >= effort["batch"] else 1),
                )
                if is_stale:
                    continue
            figures[SPARE, GATES], figures[SPARE, COST] = gates, counts["cost"]
            figures[SPARE, DEPTH], unchecked = depth, 0
            for into in range(1 + is_best):
                _copy(slots, into, SPARE)
        if is_over:
            return
        tried, made = _visit(graph, goal, temperature)
        effort["moves"] += tried
        effort["work"] += tried * (WORK_PER_MOVE + gates * (WORK_PER_GATE + graph.words))
        unchecked, is_measured = unchecked + made, is_measured and not made
