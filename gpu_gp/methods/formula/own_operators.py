"""A user's own selection and mutation, which see sums as trees."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.formula.judge import Judge
from gpu_gp.methods.formula.pool import Pool
from gpu_gp.methods.formula.sums import MOST_TERMS, Sum, Sums
from gpu_gp.methods.tree import custom
from gpu_gp.methods.tree.population import Population
from gpu_gp.programs.tokens import stack_trees


def _population(pool: Pool, judge: Judge) -> Population:
    trees = [pool.sums.one(at).tokens() for at in range(len(pool.losses))]
    vocabulary = judge.fitter.vocabulary
    return Population(stack_trees(trees, np.uint64), pool.losses, vocabulary, judge.grammar)


def own_parents(
    selection: Callable[..., Any], pool: Pool, count: int, judge: Judge, rng: np.random.Generator
) -> NDArray[np.intp]:
    if len(pool.losses) == 1:
        return np.zeros(count, np.intp)
    return custom.select(selection, _population(pool, judge), count, rng)


def own_children(
    mutation: Callable[..., Any],
    pool: Pool,
    parents: NDArray[np.intp],
    judge: Judge,
    rng: np.random.Generator,
) -> Sums:
    population, children = _population(pool, judge), []
    for parent in parents.tolist():
        mutant = custom.mutant(mutation, population[parent], rng)
        child = Sum.of(mutant.tokens)
        is_allowed = judge.grammar.admits(mutant) and len(child.terms) <= MOST_TERMS
        children.append(child if is_allowed else pool.sums.one(parent))
    return Sums.of(children)
