"""Making a generation of trees on all threads: at random, or a pair at a time from parents."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.tree.settings import TreeSettings
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.intrinsics import move, prefetch
from gpu_gp.native.streams import Stream, draw_key, mix, new_stream, restart, uniform
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.operators.crossover import fits, koza_cuts, uniform_cuts
from gpu_gp.operators.custom import mutant, offspring
from gpu_gp.operators.grammar import SPARE, Grammar, Stack, grow
from gpu_gp.operators.mutation import mutate, mutation_weights, splice
from gpu_gp.operators.population import Population
from gpu_gp.operators.tournament import Indices
from gpu_gp.programs.pack import operand_stack, pack, pack_lopsided, pack_tree
from gpu_gp.programs.packed import Programs, empty_programs
from gpu_gp.programs.tokens import (
    Tokens,
    Trees,
    empty_trees,
    joined,
    replace_rows,
    same,
    stack_trees,
)

PAIRS_PER_TICKET = 32
NANOSECONDS_PER_CHILD = 100
NANOSECONDS_PER_NODE = 4
NEW = -1


class Variation(NamedTuple):
    crossover_rate: float
    is_uniform: bool
    function_point_rate: float
    mutation_rate: float
    mutate_crossed: bool
    mutation_weights: NDArray[np.float64]

    @classmethod
    def of(cls, settings: TreeSettings, crossover: Any, mutation: Any) -> "Variation":
        """Leave out an operator that is a Python function."""
        mix = {} if callable(mutation) else mutation
        return cls(
            0.0 if callable(crossover) else settings.crossover_rate,
            crossover == "uniform",
            settings.function_point_rate,
            settings.mutation_rate,
            settings.mutate_crossed,
            mutation_weights(mix),
        )


class Children(NamedTuple):
    trees: Trees
    twins: NDArray[np.intp]  # (trees,): the parent that each one equals, or NEW
    programs: Programs  # the new ones, if Boolean, packed while they were still in the cache
    mutates: NDArray[np.bool_]  # (trees,): which were drawn to mutate
    bodies: Any = ()  # of their automatically defined functions

    @classmethod
    def packing(cls, trees: Trees, twins: NDArray[np.intp], threads: int = 1) -> "Children":
        new = Trees(trees.tokens, trees.sizes * (twins == NEW))
        is_boolean = trees.tokens.itemsize == 2
        programs = pack(new, threads) if is_boolean else empty_programs(len(twins), 0)
        return cls(trees, twins, programs, np.zeros(len(twins), np.bool_))

    def replacing(self, first: int, rows: list[Tokens]) -> "Children":
        """Put new Boolean trees in the rows from `first` on, in place if there is room."""
        trees = replace_rows(self.trees, dict(enumerate(rows, first)))
        part = slice(first, first + len(rows))
        self.twins[part], new = NEW, pack(Trees(trees.tokens[part], trees.sizes[part]))
        if (longest := new.lengths.max(initial=0)) > self.programs.entries.shape[1]:
            return Children.packing(trees, self.twins)
        self.programs.entries[part, :longest] = new.entries[:, :longest]
        self.programs.lengths[part] = new.lengths
        return self._replace(trees=trees)


def breed(
    trees: Trees,
    parents: NDArray[np.intp],
    count: int,
    grammar: Grammar,
    variation: Variation,
    key: int,
    threads: int,
) -> Children:
    """Breed `count` children. Parents 2i and 2i + 1 have children 2i and 2i + 1."""
    grown = grammar.largest_tree(grammar.max_mutation_depth)
    sizes = trees.sizes[parents]
    longest = min(grammar.max_nodes, 2 * int(sizes.max()) + grown + 3)
    twins, mutates = np.empty(count, np.intp), np.empty(count, np.bool_)
    dtype, is_boolean = trees.tokens.dtype, trees.tokens.itemsize == 2
    programs = empty_programs(count, longest * is_boolean)
    children = Children(empty_trees(count, longest, dtype), twins, programs, mutates)
    plan = trees, parents, children, programs if is_boolean else None, grammar, variation, key

    def job(tickets: Tickets) -> None:
        scratch = new_stream(), np.empty(longest, dtype), np.empty(longest + SPARE, np.int32)
        _breed(tickets, *plan, *scratch, operand_stack())

    share(job, threads, count * NANOSECONDS_PER_CHILD + int(sizes.sum()) * NANOSECONDS_PER_NODE)
    pack_lopsided(children.trees, programs)
    return children


@compiled
def _breed(
    tickets: Tickets,
    trees: Trees,
    parents: NDArray[np.intp],
    children: Children,
    programs: Programs | None,
    grammar: Grammar,
    variation: Variation,
    key: int,
    stream: Stream,
    buffer: Tokens,
    stack: Stack,
    operands: NDArray[np.int64],
) -> None:
    for pair in claimed(tickets, len(parents) // 2, PAIRS_PER_TICKET):
        for ahead in range(2 * pair + 4, min(2 * pair + 6, len(children.twins))):
            prefetch(trees.tokens[parents[ahead]], False)
            prefetch(children.trees.tokens[ahead], True)
            if programs is not None:
                prefetch(programs.entries[ahead], True)
        restart(stream, key, pair)
        one, other = parents[2 * pair], parents[2 * pair + 1]
        mother = trees.tokens[one][: trees.sizes[one]]
        father = trees.tokens[other][: trees.sizes[other]]
        cut = graft = (0, 0)
        is_crossed = uniform(stream) < variation.crossover_rate
        if is_crossed and variation.is_uniform:
            cut, graft = uniform_cuts(stream, mother, father)
        elif is_crossed:
            rate = variation.function_point_rate
            cut, graft = koza_cuts(stream, grammar, rate, mother, father, stack)
        for child in range(2 * pair, min(2 * pair + 2, len(children.twins))):
            row, donor = children.trees.tokens[child], father[graft[0] : graft[1]]
            if variation.is_uniform and len(donor) and not fits(grammar, mother, cut, donor, stack):
                size = splice(row, mother if uniform(stream) < 0.5 else father, (0, 0), donor[:0])
            else:
                size = splice(row, mother, cut, donor)
            may_mutate = variation.mutate_crossed or not is_crossed
            children.mutates[child] = may_mutate and uniform(stream) < variation.mutation_rate
            if children.mutates[child]:
                size = mutate(stream, grammar, variation.mutation_weights, row, size, buffer, stack)
            children.trees.sizes[child] = size
            twin = one if same(row[:size], mother) else other if same(row[:size], father) else NEW
            children.twins[child] = twin
            if programs is not None:  # noqa: SIM102 (Numba prunes only a test that stands alone)
                if twin == NEW:
                    programs.lengths[child] = pack_tree(
                        row[:size], programs.entries[child], operands
                    )
            one, mother, cut, other, father, graft = other, father, graft, one, mother, cut


def crossed(
    crossover: Callable[..., Any],
    rate: float,
    population: Population,
    parents: Indices,
    rng: np.random.Generator,
) -> tuple[Population, Indices]:
    """Apply a user's crossover to some pairs. A child past the limits is dropped.

    Return the population with the children at its end, and the parents with those in their places.
    """
    rows, parents = list[Sequence[int]](), parents.copy()
    for first in 2 * np.flatnonzero(rng.random(len(parents) // 2) < rate):
        pair = population[parents[first]], population[parents[first + 1]]
        for at, child in enumerate(offspring(crossover, *pair, rng)):
            if child != pair[at] and population.grammar.admits(child):
                parents[first + at] = len(population) + len(rows)
                rows.append(child.tokens)
    if rows:
        trees = joined(population.trees, stack_trees(rows, population.trees.tokens.dtype))
        population = replace(population, trees=trees)
    return population, parents


def mutate_children(
    mutation: Callable[..., Any],
    children: Children,
    parents: Indices,
    population: Population,
    rng: np.random.Generator,
) -> Children:
    """Apply a user's mutation. A mutant past the limits is dropped, and its child stays."""
    unscored, twins = replace(population, trees=children.trees), children.twins.copy()
    mutants = {}
    for child in np.flatnonzero(children.mutates).tolist():
        new = mutant(mutation, unscored[child], rng)
        if population.grammar.admits(new):
            mutants[child] = new.tokens
            pair = parents[child], parents[child ^ 1]
            twins[child] = next((parent for parent in pair if population[parent] == new), NEW)
    return Children.packing(replace_rows(children.trees, mutants), twins)


REDRAWS = 100
ROWS_PER_TICKET = 64
NANOSECONDS_PER_TREE = 250
Digests = NDArray[np.uint64]


def half_and_half(
    grammar: Grammar, settings: TreeSettings, count: int, rng: np.random.Generator, threads: int
) -> Trees:
    """Draw the first generation: half full and half grown trees, over a range of depths.

    All threads draw. Then one goes through the trees in order, and redraws any repeat.
    """
    deepest = min(settings.max_initial_depth, settings.max_depth)
    shallowest = min(settings.min_initial_depth, deepest)
    longest, is_ramped = grammar.largest_tree(deepest), settings.initial_trees == "ramped"
    kinds = 2 * (deepest - shallowest + 1)
    kind = np.arange(count) % kinds if is_ramped else rng.integers(kinds, size=count)
    depths = shallowest + kind // 2
    full_depths = np.where(kind % 2, 1 if is_ramped else shallowest, depths)
    trees, digests = empty_trees(count, longest), np.empty(count, np.uint64)
    plan = trees, draw_key(rng), grammar, full_depths, depths, digests

    def job(tickets: Tickets, seen: Digests = digests[:0]) -> None:
        scratch = np.empty(longest, np.uint16), np.empty(longest + SPARE, np.int32)
        _fill(tickets, *plan, seen, new_stream(), *scratch)

    share(job, threads, count * NANOSECONDS_PER_TREE)
    if is_ramped:
        share(lambda tickets: job(tickets, np.zeros(2 << count.bit_length(), np.uint64)), 1, 0)
    return trees


@compiled
def _fill(
    tickets: Tickets,
    trees: Trees,
    key: int,
    grammar: Grammar,
    full_depths: NDArray[np.int64],
    depths: NDArray[np.int64],
    digests: Digests,
    seen: Digests,
    stream: Stream,
    buffer: Tokens,
    stack: Stack,
) -> None:
    """Draw each row's tree, and redraw one that is in `seen`, unless that is empty."""
    for row in claimed(tickets, len(trees.sizes), ROWS_PER_TICKET):
        if len(seen) and _add(seen, digests[row]):
            continue
        restart(stream, key, row)
        for _ in range(1 + REDRAWS):
            tree = buffer[: grow(stream, grammar, full_depths[row], depths[row], buffer, stack)]
            digests[row] = _digest(tree)
            if not len(seen) or _add(seen, digests[row]):
                break
        move(trees.tokens[row], 0, tree, 0, len(tree))
        trees.sizes[row] = len(tree)


@inlined
def _digest(tree: Tokens) -> np.uint64:
    digest = np.uint64(1)
    for token in tree:
        digest = (digest + token) * np.uint64(0x100000001B3)
    return mix(digest)


@inlined
def _add(seen: Digests, digest: np.uint64) -> bool:
    """Add to an open-addressed set, and tell whether the digest is new."""
    at = np.intp(digest) & len(seen) - 1
    while seen[at] and seen[at] != digest:
        at = at + 1 & len(seen) - 1
    is_new: bool = seen[at] == 0
    seen[at] = digest
    return is_new
