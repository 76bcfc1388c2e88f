"""What the tree searches share: their setting, the first trees, and each generation's children."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Finalist, Generation
from gpu_gp.methods.lexicase import lexicase
from gpu_gp.methods.selection import Indices, double_tournament
from gpu_gp.methods.tree import custom
from gpu_gp.methods.tree.breeding import NEW, Children, Variation, breed
from gpu_gp.methods.tree.grammar import Grammar
from gpu_gp.methods.tree.initial import half_and_half
from gpu_gp.methods.tree.population import Population
from gpu_gp.methods.tree.settings import TreeSettings
from gpu_gp.native.streams import draw_key, generator
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.cases import Cases
from gpu_gp.problems.problem import Problem
from gpu_gp.programs.circuit import Circuit
from gpu_gp.programs.tokens import Trees, replace_rows
from gpu_gp.programs.tree import Tree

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

    def circuit(self, tree: Tree) -> Circuit:
        return Circuit((self.problem.outputs[self.output],), (tree,))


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
        self.settle(trees, rng)
        if self.start_from:
            trees = replace_rows(trees, {0: self.start_from.tokens})
        return Children.packing(trees, np.full(count, NEW), self.threads)

    def children(self, population: Population, count: int, rng: np.random.Generator) -> Children:
        parents, mutation = self.select(population, count + count % 2, rng), self.settings.mutation
        plan = self.grammar, self.variation, draw_key(rng), self.threads
        children = breed(population.trees, parents, count, *plan)
        self.settle(children.trees, rng)
        if callable(mutation):
            children = custom.mutate(mutation, children, parents, population, rng)
        if self.settings.elitism:  # in the first row, where it wins any tie for the best
            children.twins[0] = elite = int(population.losses.argmin())
            children.programs.lengths[0] = 0
            trees = replace_rows(children.trees, {0: population.trees.row(elite)})
            children = children._replace(trees=trees)
        return children

    def settle(self, trees: Trees, rng: np.random.Generator) -> None:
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

    def reference(self, refutations: Cases | None) -> Cases:
        """What the loss counts. The last is kept, so that a GPU need not be sent it again."""
        if refutations is None:
            return self.cases
        if self._joined is None or self._joined[0] is not refutations:
            self._joined = refutations, self.cases.joined(refutations)
        return self._joined[1]

    def counterexamples(self, tree: Tree, rng: np.random.Generator) -> Cases | None:
        """For a tree that is right on all cases scored so far."""
        if not self.problem.wide:
            return None
        from gpu_gp.problems.proof import prove

        return prove(tree, self.problem.wide, self.output, COUNTEREXAMPLES, rng).counterexamples
