"""Running a user's own selection and mutation, and checking what they return."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gpu_gp.errors import InputError, brief
from gpu_gp.methods.selection import Indices
from gpu_gp.methods.tree.breeding import NEW, Children
from gpu_gp.methods.tree.grammar import Genome
from gpu_gp.methods.tree.numbers import objection
from gpu_gp.methods.tree.population import Population
from gpu_gp.programs.tokens import replace_rows
from gpu_gp.programs.tree import Tree


def select(
    selection: Callable[..., Any], population: Population, count: int, rng: np.random.Generator
) -> Indices:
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


def mutate(
    mutation: Callable[..., Any],
    children: Children,
    parents: Indices,
    population: Population,
    rng: np.random.Generator,
) -> Children:
    """A mutant past the limits on size or depth is dropped, and the child stays as it was."""
    unscored, twins = replace(population, trees=children.trees), children.twins.copy()
    mutants = {}
    for child in np.flatnonzero(children.mutates).tolist():
        new = mutant(mutation, unscored[child], rng)
        if population.grammar.admits(new):
            mutants[child] = new.tokens
            pair = parents[child], parents[child ^ 1]
            twins[child] = next((parent for parent in pair if population[parent] == new), NEW)
    return Children.packing(replace_rows(children.trees, mutants), twins)


def mutant(mutation: Callable[..., Any], tree: Genome, rng: np.random.Generator) -> Genome:
    returned = mutation(tree, rng)
    if not isinstance(returned, Tree | str):
        raise InputError(f"mutation must return a tree or its text, not {brief(returned)}")
    new = tree.adopt(returned)
    if fault := objection(new, tree.grammar):
        raise InputError(f"mutation returned a tree that {fault}")
    return new
