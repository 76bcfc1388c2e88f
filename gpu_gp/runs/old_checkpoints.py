"""Checking the arrays of a checkpoint that was written without checksums.

Compiled code checks no index, so every array must have the type, the shape and the range of values
that the run's own search would have given it.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gpu_gp.backends.options import Hardware
from gpu_gp.engine.outputs import EachOutput
from gpu_gp.errors import InputError, reading
from gpu_gp.fitting.sums import MOST_TERMS
from gpu_gp.methods.linear.genome import FORM_BITS
from gpu_gp.methods.rules.conditions import UNUSED
from gpu_gp.methods.rules.niches import CRITERIA
from gpu_gp.programs.foreign import from_arrays
from gpu_gp.programs.karva import CONSTANTS_PER_GENE
from gpu_gp.programs.listing import FORMS
from gpu_gp.programs.tokens import FIRST_LEAF, FIRST_NUMBER, TRUE, Trees, stack_trees
from gpu_gp.programs.vocabulary import Vocabulary
from gpu_gp.runs.plan import Plan
from gpu_gp.storable import BY_KIND
from gpu_gp.storage.checkpoint import KIND, Checkpoint


def check_arrays(checkpoint: Checkpoint, plan: Plan, seed: int) -> None:
    """Raise InputError unless the search of this plan and seed can safely go on from here."""
    trial = replace(plan, hardware=Hardware("cpu", plan.hardware.threads)).trial(seed)
    search, vocabulary = plan.method.search(trial), trial.training.vocabulary
    if not (state := checkpoint.state(vocabulary, *plan.method.fixtures(trial))):
        return
    with reading(checkpoint.source, KIND):
        pairs: Any = [(search, state.latest)]
        if isinstance(search, EachOutput):
            pairs = zip(search.searches, state.latest.search_state, strict=True)
        for own_search, generation in pairs:
            check = _CHECKS[BY_KIND[type(generation.search_state)].tag]
            check(generation.search_state, own_search, vocabulary)


def _require(condition: Any) -> None:
    if not condition:
        raise InputError("its arrays are damaged, or come from another run")


def _expect(
    array: Any, dtype: Any, *shape: int, least: float = -math.inf, most: float = math.inf
) -> None:
    _require(array.dtype == dtype and array.shape == shape and array.flags.c_contiguous)
    _require(((least <= array) & (array <= most)).all())


def _trees(trees: Trees, vocabulary: Vocabulary) -> None:
    count, width = trees.tokens.shape
    _expect(trees.tokens, vocabulary.token_type, count, width)
    _expect(trees.sizes, np.int32, count, least=1, most=width)
    try:
        numbers_as_leaves = np.where(trees.tokens >= np.uint64(FIRST_NUMBER), TRUE, trees.tokens)
        from_arrays(numbers_as_leaves, trees.sizes, vocabulary)
    except InputError:
        _require(False)


def _population(population: Any, search: Any, vocabulary: Vocabulary) -> None:
    _trees(population.trees, vocabulary)
    count, is_numeric = len(population.sizes), vocabulary.is_numeric
    _require(0 < population.sizes.max() <= search.settings.max_nodes)
    _expect(population.losses, np.float64 if is_numeric else np.int64, count, least=0)
    if population.wrong is not None:
        _expect(population.wrong, np.uint64, count, population.wrong.shape[1] or 1)


def _tree_search(search_state: Any, search: Any, vocabulary: Vocabulary) -> None:
    _population(search_state[0], search, vocabulary)
    hard = getattr(search_state, "hard", None)
    for cases in filter(None, [search_state.counterexamples, hard and hard.cases]):
        words = -(-cases.size // 64)
        for array, columns in zip(cases, [2 + len(vocabulary.inputs), 1, 1], strict=False):
            _expect(array, np.uint64, columns, words)
    if hard:
        _expect(hard.missed, np.uint64, hard.cases.words)


def _formula_search(search_state: Any, search: Any, vocabulary: Vocabulary) -> None:
    for sums, losses, sizes, ranks in (island.pool for island in search_state.islands):
        count, width = sums.tokens.shape
        _expect(sums.tokens, np.uint64, count or 1, width)
        _expect(sums.counts, np.int32, count, least=0, most=MOST_TERMS)
        _expect(sums.ends, np.int32, count, MOST_TERMS + 1)
        _expect(sums.weights, np.float64, count, MOST_TERMS + 1)
        _expect(losses, np.float64, count, least=0)
        _expect(sizes, np.int32, count)
        _expect(ranks, np.intp, count, least=0)
        _require(not sums.ends[:, 0].any() and (sizes == sums.sizes).all())
        terms = [tree for at in range(count) for _, tree in sums.one(at).terms]
        _require(sum(map(len, terms)) == sums.lengths.sum())
        _trees(stack_trees(terms, np.uint64), vocabulary)


def _gep_search(search_state: Any, search: Any, vocabulary: Vocabulary) -> None:
    settings, breeder, (costs, fitness, sizes) = (
        search.settings,
        search.breeder,
        search_state.scores,
    )
    count, length = settings.population, breeder.length
    for strands, rows in (
        (search_state.chromosomes, count),
        (search_state.best.chromosome.strand, 1),
    ):
        genes, constants = strands.genes, CONSTANTS_PER_GENE * settings.constants
        _expect(genes, np.uint16, rows, settings.genes, breeder.width)
        _expect(strands.constants, np.float64, rows, settings.genes, constants)
        _require(strands.length == length and np.isin(genes[..., :length], breeder.symbols).all())
        _require((genes[..., settings.head_length : length] >= FIRST_LEAF).all())
        _require((genes[..., length:] < CONSTANTS_PER_GENE).all())
    _expect(costs, np.float64, count)
    _expect(fitness.astype(np.float64), np.float64, count)
    _expect(sizes, np.int32, count, least=0)


def _linear_search(search_state: Any, search: Any, vocabulary: Vocabulary) -> None:
    population, settings = search_state.population, search.settings
    count, most = settings.population, settings.max_size
    registers = len(vocabulary.features) + 1 + settings.spare_registers
    _expect(population.code, np.uint32, count, most)
    _expect(population.counts, np.int32, count, least=0, most=most)
    _expect(population.sizes, np.int32, count, least=1, most=most)
    _expect(population.losses, np.float64, count)
    _require((population.code % 2**FORM_BITS < len(FORMS)).all())
    for row in range(count):
        listing = population.listing(row)
        _require(listing.size == population.sizes[row])
        _require(all(max(used, default=0) < registers for _, used in listing.instructions))


def _rule_search(search_state: Any, search: Any, vocabulary: Vocabulary) -> None:
    ((genomes, says, counts), owners), goal = search_state.niches, search.goal
    count, conditions = max(len(says), 2), len(goal.examples.condition_table.conditions)
    _expect(genomes, np.int32, count, goal.width, least=UNUSED, most=conditions - 1)
    _expect(says, np.uint8, count, most=1)
    _expect(counts, np.int64, count, 2, least=0)
    _expect(owners, np.int32, CRITERIA, len(goal.truth), least=0, most=count - 1)
    _expect(search_state.best.weights, np.float64, len(search_state.best.genomes))
    rising = genomes.view(np.uint32)  # where UNUSED is the largest
    _require(((rising[:, :-1] < rising[:, 1:]) | (genomes[:, 1:] == UNUSED)).all())


_CHECKS: dict[str, Callable[[Any, Any, Vocabulary], None]] = {
    "tree population": _population,
    "fixed search": _tree_search,
    "racing search": _tree_search,
    "formula search": _formula_search,
    "gep search": _gep_search,
    "linear search": _linear_search,
    "rule search": _rule_search,
}
