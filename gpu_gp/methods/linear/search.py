"""The search for one output's listing."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpu_gp.engine.deadline import is_overdue
from gpu_gp.engine.loop import Generation
from gpu_gp.engine.progress import NO_STATISTICS, Statistics
from gpu_gp.methods.each_output import first_population, is_late
from gpu_gp.methods.linear.fights import Machine, challenge, draw_programs, lower_all, settle
from gpu_gp.methods.linear.genome import Population
from gpu_gp.methods.linear.scoring import Scorer
from gpu_gp.methods.linear.settings import LinearSettings
from gpu_gp.native.streams import draw_key, generator, new_stream
from gpu_gp.programs.circuit import Circuit
from gpu_gp.programs.listing import Listing
from gpu_gp.programs.packed import Programs, empty_programs
from gpu_gp.storable import storable

MOST_FIGHTS_A_BATCH, MOST_VALUES_A_BATCH = 2**12, 2**27
SETTLING = 20  # generations for which an exact program must not have shrunk, under `auto`


@storable("linear search")
class Memory(NamedTuple):
    population: Population  # no fight replaces its best, so that is the best ever
    best: Listing
    rank: tuple[float, int]  # the best's loss in fights, and its size
    idle: int  # generations since that improved


@dataclass
class LinearSearch:
    settings: LinearSettings
    scorer: Scorer
    start_from: Listing | None
    stops_when_exact: bool
    threads: int
    seed: int

    def start(self) -> Generation[Memory]:
        if self.settings.scaling and not self.start_from and is_late(self.scorer.objective.output):
            return self._constant()
        settings, machine = self.settings, self._machine
        count = first_population(settings.population, self.scorer.objective.output)
        population = Population.empty(count, settings.max_size)
        draw_programs(population, machine, draw_key(self._rng(0)), new_stream())
        population.put(0, self.start_from or Listing(()))  # so that one is valid
        for first in range(0, count, 2 * self._batch):
            part = Population._make(each[first : first + 2 * self._batch] for each in population)
            lower_all(part, machine, machine.room(), programs := self._programs(len(part.counts)))
            part.losses[:] = self.scorer.losses(programs)
            if is_overdue():
                break
        return self._generation(population, count, None)

    def step(self, previous: Generation[Memory], number: int) -> Generation[Memory]:
        population = Population._make(each.copy() for each in previous.memory.population)
        rng, fought, waiting = self._rng(number), 0, np.empty((0, 4), np.intp)
        mutants = Population.empty(2 * self._batch, self.settings.max_size)
        programs = self._programs(2 * self._batch)
        while fought < self.settings.fights and not (fought and is_overdue()):
            if not len(waiting):
                rows = rng.permutation(len(population.counts))
                waiting = rows[: len(rows) // 4 * 4].reshape(-1, 4)
            groups, waiting = np.split(waiting, [min(self._batch, self.settings.fights - fought)])
            challenge(
                population, groups, self._machine, draw_key(rng), mutants, programs, self.threads
            )
            used = slice(2 * len(groups))
            mutants.losses[used] = self.scorer.losses(programs.part(used))
            settle(population, groups, mutants)
            fought += len(groups)
        return self._generation(population, 2 * fought, previous)

    def finish(self, last: Generation[Memory]) -> list[Listing]:
        return [last.memory.best]

    def _constant(self) -> Generation[Memory]:
        """Make do for a class that time did not reach, by predicting its share of the rows."""
        objective = self.scorer.objective
        constant = Listing((), scaling=(0.0, objective.prior_log_odds()))
        _, tree, loss = Scorer.judged(self.scorer, constant)  # which fits no scaling of its own
        memory = Memory(Population.empty(0, self.settings.max_size), constant, (np.inf, 0), 0)
        circuit = Circuit((objective.problem.outputs[objective.output],), (tree,))
        return Generation(memory, 0, circuit, loss, NO_STATISTICS)

    def _generation(
        self, population: Population, evaluations: int, previous: Generation[Memory] | None
    ) -> Generation[Memory]:
        tied = np.flatnonzero(population.losses == population.losses.min())
        leader, objective = int(tied[population.sizes[tied].argmin()]), self.scorer.objective
        rank = float(population.losses[leader]), int(population.sizes[leader])
        statistics = Statistics.of(population.losses, population.sizes)
        if previous and rank >= previous.memory.rank:
            memory = previous.memory._replace(population=population, idle=previous.memory.idle + 1)
            is_done = memory.idle >= SETTLING and previous.loss <= objective.least
            return previous._replace(
                memory=memory,
                evaluations=evaluations,
                statistics=statistics,
                is_done=is_done and self.stops_when_exact,
            )
        listing, tree, loss = self.scorer.judged(population.listing(leader))
        circuit = Circuit((objective.problem.outputs[objective.output],), (tree,))
        standing = previous.standing - 1 if previous else 0  # a shorter program is progress too
        memory = Memory(population, listing, rank, 0)
        return Generation(memory, evaluations, circuit, loss, statistics, standing)

    def _rng(self, generation: int) -> np.random.Generator:
        return generator(self.seed, self.scorer.objective.output, generation)

    def _programs(self, count: int) -> Programs:
        """The instructions that leave an entry are at least 2 long."""
        return empty_programs(count, self.settings.max_size // 2 + 1, constants=1)

    @cached_property
    def _machine(self) -> Machine:
        return Machine.of(self.settings, len(self.scorer.objective.problem.features))

    @property
    def _batch(self) -> int:
        affordable = MOST_VALUES_A_BATCH // self.scorer.objective.problem.size
        return max(1, min(MOST_FIGHTS_A_BATCH, affordable, self.settings.population // 4))
