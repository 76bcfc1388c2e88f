"""Draw new gates that equal a given one wherever its value matters.

They read divisors: the nodes in `graph.order`, none of which depends on the gate. The cases on
which the result must be 0 and 1 are the scratch tables ZEROS and ONES. An OR can only read
literals that are 0 on all of ZEROS, and they must cover ONES; a NOR is the other way round.
"""

import numpy as np

from gpu_gp.methods.circuit.graph import (
    AND,
    CHAIN,
    IF,
    MAJ,
    MOST_NEW_GATES,
    NONE,
    ONES,
    OTHER,
    PARTNERS,
    PIVOTS,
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
    signed,
)
from gpu_gp.native.compiler import inlined, specialised
from gpu_gp.native.intrinsics import BLOCK_WORDS, checksum, load_block, lowest_bit, store, union
from gpu_gp.native.streams import below, mix, uniform

Choice = tuple[float, int, int, int]  # a rank, of which the least wins; two literals; and a phase
NO_CHOICE = (np.inf, NONE, NONE, NONE)
Gate = tuple[int, int, int, int, int]  # a kind, three literals, and 1 if its result is inverted
Counts = tuple[int, int]  # of the literals that are 0 on ZEROS, and on ONES
EXCLUSIVE = 2  # in place of a side
MOST_PIVOTS = 6
THRIFT = 0.5  # how far a gate's price outweighs chance
ENDING = 0.5, 0.7  # the chance of trying to end a chain at its first gate, and at a later one
EXCLUSIVE_LINKS, NEARBY_LINKS = 0.25, 0.9


@specialised  # which makes whole moves a tenth faster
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
                    fit |= (union(value & block) == 0) << signed(place)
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
            zero |= (union(value & block) == 0) << signed(place)
            one |= (union(value & block ^ block) == 0) << signed(place)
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
    partners = graph.lists[PARTNERS]
    for place in range(count):
        partners[place] = literals[place] ^ 1
    return _keep_zeros(graph, partners, count, cases, 0)


@inlined
def _better(
    graph: Graph, choice: Choice, new: tuple[int, int, int], room: int, rise: int
) -> Choice:
    """Rank two operands by chance, and by the dropped gates that they would keep in use.

    They are passed over if a signal `rise` levels above them would be too deep.
    """
    a, b = graph.nodes[new[0] >> 1], graph.nodes[new[1] >> 1]
    price, level = a["price"] + b["price"], max(a["level"], b["level"])
    rank = THRIFT * price / UNIT + uniform(graph.stream) + 100 * (price > room)
    is_better = rank < choice[0] and level + rise <= graph.counts[0]["limit"]
    return (rank, signed(new[0]), signed(new[1]), signed(new[2])) if is_better else choice


@inlined
def _either(
    graph: Graph, side: int, count: int, old: tuple[int, int], room: int, choice: Choice
) -> Choice:
    """Look among the literals that are 0 on one side for two that cover the other.

    Few literals cover the case that is hardest to cover, and one of the two must be among them.
    """
    literals, pivots, found = graph.lists[side], graph.lists[PIVOTS], 0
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
    for turn in range(min(found, MOST_PIVOTS)):
        place = turn + below(graph.stream, found - turn)
        a, pivots[place] = pivots[place], pivots[turn]
        _without(graph, REST, 1 - side, a)
        for place in range(_partners(graph, literals, count, scratch(graph, REST))):
            b = graph.lists[PARTNERS, place]
            if (min(a ^ 1, b), max(a ^ 1, b)) != old and a >> 1 != b >> 1:
                choice = _better(graph, choice, (a ^ 1, b, 1 - side), room, 1)
    return choice


@inlined
def _exclusive(graph: Graph, old: tuple[int, int], room: int) -> Choice:
    """Look for two divisors whose exclusive or fits, through a hash that is linear in the table."""
    tables, hashes, slots, choice = graph.tables, graph.hashes, graph.lists[PARTNERS], NO_CHOICE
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
        a = 2 * node + (signed(tables[node * graph.stride + word] >> bit) & 1)
        key = checksum(block_of(graph, a, first) & care ^ block_of(graph, a, second) & more)
        slot = 2 * (signed(mix(np.uint64(key ^ wanted))) & mask)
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
                choice = _better(graph, choice, (a, b, 0), room, 1)
        slots[place] = slot = 2 * (signed(mix(np.uint64(key))) & mask)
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
        literal = signed(sides[below(graph.stream, 2 + (gate["cell"] & 3 >= MAJ))])
        node = literal >> 1
        if node < graph.first_gate or uniform(graph.stream) < 0.5:
            return literal


@inlined
def _cheapest(graph: Graph, count: int, room: int, rise: int) -> int:
    """Choose one of the first `count` partners, or NONE."""
    choice = NO_CHOICE
    for place in range(count):
        choice = _better(graph, choice, (graph.lists[PARTNERS, place], 0, 0), room, rise)
    return choice[1]


@inlined
def _of_three(graph: Graph, kind: int, node: int, room: int) -> Gate:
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
            count = max(0, _zeros_on(graph, REST, graph.lists[PIVOTS]))
            count = _partners(graph, graph.lists[PIVOTS], count, scratch(graph, OTHER))
            complement = _cheapest(graph, count, room, 1)
            if complement != NONE:
                return kind, a, b, complement ^ 1, 0
    return kind, NONE, NONE, NONE, NONE


@inlined
def _wire(graph: Graph, count: int, room: int) -> int:
    """Look for a divisor that fits as it is, among the first `count` that are 0 on ZEROS."""
    count = _partners(graph, graph.lists[ZEROS], count, scratch(graph, ONES))
    complement = _cheapest(graph, count, room, 0)
    if complement == NONE:
        return NONE
    needs_inverter = graph.costs.literals[3] and not graph.uses[complement ^ 1]
    return NONE if needs_inverter and below(graph.stream, 2) else complement ^ 1


@inlined
def _one_gate(graph: Graph, node: int, counts: Counts, room: int, is_whole: bool) -> Gate:
    """Look for a gate that fits. If it `is_whole`, it may not be the node's own again."""
    gate, cells, choice, kind = graph.nodes[node], graph.costs.cells, NO_CHOICE, AND
    flip, old_kind = gate["cell"] >> 2 & 1, signed(gate["cell"] & 3)
    a, b = signed(gate["a"] ^ flip), signed(gate["b"] ^ flip)
    if graph.costs.literals[3] or not is_whole:  # another cell on them may save an inverter
        old_kind = NONE
    for side in range(2 * (cells[AND, 0] > 0)):
        old = (min(a, b), max(a, b)) if old_kind == AND else (NONE, NONE)
        choice = _either(graph, side, counts[side], old, room, choice)
    if cells[XOR, 0] and below(graph.stream, 2):
        old = (min(a, b) & -2, max(a, b) & -2) if old_kind == XOR else (NONE, NONE)
        other = _exclusive(graph, old, room)
        if other[0] < choice[0]:
            choice, kind = other, XOR
    return kind, choice[1], choice[2], 0, choice[3]


@inlined
def _link(graph: Graph, node: int, counts: Counts) -> tuple[int, int]:
    """Choose one operand of a gate, and leave in the scratch tables what the other must do.

    Return the operand, and the side on which it is 0, or EXCLUSIVE.
    """
    stream, tables, total = graph.stream, graph.tables, counts[0] + counts[1]
    total *= graph.costs.cells[AND, 0] > 0
    near = _nearby(graph, node)
    if graph.costs.cells[XOR, 0] and (not total or uniform(stream) < EXCLUSIVE_LINKS):
        if below(stream, 2):
            near = 2 * signed(graph.order[1 + below(stream, graph.counts[0]["ordered"] - 1)])
        for at in range(0, graph.words, BLOCK_WORDS):
            zeros = load_block(tables, scratch(graph, ZEROS) + at)
            ones = load_block(tables, scratch(graph, ONES) + at)
            swapped = (zeros | ones) & block_of(graph, near, at)
            store(tables, scratch(graph, ZEROS) + at, zeros ^ swapped)
            store(tables, scratch(graph, ONES) + at, ones ^ swapped)
        return near, EXCLUSIVE
    if not total:
        return NONE, NONE
    side = int(below(stream, total) >= counts[0])
    link = signed(graph.lists[side, below(stream, counts[side])])
    for each in range(2 * (uniform(stream) < NEARBY_LINKS)):
        for place in range(counts[each]):
            if graph.lists[each, place] >> 1 == near >> 1:
                side, link = each, signed(graph.lists[each, place])
    _without(graph, 1 - side, 1 - side, link)
    return link, side


@inlined
def draw(graph: Graph, node: int, room: int) -> int:
    """Return a literal that can stand for a gate, or NONE. It should cost at most `room`.

    It is a divisor, or a chain of new gates that each read a divisor and the next one.
    """
    chain, length, counts, side = graph.lists[CHAIN], 0, (0, 0), EXCLUSIVE
    while True:
        for each in range(2):
            if each != side:  # the last link left the cases of its own side alone
                count = _zeros_on(graph, each, graph.lists[each])
                if count == NONE:
                    return NONE if length else 1 - each
                counts = (counts[0], count) if each else (count, counts[1])
        gate = AND, NONE, NONE, NONE, NONE
        if not length:
            wire = _wire(graph, counts[ZEROS], room)
            if wire != NONE:
                return wire
            kind = MAJ + below(graph.stream, 4)
            if kind <= IF and graph.costs.cells[kind, 0]:
                gate = _of_three(graph, kind, node, room - UNIT)
        is_last = room < 2 * UNIT or length == MOST_NEW_GATES - 1
        if gate[1] == NONE and (is_last or uniform(graph.stream) < ENDING[min(length, 1)]):
            gate = _one_gate(graph, node, counts, room - UNIT, not length)
        if gate[1] != NONE:
            break
        link, side = (NONE, NONE) if is_last else _link(graph, node, counts)
        room -= UNIT + graph.nodes[max(link, 0) >> 1]["price"]
        if link == NONE or room < UNIT:
            return NONE
        chain[length] = 4 * link + side
        length += 1
    while True:
        literal = new_gate(graph, gate[0], gate[1], gate[2], gate[3]) ^ gate[4]
        if not length:
            return literal
        length -= 1
        link, side = signed(chain[length] >> 2), signed(chain[length] & 3)
        kind, phase = XOR if side == EXCLUSIVE else AND, int(side == ZEROS)
        gate = kind, link ^ (kind == AND), literal ^ phase, 0, phase
