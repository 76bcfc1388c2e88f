"""Mutations. Each proposes a cut and the subtree that takes its place."""

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.tree.crossover import Cut
from gpu_gp.methods.tree.grammar import Grammar, Stack, grow, random_leaf, random_node
from gpu_gp.methods.tree.settings import MUTATIONS
from gpu_gp.native.compiler import inlined
from gpu_gp.native.intrinsics import move
from gpu_gp.native.streams import Stream, below, weighted
from gpu_gp.programs.tokens import Tokens, arity, level, same, subtree_start

Proposal = tuple[Cut, int]  # the graft is that many tokens of `room`; 0 if there can be none
SUBTREE, POINT, HOIST = map(MUTATIONS.index, ("subtree", "point", "hoist"))
ATTEMPTS = 100


def mutation_weights(mix: dict[str, float]) -> NDArray[np.float64]:
    return np.array([mix.get(name, 0.0) for name in MUTATIONS], np.float64)


@inlined
def mutate(
    stream: Stream,
    grammar: Grammar,
    weights: NDArray[np.float64],
    row: Tokens,
    size: int,
    room: Tokens,
    stack: Stack,
) -> int:
    """Change `row[:size]` in place and return its new size. `room` is scratch as long as `row`."""
    tree, untried = row[:size], -1
    while True:
        kind = weighted(stream, weights, untried)
        if kind < 0:
            return size
        if kind == SUBTREE:
            cut, grafted = _subtree(stream, grammar, tree, room, stack)
        elif kind == POINT:
            cut, grafted = _point(stream, grammar, tree, room)
        elif kind == HOIST:
            cut, grafted = _hoist(stream, tree, room)
        else:
            cut, grafted = _shrink(stream, grammar, tree, room)
        if grafted:
            return splice(row, tree, cut, room[:grafted])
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
    stream: Stream, grammar: Grammar, tree: Tokens, room: Tokens, stack: Stack
) -> Proposal:
    """Any node gives way to a different grown tree."""
    node = below(stream, len(tree))
    start = subtree_start(tree, node)
    depth = min(grammar.max_mutation_depth, grammar.max_depth - level(tree, node))
    room = room[: grammar.max_nodes - len(tree) + node + 1 - start]
    for _ in range(ATTEMPTS):
        grafted = grow(stream, grammar, 0, depth, room, stack)
        if not same(room[:grafted], tree[start : node + 1]):
            return (start, node + 1), grafted
    return (0, 0), 0


@inlined
def _point(stream: Stream, grammar: Grammar, tree: Tokens, room: Tokens) -> Proposal:
    """A node becomes another primitive of its arity."""
    for _ in range(ATTEMPTS):
        node = below(stream, len(tree))
        first = 0 if arity(tree[node]) else grammar.function_count
        stop = grammar.function_count if arity(tree[node]) else len(grammar.primitives)
        for _ in range(ATTEMPTS):
            room[0] = grammar.primitives[first + below(stream, stop - first)]
            if room[0] != tree[node] and arity(room[0]) == arity(tree[node]):
                return (node, node + 1), 1
    return (0, 0), 0


@inlined
def _hoist(stream: Stream, tree: Tokens, room: Tokens) -> Proposal:
    """A function node below the root becomes the tree."""
    if len(tree) <= 1 + arity(tree[-1]):
        return (0, 0), 0
    node = random_node(stream, tree[:-1], True)
    start = subtree_start(tree, node)
    move(room, 0, tree, start, node + 1 - start)
    return (0, len(tree)), node + 1 - start


@inlined
def _shrink(stream: Stream, grammar: Grammar, tree: Tokens, room: Tokens) -> Proposal:
    """A function node becomes a leaf."""
    node = random_node(stream, tree, True)
    room[0] = random_leaf(stream, grammar)
    return (subtree_start(tree, node), node + 1), min(1, len(tree) - 1)
