"""Rebuilding subtrees from their decision diagrams, by splitting on one input at a time."""

from collections.abc import Collection
from functools import cache

from gpu_gp.programs.diagrams import Diagram
from gpu_gp.programs.tokens import FALSE, FIRST_INPUT, FIRST_LEAF, TRUE
from gpu_gp.programs.tree import Tree, fold
from gpu_gp.programs.vocabulary import Vocabulary
from gpu_gp.simplify.budget import Budget
from gpu_gp.simplify.nodes import Builder, Node, Task, finish

# Ways to write "h if x else l", smallest first; a capital is the negation. The first whose
# functions are allowed and whose value is right is taken.
_PARTS = Vocabulary(("x", "h", "l", "X", "H", "L"))
_NEGATIONS = ["not(x)", "nand(x, x)", "nor(x, x)", "xor(x, true)", "if(x, false, true)"]
_FORMS = [
    *("and(x, h)", "or(x, l)", "xor(x, l)", "nor(x, L)", "nand(x, H)"),
    *("and(X, l)", "or(X, h)", "nand(X, L)", "nor(X, H)", "if(x, h, l)"),
    *("or(and(x, h), and(X, l))", "or(and(x, h), nor(x, L))"),
    *("nand(nand(x, h), nand(X, l))", "nor(nor(x, l), nor(X, h))"),
]
SPLITS_A_NODE = 3
NODES_A_STEP = 100  # walking this many takes about as long as trying one input


@cache
def _forms(is_negation: bool) -> list[Tree]:
    texts = _NEGATIONS if is_negation else _FORMS
    return [Tree.read(text, _PARTS) for text in texts]


class Expander:
    """`budget` counts the inputs that it may try splitting on."""

    def __init__(self, builder: Builder, allowed: Collection[int], budget: Budget) -> None:
        self.builder, self.allowed, self.budget = builder, allowed, budget
        usable = (x for x in builder.leaves if x.token >= FIRST_INPUT or x.token in allowed)
        self.known: dict[Diagram, Node | None] = {leaf.value: leaf for leaf in usable}
        self.splits = 0

    def rebuild(self, root: Node) -> Node:
        return finish(self._rebuild(root))

    def _rebuild(self, node: Node) -> Task[Node]:
        """The expansion of a subtree if that is smaller, or else the same for its children."""
        if not node.children or not self.budget:
            return node
        tokens = sorted({each.token for each in node.walk() if each.token >= FIRST_INPUT})
        self.splits = SPLITS_A_NODE * node.size
        self.budget.steps -= node.size // NODES_A_STEP
        inputs = [self.builder.leaves[token - FIRST_LEAF] for token in tokens]
        expanded: Node | None = yield self._expand(node.value, inputs)
        if expanded and expanded.size < node.size:
            return expanded
        children = []
        for child in node.children:
            children.append((yield self._rebuild(child)))
        return self.builder.call(node.token, children)

    def _expand(self, function: Diagram, inputs: list[Node]) -> Task[Node | None]:
        if function in self.known:
            return self.known[function]
        self.splits -= 1
        self.budget.steps -= len(inputs)
        if self.splits < 0 or not self.budget or function.node_var() is None:
            return None
        splits = [split for x in inputs if (split := (x, *function.split(x.value)))[1] != split[2]]
        x, high, low = min(splits, key=lambda split: split[1].node_count() + split[2].node_count())
        inputs = [split[0] for split in splits]
        values = [self.builder.false, self.builder.true, x.value, high, low, ~x.value, ~high, ~low]
        for form in _forms(function == ~x.value):
            is_allowed = all(token >= FIRST_INPUT or token in self.allowed for token in form.tokens)
            if is_allowed and form.value(values) == function:
                parts = {FALSE: self.builder.leaves[0], TRUE: self.builder.leaves[1]}
                for token in sorted(set(form.tokens)):
                    if token >= FIRST_INPUT:
                        parts[token] = yield self._expand(values[token - FIRST_LEAF], inputs)
                if all(parts.values()):
                    self.known[function] = fold(form.tokens, parts.__getitem__, self.builder.call)
                break
        return self.known.get(function)
