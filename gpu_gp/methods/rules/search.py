"""The search for one output's rules. A generation breeds in rounds, then compacts what it has."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.base import Backend
from gpu_gp.engine.deadline import is_overdue
from gpu_gp.engine.loop import Generation
from gpu_gp.engine.progress import NO_STATISTICS, Statistics
from gpu_gp.methods.rules.breeding import Stock, breed
from gpu_gp.methods.rules.coding import UNUSED, prices_given
from gpu_gp.methods.rules.compaction import compacted, no_rules
from gpu_gp.methods.rules.finishing import is_luck, polished, spelled_out
from gpu_gp.methods.rules.goal import Goal, RuleSet
from gpu_gp.methods.rules.niches import CAUTION, Niches, Pool, Tastes
from gpu_gp.methods.rules.settings import RuleSettings
from gpu_gp.native.streams import draw_key, generator
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import Problem
from gpu_gp.programs.circuit import Circuit
from gpu_gp.programs.rules import Rules, circuit_of
from gpu_gp.storable import storable

LEAST_ROUND, MOST_ROUND, ROUNDS = 2**12, 2**16, 16
LEAST_POPULATION, MOST_POPULATION, RULES_A_PAIR = 2**15, 2**18, 4
FIRST_RULES_A_PAIR, MOST_FIRST_RULES, MOST_FIRST_WORDS = 16, 2**25, 2**29
EAGER, IDLE_INTERVAL = 3, 5  # compaction is dear, so after these idle generations it is rarer
SPECIFIC_RATE = 0.5  # on a complete table, where even a row unlike all others needs its rule
SETTLING = 10  # idle generations after which a perfect set is taken to be small enough
LITTLE, GROWTH, MOST_GROWTH = 0.05, 1.25, 16
LEAST_PROGRESS, LEAST_RELATIVE_PROGRESS = 0.5, 2e-3  # in nats, and as a share


@storable("rule search")
class Memory(NamedTuple):
    niches: Niches
    best: RuleSet
    idle: int  # generations since the last progress


@dataclass
class RuleSearch:
    problem: Problem
    goal: Goal
    settings: RuleSettings
    backend: Backend
    seed: int

    def start(self) -> Generation[Memory]:
        """Covering alone, and enough of it to try each pair of attributes several times."""
        goal, best = self.goal, self._no_rules
        memory = Memory(Niches.empty(goal.truth, goal.totals, goal.width), best, 0)
        nothing = Generation(memory, 0, self._circuit(best), best.loss, NO_STATISTICS, best.cost)
        affordable = min(MOST_FIRST_WORDS // len(goal.care), MOST_FIRST_RULES)
        wanted = min(FIRST_RULES_A_PAIR * self._pairs, affordable // len(self.problem.outputs))
        return self._generation(nothing, 0, max(wanted, LEAST_ROUND), 1.0)

    def step(self, previous: Generation[Memory], number: int) -> Generation[Memory]:
        """Generations grow while next to nothing is explained: a faint signal takes longer."""
        usual = min(max(RULES_A_PAIR * self._pairs, LEAST_POPULATION), MOST_POPULATION)
        count = max(usual // len(self.problem.outputs), 2 * LEAST_ROUND)
        if previous.memory.best.cost > (1 - LITTLE) * self._no_rules.cost:
            grown = count * min(GROWTH ** min(number, 100), MOST_GROWTH)
            count = min(int(grown), 2 * MOST_POPULATION)
        return self._generation(previous, number, count, self.settings.covering_rate)

    def finish(self, last: Generation[Memory]) -> list[Rules]:
        goal, best = self.goal, last.memory.best
        if isinstance(self.problem, NumericProblem):
            return [polished(spelled_out(goal, best), self.problem, goal.output)]
        return [spelled_out(goal, self._no_rules if is_luck(goal, best, self._no_rules) else best)]

    @cached_property
    def _no_rules(self) -> RuleSet:
        return no_rules(self.goal)

    @property
    def _pairs(self) -> int:
        return len(self.goal.examples.menu.priors) ** 2 // 2

    def _generation(
        self, previous: Generation[Memory], number: int, usual: int, covering_rate: float
    ) -> Generation[Memory]:
        goal, (niches, best, idle) = self.goal, previous.memory
        if not len(goal.rows) or is_overdue():
            return previous._replace(evaluations=0, is_done=not len(goal.rows))
        count, bred = self.settings.population or usual, 0
        a_round = min(max(count // ROUNDS, LEAST_ROUND), MOST_ROUND)
        rng, prices = (
            generator(self.seed, goal.output, number),
            prices_given(best.genomes, goal.examples.menu),
        )
        tastes = Tastes(prices, goal.shares, CAUTION * goal.nat)
        while bred < count and not (bred and is_overdue()):
            # Empty niches take any rule, at a cost in rows, so the first rounds are small.
            size = min(count - bred, a_round if number else min(max(bred, 256), a_round))
            niches = self._round(niches, tastes, size, covering_rate, rng)
            bred += size
        is_due = idle < EAGER or (idle + 1) % IDLE_INTERVAL == 0
        is_due = is_due and not (number and is_overdue())
        found = compacted(goal, best, niches, tastes, rng) if is_due else best
        standing = previous.standing
        at_stake = 0 if goal.examples.is_complete else min(standing, self._no_rules.cost - standing)
        is_progress = abs(found.cost - standing) > max(
            LEAST_PROGRESS * goal.nat, LEAST_RELATIVE_PROGRESS * at_stake
        )
        idle = 0 if is_progress else idle + 1
        return Generation(
            Memory(niches, found, idle),
            bred,
            previous.best if found is best else self._circuit(found),
            found.loss,
            _statistics(niches.pool),
            found.cost if is_progress else standing,
            is_done=(found.is_exact or found.loss == 0) and idle >= SETTLING,
        )

    def _round(
        self,
        niches: Niches,
        tastes: Tastes,
        size: int,
        covering_rate: float,
        rng: np.random.Generator,
    ) -> Niches:
        goal, cases, menu = self.goal, self.goal.examples.cases, self.goal.examples.menu
        stock = Stock(
            leaves=cases.leaves,
            starts=menu.starts,
            attribute_of=menu.attribute_of,
            lottery=menu.lottery,
            genomes=niches.pool.genomes,
            owners=niches.owners,
            rows=goal.rows,
            covering_rate=covering_rate,
            specific_rate=SPECIFIC_RATE * goal.examples.is_complete,
            crossover_rate=self.settings.crossover_rate,
        )
        rows = self._rows_to_breed_for(niches, size, rng)
        genomes, programs = breed(stock, rows, goal.output, draw_key(rng), goal.threads)
        children = Pool(genomes, goal.truth[rows], self.backend.matches(programs, cases))
        return niches.contested(children, rows, tastes, cases.leaves, goal.classes, goal.threads)

    def _rows_to_breed_for(
        self, niches: Niches, size: int, rng: np.random.Generator
    ) -> NDArray[np.intp]:
        """Half at random. For the others each rule is as likely, however few rows it owns."""
        every = self.goal.rows
        rows = every[rng.integers(len(every), size=size)]
        owned = niches.a_row_of_each_rule(every, int(rng.integers(len(every))))
        rows[: size // 2] = owned[rng.integers(len(owned), size=size // 2)]
        return rows

    def _circuit(self, found: RuleSet) -> Circuit:
        name = self.problem.outputs[self.goal.output]
        return circuit_of([spelled_out(self.goal, found)], [name], self.problem.vocabulary)


def _statistics(pool: Pool) -> Statistics:
    """Of the niches' rules: the share of its rows that each gets wrong, and its conditions."""
    misses = pool.counts[np.arange(len(pool.says)), 1 - pool.says]
    return Statistics.of(misses / pool.counts.sum(axis=1), (pool.genomes != UNUSED).sum(axis=1))
