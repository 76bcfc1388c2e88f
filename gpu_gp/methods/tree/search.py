"""What the tree searches share, and textbook tree GP on bits, with the same cases for all trees."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpu_gp.engine.loop import Finalist, Generation, Statistics
from gpu_gp.engine.stored import Stored, padded, unpadded
from gpu_gp.methods.base import OutputSearch
from gpu_gp.methods.tree.breeding import (
    NEW,
    Children,
    Variation,
    breed,
    half_and_half,
    mutate_children,
)
from gpu_gp.methods.tree.settings import TreeSettings
from gpu_gp.native.streams import draw_key
from gpu_gp.operators import custom
from gpu_gp.operators.grammar import Population
from gpu_gp.operators.tournament import Indices
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.cases import Cases
from gpu_gp.problems.problem import BaseProblem
from gpu_gp.programs.pack import pack
from gpu_gp.programs.tokens import Trees, replace_rows
from gpu_gp.programs.tree import Tree
from gpu_gp.records import Record

PROBE_CASES = 2048  # those that lexicase sees
COUNTEREXAMPLES = 64


class TreeSearch[Task: BaseProblem](OutputSearch[Task, TreeSettings]):
    """A search that breeds generations of plain trees."""

    @cached_property
    def variation(self) -> Variation:
        return Variation.of(self.settings)

    def first_trees(self, count: int, rng: np.random.Generator) -> Children:
        trees = half_and_half(self.grammar, self.settings, count, rng, self.threads)
        trees = trees._replace(
            tokens=trees.tokens.astype(self.problem.vocabulary.token_type, copy=False)
        )
        self.repair(trees, rng)
        if self.start_from:
            trees = replace_rows(trees, {0: self.start_from.tokens})
        return Children.packing(trees, np.full(count, NEW), self.threads)

    def children(self, population: Population, count: int, rng: np.random.Generator) -> Children:
        parents, mutation = self.select(population, count + count % 2, rng), self.settings.mutation
        plan = self.grammar, self.variation, draw_key(rng), self.threads
        children = breed(population.trees, parents, count, *plan)
        self.repair(children.trees, rng)
        if callable(mutation):
            children = mutate_children(mutation, children, parents, population, rng)
        if self.settings.elitism:  # in the first row, where it wins any tie for the best
            children.twins[0] = elite = int(population.losses.argmin())
            children.programs.lengths[0] = 0
            trees = replace_rows(children.trees, {0: population.trees.row(elite)})
            children = children._replace(trees=trees)
        return children

    def repair(self, trees: Trees, rng: np.random.Generator) -> None:
        """Repair varied trees in place, if they need it."""

    def finish(self, last: Generation[Any]) -> list[list[Finalist]]:
        return [[Finalist(last.best.trees[0], last.loss)]]

    def select(self, population: Population, count: int, rng: np.random.Generator) -> Indices:
        return custom.select(self.settings, population, count, rng, self.threads)

    def stored_population(self, population: Population) -> Record:
        trees = population.trees
        tokens = unpadded(trees.tokens, trees.sizes)
        return {
            "tokens": tokens,
            "sizes": trees.sizes,
            "losses": population.losses,
            "wrong": population.wrong,
        }

    def restored_population(self, stored: Stored) -> Population:
        vocabulary, sizes = (
            self.problem.vocabulary,
            stored.array("sizes", np.int32, None, least=1, most=self.settings.max_nodes),
        )
        trees = Trees(padded(stored.postfix("tokens", sizes), sizes), sizes)
        losses = stored.array(
            "losses", np.float64 if vocabulary.is_numeric else np.int64, len(sizes), least=0
        )
        wrong = (
            None if stored["wrong"] is None else stored.array("wrong", np.uint64, len(sizes), None)
        )
        return Population(trees, losses, vocabulary, self.grammar, wrong)


class BooleanSearch(TreeSearch[BooleanProblem]):
    _joined: tuple[Cases, Cases] | None = None

    @cached_property
    def cases(self) -> Cases:
        return self.problem.cases.of_output(self.output)

    def reference(self, counterexamples: Cases | None) -> Cases:
        """Return the cases that the loss counts. They are kept, so that a GPU can keep them too."""
        if counterexamples is None:
            return self.cases
        if self._joined is None or self._joined[0] is not counterexamples:
            self._joined = counterexamples, self.cases.joined(counterexamples)
        return self._joined[1]

    def find_counterexamples(self, tree: Tree, rng: np.random.Generator) -> Cases | None:
        """Try to prove a tree that is right on all cases so far, and return any that it fails."""
        if not self.problem.wide:
            return None
        from gpu_gp.problems.proof import prove

        return prove(tree, self.problem.wide, self.output, COUNTEREXAMPLES, rng).counterexamples


class FixedState(NamedTuple):
    population: Population
    counterexamples: Cases | None  # the counterexamples that proofs have found


class FixedSearch(BooleanSearch):
    form = "population of circuits 1"

    def start(self) -> Generation[FixedState]:
        rng = self.rng(0)
        children = self.first_trees(self.settings.population or 0, rng)
        return self._score(children, None, None, rng)

    def step(self, previous: Generation[FixedState], number: int) -> Generation[FixedState]:
        (population, counterexamples), rng = previous.search_state, self.rng(number)
        children = self.children(population, len(population), rng)
        return self._score(children, counterexamples, previous, rng)

    def stored(self, state: FixedState) -> Record:
        found = state.counterexamples
        return self.stored_population(state.population) | {
            "counterexamples": found and found._asdict()
        }

    def restored(self, stored: Stored) -> FixedState:
        return FixedState(self.restored_population(stored), stored.cases("counterexamples"))

    def _score(
        self,
        children: Children,
        counterexamples: Cases | None,
        previous: Generation[FixedState] | None,
        rng: np.random.Generator,
    ) -> Generation[FixedState]:
        """Score the children. One that equals a parent inherits its loss, and is no evaluation."""
        trees, is_new = children.trees, children.twins == NEW
        losses, wrong = (
            self.backend.errors(children.programs, self.reference(counterexamples)),
            None,
        )
        if previous:
            losses += previous.search_state.population.losses[children.twins] * ~is_new
        if self.settings.scheme and self.settings.scheme.needs_cases:
            probe = self.problem.sample(PROBE_CASES, self.output, rng)
            wrong = probe.wrong(self.backend.outputs(pack(trees, self.threads), probe))
        population = Population(trees, losses, self.problem.vocabulary, self.grammar, wrong)

        while losses.min() == 0:
            found = self.find_counterexamples(population[int(losses.argmin())], rng)
            if found is None:
                break
            counterexamples = counterexamples.joined(found) if counterexamples else found
            previous = None  # an older best's loss is out of date
            losses += self.backend.errors(pack(trees, self.threads), found)

        leader = int(losses.argmin())
        if previous and previous.loss <= losses[leader]:
            best, loss = previous.best, previous.loss
        else:
            best, loss = self.forest(population[leader]), int(losses[leader])
        evaluations, statistics = int(np.count_nonzero(is_new)), Statistics.of(losses, trees.sizes)
        return Generation(
            FixedState(population, counterexamples), evaluations, best, loss, statistics
        )
