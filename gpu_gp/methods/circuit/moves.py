"""Replace one gate at a time within its don't-cares, by Metropolis's rule."""

import math

import numpy as np

from gpu_gp.methods.circuit.graph import (
    CARE,
    DROPPED,
    MOST_NEW_GATES,
    NONE,
    ONES,
    UNIT,
    ZEROS,
    Graph,
    all_bits,
    block_of,
    count_uses,
    inverted_table,
    level_of,
    scratch,
    select,
    set_level,
    signed,
    simulate,
    sweep,
    uses_of,
)
from gpu_gp.methods.circuit.resubstitution import draw
from gpu_gp.methods.circuit.specification import UNBOUNDED, Specification, out_of_bounds
from gpu_gp.native.compiler import inlined
from gpu_gp.native.intrinsics import BLOCK_WORDS, load_block, store
from gpu_gp.native.streams import below, uniform

DEPENDENT, REWIRED, CHANGED = 1, 2, 4  # a node's marks
LEVEL_WORTH = 2 * UNIT  # to a gate that is too deep
UNSHARED_VISITS = 0.3  # a gate with one reader also gets moves when that one is visited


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
def _find_care(graph: Graph, spec: Specification, node: int) -> None:
    """Find the cases on which inverting a gate would make the outputs wrong."""
    nodes, count, exposed = graph.nodes, 0, graph.lists[0]
    _invert(graph, node)
    for place in range(graph.counts[0]["dependents"] - 1, -1, -1):
        each = graph.dependents[place]
        nodes[each]["table"] = table = inverted_table(graph, each)
        simulate(graph, each, table)
    for output, literal in enumerate(graph.outputs):
        exposed[count] = output
        count += graph.marks[literal >> 1] | spec.is_number
    for at in range(0, graph.words, BLOCK_WORDS):
        wrong = all_bits(0), all_bits(0)
        for place in range(count):
            literal = graph.outputs[exposed[place]]
            value = load_block(graph.tables, nodes[literal >> 1]["table"] + at) ^ all_bits(literal)
            wrong = out_of_bounds(spec, spec.sample, at, exposed[place], value, wrong)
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
    plain = signed(graph.uses[2 * node])
    inverted = signed(graph.uses[2 * node + 1])
    level = nodes[node]["level"]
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
def measure(graph: Graph) -> int:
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
def visit(graph: Graph, spec: Specification, temperature: float) -> tuple[int, int]:
    """Try a move on a random gate, and then on a line of gates that only it reads.

    Those get their care sets almost for nothing. Return how many moves were tried, and made.
    """
    counts, stream = graph.counts[0], graph.stream
    while True:
        place = graph.first_gate + below(stream, counts["ordered"] - graph.first_gate)
        node = signed(graph.order[place])
        if uses_of(graph, node) > 1 or uniform(stream) < UNSHARED_VISITS:
            break
    deepest = spec.max_depth - graph.nodes[node]["height"] * (spec.max_depth < UNBOUNDED)
    _set_aside(graph, place)
    _find_care(graph, spec, node)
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
