"""Tree GP on fresh samples: each generation is a race, and only its finalists breed.

It sees cases and nothing else of the problem.
"""

from dataclasses import astuple
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpu_gp.engine.loop import Generation, Statistics
from gpu_gp.engine.stored import Stored
from gpu_gp.methods.tree.breeding import NEW, Children
from gpu_gp.methods.tree.race import Finalists, HardCases, race, refreshed, round_sizes
from gpu_gp.methods.tree.schedule import ErrorsAndSize, SampleDescriptionLength, Schedule
from gpu_gp.methods.tree.search import PROBE_CASES, BooleanSearch
from gpu_gp.operators.grammar import Population
from gpu_gp.operators.options import FIRST_POPULATION
from gpu_gp.operators.tournament import Indices
from gpu_gp.problems.cases import Cases
from gpu_gp.programs.tree import Tree
from gpu_gp.records import Record

# Entrants for each place in the final. Where the probe is the whole table, variety matters more.
SAMPLED_FIELD, WHOLE_FIELD = 16, 5
LEAST_PLACES = 8
FRONT_RUNNERS = 4
STORED_SCHEDULE = "started_at", "improved_at", "starts", "lowest", "effort", "sample", "penalty"


class RacingState(NamedTuple):
    finalists: Population
    schedule: Schedule
    counterexamples: Cases | None  # the counterexamples that proofs have found
    hard: HardCases | None


class RacingSearch(BooleanSearch):
    form = "race 1"

    def start(self) -> Generation[RacingState]:
        rng, schedule = self.rng(0), Schedule()
        return self._score(
            self.first_trees(self._population(schedule), rng), schedule, None, 0, rng
        )

    def step(self, previous: Generation[RacingState], number: int) -> Generation[RacingState]:
        rng, schedule = self.rng(number), previous.search_state.schedule
        if schedule.has_given_up(number):
            schedule = schedule.fresh_start(number)
            children = self.first_trees(self._population(schedule), rng)
        else:
            children = self.children(
                previous.search_state.finalists, self._population(schedule), rng
            )
        return self._score(children, schedule, previous, number, rng)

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
        """Lexicase alone spreads its picks too thinly to finish a tree that is nearly right."""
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
        final = self._race(children, schedule, hard, pins_first, rng)
        trees, vocabulary = children.trees.only(final.rows), self.problem.vocabulary
        finalists = Population(trees, final.errors, vocabulary, self.grammar, final.wrong)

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
            search_state, evaluations, best, loss, Statistics.of(estimates, trees.sizes)
        )

    def _rate(self, errors: int) -> float:
        """Of the errors that can be avoided."""
        return (errors - self._floor) / max(self._mdl.rows, 1)

    def _adapted(self, schedule: Schedule, generation: int, lead: ErrorsAndSize) -> Schedule:
        rows, ones, _ = self._mdl
        least_gain = self._mdl.node_gain(lead.errors) if self.problem.is_sample and rows else 0
        chance = self._rate(min(ones, rows - ones))
        return schedule.after(generation, self._rate(lead.errors), lead.size, chance, least_gain)

    def _race(
        self,
        children: Children,
        schedule: Schedule,
        hard: HardCases | None,
        pins_first: bool,
        rng: np.random.Generator,
    ) -> Finalists:
        probe, rounds = self.problem.sample(PROBE_CASES, self.output, rng), []
        if not self._is_whole:
            last = self.settings.sample_size or schedule.sample
            sizes = round_sizes(last if self.problem.wide else min(last, self.cases.size))
            rounds = [self.problem.sample(size, self.output, rng) for size in sizes]
        entrants = len(children.twins)
        places = max(LEAST_PLACES, entrants // (WHOLE_FIELD if self._is_whole else SAMPLED_FIELD))
        field = children.programs, children.trees.sizes, probe, hard
        return race(self.backend, *field, rounds, places, schedule.penalty, pins_first)

    def _prefers(self, challenger: ErrorsAndSize, holder: ErrorsAndSize) -> bool:
        if self.problem.is_sample and holder.errors > self._floor:
            return self._mdl.prefers(challenger, holder, challenger.errors == self._floor)
        return challenger < holder
