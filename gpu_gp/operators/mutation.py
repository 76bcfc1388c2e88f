"""The mutations of trees, each of which proposes a cut and the subtree to put in its place."""

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import inlined
from gpu_gp.native.intrinsics import move
from gpu_gp.native.streams import Stream, below, uniform, weighted
from gpu_gp.operators.crossover import Cut, fits
from gpu_gp.operators.grammar import (
    Grammar,
    Stack,
    grow,
    random_leaf,
    random_node,
    random_primitive,
)
from gpu_gp.operators.options import MUTATIONS
from gpu_gp.programs.tokens import Tokens, arity, level, same, subtree_start

Proposal = tuple[Cut, int]  # the graft is that many tokens of the buffer; 0 if there can be none
SUBTREE, POINT, HOIST, SHRINK, FULL, WRAP, UNWRAP = range(len(MUTATIONS))
ATTEMPTS = 100
REUSED_LEAVES, REUSED_SUBTREES = 0.4, 0.1  # shares of the arguments that `wrap` adds


def mutation_weights(mix: dict[str, float]) -> NDArray[np.float64]:
    return np.array([mix.get(name, 0.0) for name in MUTATIONS], np.float64)


@inlined
def mutate(
    stream: Stream,
    grammar: Grammar,
    weights: NDArray[np.float64],
    row: Tokens,
    size: int,
    buffer: Tokens,
    stack: Stack,
) -> int:
    """Mutate `row[:size]` in place, and return its new size, which is at most that of `buffer`."""
    tree, untried = row[:size], -1
    while True:
        kind = weighted(stream, weights, untried)
        if kind < 0:
            return size
        if kind == SUBTREE:
            cut, grafted = _subtree(stream, grammar, tree, buffer, stack)
        elif kind == POINT:
            cut, grafted = _point(stream, grammar, tree, buffer)
        elif kind == HOIST:
            cut, grafted = _hoist(stream, tree, buffer)
        elif kind == SHRINK:
            cut, grafted = _shrink(stream, grammar, tree, buffer)
        elif kind == FULL:
            cut, grafted = _full(stream, grammar, tree, buffer, stack)
        elif kind == WRAP:
            cut, grafted = _wrap(stream, grammar, tree, buffer, stack)
        else:
            cut, grafted = _unwrap(stream, tree, buffer)
        if grafted and size - (cut[1] - cut[0]) + grafted <= len(buffer):
            return splice(row, tree, cut, buffer[:grafted])
        untried &= ~(1 << kind)


@inlined
def splice(row: Tokens, tree: Tokens, cut: Cut, graft: Tokens) -> int:
    """Write `tree`, with `graft` in place of its cut, to `row`, which may be where it lies."""
    start, stop = cut
    move(row, 0, tree, 0, start)
    move(row, start + len(graft), tree, stop, len(tree) - stop)
    move(row, start, graft, 0, len(graft))
    return len(tree) - (stop - start) + len(graft)


@inlined
def _subtree(
    stream: Stream, grammar: Grammar, tree: Tokens, buffer: Tokens, stack: Stack
) -> Proposal:
    """Replace any node with a different grown tree."""
    node = below(stream, len(tree))
    start = subtree_start(tree, node)
    depth = min(grammar.max_mutation_depth, grammar.max_depth - level(tree, node))
    buffer = buffer[: grammar.max_nodes - len(tree) + node + 1 - start]
    for _ in range(ATTEMPTS):
        grafted = grow(stream, grammar, 0, depth, buffer, stack)
        if not same(buffer[:grafted], tree[start : node + 1]):
            return (start, node + 1), grafted
    return (0, 0), 0


@inlined
def _point(stream: Stream, grammar: Grammar, tree: Tokens, buffer: Tokens) -> Proposal:
    """Replace a node with another primitive of its arity."""
    for _ in range(ATTEMPTS):
        node = below(stream, len(tree))
        first = 0 if arity(tree[node]) else grammar.function_count
        stop = grammar.function_count if arity(tree[node]) else len(grammar.primitives)
        for _ in range(ATTEMPTS):
            buffer[0] = grammar.primitives[first + below(stream, stop - first)]
            if buffer[0] != tree[node] and arity(buffer[0]) == arity(tree[node]):
                return (node, node + 1), 1
    return (0, 0), 0


@inlined
def _hoist(stream: Stream, tree: Tokens, buffer: Tokens) -> Proposal:
    """Make a function node below the root the whole tree."""
    if len(tree) <= 1 + arity(tree[-1]):
        return (0, 0), 0
    node = random_node(stream, tree[:-1], True)
    return (0, len(tree)), _copy_subtree(buffer, tree, node)


@inlined
def _shrink(stream: Stream, grammar: Grammar, tree: Tokens, buffer: Tokens) -> Proposal:
    """Replace a function node with a leaf."""
    node = random_node(stream, tree, True)
    buffer[0] = random_leaf(stream, grammar)
    return (subtree_start(tree, node), node + 1), min(1, len(tree) - 1)


@inlined
def _full(stream: Stream, grammar: Grammar, tree: Tokens, buffer: Tokens, stack: Stack) -> Proposal:
    """Replace any node with a full tree, as in DEAP. One that breaks a limit is not redrawn."""
    node, least = below(stream, len(tree)), grammar.min_mutation_depth
    depth = least + below(stream, grammar.max_mutation_depth - least + 1)
    cut = (subtree_start(tree, node), node + 1)
    size = grow(stream, grammar, depth, depth, buffer, stack)
    return cut, size if fits(grammar, tree, cut, buffer[:size], stack) else 0


@inlined
def _wrap(stream: Stream, grammar: Grammar, tree: Tokens, buffer: Tokens, stack: Stack) -> Proposal:
    """Make a node an argument of a new function, whose others are leaves or come from the tree.

    What a tree already uses is far likelier to help than one of hundreds of inputs.
    """
    node = below(stream, len(tree))
    function = random_primitive(stream, grammar, 0, grammar.function_count)
    position, size = below(stream, arity(function)), 0
    for argument in range(arity(function)):
        draw, root = uniform(stream), node
        if argument != position:
            is_reused = draw < REUSED_LEAVES + REUSED_SUBTREES
            root = random_node(stream, tree, draw < REUSED_SUBTREES) if is_reused else -1
        if size + (1 if root < 0 else root + 1 - subtree_start(tree, root)) >= len(buffer):
            return (0, 0), 0
        buffer[size] = random_leaf(stream, grammar)
        size += 1 if root < 0 else _copy_subtree(buffer[size:], tree, root)
    buffer[size] = function
    cut = subtree_start(tree, node), node + 1
    return cut, size + 1 if fits(grammar, tree, cut, buffer[: size + 1], stack) else 0


@inlined
def _unwrap(stream: Stream, tree: Tokens, buffer: Tokens) -> Proposal:
    """Replace a function node with one of its arguments."""
    if len(tree) == 1:
        return (0, 0), 0
    node = random_node(stream, tree, True)
    child = node - 1
    for _ in range(below(stream, arity(tree[node]))):
        child = subtree_start(tree, child) - 1
    return (subtree_start(tree, node), node + 1), _copy_subtree(buffer, tree, child)


@inlined
def _copy_subtree(buffer: Tokens, tree: Tokens, root: int) -> int:
    start = subtree_start(tree, root)
    move(buffer, 0, tree, start, root + 1 - start)
    return root + 1 - start
