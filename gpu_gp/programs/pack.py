"""Lowering trees to packed programs, left to right in one pass with no branches."""

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.intrinsics import choose, count_bits
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.primitives import COPY
from gpu_gp.programs.packed import (
    DESTINATION,
    RUNNING,
    SLOTS,
    A,
    B,
    C,
    Entries,
    Programs,
    empty_programs,
)
from gpu_gp.programs.tokens import FIRST_LEAF, Tokens, Trees, arity, stack_trees
from gpu_gp.programs.tree import Forest

ByNode = NDArray[np.int64]


def neediest_first(tree: Tokens, entries: Entries) -> int:
    """Pack in Sethi and Ullman's order, and return the length. The root must be a function.

    The child that needs most slots runs first. A million nodes then need at most 26 slots, where
    left to right 100 nodes can need 33.
    """
    starts, needs, lengths, places, slots, operands = np.empty((6, len(tree)), np.int64)
    _measure(tree, starts, needs, lengths)
    _emit(tree, entries, starts, needs, lengths, places, slots, operands)
    return int(lengths[-1])


@compiled
def _measure(tree: Tokens, starts: ByNode, needs: ByNode, lengths: ByNode) -> None:
    """Each subtree's first node, the slots that it needs, and its number of entries."""
    for node in range(len(tree)):
        starts[node] = node
        needs[node] = lengths[node] = tree[node] < FIRST_LEAF
        for _ in range(arity(tree[node])):
            lengths[node] += lengths[starts[node] - 1]
            starts[node] = starts[starts[node] - 1]
        child = node - 1
        while child >= starts[node]:
            if needs[child]:
                waiting, _ = _earlier_siblings(node, child, starts, needs, lengths)
                needs[node] = max(needs[node], needs[child] + waiting)
            child = starts[child] - 1


@compiled
def _emit(
    tree: Tokens,
    entries: Entries,
    starts: ByNode,
    needs: ByNode,
    lengths: ByNode,
    places: ByNode,
    slots: ByNode,
    operands: ByNode,
) -> None:
    """From the root down, each node's place among the entries, first free slot and operand."""
    root = len(tree) - 1
    places[root], slots[root], operands[root] = lengths[root] - 1, 1, RUNNING
    for node in range(root, -1, -1):
        if tree[node] >= FIRST_LEAF:
            continue
        entry, child = np.int64(tree[node]) | operands[node] << DESTINATION, node - 1
        for position in range(2, -1, -1):
            waiting, length = _earlier_siblings(node, child, starts, needs, lengths)
            places[child] = places[node] - lengths[node] + length + lengths[child]
            slots[child] = slots[node] + waiting
            result = RUNNING if places[child] == places[node] - 1 else slots[child]
            operands[child] = result if needs[child] else tree[child]
            entry |= operands[child] << A * (position + 1)
            if position < arity(tree[node]):
                child = starts[child] - 1
        entries[places[node]] = entry


@inlined
def _earlier_siblings(
    parent: int,
    child: int,
    starts: ByNode,
    needs: ByNode,
    lengths: ByNode,
) -> tuple[int, int]:
    """How many of a child's siblings run before it, and their entries in all."""
    count = length = 0
    sibling = parent - 1
    while sibling >= starts[parent]:
        if needs[sibling] > needs[child] or (needs[sibling] == needs[child] and sibling < child):
            count += 1
            length += lengths[sibling]
        sibling = starts[sibling] - 1
    return count, length


ROWS_PER_TICKET = 64
NANOSECONDS_PER_NODE = 3
LOPSIDED = -1  # as a length: left for `pack_lopsided`
MOST_WAITING = 62
_TO_RUNNING = ~(0xFF << DESTINATION)


def pack(trees: Trees, threads: int = 1) -> Programs:
    """Pack tree i as row i, to be scored against the first output."""
    programs = empty_programs(len(trees.sizes), int(trees.sizes.max(initial=1)))
    share(
        lambda tickets: _pack_rows(tickets, trees, programs, operand_stack()),
        threads,
        int(trees.sizes.sum()) * NANOSECONDS_PER_NODE,
    )
    pack_lopsided(trees, programs)
    return programs


def pack_forest(forest: Forest) -> Programs:
    """Pack the tree of output i as row i, to be scored against that output."""
    programs = pack(stack_trees([tree.tokens for tree in forest.trees]))
    return programs._replace(targets=np.arange(len(forest.trees), dtype=np.int32))


def operand_stack() -> NDArray[np.int64]:
    return np.empty(2 * MOST_WAITING, np.int64)


@compiled
def _pack_rows(
    tickets: Tickets, trees: Trees, programs: Programs, stack: NDArray[np.int64]
) -> None:
    for row in claimed(tickets, len(trees.sizes), ROWS_PER_TICKET):
        if trees.sizes[row]:
            tree = trees.tokens[row][: trees.sizes[row]]
            programs.lengths[row] = pack_tree(tree, programs.entries[row], stack)


@inlined
def pack_tree(tree: Tokens, entries: Entries, stack: NDArray[np.int64]) -> int:
    """Pack left to right, with no branch on the tokens. Returns the length, or LOPSIDED.

    A leaf writes an entry too, which the next function's overwrites. Each entry is first given a
    slot; if the next one reads it, both use the running value (slot 0) instead.
    """
    length = top = taken = last = previous = 0
    in_slots = 0  # a bit for each operand on the stack, set unless it is a leaf
    for at in range(len(tree)):
        token = np.intp(tree[at])
        count = arity(token)
        top -= count
        a, b = stack[np.uintp(top)], stack[np.uintp(top + (count > 1))]
        a, b, c = choose(a == taken, 0, a), choose(b == taken, 0, b), choose(last == taken, 0, last)
        handed = in_slots & (1 << count) - 1
        entries[np.uintp(max(length - 1, 0))] = previous & choose(handed, _TO_RUNNING, -1)
        in_slots = in_slots >> count << 1 | (count > 0)
        taken = count_bits(in_slots)
        entries[np.uintp(length)] = entry = token | taken << DESTINATION | a << A | b << B | c << C
        previous = choose(count, entry, previous)
        stack[np.uintp(top)] = last = choose(count, taken, token)
        top += 1
        length += count > 0
        if top > MOST_WAITING or taken >= SLOTS:
            return LOPSIDED
    if length == 0:
        length, previous = 1, COPY | last << A | last << B | last << C
    entries[length - 1] = previous & _TO_RUNNING
    return length


def pack_lopsided(trees: Trees, programs: Programs) -> None:
    """Pack the rows that would run out of slots from left to right."""
    for row in (programs.lengths == LOPSIDED).nonzero()[0]:
        tree = trees.row(row)
        programs.lengths[row] = neediest_first(tree, programs.entries[row])
