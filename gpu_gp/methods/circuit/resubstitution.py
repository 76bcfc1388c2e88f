"""Draw new gates that equal a given one wherever its value matters.

They read divisors: the nodes in `graph.order`, none of which depends on the gate. The cases on
which the result must be 0 and 1 are the scratch tables ZEROS and ONES. An OR can only read
literals that are 0 on all of ZEROS, and they must cover ONES; a NOR is the other way round.
"""

import numpy as np

from gpu_gp.methods.circuit.graph import (
    AND,
    IF,
    MAJ,
    MOST_NEW_GATES,
    NONE,
    ONES,
    OTHER,
    REST,
    UNIT,
    XOR,
    ZEROS,
    Graph,
    Literals,
    all_bits,
    block_of,
    new_gate,
    scratch,
    select,
)
from gpu_gp.native.compiler import inlined
from gpu_gp.native.intrinsics import (
    BLOCK_WORDS,
    checksum,
    load_block,
    lowest_bit,
    store,
    union,
)
from gpu_gp.native.streams import below, mix, uniform

Choice = tuple[float, int, int, int]  # a rank, of which the least wins; two literals; and a phase
NO_CHOICE = (np.inf, NONE, NONE, NONE)


@inlined
def _keep_zeros(graph: Graph, literals: Literals, count: int, cases: int, first: int) -> int:
    """Keep those of the literals that are 0 on a table's cases, from its word `first` on."""
    for at in range(first, graph.words, BLOCK_WORDS):
        block, kept = load_block(graph.tables, cases + at), 0
        if not count:
            break
        if union(block):
            for start in range(0, count, 64):
                fit = 0
                for place in range(np.uintp(min(64, count - start))):
                    value = block_of(graph, literals[np.uintp(start) + place], at)
                    fit |= (union(value & block) == 0) << np.int64(place)
                kept = select(literals, kept, literals, start, fit)
            count = kept
    return count


@inlined
def _first_block(graph: Graph, cases: int) -> int:
    at = 0
    while at < graph.words and not union(load_block(graph.tables, cases + at)):
        at += BLOCK_WORDS
    return at


@inlined
def _zeros_on(graph: Graph, side: int, literals: Literals) -> int:
    """List the literals of divisors that are 0 on a scratch table's cases. NONE if it is empty."""
    cases, count = scratch(graph, side), 0
    at = _first_block(graph, cases)
    if at == graph.words:
        return NONE
    block, ordered = load_block(graph.tables, cases + at), graph.counts[0]["ordered"]
    for start in range(1, ordered, 64):
        zero = one = 0
        for place in range(np.uintp(min(64, ordered - start))):
            value = load_block(
                graph.tables, graph.order[np.uintp(start) + place] * graph.stride + at
            )
            zero |= (union(value & block) == 0) << np.int64(place)
            one |= (union(value & block ^ block) == 0) << np.int64(place)
        either = zero | one
        while either:
            bit, either = lowest_bit(either), either & either - 1
            literals[count] = 2 * graph.order[start + bit] + (one >> bit & 1)
            count += 1
    return _keep_zeros(graph, literals, count, cases, at + BLOCK_WORDS)


@inlined
def _without(graph: Graph, into: int, side: int, literal: int) -> None:
    """Copy a scratch table, less the cases on which the literal is 1."""
    for at in range(0, graph.words, BLOCK_WORDS):
        block = load_block(graph.tables, scratch(graph, side) + at)
        store(graph.tables, scratch(graph, into) + at, block & block_of(graph, literal ^ 1, at))


@inlined
def _partners(graph: Graph, literals: Literals, count: int, cases: int) -> int:
    """List the complements of the literals that are 1 on all of a table's cases."""
    partners = graph.lists[2]
    for place in range(count):
        partners[place] = literals[place] ^ 1
    return _keep_zeros(graph, partners, count, cases, 0)


@inlined
def _better(graph: Graph, choice: Choice, a: int, b: int, phase: int, room: int) -> Choice:
    """Rank two operands by the dropped gates that they would keep in use, and by chance."""
    price = graph.nodes[a >> 1]["price"] + graph.nodes[b >> 1]["price"]
    level = max(graph.nodes[a >> 1]["level"], graph.nodes[b >> 1]["level"])
    rank = graph.tune[0] * price / UNIT + uniform(graph.stream) + 100 * (price > room)
    is_better = rank < choice[0] and level < graph.counts[0]["limit"]
    return (rank, np.int64(a), np.int64(b), np.int64(phase)) if is_better else choice


@inlined
def _either(
    graph: Graph, side: int, count: int, old: tuple[int, int], room: int, choice: Choice
) -> Choice:
    """Look among the literals that are 0 on one side for two that cover the other.

    Few literals cover the case that is hardest to cover, and one of the two must be among them.
    """
    literals, pivots, found = graph.lists[side], graph.lists[3], 0
    if count < 2:
        return choice
    cases = scratch(graph, 1 - side)
    at = below(graph.stream, graph.words // BLOCK_WORDS) * BLOCK_WORDS
    if not union(load_block(graph.tables, cases + at)):
        at = _first_block(graph, cases)
    hard, place = load_block(graph.tables, cases + at), below(graph.stream, count)
    for _ in range(count):
        place = (place or count) - 1
        left = hard & block_of(graph, literals[place] ^ 1, at)
        if union(left):
            hard = left
        else:
            pivots[found] = literals[place]
            found += 1
    for turn in range(min(found, int(graph.tune[1]))):
        place = turn + below(graph.stream, found - turn)
        a, pivots[place] = pivots[place], pivots[turn]
        _without(graph, REST, 1 - side, a)
        for place in range(_partners(graph, literals, count, scratch(graph, REST))):
            b = graph.lists[2, place]
            if (min(a ^ 1, b), max(a ^ 1, b)) != old and a >> 1 != b >> 1:
                choice = _better(graph, choice, a ^ 1, b, 1 - side, room)
    return choice


@inlined
def _exclusive(graph: Graph, old: tuple[int, int], room: int) -> Choice:
    """Look for two divisors whose exclusive or fits, through a hash that is linear in the table."""
    tables, hashes, slots, choice = graph.tables, graph.hashes, graph.lists[2], NO_CHOICE
    zeros, ones, count = scratch(graph, ZEROS), scratch(graph, ONES), graph.counts[0]["ordered"]
    first, second = _first_block(graph, zeros), _first_block(graph, ones)
    care = load_block(tables, zeros + first) | load_block(tables, ones + first)
    more = load_block(tables, zeros + second) | load_block(tables, ones + second)
    more = more & all_bits(first != second)
    word = first
    while not tables[zeros + word]:
        word += 1
    bit = np.uint64(lowest_bit(tables[zeros + word]))
    wanted = checksum(load_block(tables, ones + first) ^ load_block(tables, ones + second) & more)
    mask = len(hashes) // 2 - 1
    for place in range(1, count):
        node = graph.order[place]
        a = 2 * node + (np.int64(tables[node * graph.stride + word] >> bit) & 1)
        key = checksum(block_of(graph, a, first) & care ^ block_of(graph, a, second) & more)
        slot = 2 * (np.int64(mix(np.uint64(key ^ wanted))) & mask)
        b = hashes[slot + 1]
        if hashes[slot] == key ^ wanted and b and (min(a, b) & -2, max(a, b) & -2) != old:
            wrong = all_bits(0)
            for at in range(0, graph.words, BLOCK_WORDS):
                value = block_of(graph, a, at) ^ block_of(graph, b, at)
                wrong = value & load_block(tables, zeros + at)
                wrong = wrong | (value ^ all_bits(1)) & load_block(tables, ones + at)
                if union(wrong):
                    break
            if not union(wrong):
                choice = _better(graph, choice, a, b, 0, room)
        slots[place] = slot = 2 * (np.int64(mix(np.uint64(key))) & mask)
        hashes[slot], hashes[slot + 1] = key, a
    for place in range(1, count):
        hashes[slots[place] + 1] = 0
    return choice


@inlined
def _nearby(graph: Graph, node: int) -> int:
    """Draw a literal from a few levels below a gate."""
    while True:
        gate = graph.nodes[node]
        sides = gate["a"], gate["b"], gate["c"]
        literal = np.int64(sides[below(graph.stream, 2 + (gate["cell"] & 3 >= MAJ))])
        node = literal >> 1
        if node < graph.first_gate or uniform(graph.stream) < 0.5:
            return literal


@inlined
def _cheapest(graph: Graph, literals: Literals, count: int, room: int) -> int:
    choice = NO_CHOICE
    for place in range(count):
        choice = _better(graph, choice, literals[place], 0, 0, room)
    return choice[1]


@inlined
def _of_three(graph: Graph, kind: int, node: int, room: int) -> tuple[int, int, int]:
    """Draw two operands of a majority or a multiplexer from nearby, and look for the third."""
    a, b = _nearby(graph, node), _nearby(graph, node)
    a ^= below(graph.stream, 2)
    for _ in range(2):
        wrong, b = all_bits(0), b ^ 1
        for at in range(0, graph.words, BLOCK_WORDS):
            x, y = block_of(graph, a, at), block_of(graph, b, at)
            decided = x ^ y ^ all_bits(1) if kind == MAJ else x
            zeros = load_block(graph.tables, scratch(graph, ZEROS) + at)
            ones = load_block(graph.tables, scratch(graph, ONES) + at)
            wrong = wrong | decided & (y & zeros | (y ^ all_bits(1)) & ones)
            store(graph.tables, scratch(graph, REST) + at, zeros & decided ^ zeros)
            store(graph.tables, scratch(graph, OTHER) + at, ones & decided ^ ones)
        if not union(wrong) and a >> 1 != b >> 1:
            count = max(0, _zeros_on(graph, REST, graph.lists[3]))
            count = _partners(graph, graph.lists[3], count, scratch(graph, OTHER))
            c = _cheapest(graph, graph.lists[2], count, room)
            return a, b, NONE if c == NONE else c ^ 1
    return a, b, NONE


@inlined
def _gate(graph: Graph, kind: int, a: int, b: int, c: int) -> int:
    """Add a gate; or three ANDs for an exclusive or or a multiplexer that the library lacks."""
    is_whole, first, literal = graph.costs.cells[kind, 0] > 0, NONE, NONE
    if kind == XOR and not is_whole:
        b, c = b ^ 1, b
    for step in range(1 if is_whole else 3):
        x, y = (a, b) if step == 0 else (a ^ 1, c) if step == 1 else (first ^ 1, literal ^ 1)
        first, literal = literal, new_gate(graph, kind * is_whole, x, y, c * is_whole)
    return literal ^ (not is_whole)


@inlined
def draw(graph: Graph, node: int, room: int) -> int:
    """Return a literal that can stand for a gate, or NONE. It should cost at most `room`.

    It is a divisor, or a chain of new gates that each read a divisor and the next one.
    """
    stream, lists, gate, costs = graph.stream, graph.lists, graph.nodes[node], graph.costs
    flip = gate["cell"] >> 2 & 1
    a, b = np.int64(gate["a"] ^ flip), np.int64(gate["b"] ^ flip)
    old = (NONE, NONE) if costs.literals[3] else (min(a, b), max(a, b))
    counts, stale = (0, 0), 3
    length, literal = 0, NONE
    chain = graph.dependents[len(graph.nodes) - MOST_NEW_GATES :]
    while True:
        for side in range(2):
            if stale >> side & 1:
                count = _zeros_on(graph, side, lists[side])
                if count == NONE:
                    return NONE if length else 1 - side
                counts = (counts[0], count) if side else (count, counts[1])
        if not length:
            graph.counts[0]["limit"] += 1
            wires = _partners(graph, lists[ZEROS], counts[ZEROS], scratch(graph, ONES))
            wire = _cheapest(graph, lists[2], wires, room)
            graph.counts[0]["limit"] -= 1
            if wire != NONE and (
                graph.uses[wire ^ 1] or uniform(stream) < 0.5 or not costs.literals[3]
            ):
                return wire ^ 1
            for kind in range(MAJ, IF + 1):
                is_own = costs.cells[kind, 0] > 0
                has_room = is_own or (kind == IF and room >= 3 * UNIT and costs.cells[AND, 0] > 0)
                if has_room and uniform(stream) < (0.5 if is_own else graph.tune[11]):
                    a, b, c = _of_three(graph, kind, node, room - UNIT)
                    if c != NONE:
                        return _gate(graph, kind, a, b, c)
        is_last = room < 2 * UNIT or length == int(graph.tune[2])
        if is_last or uniform(stream) < graph.tune[3 if length else 4]:
            choice, kind = NO_CHOICE, AND
            for side in range(2 * (costs.cells[AND, 0] > 0)):
                is_old = gate["cell"] & 3 == AND and not length
                choice = _either(
                    graph, side, counts[side], old if is_old else (NONE, NONE), room - UNIT, choice
                )
            has_room = room >= 3 * UNIT and costs.cells[AND, 0] > 0
            if uniform(stream) < (
                graph.tune[5] if costs.cells[XOR, 0] else graph.tune[12] * has_room
            ):
                is_old = gate["cell"] & 3 == XOR and not length
                other = _exclusive(
                    graph, (old[0] & -2, old[1] & -2) if is_old else (NONE, NONE), room - UNIT
                )
                if other[0] < choice[0]:
                    choice, kind = other, XOR
            if choice[1] != NONE:
                literal = _gate(graph, kind, choice[1], choice[2], 0) ^ choice[3]
                break
            if is_last:
                return NONE
        if costs.cells[XOR, 0] and (counts[0] + counts[1] == 0 or uniform(stream) < graph.tune[6]):
            link = _nearby(graph, node)
            if uniform(stream) < graph.tune[7]:
                link = 2 * np.int64(graph.order[1 + below(stream, graph.counts[0]["ordered"] - 1)])
            for at in range(0, graph.words, BLOCK_WORDS):
                zeros = load_block(graph.tables, scratch(graph, ZEROS) + at)
                ones = load_block(graph.tables, scratch(graph, ONES) + at)
                swapped = (zeros | ones) & block_of(graph, link, at)
                store(graph.tables, scratch(graph, ZEROS) + at, zeros ^ swapped)
                store(graph.tables, scratch(graph, ONES) + at, ones ^ swapped)
            side, stale = 2, 3
        else:
            if counts[0] + counts[1] == 0 or not costs.cells[AND, 0]:
                return NONE
            side = int(below(stream, counts[0] + counts[1]) >= counts[0])
            link = np.int64(lists[side, below(stream, counts[side])])
            if uniform(stream) < graph.tune[8]:
                near = _nearby(graph, node)
                for each in range(2):
                    for place in range(counts[each]):
                        if lists[each, place] >> 1 == near >> 1:
                            side, link = each, np.int64(lists[each, place])
            _without(graph, 1 - side, 1 - side, link)
            stale = 2 >> side
        chain[length] = 4 * link + side
        length += 1
        room -= UNIT + graph.nodes[link >> 1]["price"]
        if room < UNIT:
            return NONE
    for at in range(length - 1, -1, -1):
        link, side = np.int64(chain[at] >> 2), np.int64(chain[at] & 3)
        phase = int(side == ZEROS)
        literal = (
            new_gate(graph, XOR if side == 2 else AND, link ^ (side < 2), literal ^ phase, 0)
            ^ phase
        )
    return literal
