"""Replacing subtrees by smaller ones that agree on all cases where they can reach the output."""

from collections.abc import Collection, Iterator
from itertools import combinations
from typing import Any

from gpu_gp.primitives import OPCODES, OPERATIONS
from gpu_gp.programs.tokens import FALSE, FIRST_LEAF, TRUE
from gpu_gp.simplify.nodes import Budget, Builder, Node, Task, finish

NOT = OPCODES["not"]


class Pruner:
    """`budget` counts the candidates that it may try."""

    def __init__(
        self, builder: Builder, allowed: Collection[int], care: Any, budget: Budget
    ) -> None:
        self.builder, self.allowed, self.care, self.budget = builder, allowed, care, budget
        self.binary = [x for x in sorted(allowed) if x < FIRST_LEAF and OPERATIONS[x].arity == 2]
        self.constants = [builder.leaves[x - FIRST_LEAF] for x in (FALSE, TRUE) if x in allowed]
        self.pool: list[Node] = []

    def prune(self, root: Node) -> Node:
        size = root.size + 1
        while root.size < size and self.budget:
            smallest: dict[Any, Node] = {}
            for node in sorted([*self.constants, *root.walk()], key=lambda node: node.size):
                smallest.setdefault(node.value, node)
            self.pool = list(smallest.values())
            size, root = root.size, finish(self._prune(root, self.care))
        return root

    def _prune(self, node: Node, care: Any) -> Task[Node]:
        if not node.children or not self.budget:
            return node
        node = min(self._stand_ins(node, care), key=lambda other: other.size, default=node)
        builder, children = self.builder, list(node.children)
        for at in range(len(children)):
            # From the siblings as they now are: two changes that are each safe may not both be.
            values = [child.value for child in children]
            low, high = (
                builder.apply(node.token, [*values[:at], constant, *values[at + 1 :]])
                for constant in (builder.false, builder.true)
            )
            children[at] = yield self._prune(children[at], care & (low ^ high))
        return builder.call(node.token, children) if children else node

    def _stand_ins(self, node: Node, care: Any) -> Iterator[Node]:
        """Smaller nodes: from anywhere in the tree, negated or not, or two from just below."""
        wanted = node.value & care
        opposite = wanted ^ care
        for other in self.pool:
            if other.size >= node.size:
                break
            self.budget.steps -= 1
            value = other.value & care
            if value == wanted:
                yield other
                break
            if value == opposite and NOT in self.allowed and other.size + 1 < node.size:
                yield self.builder.call(NOT, [other])
        below = [*node.children, *(each for child in node.children for each in child.children)]
        for one, other in combinations(below, 2):
            if one.size + other.size + 1 < node.size:
                self.budget.steps -= len(self.binary)
                for opcode in self.binary:
                    if OPERATIONS[opcode].apply(one.value, other.value) & care == wanted:
                        yield self.builder.call(opcode, [one, other])
