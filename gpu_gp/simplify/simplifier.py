"""Find a smaller Boolean tree with the same answer on every case that the problem cares about."""

import math
from collections import Counter
from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from typing import Any

from oxidd.util import DDMemoryError as OverBudget

from gpu_gp.native.compiler import clock
from gpu_gp.primitives import NOT, OPERATIONS
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.definition import Definition
from gpu_gp.problems.proof import Diagram, diagram_leaves
from gpu_gp.programs.tokens import FALSE, FIRST_INPUT, FIRST_LEAF, PRIMITIVE_TOKENS, TRUE
from gpu_gp.programs.tree import Forest, Tree, fold
from gpu_gp.programs.vocabulary import Vocabulary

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
# A task yields the tasks that it would call, and is sent their results: deep trees need no stack.
type Task[Result] = Generator[Any, Any, Result]
SPLITS_PER_NODE = 3
NODES_PER_STEP = 100  # walking this many takes about as long as trying one input
MOST_NODES = 20_000
MOST_WORDS_HELD = 2**26
MOST_INPUTS_AS_INTEGERS = 16
PRUNING_BUDGET = 2_000_000  # candidates, on a table of one word
WORDS_PER_STEP = 32  # a longer table makes each candidate count for more
STEPS_PER_DIAGRAM = 8
EXPANSION_BUDGET = 20_000
DIAGRAM_NODES = 2**20


@cache
def _forms(is_negation: bool) -> list[Tree]:
    return [Tree.read(text, _PARTS) for text in (_NEGATIONS if is_negation else _FORMS)]


@dataclass
class Budget:
    """A limit on work: in steps, so that results repeat, and with a deadline for timed runs."""

    steps: int
    deadline: float

    def __bool__(self) -> bool:
        return self.steps > 0 and clock() < self.deadline


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    """A subtree with its value: a decision diagram, or an integer with a bit for each case."""

    token: int
    children: Sequence["Node"]
    size: int
    value: Any

    def walk(self) -> Iterator["Node"]:
        """Yield the nodes in reverse postfix order."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += node.children

    def tokens(self) -> tuple[int, ...]:
        return tuple(node.token for node in self.walk())[::-1]


class Builder:
    """Makes nodes, and computes their values from those of false, true and the inputs."""

    def __init__(self, leaves: Sequence[Any]) -> None:
        self.false, self.true = leaves[:2]
        self.leaves = [Node(FIRST_LEAF + at, (), 1, value) for at, value in enumerate(leaves)]

    def apply(self, opcode: int, values: Sequence[Any]) -> Any:
        return OPERATIONS[opcode].apply(*values) & self.true  # `~` makes an integer negative

    def call(self, opcode: int, children: Sequence[Node]) -> Node:
        value = self.apply(opcode, [child.value for child in children])
        return Node(opcode, children, 1 + sum(child.size for child in children), value)

    def build(self, tokens: Sequence[int]) -> Node:
        return fold(tokens, lambda token: self.leaves[token - FIRST_LEAF], self.call)


def finish[Result](task: Task[Result]) -> Result:
    """Run a task, and the tasks that it yields, without recursion."""
    calls: list[Task[Any]] = [task]
    result: Any = None
    while calls:
        try:
            calls.append(calls[-1].send(result))
            result = None
        except StopIteration as done:
            calls.pop()
            result = done.value
    finished: Result = result
    return finished


class Pruner:
    """Replaces subtrees with smaller ones that agree wherever they can reach the output.

    `budget` counts the candidates that it may try.
    """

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
        """Yield smaller equivalents: any node of the tree, its negation, or two from below."""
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


class Expander:
    """Rebuilds subtrees from their decision diagrams, by Shannon expansion on one input at a time.

    `budget` counts the inputs that it may try splitting on.
    """

    def __init__(self, builder: Builder, allowed: Collection[int], budget: Budget) -> None:
        self.builder, self.allowed, self.budget = builder, allowed, budget
        usable = (x for x in builder.leaves if x.token >= FIRST_INPUT or x.token in allowed)
        self.known: dict[Diagram, Node | None] = {leaf.value: leaf for leaf in usable}
        self.splits = 0

    def rebuild(self, node: Node) -> Task[Node]:
        """Return the expansion of a subtree if that is smaller, or else rebuild its children."""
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
            children.append((yield self.rebuild(child)))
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


def simplify(
    forest: Forest,
    problem: BooleanProblem,
    functions: Iterable[str],
    max_depth: int | None = None,
    seconds: float = math.inf,
) -> Forest:
    """Simplify each output's tree with these functions, within a depth and a time."""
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
    """Prune, expand, and prune again, and yield each result that agrees with the original."""
    if len(tree) > MOST_NODES or len(tree) * problem.cases.words > MOST_WORDS_HELD:
        return
    leaves, care, steps = _domain(problem, output)
    builder, answers = Builder(leaves), tree.value(leaves) & care
    for expands in False, True:
        if clock() > deadline:
            return
        budget = Budget(EXPANSION_BUDGET, deadline)
        tokens = _expanded(tree, allowed, budget) if expands else tree.tokens
        pruner = Pruner(builder, allowed, care, Budget(PRUNING_BUDGET // steps, deadline))
        tree = replace(tree, tokens=pruner.prune(builder.build(tokens)).tokens())
        if tree.value(leaves) & care == answers:
            yield tree


def _domain(problem: BooleanProblem, output: int) -> tuple[list[Any], Any, int]:
    """Return the leaves and the care set in the quicker form, and the steps of one operation."""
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
    """Rebuild a tree from diagrams that have its most used inputs on top."""
    uses = Counter(token - FIRST_INPUT for token in tree.tokens if token >= FIRST_INPUT)
    order = [index for index, _ in uses.most_common()]
    order += [index for index in range(len(tree.inputs)) if index not in uses]
    builder = Builder(diagram_leaves(order, DIAGRAM_NODES))
    return finish(Expander(builder, allowed, budget).rebuild(builder.build(tree.tokens))).tokens()
