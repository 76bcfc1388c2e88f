"""Tree GP on fresh samples: each generation is a race, and only its finalists breed.

It sees cases and nothing else of the problem.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpu_gp.engine.loop import Generation
from gpu_gp.engine.progress import Statistics
from gpu_gp.methods.selection import Indices
from gpu_gp.methods.tree.breeding import NEW, Children
from gpu_gp.methods.tree.hard_cases import HardCases, refreshed
from gpu_gp.methods.tree.occam import Fit, Occam
from gpu_gp.methods.tree.pace import Pace
from gpu_gp.methods.tree.population import Population
from gpu_gp.methods.tree.race import Finalists, race, round_sizes
from gpu_gp.methods.tree.search import PROBE_CASES, BooleanSearch
from gpu_gp.methods.tree.settings import FIRST_POPULATION
from gpu_gp.problems.cases import Cases
from gpu_gp.programs.tree import Tree
from gpu_gp.storable import storable

# Entrants for each place in the final. Where the probe is the whole table, variety matters more.
SAMPLED_FIELD, WHOLE_FIELD = 16, 5
LEAST_PLACES = 8
FRONT_RUNNERS = 4


@storable("racing search")
class Memory(NamedTuple):
    finalists: Population
    pace: Pace
    refutations: Cases | None  # the counterexamples that proofs have found
    hard: HardCases | None


class RacingSearch(BooleanSearch):
    def start(self) -> Generation[Memory]:
        rng, pace = self.rng(0), Pace()
        return self._judge(self.first_trees(self._population(pace), rng), pace, None, 0, rng)

    def step(self, previous: Generation[Memory], number: int) -> Generation[Memory]:
        rng, pace = self.rng(number), previous.memory.pace
        if pace.has_given_up(number):
            pace = pace.fresh_start(number)
            children = self.first_trees(self._population(pace), rng)
        else:
            children = self.children(previous.memory.finalists, self._population(pace), rng)
        return self._judge(children, pace, previous, number, rng)

    def select(self, population: Population, count: int, rng: np.random.Generator) -> Indices:
        """Lexicase alone spreads its picks too thinly to finish a tree that is nearly right."""
        if self.settings.selection != "lexicase":
            return super().select(population, count, rng)
        parents = rng.integers(min(FRONT_RUNNERS, len(population)), size=count)
        others = rng.random(count) >= self.settings.front_runner_rate
        parents[others] = super().select(population, int(others.sum()), rng)
        return parents

    @cached_property
    def _occam(self) -> Occam:
        ones = int(np.bitwise_count(self.cases.targets & self.cases.care).sum())
        return Occam(self.cases.cared, ones, len(self.grammar.primitives))

    @property
    def _floor(self) -> int:
        return self.problem.unavoidable_errors[self.output]

    @property
    def _is_whole(self) -> bool:
        return self.cases.size < 2 * PROBE_CASES

    def _population(self, pace: Pace) -> int:
        return self.settings.population or pace.population(FIRST_POPULATION // (1 + self._is_whole))

    def _judge(
        self,
        children: Children,
        pace: Pace,
        previous: Generation[Memory] | None,
        number: int,
        rng: np.random.Generator,
    ) -> Generation[Memory]:
        refutations, hard = previous.memory[2:] if previous else (None, None)
        reference = self.reference(refutations)
        # A copy of a parent sits out, unless it is the elite or nobody else would run.
        if self.settings.elitism or NEW not in children.twins:
            children.twins[0] = NEW
            children = Children.packing(children.trees, children.twins, self.threads)
        pins_first = self.settings.elitism or (bool(self.start_from) and number == pace.started_at)
        final = self._race(children, pace, hard, pins_first, rng)
        trees, vocabulary = children.trees.only(final.rows), self.problem.vocabulary
        finalists = Population(trees, final.errors, vocabulary, self.grammar, final.wrong)

        # The winner, those with the fewest errors and a pinned tree meet the reference cases.
        places = np.union1d(np.argsort(final.errors, kind="stable")[:FRONT_RUNNERS], [0])
        if pins_first:
            places = np.union1d(places, np.flatnonzero(final.rows == 0))
        errors = self.backend.errors(children.programs.only(final.rows[places]), reference)
        fits = list(map(Fit, errors.tolist(), trees.sizes[places].tolist()))
        lead = min(fits)
        leader: Tree = finalists[places[fits.index(lead)]]
        best, loss = (previous.best, previous.loss) if previous else (self.circuit(leader), lead[0])
        for place, fit in zip(places.tolist(), fits, strict=True):
            if self._prefers(fit, Fit(int(loss), best.size)):
                best, loss = self.circuit(finalists[place]), fit.errors

        if loss == 0 and (found := self.counterexamples(best.trees[0], rng)):
            refutations = refutations.joined(found) if refutations else found
            reference, pace = self.reference(refutations), pace.restated(number)
            leader, loss = best.trees[0], found.size
            lead = Fit(int(loss), best.size)
        if pace.needs_hard_cases(self._rate(lead.errors)) and not self._floor:
            mender = None if final.mender is None else finalists[final.mender]
            hard = refreshed(hard, leader, mender, reference, self.backend, rng)
        else:
            hard = None
        memory = Memory(finalists, self._adapted(pace, number, lead), refutations, hard)
        estimates = final.errors * (self._occam.rows / max(final.cases, 1))
        evaluations = int(np.count_nonzero(children.programs.lengths))
        return Generation(memory, evaluations, best, loss, Statistics.of(estimates, trees.sizes))

    def _rate(self, errors: int) -> float:
        """Of the errors that can be avoided."""
        return (errors - self._floor) / max(self._occam.rows, 1)

    def _adapted(self, pace: Pace, generation: int, lead: Fit) -> Pace:
        rows, ones, _ = self._occam
        worth = self._occam.node_worth(lead.errors) if self.problem.is_sample and rows else 0
        chance = self._rate(min(ones, rows - ones))
        return pace.after(generation, self._rate(lead.errors), lead.size, chance, worth)

    def _race(
        self,
        children: Children,
        pace: Pace,
        hard: HardCases | None,
        pins_first: bool,
        rng: np.random.Generator,
    ) -> Finalists:
        probe, rounds = self.problem.sample(PROBE_CASES, self.output, rng), []
        if not self._is_whole:
            last = self.settings.sample_size or pace.sample
            sizes = round_sizes(last if self.problem.wide else min(last, self.cases.size))
            rounds = [self.problem.sample(size, self.output, rng) for size in sizes]
        entrants = len(children.twins)
        places = max(LEAST_PLACES, entrants // (WHOLE_FIELD if self._is_whole else SAMPLED_FIELD))
        field = children.programs, children.trees.sizes, probe, hard
        return race(self.backend, *field, rounds, places, pace.price, pins_first)

    def _prefers(self, challenger: Fit, holder: Fit) -> bool:
        if self.problem.is_sample and holder.errors > self._floor:
            return self._occam.prefers(challenger, holder, challenger.errors == self._floor)
        return challenger < holder
