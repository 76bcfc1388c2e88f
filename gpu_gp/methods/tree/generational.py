"""Generational tree GP on a fixed set of cases."""

import numpy as np

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Generation
from gpu_gp.engine.progress import Statistics
from gpu_gp.methods.selection import Indices, double_tournament
from gpu_gp.methods.tree import custom
from gpu_gp.methods.tree.breeding import NEW, Children, Variation, breed
from gpu_gp.methods.tree.grammar import Grammar
from gpu_gp.methods.tree.initial import ramped_half_and_half
from gpu_gp.methods.tree.population import Population
from gpu_gp.methods.tree.settings import TreeSettings
from gpu_gp.native.streams import draw_key, generator
from gpu_gp.problems.problem import Problem
from gpu_gp.programs.tokens import replace_rows


class GenerationalSearch:
    def __init__(
        self, problem: Problem, settings: TreeSettings, backend: Backend, threads: int, seed: int
    ) -> None:
        self.problem, self.settings, self.backend = problem, settings, backend
        self.threads, self.seed = threads, seed
        self.grammar = Grammar.of(settings, len(problem.inputs))
        self.variation = Variation.of(settings)

    def start(self) -> Generation[Population]:
        trees = ramped_half_and_half(self.grammar, self.settings, generator(self.seed, 0))
        return self._score(Children.packing(trees, np.full(len(trees.sizes), NEW)), None)

    def step(self, previous: Generation[Population], number: int) -> Generation[Population]:
        population, settings, rng = previous.memory, self.settings, generator(self.seed, number)
        count = len(population)
        parents = self._select(population, count + count % 2, rng)
        children = breed(
            population.trees,
            parents,
            count,
            self.grammar,
            self.variation,
            draw_key(rng),
            self.threads,
        )
        if callable(settings.mutation):
            children = custom.mutate(
                settings.mutation, settings.mutation_rate, children, parents, population, rng
            )
        if settings.elitism:  # in the first row, where it wins any tie for the best
            children.twins[0] = elite = int(population.losses.argmin())
            children.programs.lengths[0] = 0
            trees = replace_rows(children.trees, {0: population.trees.row(elite)})
            children = children._replace(trees=trees)
        return self._score(children, previous)

    def _select(self, population: Population, count: int, rng: np.random.Generator) -> Indices:
        settings = self.settings
        if callable(settings.selection):
            return custom.select(settings.selection, population, count, rng)
        return double_tournament(
            population, count, rng, settings.tournament_size, settings.parsimony
        )

    def _score(
        self, children: Children, previous: Generation[Population] | None
    ) -> Generation[Population]:
        """A child that equals a parent inherits its loss, and is no evaluation."""
        trees, is_new = children.trees, children.twins == NEW
        losses = self.backend.errors(children.programs, self.problem.cases)
        if previous:
            losses += previous.memory.losses[children.twins] * ~is_new
        population = Population(trees, losses, self.problem.vocabulary, self.grammar)
        leader = int(losses.argmin())
        if previous and previous.loss <= losses[leader]:
            best, loss = previous.best, previous.loss
        else:
            best, loss = population[leader], int(losses[leader])
        statistics = Statistics.of(losses, trees.sizes)
        return Generation(population, int(np.count_nonzero(is_new)), best, loss, statistics)
