"""Packing a tree in Sethi and Ullman's order: the child that needs most slots runs first.

A million nodes then need at most 26 slots, where left to right 100 nodes can need 33.
"""

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.programs.packed import DESTINATION, RUNNING, A, Entries
from gpu_gp.programs.tokens import FIRST_LEAF, Tokens, arity

ByNode = NDArray[np.int64]


def neediest_first(tree: Tokens, entries: Entries) -> int:
    """Returns the program's length. The root must be a function."""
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
