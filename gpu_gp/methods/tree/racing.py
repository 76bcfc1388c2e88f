"""Tree GP on fresh samples: each generation is a race, and only its finalists breed.

It sees cases and nothing else of the problem.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpu_gp.engine.loop import Generation
from gpu_gp.engine.progress import Statistics
from gpu_gp.methods.tree.breeding import NEW, Children
from gpu_gp.methods.tree.occam import Fit, Occam
from gpu_gp.methods.tree.pace import Pace
from gpu_gp.methods.tree.population import Population
from gpu_gp.methods.tree.race import Finalists, race, round_sizes
from gpu_gp.methods.tree.search import PROBE_CASES, TreeSearch
from gpu_gp.methods.tree.settings import FIRST_POPULATION
from gpu_gp.problems.cases import Cases, to_bits
from gpu_gp.programs.pack import pack, pack_circuit
from gpu_gp.programs.tokens import stack_trees
from gpu_gp.programs.tree import Tree

# Entrants for each place in the final. Where the probe is the whole table, variety matters more.
SAMPLED_FIELD, WHOLE_FIELD = 24, 5
LEAST_PLACES = 8
CONTENDERS = 4
RARE = 1 / 128  # an error rate that leaves a probe with few of the leader's mistakes
MOST_HARD_WORDS = 16


class Memory(NamedTuple):
    finalists: Population
    pace: Pace
    reference: Cases  # what the loss counts: the problem's cases, and any counterexamples
    hard: Cases | None  # rare mistakes of recent leaders, which join every probe


class RacingSearch(TreeSearch):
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

    @cached_property
    def _cases(self) -> Cases:
        return self.problem.cases.of_output(self.output)

    @cached_property
    def _occam(self) -> Occam:
        ones = int(np.bitwise_count(self._cases.targets & self._cases.care).sum())
        return Occam(self._cases.cared, ones, len(self.grammar.primitives))

    @property
    def _is_whole(self) -> bool:
        return self._cases.size < 2 * PROBE_CASES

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
        reference, hard = previous.memory[2:] if previous else (self._cases, None)
        # A copy of a parent sits out, unless it is the elite or nobody else would run.
        if self.settings.elitism or NEW not in children.twins:
            children.twins[0] = NEW
            children = Children.packing(children.trees, children.twins)
        final = self._race(children, pace, hard, rng)
        trees, vocabulary = children.trees.only(final.rows), self.problem.vocabulary
        finalists = Population(trees, final.errors, vocabulary, self.grammar, final.wrong)

        places = np.union1d(np.argsort(final.errors, kind="stable")[:CONTENDERS], [0])
        errors = self.backend.errors(children.programs.only(final.rows[places]), reference)
        fits = list(map(Fit, errors.tolist(), trees.sizes[places].tolist()))
        lead = min(fits)
        leader = finalists[places[fits.index(lead)]]
        best, loss = (previous.best, previous.loss) if previous else (self.circuit(leader), lead[0])
        for place, fit in zip(places, fits, strict=True):
            if self._prefers(fit, Fit(loss, best.size)):
                best, loss = self.circuit(finalists[place]), fit.errors

        if loss == 0 and (found := self.counterexamples(best.trees[0], rng)):
            reference = reference.joined(found)
            loss = int(self.backend.errors(pack_circuit(best), found)[0])
            lead = Fit(loss, best.size)
            pace = pace.restated(number)
        rows, ones, _ = self._occam
        floor, rows = self.problem.unavoidable_errors[self.output], max(rows, 1)
        rate, chance = (lead.errors - floor) / rows, (min(ones, rows - ones) - floor) / rows
        if 0 < rate < RARE and not self._is_whole and not floor:
            hard = self._with_mistakes(hard, leader, reference, rng)
        memory = Memory(finalists, pace.after(number, rate, lead.size, chance), reference, hard)
        statistics = Statistics.of(final.errors * (rows / max(final.cases, 1)), trees.sizes)
        evaluations = int(np.count_nonzero(children.programs.lengths))
        return Generation(memory, evaluations, best, loss, statistics)

    def _race(
        self, children: Children, pace: Pace, hard: Cases | None, rng: np.random.Generator
    ) -> Finalists:
        probe, rounds = self.problem.sample(PROBE_CASES, self.output, rng), []
        if not self._is_whole:
            last = self.settings.sample_size or pace.sample
            sizes = round_sizes(last if self.problem.wide else min(last, self._cases.size))
            rounds = [self.problem.sample(size, self.output, rng) for size in sizes]
        entrants = len(children.twins)
        places = max(LEAST_PLACES, entrants // (WHOLE_FIELD if self._is_whole else SAMPLED_FIELD))
        field = children.programs, children.trees.sizes, probe.joined(hard) if hard else probe
        return race(self.backend, *field, rounds, places, pace.price)

    def _prefers(self, challenger: Fit, holder: Fit) -> bool:
        if self.problem.is_sample and holder.errors:
            return self._occam.prefers(challenger, holder)
        return challenger < holder

    def _with_mistakes(
        self, hard: Cases | None, leader: Tree, reference: Cases, rng: np.random.Generator
    ) -> Cases | None:
        """`hard`, and a word of the leader's mistakes if it holds none of them yet."""
        program = pack(stack_trees([leader.tokens]))
        if hard and self.backend.errors(program, hard)[0]:
            return hard
        wrong = reference.wrong(self.backend.outputs(program, reference))
        mistakes = reference.take(rng.permutation(to_bits(wrong, reference.size).nonzero()[1])[:64])
        hard = hard.joined(mistakes) if hard else mistakes
        return hard.take_words(np.arange(hard.words)[-MOST_HARD_WORDS:])
