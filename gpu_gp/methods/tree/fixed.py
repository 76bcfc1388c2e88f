"""Textbook tree GP: every tree is scored on the same cases."""

from typing import NamedTuple

import numpy as np

from gpu_gp.engine.loop import Generation
from gpu_gp.engine.progress import Statistics
from gpu_gp.methods.tree.breeding import NEW, Children
from gpu_gp.methods.tree.population import Population
from gpu_gp.methods.tree.search import PROBE_CASES, BooleanSearch
from gpu_gp.problems.cases import Cases
from gpu_gp.programs.pack import pack
from gpu_gp.storable import storable


@storable("fixed search")
class Memory(NamedTuple):
    population: Population
    refutations: Cases | None  # the counterexamples that proofs have found


class FixedSearch(BooleanSearch):
    def start(self) -> Generation[Memory]:
        rng = self.rng(0)
        children = self.first_trees(self.settings.population or 0, rng)
        return self._score(children, None, None, rng)

    def step(self, previous: Generation[Memory], number: int) -> Generation[Memory]:
        (population, refutations), rng = previous.memory, self.rng(number)
        children = self.children(population, len(population), rng)
        return self._score(children, refutations, previous, rng)

    def _score(
        self,
        children: Children,
        refutations: Cases | None,
        previous: Generation[Memory] | None,
        rng: np.random.Generator,
    ) -> Generation[Memory]:
        """A child that equals a parent inherits its loss, and is no evaluation."""
        trees, is_new = children.trees, children.twins == NEW
        losses, wrong = self.backend.errors(children.programs, self.reference(refutations)), None
        if previous:
            losses += previous.memory.population.losses[children.twins] * ~is_new
        if self.settings.selection == "lexicase":
            probe = self.problem.sample(PROBE_CASES, self.output, rng)
            wrong = probe.wrong(self.backend.outputs(pack(trees, self.threads), probe))
        population = Population(trees, losses, self.problem.vocabulary, self.grammar, wrong)

        while losses.min() == 0:
            found = self.counterexamples(population[int(losses.argmin())], rng)
            if found is None:
                break
            refutations = refutations.joined(found) if refutations else found
            previous = None  # an older best's loss is out of date
            losses += self.backend.errors(pack(trees, self.threads), found)

        leader = int(losses.argmin())
        if previous and previous.loss <= losses[leader]:
            best, loss = previous.best, previous.loss
        else:
            best, loss = self.circuit(population[leader]), int(losses[leader])
        evaluations, statistics = int(np.count_nonzero(is_new)), Statistics.of(losses, trees.sizes)
        return Generation(Memory(population, refutations), evaluations, best, loss, statistics)
