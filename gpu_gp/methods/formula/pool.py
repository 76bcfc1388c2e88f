"""The sums that survive: the best few of each size, so that small ones are never crowded out."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.fitting.sums import MOST_TERMS, Sum, Sums
from gpu_gp.methods.formula.candidates import CandidateScorer
from gpu_gp.operators import custom
from gpu_gp.operators.population import Population
from gpu_gp.problems.features import Numbers
from gpu_gp.programs.tokens import stack_trees

PLACES = 8  # for each size
SAME_LOSS = 1e-4  # of two sums whose losses are this close, the larger is taken for a copy


class Pool(NamedTuple):
    """Scored sums, in order of size and then of loss."""

    sums: Sums
    losses: Numbers
    sizes: NDArray[np.int32]
    ranks: NDArray[np.intp]  # among those of its size

    @classmethod
    def bare(cls) -> "Pool":
        """Return a pool of the sum of no terms, from which all others grow."""
        return cls(
            Sums.of([Sum(0.0, [])]), np.array([np.inf]), np.ones(1, np.int32), np.zeros(1, int)
        )

    def bars(self, largest: int) -> Numbers:
        """Return the loss that a newcomer has to beat, by size up to one past `largest`."""
        bars, is_last = np.full(largest + 2, np.inf), self.ranks == PLACES - 1
        bars[np.minimum(self.sizes[is_last], largest + 1)] = self.losses[is_last]
        bars[-1] = -np.inf
        return np.minimum.accumulate(bars)

    def admitting(self, sums: Sums, losses: Numbers, largest: int) -> "Pool":
        order, ranks = self.staying(sums.sizes, losses, largest)
        sums = self.sums.joined(sums).only(order)
        return Pool(sums, np.concatenate([self.losses, losses])[order], sums.sizes, ranks)

    def staying(
        self, sizes: NDArray[np.int32], losses: Numbers, largest: int
    ) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return who would make the next pool, and their ranks. Newcomers are numbered last."""
        sizes, losses = np.concatenate([self.sizes, sizes]), np.concatenate([self.losses, losses])
        grades = np.rint(np.log(losses + 1e-300) / SAME_LOSS)
        order = np.lexsort((losses, sizes, grades))
        is_distinct = np.append(True, grades[order[1:]] != grades[order[:-1]])
        order = order[is_distinct & ((sizes[order] <= largest) | (sizes[order] == 1))]
        order = order[np.lexsort((losses[order], sizes[order]))]
        ranks = np.arange(len(order)) - np.searchsorted(sizes[order], sizes[order])
        bars = np.minimum.accumulate(np.where(ranks == PLACES - 1, losses[order], np.inf))
        stays = losses[order] <= bars
        return order[stays], ranks[stays]

    def front(self) -> NDArray[np.intp]:
        """Return those that beat all smaller ones."""
        return np.flatnonzero(self.losses < np.minimum.accumulate([np.inf, *self.losses[:-1]]))

    def parents(self, count: int, size: int, rng: np.random.Generator) -> NDArray[np.intp]:
        """Pick parents by tournaments of `size` on how far each lies behind the front."""
        with np.errstate(all="ignore"):
            behind = (self.losses + 1e-300) / (np.minimum.accumulate(self.losses) + 1e-300)
        entrants = rng.integers(len(behind), size=(size, count))
        return np.asarray(entrants[behind[entrants].argmin(axis=0), np.arange(count)])


def as_population(pool: Pool, scorer: CandidateScorer) -> Population:
    trees = [pool.sums.one(at).tokens() for at in range(len(pool.losses))]
    vocabulary = scorer.fitter.vocabulary
    return Population(stack_trees(trees, np.uint64), pool.losses, vocabulary, scorer.grammar)


def own_children(
    mutation: Callable[..., Any],
    pool: Pool,
    parents: NDArray[np.intp],
    scorer: CandidateScorer,
    rng: np.random.Generator,
) -> Sums:
    population, children = as_population(pool, scorer), []
    for parent in parents.tolist():
        mutant = custom.mutant(mutation, population[parent], rng)
        child = Sum.of(mutant.tokens)
        is_allowed = scorer.grammar.admits(mutant) and len(child.terms) <= MOST_TERMS
        children.append(child if is_allowed else pool.sums.one(parent))
    return Sums.of(children)
