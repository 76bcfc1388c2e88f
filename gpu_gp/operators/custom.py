"""The interface of users' own operators: calling theirs, and offering ours in the same form."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.errors import InputError, brief
from gpu_gp.native.compiler import compiled
from gpu_gp.native.streams import Stream, draw_key, new_stream, restart
from gpu_gp.operators.grammar import SPARE, Grammar, GrammarTree, Stack
from gpu_gp.operators.mutation import mutate, mutation_weights
from gpu_gp.operators.options import TreeOptions
from gpu_gp.operators.population import Population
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
    return chosen("selection", selection, population, count, rng)


def chosen(
    role: str,
    function: Callable[..., Any],
    population: Population,
    count: int,
    rng: np.random.Generator,
) -> Indices:
    """Call the user's selection or survival, and check the indices that it returns."""
    # Copies, so that a function that works in place cannot corrupt the run.
    trees = population.trees._replace(sizes=population.trees.sizes.copy())
    copy = replace(population, trees=trees, losses=population.losses.copy())
    indices = np.asarray(picked := function(copy, count, rng))
    is_valid = indices.shape == (count,) and indices.dtype.kind in "iu"
    if not is_valid or indices.min() < 0 or indices.max() >= len(population):
        raise InputError(
            f"{role} must return {count} whole numbers from 0 to {len(population) - 1}, "
            f"not {brief(picked)}"
        )
    return indices.astype(np.intp)


def mutant(
    mutation: Callable[..., Any], tree: GrammarTree, rng: np.random.Generator
) -> GrammarTree:
    """Call the user's mutation, and check the tree that it returns."""
    return _adopted("mutation", tree, mutation(tree, rng))


def offspring(
    crossover: Callable[..., Any], one: GrammarTree, other: GrammarTree, rng: np.random.Generator
) -> list[GrammarTree]:
    """Call the user's crossover, and check the two trees that it returns."""
    returned = crossover(one, other, rng)
    if not isinstance(returned, tuple | list) or len(returned) != 2:
        raise InputError(f"crossover must return two trees, not {brief(returned)}")
    return [_adopted("crossover", one, each) for each in returned]


def _adopted(role: str, like: GrammarTree, returned: Any) -> GrammarTree:
    if not isinstance(returned, Tree | str):
        raise InputError(f"{role} must return a tree or its text, not {brief(returned)}")
    new = like.adopt(returned)
    if fault := fault_in(new, like.grammar):
        raise InputError(f"{role} returned a tree that {fault}")
    return new


def subtree_mutation(tree: GrammarTree, rng: np.random.Generator) -> GrammarTree:
    """Replace a random node's subtree with a different, newly grown one.

    Args:
        tree: A tree that a run passed to your mutation. It knows the run's functions and limits.
        rng: The source of random numbers.

    Returns:
        A new tree within the run's limits, or an equal one if no other can be grown.
    """
    return _apply("subtree", tree, rng)


def point_mutation(tree: GrammarTree, rng: np.random.Generator) -> GrammarTree:
    """Replace a random node with another primitive of the same arity.

    Args:
        tree: A tree that a run passed to your mutation. It knows the run's functions and limits.
        rng: The source of random numbers.

    Returns:
        A new tree, or an equal one if no node has an alternative.
    """
    return _apply("point", tree, rng)


def hoist_mutation(tree: GrammarTree, rng: np.random.Generator) -> GrammarTree:
    """Promote the subtree at a random function node below the root to be the whole tree.

    Args:
        tree: A tree that a run passed to your mutation. It knows the run's functions and limits.
        rng: The source of random numbers.

    Returns:
        A smaller tree, or an equal one if only leaves stand below the root.
    """
    return _apply("hoist", tree, rng)


def shrink_mutation(tree: GrammarTree, rng: np.random.Generator) -> GrammarTree:
    """Replace the subtree at a random function node with a random leaf.

    Args:
        tree: A tree that a run passed to your mutation. It knows the run's functions and limits.
        rng: The source of random numbers.

    Returns:
        A smaller tree, or an equal one if the tree is a lone leaf.
    """
    return _apply("shrink", tree, rng)


def wrap_mutation(tree: GrammarTree, rng: np.random.Generator) -> GrammarTree:
    """Insert a new function above a random node, which becomes one of its arguments.

    The other arguments are random leaves, or copies of parts of the tree.

    Args:
        tree: A tree that a run passed to your mutation. It knows the run's functions and limits.
        rng: The source of random numbers.

    Returns:
        A larger tree, or an equal one if that would break a limit on size or depth.
    """
    return _apply("wrap", tree, rng)


def unwrap_mutation(tree: GrammarTree, rng: np.random.Generator) -> GrammarTree:
    """Replace a random function node with one of its own arguments.

    Args:
        tree: A tree that a run passed to your mutation. It knows the run's functions and limits.
        rng: The source of random numbers.

    Returns:
        A smaller tree, or an equal one if the tree is a lone leaf.
    """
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
