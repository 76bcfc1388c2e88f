"""The built-in mutations as `mutation(tree, rng) -> tree`, to mix with a user's own."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.tree.grammar import SPARE, Genome, Grammar, Stack
from gpu_gp.methods.tree.mutation import mutate, mutation_weights
from gpu_gp.methods.tree.numbers import settle_trees
from gpu_gp.native.compiler import compiled
from gpu_gp.native.streams import Stream, draw_key, new_stream, restart
from gpu_gp.programs.tokens import Tokens, Trees


def subtree_mutation(tree: Genome, rng: np.random.Generator) -> Genome:
    """Any node gives way to a different grown tree."""
    return _apply("subtree", tree, rng)


def point_mutation(tree: Genome, rng: np.random.Generator) -> Genome:
    """A node becomes another primitive of its arity."""
    return _apply("point", tree, rng)


def hoist_mutation(tree: Genome, rng: np.random.Generator) -> Genome:
    """A function node below the root becomes the tree."""
    return _apply("hoist", tree, rng)


def shrink_mutation(tree: Genome, rng: np.random.Generator) -> Genome:
    """A function node becomes a leaf."""
    return _apply("shrink", tree, rng)


def wrap_mutation(tree: Genome, rng: np.random.Generator) -> Genome:
    """A node becomes an argument of a new function."""
    return _apply("wrap", tree, rng)


def unwrap_mutation(tree: Genome, rng: np.random.Generator) -> Genome:
    """A function node gives way to one of its arguments."""
    return _apply("unwrap", tree, rng)


def _apply(kind: str, tree: Genome, rng: np.random.Generator) -> Genome:
    grammar = tree.grammar._replace(max_nodes=max(tree.grammar.max_nodes, len(tree)))
    longest = 3 * len(tree) + 3 + grammar.largest_tree(grammar.max_mutation_depth)
    row, room = np.empty((2, longest), tree.vocabulary.token_type)
    row[: len(tree)] = tree.tokens
    weights, stack = mutation_weights({kind: 1}), np.empty(longest + SPARE, np.int32)
    size = _mutate(new_stream(), draw_key(rng), grammar, weights, row, len(tree), room, stack)
    mutant = Trees(row[None], np.array([size], np.int32))
    if tree.vocabulary.is_numeric:
        settle_trees(mutant, grammar, rng)
    return replace(tree, tokens=tuple(mutant.row(0).tolist()))


@compiled
def _mutate(
    stream: Stream,
    key: int,
    grammar: Grammar,
    weights: NDArray[np.float64],
    row: Tokens,
    size: int,
    room: Tokens,
    stack: Stack,
) -> int:
    restart(stream, key, 0)
    return mutate(stream, grammar, weights, row, size, room, stack)
