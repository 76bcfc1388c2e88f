"""The trees that a run may make: their grammar, and growing random ones."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import inlined
from gpu_gp.native.intrinsics import move
from gpu_gp.native.streams import Stream, below
from gpu_gp.operators.options import TreeOptions
from gpu_gp.problems.fitness import FitnessProblem
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import BaseProblem
from gpu_gp.programs.tokens import FIRST_INPUT, FIRST_LEAF, FIRST_NUMBER, Tokens, arities, arity
from gpu_gp.programs.tree import Tree

Stack = NDArray[np.int32]  # scratch, as long as the longest tree and `SPARE` more
SPARE = 32
NEW_NUMBER = FIRST_NUMBER - 1  # a leaf that is yet to get its value
INPUTS_PER_NUMBER = 4  # among the leaves to draw from


class Grammar(NamedTuple):
    """A run's primitive set and its limits on trees, in the form that compiled code takes."""

    primitives: NDArray[np.uint16]  # tokens: the functions, then the leaves
    function_count: int
    max_nodes: int
    max_depth: int
    min_mutation_depth: int
    max_mutation_depth: int
    flags: NDArray[np.uint16]  # the inputs of a numeric problem that hold only 0 and 1
    numbers: NDArray[np.float64]  # the ends of the range of new numbers, or their only values
    is_range: bool
    has_own_types: bool  # which the user's problem gave, and which are kept without repair

    @classmethod
    def of(cls, settings: TreeOptions, problem: BaseProblem) -> "Grammar":
        known = problem.vocabulary
        chosen = sorted(known.functions[name] for name in settings.function_names)
        leaves, flags = list(range(FIRST_INPUT, FIRST_INPUT + len(known.features))), []
        numbers: tuple[float, float] | list[float] = -1, 1
        if isinstance(problem, FitnessProblem):
            numbers = problem.constants or numbers
            chosen = sorted(chosen + [x for x in problem.bindings.functions if x < FIRST_LEAF])
            leaves += [NEW_NUMBER] if problem.constants else []
        if isinstance(problem, NumericProblem):
            leaves += [NEW_NUMBER] * (len(leaves) // INPUTS_PER_NUMBER + 1)
            flags = [FIRST_INPUT + at for at in problem.flags]
        return cls(
            np.array([*chosen, *leaves], np.uint16),
            sum(token < FIRST_LEAF for token in chosen),
            settings.max_nodes,
            settings.max_depth,
            settings.min_mutation_depth,
            settings.max_mutation_depth,
            np.array(flags, np.uint16),
            np.array(numbers, np.float64),
            isinstance(numbers, tuple),
            known.signatures is not None,
        )

    def admits(self, tree: Tree) -> bool:
        is_shallow = len(tree) <= self.max_depth or tree.depth <= self.max_depth
        return len(tree) <= self.max_nodes and is_shallow

    def largest_tree(self, depth: int) -> int:
        widest = int(arities(self.primitives[: self.function_count]).max())
        return min(self.max_nodes, sum(widest**level for level in range(depth + 1)))


@dataclass(frozen=True, repr=False, eq=False)
class GrammarTree(Tree):
    """A tree that knows its run's grammar, so that `mutation(tree, rng)` needs nothing more."""

    grammar: Grammar


@inlined
def random_primitive(stream: Stream, grammar: Grammar, first: int, stop: int) -> int:
    return int(np.intp(grammar.primitives[first + below(stream, stop - first)]))


@inlined
def random_leaf(stream: Stream, grammar: Grammar) -> int:
    return random_primitive(stream, grammar, grammar.function_count, len(grammar.primitives))


@inlined
def grow(
    stream: Stream, grammar: Grammar, full_depth: int, depth: int, buffer: Tokens, levels: Stack
) -> int:
    """Write a random tree to `buffer`, which also limits its size, and return the size.

    Nodes above `full_depth` are functions, those at `depth` are leaves, and those between are
    drawn from all primitives. Writing backwards from the root gives postfix order.
    """
    at, waiting = len(buffer), 1
    levels[0] = 0
    while waiting:
        waiting -= 1
        at -= 1
        level = levels[waiting]
        first = grammar.function_count if level >= depth else 0
        stop = grammar.function_count if level < min(full_depth, depth) else len(grammar.primitives)
        token = random_primitive(stream, grammar, first, stop)
        if waiting + arity(token) > at:
            token = random_leaf(stream, grammar)
        buffer[at] = token
        levels[waiting] = levels[waiting + 1] = levels[waiting + 2] = level + 1
        waiting += arity(token)
    move(buffer, 0, buffer, at, len(buffer) - at)
    return len(buffer) - at


@inlined
def random_node(stream: Stream, tree: Tokens, is_function: bool) -> int:
    """Draw a function node, or else a leaf. A lone leaf stands in for a function."""
    while True:
        node = below(stream, len(tree))
        if (tree[node] < FIRST_LEAF) == is_function or len(tree) == 1:
            return node
