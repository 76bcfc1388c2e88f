"""A circuit as compiled code edits it: gates with their truth tables, use counts and cost.

Node 0 is false, the inputs follow, and then the gates. A literal is twice a node, plus 1 if it is
inverted. A table holds a bit for each case, and is named by its offset in `Graph.tables`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import inlined
from gpu_gp.native.intrinsics import (
    BLOCK_WORDS,
    aligned,
    load_block,
    lowest_bit,
    repeat_block,
    store,
    union,
)
from gpu_gp.native.streams import Stream, below, new_stream
from gpu_gp.problems.cases import Words

AND, XOR, MAJ, IF = KINDS = range(4)
# A cell is a kind plus these flags. So NAND is AND with the second, and OR is AND with both.
INVERTS_OPERANDS, INVERTS_OUTPUT = 4, 8
UNIT = 1000  # the area of the smallest gate
UNAVAILABLE = 10**9  # the area of what the library cannot make
NONE = -1
MOST_NEW_GATES = 4  # in one move

# The scratch tables: where a new gate must be 0 and 1, parts of those, and both together.
ZEROS, ONES, REST, OTHER, CARE, SETS = range(6)
PARTNERS, PIVOTS, CHAIN, DROPPED, LISTS = range(2, 7)  # scratch lists, after one for each side
NODE = np.dtype(
    [(name, np.uint32) for name in ("cell", "a", "b", "c", "table")]
    + [(name, np.int32) for name in ("level", "height", "price")]
)
COUNTS = np.dtype(
    [(name, np.int64) for name in ("ordered", "free", "dependents", "cost", "dropped", "limit")]
)
Literals = NDArray[np.uint32]
signed = cast(Callable[[Any], int], np.int64)  # Numba makes floats of mixed integers


class Circuit(NamedTuple):
    """A circuit at rest, with no unused gate."""

    gates: Literals  # (gates, 4): a cell and three earlier literals, of which an unused one is 0
    outputs: Literals


class Costs(NamedTuple):
    """A library of gates, as compiled code reads it."""

    areas: NDArray[np.int64]  # by cell
    cells: NDArray[np.uint32]  # (kinds, 5): how many cells a kind has, and then which
    literals: NDArray[np.int64]  # the area of false, of true, of a plain literal and of an inverter


class Graph(NamedTuple):
    nodes: NDArray[Any]  # of NODE
    uses: NDArray[np.int32]  # by literal
    outputs: Literals
    order: Literals  # the inputs and the gates in use, each after its operands
    dependents: Literals  # during a move, those that were taken out of `order`, last one first
    free: Literals  # the nodes that are not in use
    marks: NDArray[np.uint8]  # by node; all 0 between moves
    lists: Literals  # (LISTS, 2 * nodes), scratch
    hashes: NDArray[np.int64]  # scratch, with a length that is a power of 2
    counts: NDArray[Any]  # one of COUNTS
    tables: Words  # each node's, each node's with one gate inverted, and the scratch tables
    words: int  # in a table
    stride: int  # between tables
    first_gate: int
    costs: Costs
    stream: Stream


def empty_graph(inputs: int, gates: int, outputs: int, words: int, costs: Costs) -> Graph:
    """Make room for a circuit of up to this many gates."""
    size = 1 + inputs + gates + 2 * MOST_NEW_GATES
    stride = words | BLOCK_WORDS  # an odd number of cache lines spreads the tables over the cache
    order, dependents, free = np.zeros((3, size), np.uint32)
    return Graph(
        nodes=np.zeros(size, NODE),
        uses=np.zeros(2 * size, np.int32),
        outputs=np.zeros(outputs, np.uint32),
        order=order,
        dependents=dependents,
        free=free,
        marks=np.zeros(size, np.uint8),
        lists=np.zeros((LISTS, 2 * size + 2), np.uint32),
        hashes=np.zeros(4 << size.bit_length(), np.int64),
        counts=np.zeros(1, COUNTS),
        tables=aligned(((2 * size + SETS) * stride,), np.uint64),
        words=words,
        stride=stride,
        first_gate=1 + inputs,
        costs=costs,
        stream=new_stream(),
    )


@inlined
def scratch(graph: Graph, number: int) -> int:
    return (2 * len(graph.nodes) + number) * graph.stride


@inlined
def inverted_table(graph: Graph, node: int) -> int:
    return (len(graph.nodes) + node) * graph.stride


@inlined
def select(into: Literals, count: int, source: Literals, start: int, chosen: int) -> int:
    """Append the items from `start` on that a bit mask chooses, and return the new count.

    Testing 64 items first is much quicker than storing each at a place that depends on the last.
    """
    while chosen:
        into[count] = source[start + lowest_bit(chosen)]
        count, chosen = count + 1, chosen & chosen - 1
    return count


@inlined
def all_bits(bit: int) -> Any:
    """Return a block of ones if the lowest bit is set, and else of zeros."""
    return repeat_block(np.uint64(-(signed(bit) & 1)))


@inlined
def block_of(graph: Graph, literal: int, at: int) -> Any:
    """Return a literal's values on the block of cases that starts at word `at`."""
    return load_block(graph.tables, (literal >> 1) * graph.stride + at) ^ all_bits(literal)


@inlined
def compute(tables: Words, words: int, into: int, gate: Any, offsets: Any) -> bool:
    """Compute a gate from its operands' tables at `offsets`, and say if that changed its own."""
    (cell, a, b, c), (first, second, third), change = gate, offsets, all_bits(0)
    x, y, out = all_bits(a ^ cell >> 2), all_bits(b ^ cell >> 2), all_bits(cell >> 3)
    if cell & 3 == AND:
        for at in range(0, words, BLOCK_WORDS):
            value = (load_block(tables, first + at) ^ x) & (load_block(tables, second + at) ^ y)
            change = change | value ^ out ^ load_block(tables, into + at)
            store(tables, into + at, value ^ out)
        return bool(union(change))
    for at in range(0, words, BLOCK_WORDS):
        p, q = load_block(tables, first + at) ^ x, load_block(tables, second + at) ^ y
        value = p ^ q
        if cell & 3 != XOR:
            r = load_block(tables, third + at) ^ all_bits(c)
            value = (p & q) ^ (r & (value if cell & 3 == MAJ else p ^ all_bits(1)))
        change = change | value ^ out ^ load_block(tables, into + at)
        store(tables, into + at, value ^ out)
    return bool(union(change))


@inlined
def simulate(graph: Graph, node: int, into: int) -> bool:
    """Compute a node from the tables that its operands now name."""
    nodes = graph.nodes
    cell, a, b, c = nodes[node]["cell"], nodes[node]["a"], nodes[node]["b"], nodes[node]["c"]
    offsets = nodes[a >> 1]["table"], nodes[b >> 1]["table"], nodes[c >> 1]["table"]
    return compute(graph.tables, graph.words, into, (cell, a, b, c), offsets)


@inlined
def uses_of(graph: Graph, node: int) -> int:
    return int(graph.uses[2 * node] + graph.uses[2 * node + 1])


@inlined
def literal_area(costs: Costs, literal: int) -> int:
    """Return what it takes to have a literal, once its node is there."""
    return int(costs.literals[min(literal, 2 + (literal & 1))])


@inlined
def level_of(graph: Graph, literal: int) -> int:
    is_inverter = literal & 1 and graph.costs.literals[3] > 0
    return int(graph.nodes[literal >> 1]["level"] + is_inverter)


@inlined
def set_level(graph: Graph, node: int) -> None:
    gate = graph.nodes[node]
    a, b, c = level_of(graph, gate["a"]), level_of(graph, gate["b"]), level_of(graph, gate["c"])
    gate["level"] = 1 + max(a, b, c)


@inlined
def count_uses(graph: Graph, literal: int, plain: int, inverted: int) -> int:
    """Add uses of a literal and of its complement, or take some away, and return the cost's change.

    Gates that this brings into use, or out of it, are listed in DROPPED, each before its operands.
    """
    uses, changed, step = graph.uses, graph.lists[DROPPED], 1 if plain + inverted > 0 else -1
    change = count = done = 0
    operands, amounts = (literal, literal ^ 1, literal), (plain, inverted, 0)
    while True:
        for at in range(3):
            each, amount = operands[at], amounts[at]
            if amount:
                uses[each] += amount
                if uses[each] == max(amount, 0):
                    change += literal_area(graph.costs, each)
                    if not uses[each ^ 1] and each >> 1 >= graph.first_gate:
                        changed[count] = each >> 1
                        count += 1
        if done == count:
            graph.counts[0]["dropped"] = count
            return step * change
        gate, done = graph.nodes[changed[done]], done + 1
        change += graph.costs.areas[gate["cell"]]
        operands = signed(gate["a"]), signed(gate["b"]), signed(gate["c"])
        amounts = step, step, step * (gate["cell"] & 3 >= MAJ)


@inlined
def new_gate(graph: Graph, kind: int, a: int, b: int, c: int) -> int:
    """Add a gate that is not yet in use, and return the literal that is `kind` of the operands."""
    counts, costs, cell = graph.counts[0], graph.costs, signed(graph.costs.cells[kind, 1])
    least = 4 * UNAVAILABLE
    for _ in range(2 * (costs.cells[kind, 0] > 1)):
        other = signed(costs.cells[kind, 1 + below(graph.stream, costs.cells[kind, 0])])
        inverters = (not graph.uses[a ^ other >> 2 & 1]) * (a ^ other >> 2) & 1
        inverters += (not graph.uses[b ^ other >> 2 & 1]) * (b ^ other >> 2) & 1
        area = costs.areas[other] + inverters * costs.literals[3]
        if area < least:
            cell, least = other, area
    flip = cell >> 2 & 1
    a, b, phase = a ^ flip, b ^ flip, cell >> 3
    if kind == XOR:
        a, b, phase = a & -2, b & -2, phase ^ (a ^ b) & 1
    counts["free"] -= 1
    graph.order[counts["ordered"]] = node = graph.free[counts["free"]]
    counts["ordered"] += 1
    gate = graph.nodes[node]
    gate["cell"], gate["a"], gate["b"], gate["c"] = cell, a, b, c
    set_level(graph, node)
    return int(2 * node + phase)


@inlined
def sweep(graph: Graph, but: int) -> None:
    """Free the gates that are not in use, and also take the node `but` out of the order."""
    counts, order, kept = graph.counts[0], graph.order, graph.first_gate
    free = counts["free"]
    for at in range(graph.first_gate, counts["ordered"]):
        node = order[at]
        if not uses_of(graph, node):
            graph.free[free] = node
            free += 1
        elif node != but:
            order[kept] = node
            kept += 1
    counts["ordered"], counts["free"] = kept, free


@inlined
def unpack(graph: Graph, circuit: Circuit, gates: int, cases: Words) -> None:
    """Set the graph to the first `gates` gates of a circuit, and compute them on the cases."""
    counts, used = graph.counts[0], graph.first_gate + gates
    counts["ordered"], counts["free"], counts["cost"] = used, len(graph.nodes) - used, 0
    for node in range(len(graph.nodes)):
        graph.order[node], graph.free[node] = node, len(graph.nodes) - 1 - node
        graph.uses[2 * node] = graph.uses[2 * node + 1] = 0
        gate = graph.nodes[node]
        gate["table"] = node * graph.stride
        if node < graph.first_gate:
            for at in range(graph.words):
                graph.tables[gate["table"] + at] = cases[node, at]
        elif node < used:
            row = circuit.gates[node - graph.first_gate]
            gate["cell"], gate["a"], gate["b"], gate["c"] = row[0], row[1], row[2], row[3]
            simulate(graph, node, gate["table"])
    for at in range(len(graph.outputs)):
        graph.outputs[at] = literal = circuit.outputs[at]
        counts["cost"] += count_uses(graph, signed(literal), 1, 0)


@inlined
def pack(graph: Graph, circuit: Circuit) -> int:
    """Write the graph into a circuit's arrays, and return its number of gates."""
    places = graph.lists[0]
    for at in range(graph.counts[0]["ordered"]):
        places[graph.order[at]] = 2 * at
        if at >= graph.first_gate:
            gate, row = graph.nodes[graph.order[at]], circuit.gates[at - graph.first_gate]
            row[0] = gate["cell"]
            for side, literal in enumerate((gate["a"], gate["b"], gate["c"])):
                row[1 + side] = places[literal >> 1] | literal & 1
    for at, literal in enumerate(graph.outputs):
        circuit.outputs[at] = places[literal >> 1] | literal & 1
    return int(graph.counts[0]["ordered"] - graph.first_gate)
