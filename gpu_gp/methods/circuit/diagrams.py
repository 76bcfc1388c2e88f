"""Circuits from decision diagrams of a truth table, under an order of inputs found by sifting.

A table has the shape (outputs, 2, ..., 2), with an axis for each of some signals. A diagram keeps
a level for every input, so that two neighbours can change places without touching the rest.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpu_gp.engine.deadline import is_overdue
from gpu_gp.primitives import IF
from gpu_gp.problems.cases import Bits
from gpu_gp.programs.wiring import Signal

Edges = NDArray[np.int64]  # each is twice a node of the level below, plus 1 if it is inverted
MOST_GROWTH = 1.3  # of a diagram, past which an input is moved no further
MOST_SIFTED_NODES = 2**14


class Diagram:
    """Shannon's expansion with inverted edges, or Davio's, whose table is of AND terms to XOR."""

    def __init__(self, table: Bits, order: Sequence[int], is_davio: bool) -> None:
        self.order, self.is_davio, self.levels = list(order), is_davio, list[Edges]()
        table = np.array(table.transpose(0, *(1 + each for each in reversed(order))), order="C")
        edges = table.reshape(-1).astype(np.int64)
        for step in range(len(order) * is_davio):
            halves = edges.reshape(-1, 2, 2**step)
            halves[:, 1] ^= halves[:, 0]
        for _ in order:  # from the bottom
            level, edges = self._level(edges[::2], edges[1::2])
            self.levels.append(level)
        self.roots = edges

    def _level(self, low: Edges, high: Edges) -> tuple[Edges, Edges]:
        """Return the distinct nodes with these branches, node 0 being false, and an edge to each."""
        flips = low & (not self.is_davio)
        keys, places = np.unique(np.append(0, (low ^ flips) << 32 | high ^ flips), False, True)
        return np.column_stack([keys >> 32, keys & 2**32 - 1]), 2 * places[1:] | flips

    def _size(self, at: int) -> int:
        """Estimate a level's gates. A node with a constant branch needs one, and most need three."""
        low, high = self.levels[at].T
        if self.is_davio:
            return int(np.count_nonzero(high))
        return int(((low != high) * (1 + 2 * ((low > 1) & (high > 1)))).sum())

    @property
    def size(self) -> int:
        return sum(map(self._size, range(len(self.levels))))

    def _swap(self, at: int) -> int:
        """Exchange a level with the one above, and return by how much the diagram grew."""
        before, (lower, upper) = self._size(at) + self._size(at + 1), self.levels[at : at + 2]
        ends = lower[upper >> 1] ^ (upper & 1)[:, :, None]
        self.levels[at], edges = self._level(ends[:, 0].ravel(), ends[:, 1].ravel())
        self.levels[at + 1] = edges.reshape(-1, 2)
        self.order[at : at + 2] = self.order[at + 1], self.order[at]
        return self._size(at) + self._size(at + 1) - before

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
                        size, at = size + self._swap(min(at, at + step)), at + step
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
