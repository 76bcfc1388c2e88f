"""The search for one output's listing."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpu_gp.engine.deadline import is_overdue
from gpu_gp.engine.loop import NO_STATISTICS, Generation, Statistics
from gpu_gp.engine.outputs import first_population, is_late
from gpu_gp.engine.stored import Stored, padded, require, unpadded
from gpu_gp.methods.linear.fights import (
    Machine,
    breed_winners,
    draw_programs,
    lower_all,
    replace_losers,
)
from gpu_gp.methods.linear.genome import FORM_BITS, REGISTER_BITS, SIZES, LinearPopulation
from gpu_gp.methods.linear.scoring import Scorer
from gpu_gp.methods.linear.settings import LinearSettings
from gpu_gp.native.streams import draw_key, generator, new_stream
from gpu_gp.programs.listing import FORM_NAMES, Listing
from gpu_gp.programs.packed import Programs, empty_programs
from gpu_gp.programs.tree import Forest, Tree
from gpu_gp.records import Record

MOST_FIGHTS_PER_BATCH, MOST_VALUES_PER_BATCH = 2**12, 2**27
SETTLING = 20  # generations for which an exact program must not have shrunk, under `auto`


class LinearState(NamedTuple):
    population: LinearPopulation  # no fight replaces its best, so that is the best ever
    best: Listing
    rank: tuple[float, int]  # the best's loss in fights, and its size
    idle: int  # generations since that improved


@dataclass
class LinearSearch:
    """Evolves one output's programs in a steady state. A generation is so many fights."""

    settings: LinearSettings
    scorer: Scorer
    start_from: Listing | None
    stops_when_exact: bool
    threads: int
    seed: int

    form = "population of listings 1"

    def start(self) -> Generation[LinearState]:
        if self.settings.scaling and not self.start_from and is_late(self.scorer.objective.output):
            return self._constant()
        settings, machine = self.settings, self._machine
        count = first_population(settings.population, self.scorer.objective.output)
        population = LinearPopulation.empty(count, settings.max_size)
        draw_programs(population, machine, draw_key(self._rng(0)), new_stream())
        population.put(0, self.start_from or Listing(()))  # so that one is valid
        for first in range(0, count, 2 * self._batch):
            rows = slice(first, first + 2 * self._batch)
            part = LinearPopulation._make(each[rows] for each in population)
            lower_all(part, machine, machine.buffer(), programs := self._programs(len(part.counts)))
            part.losses[:] = self.scorer.losses(programs)
            if is_overdue():
                break
        return self._generation(population, count, None)

    def step(self, previous: Generation[LinearState], number: int) -> Generation[LinearState]:
        parents = previous.search_state.population
        population = LinearPopulation._make(each.copy() for each in parents)
        rng, fought, waiting = self._rng(number), 0, np.empty((0, 4), np.intp)
        mutants = LinearPopulation.empty(2 * self._batch, self.settings.max_size)
        programs = self._programs(2 * self._batch)
        while fought < self.settings.fights and not (fought and is_overdue()):
            if not len(waiting):
                rows = rng.permutation(len(population.counts))
                waiting = rows[: len(rows) // 4 * 4].reshape(-1, 4)
            groups, waiting = np.split(waiting, [min(self._batch, self.settings.fights - fought)])
            key, used = draw_key(rng), slice(2 * len(groups))
            breed_winners(population, groups, self._machine, key, mutants, programs, self.threads)
            mutants.losses[used] = self.scorer.losses(programs.part(used))
            replace_losers(population, groups, mutants)
            fought += len(groups)
        return self._generation(population, 2 * fought, previous)

    def finish(self, last: Generation[LinearState]) -> list[Listing]:
        return [last.search_state.best]

    def stored(self, state: LinearState) -> Record:
        (code, counts, _, losses), best, rank, idle = state
        return {
            "instructions": FORM_NAMES,
            "code": unpadded(code, counts),
            "counts": counts,
            "losses": losses,
            "best": {"instructions": best.instructions, "scaling": best.scaling},
            "rank": rank,
            "idle": idle,
        }

    def restored(self, stored: Stored) -> LinearState:
        count, most = self.settings.population, self.settings.max_size
        places = np.array(list(map(FORM_NAMES.index, stored["instructions"])), np.uint32)
        counts = stored.array("counts", np.int32, count, least=0, most=most)
        registers, forms = np.divmod(stored.array("code", np.uint32, None), 2**FORM_BITS)
        for shift in 0, REGISTER_BITS, 2 * REGISTER_BITS:
            require(((registers >> shift) % 2**REGISTER_BITS < self._machine.registers).all())
        code = padded(registers << FORM_BITS | places[forms], counts, most)
        sizes = 1 + padded(SIZES[places[forms]], counts).sum(axis=1, dtype=np.int32)
        require((sizes <= most).all())
        losses, scaling = stored.array("losses", np.float64, count), stored["best"]["scaling"]
        instructions = ((int(places[form]), tuple(x)) for form, x in stored["best"]["instructions"])
        best = Listing(tuple(instructions), scaling and tuple(scaling))
        population = LinearPopulation(code, counts, sizes, losses)
        return LinearState(population, best, tuple(stored["rank"]), stored["idle"])

    def _constant(self) -> Generation[LinearState]:
        """Predict the class's share of the rows, for an output that had no time for a search."""
        constant = Listing((), scaling=(0.0, self.scorer.objective.prior_log_odds()))
        _, tree, loss = Scorer.with_formula(self.scorer, constant)  # with no scaling fitted
        nobody = LinearPopulation.empty(0, self.settings.max_size)
        state = LinearState(nobody, constant, (np.inf, 0), 0)
        return Generation(state, 0, self._forest(tree), loss, NO_STATISTICS)

    def _forest(self, tree: Tree) -> Forest:
        objective = self.scorer.objective
        return Forest((objective.problem.outputs[objective.output],), (tree,))

    def _generation(
        self,
        population: LinearPopulation,
        evaluations: int,
        previous: Generation[LinearState] | None,
    ) -> Generation[LinearState]:
        tied = np.flatnonzero(population.losses == population.losses.min())
        leader, least = int(tied[population.sizes[tied].argmin()]), self.scorer.objective.least
        rank = float(population.losses[leader]), int(population.sizes[leader])
        statistics = Statistics.of(population.losses, population.sizes)
        if previous and rank >= previous.search_state.rank:
            idle = previous.search_state.idle + 1
            state = previous.search_state._replace(population=population, idle=idle)
            is_done = self.stops_when_exact and idle >= SETTLING and previous.loss <= least
            return previous._replace(
                search_state=state, evaluations=evaluations, statistics=statistics, is_done=is_done
            )
        listing, tree, loss = self.scorer.with_formula(population.listing(leader))
        measure = previous.progress_measure - 1 if previous else 0  # a shorter program counts too
        state = LinearState(population, listing, rank, 0)
        return Generation(state, evaluations, self._forest(tree), loss, statistics, measure)

    def _rng(self, generation: int) -> np.random.Generator:
        return generator(self.seed, self.scorer.objective.output, generation)

    def _programs(self, count: int) -> Programs:
        """Allocate packed programs. An instruction that leaves an entry has a size of 2 or more."""
        return empty_programs(count, self.settings.max_size // 2 + 1, constants=1)

    @cached_property
    def _machine(self) -> Machine:
        return Machine.of(self.settings, len(self.scorer.objective.problem.features))

    @property
    def _batch(self) -> int:
        affordable = MOST_VALUES_PER_BATCH // self.scorer.objective.problem.size
        return max(1, min(MOST_FIGHTS_PER_BATCH, affordable, self.settings.population // 4))
