"""A smaller tree with the same answer on every case that the problem cares about.

Rebuilding subtrees from their decision diagrams, by splitting on one input at a time.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from oxidd.util import DDMemoryError as OverBudget

from gpu_gp.native.compiler import clock
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.definition import Definition
from gpu_gp.programs.diagrams import Diagram, diagram_leaves
from gpu_gp.programs.tokens import FALSE, FIRST_INPUT, FIRST_LEAF, PRIMITIVE_TOKENS, TRUE
from gpu_gp.programs.tree import Forest, Tree, fold
from gpu_gp.programs.vocabulary import Vocabulary
from gpu_gp.simplify.nodes import Budget, Builder, Node, Task, finish
from gpu_gp.simplify.pruning import Pruner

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
SPLITS_PER_NODE = 3
NODES_PER_STEP = 100  # walking this many takes about as long as trying one input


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
        self.splits = SPLITS_PER_NODE * node.size
        self.budget.steps -= node.size // NODES_PER_STEP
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


MOST_NODES = 20_000
MOST_WORDS_HELD = 2**26
MOST_INPUTS_AS_INTEGERS = 16
PRUNING_BUDGET = 2_000_000  # candidates, on a table of one word
WORDS_PER_STEP = 32  # a longer table makes each candidate count for more
STEPS_PER_DIAGRAM = 8
EXPANSION_BUDGET = 20_000
DIAGRAM_NODES = 2**20


def simplify(
    forest: Forest,
    problem: BooleanProblem,
    functions: Iterable[str],
    max_depth: int | None = None,
    seconds: float = math.inf,
) -> Forest:
    allowed = {PRIMITIVE_TOKENS[name] for name in functions}
    trees = []
    for output, tree in enumerate(forest.trees):
        best, deadline = tree, clock() + seconds / len(forest.trees)
        with suppress(OverBudget):
            for smaller in _ever_smaller(tree, problem, output, allowed, deadline):
                if len(smaller) < len(best) and (max_depth is None or smaller.depth <= max_depth):
                    best = smaller
        trees.append(best)
    return Forest(forest.outputs, tuple(trees))


def _ever_smaller(
    tree: Tree, problem: BooleanProblem, output: int, allowed: Collection[int], deadline: float
) -> Iterable[Tree]:
    """Prune, expand, and prune again. Each result is checked against the original."""
    if len(tree) > MOST_NODES or len(tree) * problem.cases.words > MOST_WORDS_HELD:
        return
    leaves, care, steps = _domain(problem, output)
    builder, answers = Builder(leaves), tree.value(leaves) & care
    for expands in False, True:
        if clock() > deadline:
            return
        tokens = (
            _expanded(tree, allowed, Budget(EXPANSION_BUDGET, deadline)) if expands else tree.tokens
        )
        pruner = Pruner(builder, allowed, care, Budget(PRUNING_BUDGET // steps, deadline))
        tree = replace(tree, tokens=pruner.prune(builder.build(tokens)).tokens())
        if tree.value(leaves) & care == answers:
            yield tree


def _domain(problem: BooleanProblem, output: int) -> tuple[list[Any], Any, int]:
    """The leaves and the care set, in whichever form is quicker, and the steps of one operation."""
    source = problem.source
    if isinstance(source, Definition) and source.inputs > MOST_INPUTS_AS_INTEGERS:
        leaves = diagram_leaves(source.order(output), DIAGRAM_NODES)
        return leaves, source.target_and_care(leaves, output)[1], STEPS_PER_DIAGRAM
    cases = problem.cases
    *columns, care = (
        int.from_bytes(column.tobytes(), "little") & (1 << cases.size) - 1
        for column in (*cases.leaves, cases.care[output])
    )
    return columns, care, 1 + cases.words // WORDS_PER_STEP


def _expanded(tree: Tree, allowed: Collection[int], budget: Budget) -> tuple[int, ...]:
    """The inputs that the tree uses most go to the top of its diagrams."""
    uses = Counter(token - FIRST_INPUT for token in tree.tokens if token >= FIRST_INPUT)
    order = [index for index, _ in uses.most_common()]
    order += [index for index in range(len(tree.inputs)) if index not in uses]
    builder = Builder(diagram_leaves(order, DIAGRAM_NODES))
    return Expander(builder, allowed, budget).rebuild(builder.build(tree.tokens)).tokens()
