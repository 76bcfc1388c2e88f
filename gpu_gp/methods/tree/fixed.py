"""Textbook tree GP on bits, with the same cases for all trees."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpu_gp.engine.loop import Generation, Statistics
from gpu_gp.engine.stored import Stored
from gpu_gp.methods.tree.breeding import NEW, Children
from gpu_gp.methods.tree.search import PROBE_CASES, BooleanSearch
from gpu_gp.operators.population import Population
from gpu_gp.problems.cases import Cases
from gpu_gp.programs.pack import pack
from gpu_gp.programs.tree import Forest
from gpu_gp.records import Record


class FixedState(NamedTuple):
    population: Population
    counterexamples: Cases | None  # the counterexamples that proofs have found


class FixedSearch(BooleanSearch):
    form = "population of circuits 1"

    def first_generation(self) -> Generation[FixedState]:
        rng = self.rng(0)
        children = self.first_trees(self.settings.population or 0, rng)
        return self._score(children, None, None, 0, rng)

    def step(self, previous: Generation[FixedState], number: int) -> Generation[FixedState]:
        (population, counterexamples), rng = previous.search_state, self.rng(number)
        children = self.children(population, len(population), rng)
        return self._score(children, counterexamples, previous, number, rng)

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
        number: int,
        rng: np.random.Generator,
    ) -> Generation[FixedState]:
        """Score the children. One that equals a parent inherits its loss, and is no evaluation."""
        trees, is_new = children.trees, children.twins == NEW
        programs, reference = self.new_programs(children), self.reference(counterexamples)
        losses = self.backend.errors(programs, reference)
        if children.bodies:  # one that was too long to run is wrong everywhere
            losses[is_new & (programs.lengths == 0)] = reference.cared
        if previous:
            losses += previous.search_state.population.losses[children.twins] * ~is_new
        population = Population(trees, losses, self.vocabulary, self.grammar, None, children.bodies)
        population = self.with_errors(population)

        while losses.min() == 0 and self.problem.wide:
            found = self.find_counterexamples(population[int(losses.argmin())], rng)
            if found is None:
                break
            counterexamples = counterexamples.joined(found) if counterexamples else found
            previous = None  # an older best's loss is out of date
            losses += self.backend.errors(pack(trees, self.threads), found)

        leader = int(losses.argmin())
        best: Forest | None
        if previous and previous.loss <= losses[leader]:
            best, loss = previous.best, previous.loss
        else:
            best, loss = self.program(population, leader), int(losses[leader])
        parents = previous and replace(previous.search_state.population, wrong=None)
        population = self.survivors(parents, population, number)
        if self.settings.scheme and self.settings.scheme.needs_cases:
            probe = self.problem.sample(PROBE_CASES, self.output, rng)
            population = replace(population, wrong=self._wrong(population, probe))
        state, evaluations = FixedState(population, counterexamples), int(np.count_nonzero(is_new))
        statistics = Statistics.of(population.losses, population.sizes)
        assert best
        return Generation(state, evaluations, best, loss, statistics, population=population)
