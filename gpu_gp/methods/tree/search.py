"""What the searches over plain trees share: breeding a generation, survival and migration."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from gpu_gp.engine.loop import Finalist, Generation
from gpu_gp.engine.stored import Stored, padded, require, unpadded
from gpu_gp.methods.base import OutputSearch
from gpu_gp.methods.tree.breeding import (
    NEW,
    Children,
    Variation,
    breed,
    crossed,
    half_and_half,
    mutate_children,
)
from gpu_gp.methods.tree.settings import TreeSettings
from gpu_gp.native.precompiling import Calls, precompiling
from gpu_gp.native.streams import draw_key, generator
from gpu_gp.operators import custom
from gpu_gp.operators.population import Population
from gpu_gp.operators.tournament import Indices
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.cases import Bits, Cases, Words, to_bits
from gpu_gp.problems.problem import BaseProblem
from gpu_gp.programs.pack import pack
from gpu_gp.programs.packed import Programs
from gpu_gp.programs.tokens import FIRST_INPUT, Trees, replace_rows, stack_trees
from gpu_gp.programs.tree import Forest, Tree
from gpu_gp.programs.vocabulary import Vocabulary
from gpu_gp.records import Record

PROBE_CASES = 2048  # those that lexicase sees
COUNTEREXAMPLES = 64


class TreeSearch[Task: BaseProblem](OutputSearch[Task, TreeSettings], ABC):
    """A search that breeds generations of plain trees."""

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return self.problem.vocabulary

    @cached_property
    def operators(self) -> tuple[Any, Any]:
        """The crossover and the mutation: each a built-in one, or a Python function."""
        return self.settings.crossover, self.settings.mutation

    @cached_property
    def variation(self) -> Variation:
        return Variation.of(self.settings, *self.operators)

    @cached_property
    def islands(self) -> list[Indices]:
        """The rows of each island. Mates are neighbours, so no pair is split between two."""
        count, islands = self.settings.population or 0, self.settings.islands or 1
        return np.split(np.arange(count), np.arange(1, islands) * (count // 2) // islands * 2)

    def start(self) -> Generation[Any]:
        with precompiling(self._later_calls, self.threads - 1):
            return self.first_generation()

    @abstractmethod
    def first_generation(self) -> Generation[Any]:
        """Draw and score the first trees."""

    def _later_calls(self) -> Calls:
        """Return a small call that breeds, which takes longest to compile."""
        leaf = stack_trees([[FIRST_INPUT]], self.vocabulary.token_type)
        return [partial(breed, leaf, np.zeros(2, np.intp), 2, self.grammar, self.variation, 0, 1)]

    def random_trees(self, count: int, rng: np.random.Generator) -> Trees:
        trees = half_and_half(self.grammar, self.settings, count, rng, self.threads)
        return trees._replace(tokens=trees.tokens.astype(self.vocabulary.token_type, copy=False))

    def first_trees(self, count: int, rng: np.random.Generator) -> Children:
        trees = self.random_trees(count, rng)
        self.repair(trees, rng)
        given = [Tree.read(x, self.vocabulary) for x in self.settings.start_population or ()]
        given = [self.start_from, *given][:count] if self.start_from else given
        trees = replace_rows(trees, {row: tree.tokens for row, tree in enumerate(given)})
        return Children.packing(trees, np.full(count, NEW), self.threads)

    def children(self, population: Population, count: int, rng: np.random.Generator) -> Children:
        if self.settings.islands:
            picks = (
                x[self.select(population.only(x), len(x) + len(x) % 2, rng)] for x in self.islands
            )
            parents = np.concatenate(list(picks))
            elites = {int(x[0]): int(x[population.losses[x].argmin()]) for x in self.islands}
        else:
            parents = self.select(population, count + count % 2, rng)
            elites = {0: int(population.losses.argmin())}
        children = self.varied(population, parents, count, rng)
        if not self.settings.elitism or self._survival:
            return children
        for row, elite in elites.items():  # in the first row, where it wins any tie for the best
            children.twins[row], children.programs.lengths[row] = elite, 0
        pairs = zip(
            (children.trees, *children.bodies), (population.trees, *population.bodies), strict=True
        )
        trees, *bodies = (
            replace_rows(a, {x: b.row(y) for x, y in elites.items()}) for a, b in pairs
        )
        return children._replace(trees=trees, bodies=tuple(bodies))

    def varied(
        self, population: Population, parents: Indices, count: int, rng: np.random.Generator
    ) -> Children:
        (crossover, mutation), size = self.operators, len(population)
        if callable(crossover):
            rate = self.settings.crossover_rate
            population, parents = crossed(crossover, rate, population, parents, rng)
        plan = self.grammar, self.variation, draw_key(rng), self.threads
        children = breed(population.trees, parents, count, *plan)
        if callable(crossover) and not self.settings.mutate_crossed:
            rows = np.flatnonzero(parents[:count] >= size).tolist()
            trees = replace_rows(
                children.trees, {x: population.trees.row(parents[x]) for x in rows}
            )
            children.mutates[rows], children.twins[rows] = False, NEW
            children = children._replace(trees=trees)
        self.repair(children.trees, rng)
        if callable(mutation):
            children = mutate_children(mutation, children, parents, population, rng)
        if not (callable(crossover) or callable(mutation)):
            return children
        if self.vocabulary.signatures:
            self.repair(children.trees, rng)
        twins = np.where(children.twins >= size, NEW, children.twins)
        return Children.packing(children.trees, twins, self.threads)

    @property
    def _survival(self) -> Callable[..., Any] | None:
        scheme = self.settings.scheme
        return self.settings.survival or (scheme.survive if scheme else None)

    def survivors(
        self, parents: Population | None, children: Population, number: int
    ) -> Population:
        """Return the next generation: the children, or those chosen among them and their parents.

        From time to time each island's best then replace the next one's worst.
        """
        population, settings = children, self.settings
        if parents is not None and (survival := self._survival):
            both, kept = children.after(parents), []
            rng = generator(self.seed, self.output, number, 1)
            for rows in self.islands:
                rivals = np.append(rows, len(parents) + rows)
                part = both.only(rivals) if settings.islands else both
                kept.append(rivals[custom.chosen("survival", survival, part, len(rows), rng)])
            population = both.only(np.concatenate(kept))
        is_due = number > 0 and number % settings.migration_interval == 0
        if is_due and settings.islands and settings.migrants:
            ranked = [x[population.losses[x].argsort(kind="stable")] for x in self.islands]
            rows = np.arange(len(population))
            for source, target in zip(ranked, ranked[1:] + ranked[:1], strict=True):
                rows[target[-settings.migrants :]] = source[: settings.migrants]
            population = population.only(rows)
        return population

    def program(self, population: Population, row: int) -> Forest | None:
        """Return an individual as a model would hold it, if one can."""
        return self.forest(population[row])

    def population_in(self, state: Any) -> Population:
        population: Population = getattr(state, "population", state)
        return population

    def with_errors(self, population: Population) -> Population:
        """Let a population work out its errors by case, if it is asked for them."""
        return population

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
        vocabulary = self.vocabulary
        sizes = stored.array("sizes", np.int32, None, least=1, most=self.settings.max_nodes)
        require(
            not (self.settings.islands or self._survival) or len(sizes) == self.settings.population
        )
        trees = Trees(padded(stored.postfix("tokens", sizes), sizes), sizes)
        losses = stored.array(
            "losses", np.float64 if vocabulary.is_numeric else np.int64, len(sizes)
        )
        wrong = (
            None if stored["wrong"] is None else stored.array("wrong", np.uint64, len(sizes), None)
        )
        return self.with_errors(Population(trees, losses, vocabulary, self.grammar, wrong))


class BooleanSearch(TreeSearch[BooleanProblem]):
    _joined: tuple[Cases, Cases] | None = None

    @cached_property
    def cases(self) -> Cases:
        return self.problem.cases.of_output(self.output)

    def packed(self, trees: Trees, bodies: Sequence[Trees]) -> Programs:
        return pack(trees, self.threads)

    def new_programs(self, children: Children) -> Programs:
        return children.programs

    def with_errors(self, population: Population) -> Population:
        return replace(population, errors_on=self._errors_on, cases=self.cases.size)

    def _errors_on(self, population: Population, _: object) -> Bits:
        return to_bits(self._wrong(population, self.cases), self.cases.size)

    def _wrong(self, population: Population, cases: Cases) -> Words:
        programs = self.packed(population.trees, population.bodies)
        wrong = cases.wrong(self.backend.outputs(programs, cases))
        wrong[programs.lengths == 0] = cases.care
        return wrong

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
