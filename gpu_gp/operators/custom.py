"""The built-in mutations as `mutation(tree, rng) -> tree`, to mix with a user's own.

Running a user's own selection and mutation, and checking what they return.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.errors import InputError, brief
from gpu_gp.native.compiler import compiled
from gpu_gp.native.streams import Stream, draw_key, new_stream, restart
from gpu_gp.operators.grammar import SPARE, Grammar, GrammarTree, Population, Stack
from gpu_gp.operators.mutation import mutate, mutation_weights
from gpu_gp.operators.options import TreeOptions
from gpu_gp.operators.selection import SELECTIONS
from gpu_gp.operators.tournament import Indices
from gpu_gp.operators.types import fault_in, repair_trees
from gpu_gp.programs.tokens import Tokens, Trees
from gpu_gp.programs.tree import Tree


def select(
    settings: TreeOptions,
    population: Population,
    count: int,
    rng: np.random.Generator,
    threads: int,
) -> Indices:
    """Pick `count` parents by a built-in scheme, or by the user's function."""
    if not callable(selection := settings.selection):
        return np.asarray(SELECTIONS[selection].select(population, count, rng, settings, threads))
    # Copies, so that a selection that works in place cannot corrupt the run.
    trees = population.trees._replace(sizes=population.sizes.copy())
    picked = selection(
        replace(population, trees=trees, losses=population.losses.copy()), count, rng
    )
    indices = np.asarray(picked)
    is_valid = indices.shape == (count,) and indices.dtype.kind in "iu"
    if not is_valid or indices.min() < 0 or indices.max() >= len(population):
        raise InputError(
            f"selection must return {count} whole numbers from 0 to {len(population) - 1}, "
            f"not {brief(picked)}"
        )
    return indices.astype(np.intp)


def mutant(
    mutation: Callable[..., Any], tree: GrammarTree, rng: np.random.Generator
) -> GrammarTree:
    returned = mutation(tree, rng)
    if not isinstance(returned, Tree | str):
        raise InputError(f"mutation must return a tree or its text, not {brief(returned)}")
    new = tree.adopt(returned)
    if fault := fault_in(new, tree.grammar):
        raise InputError(f"mutation returned a tree that {fault}")
    return new


def subtree_mutation(tree: GrammarTree, rng: np.random.Generator) -> GrammarTree:
    """Any node gives way to a different grown tree."""
    return _apply("subtree", tree, rng)


def point_mutation(tree: GrammarTree, rng: np.random.Generator) -> GrammarTree:
    """A node becomes another primitive of its arity."""
    return _apply("point", tree, rng)


def hoist_mutation(tree: GrammarTree, rng: np.random.Generator) -> GrammarTree:
    """A function node below the root becomes the tree."""
    return _apply("hoist", tree, rng)


def shrink_mutation(tree: GrammarTree, rng: np.random.Generator) -> GrammarTree:
    """A function node becomes a leaf."""
    return _apply("shrink", tree, rng)


def wrap_mutation(tree: GrammarTree, rng: np.random.Generator) -> GrammarTree:
    """A node becomes an argument of a new function."""
    return _apply("wrap", tree, rng)


def unwrap_mutation(tree: GrammarTree, rng: np.random.Generator) -> GrammarTree:
    """A function node gives way to one of its arguments."""
    return _apply("unwrap", tree, rng)


def _apply(kind: str, tree: GrammarTree, rng: np.random.Generator) -> GrammarTree:
    grammar = tree.grammar._replace(max_nodes=max(tree.grammar.max_nodes, len(tree)))
    longest = 3 * len(tree) + 3 + grammar.largest_tree(grammar.max_mutation_depth)
    row, buffer = np.empty((2, longest), tree.vocabulary.token_type)
    row[: len(tree)] = tree.tokens
    weights, stack = mutation_weights({kind: 1}), np.empty(longest + SPARE, np.int32)
    size = _mutate(new_stream(), draw_key(rng), grammar, weights, row, len(tree), buffer, stack)
    mutant = Trees(row[None], np.array([size], np.int32))
    if tree.vocabulary.is_numeric:
        repair_trees(mutant, grammar, rng)
    return replace(tree, tokens=tuple(mutant.row(0).tolist()))


@compiled
def _mutate(
    stream: Stream,
    key: int,
    grammar: Grammar,
    weights: NDArray[np.float64],
    row: Tokens,
    size: int,
    buffer: Tokens,
    stack: Stack,
) -> int:
    restart(stream, key, 0)
    return mutate(stream, grammar, weights, row, size, buffer, stack)
