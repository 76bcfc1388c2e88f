"""The search for one output's chromosome."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.engine.deadline import overtime
from gpu_gp.engine.loop import NO_STATISTICS, Generation, Statistics
from gpu_gp.engine.outputs import first_population, is_late
from gpu_gp.engine.stored import Stored, require
from gpu_gp.methods.gep.scoring import Champion, Scorer, Scores
from gpu_gp.methods.gep.settings import GepSettings
from gpu_gp.methods.gep.variation import Breeder
from gpu_gp.native.compiler import compiled
from gpu_gp.native.streams import Stream, draw_key, generator, new_stream, restart, uniform
from gpu_gp.operators.tournament import tournament
from gpu_gp.problems.features import Numbers
from gpu_gp.programs.karva import CONSTANTS_PER_GENE, QUESTION, Chromosome, Chromosomes
from gpu_gp.programs.tokens import FIRST_LEAF
from gpu_gp.programs.tree import Forest
from gpu_gp.records import Record

KEY_STEP = 0x2545F4914F6CDD1D  # from one generation's key to the next; any large odd number


class GepState(NamedTuple):
    chromosomes: Chromosomes
    scores: Scores
    record: float  # the lowest cost since the last start
    stalled: int  # generations since that fell
    best: Champion
    idle: int  # generations since that was found


@dataclass
class GepSearch:
    """Evolves one output's chromosomes, with elitism and a fresh start when they stall."""

    name: str  # of the output
    output: int
    settings: GepSettings
    breeder: Breeder
    scorer: Scorer
    start_from: Chromosomes | None
    seed: int

    form = "population of chromosomes 1"

    def start(self) -> Generation[GepState]:
        count = first_population(self.settings.population, self.output)
        chromosomes = self.breeder.first(self._key(0), count)
        if self.start_from:
            chromosomes.genes[:1], chromosomes.constants[:1] = self.start_from[:2]
        elif is_late(self.output) and (best := self.scorer.constant(chromosomes.only(0))):
            unscored = Scores(np.full(count, np.inf), np.zeros(count), np.zeros(count, np.int32))
            state = GepState(chromosomes, unscored, np.inf, 0, best, 0)
            return Generation(state, 0, self._forest(best), best.loss, NO_STATISTICS)
        return self._scored(chromosomes, None, np.inf, 0)

    def step(self, previous: Generation[GepState], number: int) -> Generation[GepState]:
        (parents, scores, record, stalled, *_), settings = previous.search_state, self.settings
        if stalled == settings.restart_after:
            return self._scored(self.breeder.first(self._key(number)), previous, np.inf, 0)
        picks, key = np.empty(settings.population, np.intp), self._key(number)
        entrants = settings.tournament_size if settings.selection == "tournament" else 0
        _pick(scores.costs, scores.fitness.cumsum(dtype=float), entrants, key, new_stream(), picks)
        return self._scored(self.breeder.children(parents, picks, key), previous, record, stalled)

    def finish(self, last: Generation[GepState]) -> list[Champion]:
        with overtime():
            if is_late(self.output):
                return [last.search_state.best]
        return [self.scorer.polished(last.search_state.best)]

    def stored(self, state: GepState) -> Record:
        (genes, constants, _), (costs, fitness, sizes), record, stalled, best, idle = state
        strand, _, weights = best.chromosome
        champion = {"genes": strand.genes, "constants": strand.constants, "weights": weights}
        return {
            "genes": genes,
            "constants": constants,
            "costs": costs,
            "fitness": fitness,
            "sizes": sizes,
            "record": record,
            "stalled": stalled,
            "idle": idle,
            "best": champion | {"tree": [best.tree.tokens], "loss": best.loss, "cost": best.cost},
        }

    def restored(self, stored: Stored) -> GepState:
        count, part = self.settings.population, stored.part("best")
        scores = Scores(
            stored.array("costs", np.float64, count),
            stored.array("fitness", stored["fitness"].dtype, count),
            stored.array("sizes", np.int32, count, least=0),
        )
        linking = stored.vocabulary.functions[self.settings.linking]
        chromosome = Chromosome(self._restored_genes(part, 1), linking, tuple(part["weights"]))
        best = Champion(chromosome, part.trees("tree")[0], part["loss"], part["cost"])
        record, stalled, idle = stored["record"], stored["stalled"], stored["idle"]
        return GepState(self._restored_genes(stored, count), scores, record, stalled, best, idle)

    def _restored_genes(self, stored: Stored, count: int) -> Chromosomes:
        settings, length = self.settings, self.breeder.length
        genes = stored.array("genes", np.uint16, count, settings.genes, self.breeder.width)
        symbols, digits = genes[..., :length], genes[..., length:]
        symbols = np.where(symbols == QUESTION, symbols, stored.table[symbols])
        require(np.isin(symbols, self.breeder.symbols).all())
        require((digits < CONSTANTS_PER_GENE).all())
        require((symbols[..., settings.head_length :] >= FIRST_LEAF).all())
        per_gene = CONSTANTS_PER_GENE if settings.constants else 0
        constants = stored.array("constants", np.float64, count, settings.genes, per_gene)
        return Chromosomes(np.concatenate([symbols, digits], axis=2), constants, length)

    def _key(self, number: int) -> int:
        """Return a generation's random key. Making a generator would outlast a small generation."""
        return (self._first_key + number * KEY_STEP) % 2**63

    @cached_property
    def _first_key(self) -> int:
        return draw_key(generator(self.seed, self.output))

    def _forest(self, best: Champion) -> Forest:
        return Forest((self.name,), (best.tree,))

    def _scored(
        self,
        chromosomes: Chromosomes,
        previous: Generation[GepState] | None,
        record: float,
        stalled: int,
    ) -> Generation[GepState]:
        """Score a population, and keep the previous champion unless the new one is better."""
        scores, least = self.scorer.scores(chromosomes), self.scorer.least_progress
        if self.settings.max_nodes:
            is_large = scores.sizes > self.settings.max_nodes
            scores.costs[is_large], scores.fitness[is_large] = np.inf, 0
        cost = float(scores.costs[leader := int(scores.costs.argmin())])
        record, stalled = (cost, 0) if cost < record - least else (record, stalled + 1)
        statistics, count = Statistics.of(scores.costs, scores.sizes), len(scores.costs)
        best, idle = None, 0
        if not previous or cost < previous.progress_measure - least:
            best = self.scorer.champion(chromosomes, scores, leader)
        if previous and not (best and best.cost < previous.progress_measure - least):
            best, idle = previous.search_state.best, previous.search_state.idle + 1
        assert best
        forest = previous.best if previous and idle else self._forest(best)
        state = GepState(chromosomes, scores, record, stalled, best, idle)
        is_done = self.scorer.is_perfect(best, idle)
        return Generation(state, count, forest, best.loss, statistics, best.cost, is_done)


@compiled
def _pick(
    costs: Numbers, wheel: Numbers, entrants: int, key: int, stream: Stream, picks: NDArray[np.intp]
) -> None:
    """Pick the elite and then the parents: by tournament, or with no `entrants` by roulette.

    Of several best chromosomes the elite is the last, so that it can drift.
    """
    restart(stream, key, -1)
    picks[0] = 0
    for row in range(len(costs)):
        if costs[row] <= costs[picks[0]]:
            picks[0] = row
    for at in range(1, len(picks)):
        picks[at] = tournament(stream, costs, max(entrants, 1))  # of one, if all fitness is 0
        if not entrants and wheel[-1] > 0:
            spun, low, high = uniform(stream) * wheel[-1], 0, len(wheel) - 1
            while low < high:
                middle = (low + high) // 2
                low, high = (low, middle) if spun < wheel[middle] else (middle + 1, high)
            picks[at] = low
