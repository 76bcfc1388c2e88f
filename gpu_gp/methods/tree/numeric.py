"""Textbook tree GP on numbers: random constants, no fitting, and every tree on every row."""

from functools import cached_property

import numpy as np

from gpu_gp.engine.loop import Generation, Statistics
from gpu_gp.engine.outputs import first_population
from gpu_gp.engine.stored import Stored
from gpu_gp.fitting.objective import Objective
from gpu_gp.methods.tree.breeding import NEW, Children
from gpu_gp.methods.tree.search import TreeSearch
from gpu_gp.operators.grammar import Population
from gpu_gp.operators.types import repair_trees
from gpu_gp.problems.features import Rows
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.numeric import pack_numeric
from gpu_gp.programs.tokens import Trees
from gpu_gp.records import Record


class NumericSearch(TreeSearch[NumericProblem]):
    form = "population of trees 1"

    @cached_property
    def objective(self) -> Objective:
        return Objective.of(self.settings.loss, self.problem, self.output)

    @cached_property
    def rows(self) -> Rows:
        precision = self.settings.precision or self.problem.precision
        return self.problem.rows(self.objective.built_in, precision, [self.output])

    def start(self) -> Generation[Population]:
        count = first_population(self.settings.population or 0, self.output)
        return self._score(self.first_trees(count, self.rng(0)), None)

    def step(self, previous: Generation[Population], number: int) -> Generation[Population]:
        population = previous.search_state
        return self._score(self.children(population, len(population), self.rng(number)), previous)

    def stored(self, state: Population) -> Record:
        return self.stored_population(state)

    def restored(self, stored: Stored) -> Population:
        return self.restored_population(stored)

    def repair(self, trees: Trees, rng: np.random.Generator) -> None:
        repair_trees(trees, self.grammar, rng)

    def _score(
        self, children: Children, previous: Generation[Population] | None
    ) -> Generation[Population]:
        """Score the children, and the best again in float64, by the code behind `predict`."""
        trees, is_new, vocabulary = children.trees, children.twins == NEW, self.problem.vocabulary
        programs = pack_numeric(Trees(trees.tokens, trees.sizes * is_new), vocabulary, self.threads)
        losses = self.objective.losses(programs, self.rows, self.backend, heeds_time=True)
        if previous:
            losses[~is_new] = previous.search_state.losses[children.twins[~is_new]]
        population = Population(trees, losses, vocabulary, self.grammar)
        leader = int(losses.argmin())
        best, loss = self.forest(population[leader]), np.inf
        if not previous or (is_new[leader] and losses[leader] < previous.loss * 1.001 + 1e-6):
            loss = self.objective.of_outputs(self.problem.features.outputs(best)[0])
        if previous and previous.loss <= loss:
            best, loss = previous.best, previous.loss
        statistics = Statistics.of(losses, trees.sizes)
        return Generation(population, int(np.count_nonzero(is_new)), best, loss, statistics)
