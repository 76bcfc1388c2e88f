"""Tree GP on fresh samples: each generation is a race, and only its finalists breed.

It sees cases and nothing else of the problem.
"""

from collections.abc import Callable
from dataclasses import astuple
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from gpu_gp.engine.loop import Generation, Statistics
from gpu_gp.engine.stored import Stored
from gpu_gp.methods.tree.breeding import NEW, Children
from gpu_gp.methods.tree.race import Field, Finalists, HardCases, race, refreshed, round_sizes
from gpu_gp.methods.tree.schedule import (
    MOST_SAMPLE,
    ErrorsAndSize,
    SampleDescriptionLength,
    Schedule,
)
from gpu_gp.methods.tree.search import PROBE_CASES, BooleanSearch
from gpu_gp.methods.tree.semantic import SemanticMutation
from gpu_gp.native.streams import generator
from gpu_gp.operators.options import FIRST_POPULATION
from gpu_gp.operators.population import Population
from gpu_gp.operators.tournament import Indices
from gpu_gp.problems.cases import Cases, Window, word_count
from gpu_gp.programs.tokens import Tokens
from gpu_gp.programs.tree import Tree
from gpu_gp.records import Record

# Entrants for each place in the final. Where the probe is the whole table, variety matters more.
SAMPLED_FIELD, WHOLE_FIELD = 16, 5
LEAST_PLACES = 8
FRONT_RUNNERS = 4
POOL_WORDS, MOST_POOL_WORDS = (2**12, 2**14, 2**16), 2**24  # of each column, and of all together
ERRORS_TO_SEE, LEAST_LISTED = 128, 2**16  # of the cases that semantic mutation works on
STORED_SCHEDULE = "started_at", "improved_at", "starts", "lowest", "effort", "sample", "penalty"


class RacingState(NamedTuple):
    finalists: Population
    schedule: Schedule
    counterexamples: Cases | None  # the counterexamples that proofs have found
    hard: HardCases | None


class RacingSearch(BooleanSearch):
    form = "race 1"

    def first_generation(self) -> Generation[RacingState]:
        rng, schedule = self.rng(0), Schedule()
        return self._score(
            self.first_trees(self._population(schedule), rng), 0, schedule, None, 0, rng
        )

    def step(self, previous: Generation[RacingState], number: int) -> Generation[RacingState]:
        rng, (finalists, schedule, *_) = self.rng(number), previous.search_state
        if schedule.has_given_up(number):
            schedule = schedule.fresh_start(number)
            children = self.first_trees(self._population(schedule), rng)
            return self._score(children, 0, schedule, previous, number, rng)
        children = self.children(finalists, count := self._population(schedule), rng)
        mutants = []
        if schedule.wants_semantic_mutation(number, len(self.problem.inputs)):
            mutants = self._semantic_mutants(finalists, schedule, count, rng)[: count // 2]
        children = children.replacing(1, mutants)  # behind any elite
        return self._score(children, 1 + len(mutants), schedule, previous, number, rng)

    def stored(self, state: RacingState) -> Record:
        finalists, schedule, counterexamples, hard = state
        return self.stored_population(finalists) | {
            "schedule": dict(zip(STORED_SCHEDULE, astuple(schedule), strict=True)),
            "counterexamples": counterexamples and counterexamples._asdict(),
            "hard_cases": hard and hard.cases._asdict(),
            "missed": hard and hard.missed,
        }

    def restored(self, stored: Stored) -> RacingState:
        schedule = Schedule(*(stored["schedule"][key] for key in STORED_SCHEDULE))
        cases = stored.cases("hard_cases")
        hard = cases and HardCases(cases, stored.array("missed", np.uint64, cases.words))
        return RacingState(
            self.restored_population(stored), schedule, stored.cases("counterexamples"), hard
        )

    def select(self, population: Population, count: int, rng: np.random.Generator) -> Indices:
        """Favour the front runners: lexicase spreads too thinly to finish a nearly right tree."""
        if self.settings.selection != "lexicase":
            return super().select(population, count, rng)
        parents = rng.integers(min(FRONT_RUNNERS, len(population)), size=count)
        others = rng.random(count) >= self.settings.front_runner_rate
        parents[others] = super().select(population, int(others.sum()), rng)
        return parents

    @cached_property
    def _mdl(self) -> SampleDescriptionLength:
        ones = int(np.bitwise_count(self.cases.targets & self.cases.care).sum())
        return SampleDescriptionLength(self.cases.cared, ones, len(self.grammar.primitives))

    @property
    def _floor(self) -> int:
        return self.problem.unavoidable_errors[self.output]

    @property
    def _is_whole(self) -> bool:
        return self.cases.size < 2 * PROBE_CASES

    def _population(self, schedule: Schedule) -> int:
        return self.settings.population or schedule.population(
            FIRST_POPULATION // (1 + self._is_whole)
        )

    def _score(
        self,
        children: Children,
        byes: int,
        schedule: Schedule,
        previous: Generation[RacingState] | None,
        number: int,
        rng: np.random.Generator,
    ) -> Generation[RacingState]:
        counterexamples, hard = previous.search_state[2:] if previous else (None, None)
        reference = self.reference(counterexamples)
        # A copy of a parent sits out, unless it is the elite or nobody else would run.
        if self.settings.elitism or NEW not in children.twins:
            children.twins[0] = NEW
            children = Children.packing(children.trees, children.twins, self.threads)
        pins_first = self.settings.elitism or (
            bool(self.start_from) and number == schedule.started_at
        )
        field = Field(children.programs, children.trees.sizes, byes, pins_first)
        final = self._race(field, schedule, hard, rng)
        trees, vocabulary = children.trees.only(final.rows), self.problem.vocabulary
        finalists = Population(trees, final.errors, vocabulary, self.grammar, final.wrong)
        finalists = self.with_errors(finalists)

        # The winner, those with the fewest errors and a pinned tree meet the reference cases.
        places = np.union1d(np.argsort(final.errors, kind="stable")[:FRONT_RUNNERS], [0])
        if pins_first:
            places = np.union1d(places, np.flatnonzero(final.rows == 0))
        errors = self.backend.errors(children.programs.only(final.rows[places]), reference)
        fits = list(map(ErrorsAndSize, errors.tolist(), trees.sizes[places].tolist()))
        lead = min(fits)
        leader: Tree = finalists[places[fits.index(lead)]]
        best, loss = (previous.best, previous.loss) if previous else (self.forest(leader), lead[0])
        for place, fit in zip(places.tolist(), fits, strict=True):
            if self._prefers(fit, ErrorsAndSize(int(loss), best.size)):
                best, loss = self.forest(finalists[place]), fit.errors

        if loss == 0 and (found := self.find_counterexamples(best.trees[0], rng)):
            counterexamples = counterexamples.joined(found) if counterexamples else found
            reference, schedule = self.reference(counterexamples), schedule.restated(number)
            leader, loss = best.trees[0], found.size
            lead = ErrorsAndSize(int(loss), best.size)
        if schedule.needs_hard_cases(self._rate(lead.errors)) and not self._floor:
            repair = None if final.repair is None else finalists[final.repair]
            hard = refreshed(hard, leader, repair, reference, self.backend, rng)
        else:
            hard = None
        search_state = RacingState(
            finalists, self._adapted(schedule, number, lead), counterexamples, hard
        )
        estimates = final.errors * (self._mdl.rows / max(final.cases, 1))
        evaluations = int(np.count_nonzero(children.programs.lengths))
        return Generation(
            search_state,
            evaluations,
            best,
            loss,
            Statistics.of(estimates, trees.sizes),
            population=finalists,
        )

    def _rate(self, errors: int) -> float:
        """Return the rate of the errors that can be avoided."""
        return (errors - self._floor) / max(self._mdl.rows, 1)

    def _adapted(self, schedule: Schedule, generation: int, lead: ErrorsAndSize) -> Schedule:
        rows, ones, _ = self._mdl
        least_gain = self._mdl.node_gain(lead.errors) if self.problem.is_sample and rows else 0
        chance = self._rate(min(ones, rows - ones))
        return schedule.after(generation, self._rate(lead.errors), lead.size, chance, least_gain)

    def _race(
        self, field: Field, schedule: Schedule, hard: HardCases | None, rng: np.random.Generator
    ) -> Finalists:
        probe, sizes = self._sample(PROBE_CASES, rng), []
        if not self._is_whole:
            last = self.settings.sample_size or schedule.sample
            sizes = round_sizes(last if self.problem.wide else min(last, self.cases.size))
        rounds, entrants = [self._sample(size, rng) for size in sizes], len(field.sizes)
        places = max(LEAST_PLACES, entrants // (WHOLE_FIELD if self._is_whole else SAMPLED_FIELD))
        return race(self.backend, field, probe, hard, rounds, places, schedule.penalty)

    def _semantic_mutants(
        self, finalists: Population, schedule: Schedule, population: int, rng: np.random.Generator
    ) -> list[Tokens]:
        """Improve the last race's winner, unless the user's own function does the mutating."""
        if not self.settings.semantic_mutation or callable(self.settings.mutation):
            return []
        size = max(
            schedule.sample, ERRORS_TO_SEE / max(schedule.lowest, ERRORS_TO_SEE / MOST_SAMPLE)
        )
        if not self.problem.wide:  # a gain by luck on much of a table would last on all of it
            size = max(size, LEAST_LISTED)
        cases = self._sample(self.settings.sample_size or int(size), rng)
        mutation = SemanticMutation(self.grammar, self.backend, self.threads)
        work = population * schedule.semantic_work
        return mutation.mutants(finalists.trees.row(0), cases, work, schedule.penalty, rng)

    def _sample(self, size: int, rng: np.random.Generator) -> Window:
        """Return about `size` random cases, or all of them if there are not twice as many."""
        words = word_count(size)
        if self.problem.wide:
            wanted = next((x for x in POOL_WORDS if x >= 4 * words), POOL_WORDS[-1])
            room = min(
                wanted, MOST_POOL_WORDS // len(self.cases.leaves) // len(self.problem.outputs)
            )
            pool = self._random_pool(max(room, 2 << (words - 1).bit_length()))
            return Window.of(pool, int(rng.integers(pool.words - words)), words)
        if self.cases.size < 2 * size:
            return Window.of(self.cases, 0, self.cases.words)
        pool = self.problem.shuffled.of_output(self.output)
        return Window.of(pool, int(rng.integers(self.cases.words)), words)

    @cached_property
    def _random_pool(self) -> Callable[[int], Cases]:
        """So many words of made-up cases, which are drawn once and can stay on a GPU."""
        wide, output, seed = self.problem.wide, self.output, self.seed
        assert wide
        return cache(
            lambda words: wide.sample(64 * words, [output], generator(seed, output, words, 0))
        )

    def _prefers(self, challenger: ErrorsAndSize, holder: ErrorsAndSize) -> bool:
        if self.problem.is_sample and holder.errors > self._floor:
            return self._mdl.prefers(challenger, holder, challenger.errors == self._floor)
        return challenger < holder
