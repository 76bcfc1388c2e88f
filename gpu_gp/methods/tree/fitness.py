"""Tree GP under a user's own fitness."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from gpu_gp.engine.loop import Generation, Statistics
from gpu_gp.engine.stored import Stored
from gpu_gp.errors import InputError
from gpu_gp.methods.tree.batch import Batch, Scores, scores_of
from gpu_gp.methods.tree.breeding import NEW, Children
from gpu_gp.methods.tree.search import TreeSearch
from gpu_gp.operators.population import Population
from gpu_gp.operators.typed import TypedOperators
from gpu_gp.operators.types import repair_trees
from gpu_gp.problems.cases import distinct_rows
from gpu_gp.problems.fitness import FitnessProblem
from gpu_gp.programs.tokens import Trees, stack_trees
from gpu_gp.programs.tree import Tree
from gpu_gp.records import Record

Latest = Generation[Population] | None


class FitnessSearch(TreeSearch[FitnessProblem]):
    """A step has two halves, `propose` and `accept`, between which the programs are scored."""

    form = "population under a fitness 1"

    def first_generation(self) -> Generation[Population]:
        return self.step(None, 0)

    def step(self, previous: Latest, number: int) -> Generation[Population]:
        children, batch = self.propose(previous, number)
        scores = scores_of(batch, self.problem) if len(batch) else None
        return self.accept(previous, number, children, scores)

    def propose(self, previous: Latest, number: int) -> tuple[Children, Batch]:
        """Breed a generation. Return it, and one of each of its trees that is new."""
        rng = self.rng(number)
        if previous:
            children = self.children(previous.search_state, len(previous.search_state), rng)
        else:
            children = self.first_trees(self.settings.population or 0, rng)
        new, firsts, _ = _new_trees(children)
        return children, Batch(children.trees.only(new[firsts]), self.problem, self.threads)

    def accept(
        self, previous: Latest, number: int, children: Children, scores: Scores | None
    ) -> Generation[Population]:
        new, firsts, kinds = _new_trees(children)
        if previous:
            known = _scores_in(previous.search_state)
            values = known.values[children.twins]
            if scores and np.isfinite(scores.values).any():
                if not np.isfinite(values).any():
                    known, values = scores, np.full((len(values), scores.values.shape[1]), np.inf)
                if scores.values.shape[1] != values.shape[1]:
                    raise InputError("a fitness must give every program the same number of scores")
            values[new] = scores.values[kinds, : values.shape[1]] if scores else 0
            scores = known._replace(values=values)
        assert scores
        population = self._population(
            children.trees, scores if previous else scores._replace(values=scores.values[kinds])
        )
        leader = int(np.lexsort((population.sizes, population.losses))[0])
        best, loss = self.forest(population[leader]), float(population.losses[leader])
        if previous and previous.loss <= loss:
            best, loss = previous.best, previous.loss
        population = self.survivors(previous and previous.search_state, population, number)
        statistics = Statistics.of(population.losses, population.sizes)
        return Generation(population, len(firsts), best, loss, statistics, population=population)

    def _population(self, trees: Trees, scores: Scores) -> Population:
        vocabulary, objectives = self.problem.vocabulary, scores.are_objectives
        population = Population(trees, scores.losses, vocabulary, self.grammar)
        return replace(population, scores=scores.values, are_objectives=objectives)

    @cached_property
    def typed(self) -> TypedOperators | None:
        signatures = self.problem.vocabulary.signatures
        return signatures and TypedOperators(signatures, self.grammar)

    @cached_property
    def operators(self) -> tuple[Any, Any]:
        crossover, mutation = super().operators
        if typed := self.typed:
            crossover = crossover if callable(crossover) else typed.crossover
            mutation = mutation if callable(mutation) else typed.mutation
        return crossover, mutation

    def random_trees(self, count: int, rng: np.random.Generator) -> Trees:
        if not (typed := self.typed):
            return super().random_trees(count, rng)
        settings, kind, rows = self.settings, typed.signatures.result, []
        depths = rng.integers(settings.min_initial_depth, settings.max_initial_depth + 1, count)
        for depth in depths.tolist():
            for attempt in range(100):
                tokens = typed.grown(kind, depth - attempt, rng.random() < 0.5, rng)
                if self.grammar.admits(Tree(tuple(tokens), self.vocabulary)):
                    break
            else:
                raise InputError("no tree of these types is within max_nodes")
            rows.append(tokens)
        return stack_trees(rows, np.uint64)

    def repair(self, trees: Trees, rng: np.random.Generator) -> None:
        repair_trees(trees, self.grammar, rng)

    def finish(self, last: Generation[Population]) -> list[Any]:
        return [last]

    def stored(self, state: Population) -> Record:
        return self.stored_population(state) | _scores_in(state)._asdict()

    def restored(self, stored: Stored) -> Population:
        trees = self.restored_population(stored).trees
        values = stored.array("values", np.float64, len(trees.sizes), None)
        return self._population(trees, Scores(values, bool(stored["are_objectives"])))


def _scores_in(population: Population) -> Scores:
    assert population.scores is not None
    return Scores(population.scores, population.are_objectives)


def _new_trees(children: Children) -> tuple[Any, Any, Any]:
    """Return the rows of the new children, the first of each kind among them, and their kinds."""
    new = np.flatnonzero(children.twins == NEW)
    return new, *distinct_rows(children.trees.only(new).zero_padded().view(np.uint8))
