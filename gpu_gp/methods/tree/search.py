"""Textbook tree GP: every tree is scored on the same cases.

What the tree searches share: their setting, the first trees, and each generation's children.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Finalist, Generation, Statistics
from gpu_gp.methods.tree.settings import TreeSettings
from gpu_gp.native.streams import draw_key, generator
from gpu_gp.operators import custom
from gpu_gp.operators.breeding import NEW, Children, Variation, breed
from gpu_gp.operators.grammar import Grammar, Population
from gpu_gp.operators.initial import half_and_half
from gpu_gp.operators.lexicase import lexicase
from gpu_gp.operators.tournament import Indices, double_tournament
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.cases import Cases
from gpu_gp.problems.problem import Problem
from gpu_gp.programs.pack import pack
from gpu_gp.programs.tokens import Trees, replace_rows
from gpu_gp.programs.tree import Forest, Tree
from gpu_gp.storable import storable

PROBE_CASES = 2048  # those that lexicase sees
COUNTEREXAMPLES = 64


@dataclass
class OutputSearch[Task: Problem]:
    """The search for one output of a problem."""

    problem: Task
    output: int
    settings: TreeSettings
    start_from: Tree | None
    backend: Backend
    threads: int
    seed: int

    @cached_property
    def grammar(self) -> Grammar:
        return Grammar.of(self.settings, self.problem)

    def rng(self, generation: int) -> np.random.Generator:
        return generator(self.seed, self.output, generation)

    def forest(self, tree: Tree) -> Forest:
        return Forest((self.problem.outputs[self.output],), (tree,))


class TreeSearch[Task: Problem](OutputSearch[Task]):
    """One that breeds a generation of plain trees."""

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
            children = custom.mutate_children(mutation, children, parents, population, rng)
        if self.settings.elitism:  # in the first row, where it wins any tie for the best
            children.twins[0] = elite = int(population.losses.argmin())
            children.programs.lengths[0] = 0
            trees = replace_rows(children.trees, {0: population.trees.row(elite)})
            children = children._replace(trees=trees)
        return children

    def repair(self, trees: Trees, rng: np.random.Generator) -> None:
        """Any mending that varied trees need."""

    def finish(self, last: Generation[Any]) -> list[list[Finalist]]:
        return [[Finalist(last.best.trees[0], last.loss)]]

    def select(self, population: Population, count: int, rng: np.random.Generator) -> Indices:
        settings = self.settings
        if callable(settings.selection):
            return custom.select(settings.selection, population, count, rng)
        if settings.selection == "lexicase" and population.wrong is not None:
            steps = settings.lexicase_steps
            return lexicase(population.wrong, population.sizes, count, steps, rng, self.threads)
        return double_tournament(
            population, count, rng, settings.tournament_size, settings.parsimony, self.threads
        )


class BooleanSearch(TreeSearch[BooleanProblem]):
    _joined: tuple[Cases, Cases] | None = None

    @cached_property
    def cases(self) -> Cases:
        return self.problem.cases.of_output(self.output)

    def reference(self, counterexamples: Cases | None) -> Cases:
        """What the loss counts. The last is kept, so that a GPU need not be sent it again."""
        if counterexamples is None:
            return self.cases
        if self._joined is None or self._joined[0] is not counterexamples:
            self._joined = counterexamples, self.cases.joined(counterexamples)
        return self._joined[1]

    def find_counterexamples(self, tree: Tree, rng: np.random.Generator) -> Cases | None:
        """For a tree that is right on all cases scored so far."""
        if not self.problem.wide:
            return None
        from gpu_gp.problems.proof import prove

        return prove(tree, self.problem.wide, self.output, COUNTEREXAMPLES, rng).counterexamples


@storable("fixed search")
class FixedState(NamedTuple):
    population: Population
    counterexamples: Cases | None  # the counterexamples that proofs have found


class FixedSearch(BooleanSearch):
    def start(self) -> Generation[FixedState]:
        rng = self.rng(0)
        children = self.first_trees(self.settings.population or 0, rng)
        return self._score(children, None, None, rng)

    def step(self, previous: Generation[FixedState], number: int) -> Generation[FixedState]:
        (population, counterexamples), rng = previous.search_state, self.rng(number)
        children = self.children(population, len(population), rng)
        return self._score(children, counterexamples, previous, rng)

    def _score(
        self,
        children: Children,
        counterexamples: Cases | None,
        previous: Generation[FixedState] | None,
        rng: np.random.Generator,
    ) -> Generation[FixedState]:
        """A child that equals a parent inherits its loss, and is no evaluation."""
        trees, is_new = children.trees, children.twins == NEW
        losses, wrong = (
            self.backend.errors(children.programs, self.reference(counterexamples)),
            None,
        )
        if previous:
            losses += previous.search_state.population.losses[children.twins] * ~is_new
        if self.settings.selection == "lexicase":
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
