"""Textbook tree GP on numbers: random constants, no fitting, and every tree on every row."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from gpu_gp.engine.loop import Finalist, Generation, Statistics
from gpu_gp.engine.outputs import first_population
from gpu_gp.engine.stored import Stored
from gpu_gp.fitting.objective import Objective
from gpu_gp.methods.tree.breeding import NEW, Children
from gpu_gp.methods.tree.search import TreeSearch
from gpu_gp.operators.population import Population
from gpu_gp.operators.tournament import Indices
from gpu_gp.operators.types import repair_trees
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.numeric import pack_numeric
from gpu_gp.programs.packed import Programs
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

    def first_generation(self) -> Generation[Population]:
        count = first_population(self.settings.population or 0, self.output)
        return self._score(self.first_trees(count, self.rng(0)), None, 0)

    def step(self, previous: Generation[Population], number: int) -> Generation[Population]:
        population = previous.search_state
        return self._score(
            self.children(population, len(population), self.rng(number)), previous, number
        )

    def stored(self, state: Population) -> Record:
        return self.stored_population(state)

    def restored(self, stored: Stored) -> Population:
        return self.restored_population(stored)

    def repair(self, trees: Trees, rng: np.random.Generator) -> None:
        repair_trees(trees, self.grammar, rng)

    def packed(self, trees: Trees, bodies: Sequence[Trees]) -> Programs:
        return pack_numeric(trees, self.vocabulary, self.threads)

    def with_errors(self, population: Population) -> Population:
        return replace(population, errors_on=self._errors_on, cases=self.problem.size)

    @np.errstate(all="ignore")
    def _errors_on(self, population: Population, cases: Indices | None) -> Numbers:
        """Return the absolute error of each output, or of each probability of a class."""
        part = self.problem if cases is None else self.problem.part(cases)
        rows = part.rows(self.objective.built_in, str(self.rows.leaves.dtype), [self.output])
        programs = self.packed(population.trees, population.bodies)
        outputs = self.backend.values(programs, rows).astype(np.float64)
        errors = np.abs(
            (1 / (1 + np.exp(-outputs)) if part.classes else outputs) - part.targets(self.output)
        )
        return np.where(np.isnan(errors) | (programs.lengths == 0)[:, None], np.inf, errors)

    def finish(self, last: Generation[Population]) -> list[list[Finalist]]:
        """Return the best tree and, under NSGA-II, the population's front."""
        (found,), population = super().finish(last), last.search_state
        if self.settings.selection == "nsga2":
            rows = population.undominated()
            trees = {len(tree): tree for tree in map(population.__getitem__, rows)}.values()
            found += (Finalist(tree, self.objective.of_tree(tree)) for tree in trees)
        return [found]

    def _score(
        self, children: Children, previous: Generation[Population] | None, number: int
    ) -> Generation[Population]:
        """Score the children, and the best again in float64, by the code behind `predict`."""
        trees, is_new = children.trees, children.twins == NEW
        programs = self.packed(Trees(trees.tokens, trees.sizes * is_new), children.bodies)
        losses = self.objective.losses(programs, self.rows, self.backend, heeds_time=True)
        losses[programs.lengths == 0] = np.inf
        if previous:
            losses[~is_new] = previous.search_state.losses[children.twins[~is_new]]
        population = Population(trees, losses, self.vocabulary, self.grammar, None, children.bodies)
        while not (best := self.program(population, leader := int(losses.argmin()))):
            losses[leader] = np.inf  # it is too large to be a model
        loss = np.inf
        if not previous or (is_new[leader] and losses[leader] < previous.loss * 1.001 + 1e-6):
            loss = self.objective.of_outputs(self.problem.features.outputs(best)[0])
        if previous and previous.loss <= loss:
            best, loss = previous.best, previous.loss
        population = self.survivors(
            previous and previous.search_state, self.with_errors(population), number
        )
        statistics, count = Statistics.of(population.losses, population.sizes), int(is_new.sum())
        return Generation(population, count, best, loss, statistics, population=population)
