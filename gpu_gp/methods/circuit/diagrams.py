"""Circuits from decision diagrams of a truth table, under an order of inputs found by sifting.

A table has the shape (outputs, 2, ..., 2), with an axis for each of some signals. A diagram keeps
a level for every input, so that two neighbours can change places without touching the rest.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpu_gp.engine.deadline import is_overdue
from gpu_gp.native.compiler import compiled
from gpu_gp.native.streams import mix
from gpu_gp.primitives import IF
from gpu_gp.problems.cases import Bits
from gpu_gp.programs.wiring import Signal

Edges = NDArray[np.int64]  # each is twice a node of the level below, plus 1 if it is inverted
MOST_GROWTH = 1.3  # of a diagram, past which an input is moved no further
MOST_SIFTED_NODES = 2**14


@compiled
def _make_level(edges: Edges, nodes: Edges, slots: Edges, is_davio: bool) -> int:
    """List the distinct nodes with these pairs of branches, and return how many there are.

    Node 0 is false. The first half of `edges` becomes an edge to each pair's node.
    """
    count, mask = 1, len(slots) - 1
    nodes[0, 0] = nodes[0, 1] = 0
    for at in range(len(edges) // 2):
        flip = edges[2 * at] & (not is_davio)
        low, high, node = edges[2 * at] ^ flip, edges[2 * at + 1] ^ flip, 0
        slot = np.int64(mix(np.uint64(low << 32 | high))) & mask
        while nodes[node, 0] != low or nodes[node, 1] != high:
            if not slots[slot]:
                slots[slot], nodes[count, 0], nodes[count, 1] = count, low, high
                count += 1
            node, slot = slots[slot], slot + 1 & mask
        edges[at] = 2 * node | flip
    return count


@compiled
def _estimate(nodes: Edges, is_davio: bool) -> int:
    """Estimate a level's gates. A node with a constant branch needs one, and most need three."""
    gates = 0
    for at in range(len(nodes)):
        low, high = nodes[at, 0], nodes[at, 1]
        if high != (0 if is_davio else low):
            gates += 3 if low > 1 and high > 1 else 1
    return gates


@compiled
def _crossed(lower: Edges, upper: Edges, edges: Edges) -> None:
    """List the four edges two levels below each node, with the lower input deciding first."""
    for at in range(len(edges)):
        edge = upper[at >> 2, at & 1]
        edges[at] = lower[edge >> 1, at >> 1 & 1] ^ edge & 1


class Diagram:
    """Shannon's expansion with inverted edges, or Davio's, whose table is of AND terms to XOR."""

    def __init__(self, table: Bits, order: Sequence[int], is_davio: bool) -> None:
        self.order, self.is_davio, self.levels = list(order), is_davio, list[Edges]()
        table = np.array(table.transpose(0, *(1 + each for each in reversed(order))), order="C")
        for axis in range(len(order) * is_davio):
            halves = table.reshape(-1, 2, 2**axis)
            halves[:, 1] ^= halves[:, 0]
        edges = table.reshape(-1).astype(np.int64)
        for _ in order:  # from the bottom
            self.levels.append(self._level(edges, len(self.levels[-1]) if self.levels else 1))
            edges = edges[: len(edges) // 2]
        self.roots, self._sizes = edges, [_estimate(each, is_davio) for each in self.levels]

    def _level(self, edges: Edges, below: int) -> Edges:
        most = min(len(edges) // 2, 4 * below**2) + 1
        nodes, slots = np.empty((most, 2), np.int64), np.zeros(2 << most.bit_length(), np.int64)
        return nodes[: _make_level(edges, nodes, slots, self.is_davio)]

    @property
    def size(self) -> int:
        return sum(self._sizes)

    def _swap(self, at: int) -> None:
        """Exchange a level with the one above."""
        pair, edges = slice(at, at + 2), np.empty(4 * len(self.levels[at + 1]), np.int64)
        _crossed(*self.levels[pair], edges)  # type: ignore[call-arg]
        self.levels[pair] = self._level(edges, len(edges)), edges[: len(edges) // 2].reshape(-1, 2)
        self._sizes[pair] = (_estimate(each, self.is_davio) for each in self.levels[pair])
        self.order[pair] = self.order[pair][::-1]

    def sift(self, rng: np.random.Generator) -> None:
        """Move each input in turn to its best level, until that gains nothing (Rudell, 1993)."""
        size, before, top = self.size, None, len(self.order) - 1
        while size != before and sum(map(len, self.levels)) < MOST_SIFTED_NODES:
            before = size
            for each in rng.permutation(self.order).tolist():
                if is_overdue():
                    return
                sizes = {(at := self.order.index(each)): size}
                for end in (0, top, None) if at < top / 2 else (top, 0, None):
                    goal = min(sizes, key=sizes.__getitem__) if end is None else end
                    while at != goal:
                        step = 1 if goal > at else -1
                        if at + step not in sizes and size > MOST_GROWTH * min(sizes.values()):
                            break
                        self._swap(min(at, at + step))
                        size, at = self.size, at + step
                        sizes[at] = size

    def wired(self, signals: Sequence[Signal]) -> list[Signal]:
        """Add gates for each node, and return the outputs."""
        wiring = signals[0].wiring
        edges = wiring.leaves[:2]
        for level, x in zip(self.levels, (signals[each] for each in self.order), strict=True):
            nodes = [self._node(x, edges[low], edges[high]) for low, high in level.tolist()]
            edges = [each for node in nodes for each in (node, ~node)]
        return [edges[root] for root in self.roots.tolist()]

    def _node(self, x: Signal, low: Signal, high: Signal) -> Signal:
        if self.is_davio:
            return low ^ x & high
        if high == ~low:
            return low ^ x
        return low if low == high else x.wiring.gate(IF, x, high, low)
