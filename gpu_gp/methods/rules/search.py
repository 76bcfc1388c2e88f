"""The search for one output's rules. A generation breeds in rounds, then compacts what it has."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.engine.deadline import is_overdue
from gpu_gp.engine.loop import NO_STATISTICS, Generation, Statistics
from gpu_gp.engine.outputs import is_late
from gpu_gp.engine.stored import Stored, require
from gpu_gp.methods.rules.breeding import BreedingInputs, breed
from gpu_gp.methods.rules.conditions import UNUSED, Genomes, as_array, penalties_given, penalty_list
from gpu_gp.methods.rules.finishing import is_luck, polished, spelled_out
from gpu_gp.methods.rules.goal import Goal, RuleSet
from gpu_gp.methods.rules.niches import CAUTION, CRITERIA, STRICT, Criteria, Niches, RulePool
from gpu_gp.methods.rules.ordering import PROMISE, best_list
from gpu_gp.methods.rules.settings import RuleSettings
from gpu_gp.methods.rules.voting import StepwiseRegression
from gpu_gp.native.streams import draw_key, generator
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import BaseProblem
from gpu_gp.programs.rules import Rules, forest_of
from gpu_gp.programs.tree import Forest
from gpu_gp.records import Record

LEAST_CANDIDATES, MOST_CANDIDATES, AMPLE_WORDS = 2**11, 2**14, 2**23
SINGLES_PER_ATTRIBUTE = 40
ROUNDING = 1e-7


def no_rules(goal: Goal) -> RuleSet:
    """Return the set that has only the default."""
    if goal.training.is_vote:
        stepwise = StepwiseRegression(goal)
        return stepwise.prior_vote() if is_late(goal.output) else stepwise.fitted([()], np.zeros(1))
    nobody = RulePool(as_array([], goal.width), np.empty(0, np.uint8), np.empty((0, 2), np.int64))
    return best_list(goal, nobody, np.empty(0))


def compacted(
    goal: Goal, best: RuleSet, niches: Niches, criteria: Criteria, rng: np.random.Generator
) -> RuleSet:
    """Choose the few rules that describe the output in the fewest nats, or keep `best`."""
    pool = _candidates(goal, best, niches, criteria)
    if not goal.training.is_vote:
        return _better(best, best_list(goal, pool, criteria.penalties))
    # Rules with no threshold to misplace may be the whole truth, and a list finds few of those.
    stepwise, table = StepwiseRegression(goal), goal.training.condition_table
    by_condition = np.append(table.is_discrete[table.attribute_of], True)  # the last is for UNUSED
    is_discrete = by_condition[pool.genomes].all(axis=1)
    listed = best_list(goal, pool.only(np.flatnonzero(is_discrete)), criteria.penalties)
    if listed.loss == 0 or listed.cost < best.loss * goal.training.niche_cases.size:
        vote = stepwise.fitted(listed.genomes, np.zeros(len(listed.genomes)))
        is_exact = listed.loss == 0 and stepwise.is_right(vote)
        best = _better(best, vote._replace(cost=listed.cost, is_exact=True) if is_exact else vote)
    if best.is_exact:
        return best
    return stepwise.improved(best, np.vstack([pool.genomes, _singles(goal, rng)]), rng)


def _better(old: RuleSet, new: RuleSet) -> RuleSet:
    is_better = new.is_exact if new.is_exact != old.is_exact else new.cost < old.cost - ROUNDING
    return new if is_better else old


def _singles(goal: Goal, rng: np.random.Generator) -> Genomes:
    """Draw rules of one condition. In a vote a weak one can count, though it wins no niche."""
    condition_table = goal.training.condition_table
    sizes = np.diff(condition_table.starts)[condition_table.attribute_of]
    conditions = np.flatnonzero(rng.random(len(sizes)) * sizes < SINGLES_PER_ATTRIBUTE)
    genomes = np.full((len(conditions), goal.width), UNUSED, np.int32)
    genomes[:, 0] = conditions
    return genomes


def _candidates(goal: Goal, best: RuleSet, niches: Niches, criteria: Criteria) -> RulePool:
    """Return the best set's rules, and those of the niches that could pay their way."""
    genomes, pool = as_array(best.genomes[1:], goal.width), niches.pool
    kept = RulePool(genomes, (best.weights[1:] > 0).view(np.uint8), goal.counts(genomes))
    penalties = penalty_list(pool.genomes, criteria.penalties)
    evidence = criteria.merits(pool, goal.threads)[:, STRICT] + penalties
    needed = PROMISE * goal.list_pruning * penalties
    chosen = np.flatnonzero(((evidence > needed) | goal.training.is_complete) & (penalties > 0))
    owned = np.bincount(niches.owners.ravel(), minlength=len(penalties))
    most = min(max(AMPLE_WORDS // len(goal.care), LEAST_CANDIDATES), MOST_CANDIDATES)
    pool = kept.joined(pool.only(chosen[np.argsort(-owned[chosen], kind="stable")[:most]]))
    return pool.only(pool.distinct())


LEAST_ROUND, MOST_ROUND, ROUNDS = 2**12, 2**16, 16
LEAST_POPULATION, MOST_POPULATION, RULES_PER_PAIR = 2**15, 2**18, 4
FIRST_RULES_PER_PAIR, MOST_FIRST_RULES, MOST_FIRST_WORDS = 16, 2**25, 2**29
EAGER, IDLE_INTERVAL = 3, 5  # compaction is dear, so after these idle generations it is rarer
SPECIFIC_RATE = 0.5  # on a complete table, where even a row unlike all others needs its rule
SETTLING = 10  # idle generations after which a perfect set is taken to be small enough
LITTLE, GROWTH, MOST_GROWTH = 0.05, 1.25, 16
LEAST_PROGRESS, LEAST_RELATIVE_PROGRESS = 0.5, 2e-3  # in nats, and as a share


class RuleState(NamedTuple):
    niches: Niches
    best: RuleSet
    idle: int  # generations since the last progress


@dataclass
class RuleSearch:
    problem: BaseProblem
    goal: Goal
    settings: RuleSettings
    seed: int

    form = "rule search 1"

    def start(self) -> Generation[RuleState]:
        """Breed by covering alone, and enough to try each pair of attributes several times."""
        goal, best = self.goal, self._no_rules
        search_state = RuleState(Niches.empty(goal.truth, goal.totals, goal.width), best, 0)
        nothing = Generation(
            search_state, 0, self._forest(best), best.loss, NO_STATISTICS, best.cost
        )
        affordable = min(MOST_FIRST_WORDS // goal.training.cases.words, MOST_FIRST_RULES)
        wanted = min(FIRST_RULES_PER_PAIR * self._pairs, affordable // len(self.problem.outputs))
        return self._generation(nothing, 0, max(wanted, LEAST_ROUND), 1.0)

    def step(self, previous: Generation[RuleState], number: int) -> Generation[RuleState]:
        """Generations grow while next to nothing is explained: a faint signal takes longer."""
        usual = min(max(RULES_PER_PAIR * self._pairs, LEAST_POPULATION), MOST_POPULATION)
        count = max(usual // len(self.problem.outputs), 2 * LEAST_ROUND)
        if previous.search_state.best.cost > (1 - LITTLE) * self._no_rules.cost:
            grown = count * min(GROWTH ** min(number, 100), MOST_GROWTH)
            count = min(int(grown), 2 * MOST_POPULATION)
        return self._generation(previous, number, count, self.settings.covering_rate)

    def finish(self, last: Generation[RuleState]) -> list[Rules]:
        goal, best = self.goal, last.search_state.best
        if isinstance(self.problem, NumericProblem):
            return [polished(spelled_out(goal, best), self.problem, goal.output, goal.threads)]
        return [spelled_out(goal, self._no_rules if is_luck(goal, best, self._no_rules) else best)]

    def stored(self, state: RuleState) -> Record:
        ((genomes, says, counts), owners), (rules, weights, loss, cost, is_exact), idle = state
        best = {
            "genomes": rules,
            "weights": weights,
            "loss": loss,
            "cost": cost,
            "is_exact": is_exact,
        }
        niches = {"genomes": genomes, "says": says, "counts": counts, "owners": owners}
        return niches | {"best": best, "idle": idle, "counted": self.goal.training.cases.size}

    def restored(self, stored: Stored) -> RuleState:
        goal, best = self.goal, stored.part("best")
        last = len(goal.training.condition_table.conditions) - 1
        genomes = stored.array("genomes", np.int32, None, goal.width, least=UNUSED, most=last)
        rising, count = genomes.view(np.uint32), len(genomes)  # there UNUSED is the largest
        require(count > 1 and ((rising[:, :-1] < rising[:, 1:]) | (genomes[:, 1:] == UNUSED)).all())
        says = stored.array("says", np.uint8, count, most=1)
        counts = stored.array("counts", np.int64, count, 2, least=0)
        owners = stored.array(
            "owners", np.int32, CRITERIA, len(goal.truth), least=0, most=count - 1
        )
        rules = list(map(tuple, best["genomes"]))
        require(all(0 <= condition <= last for rule in rules for condition in rule))
        weights = best.array("weights", np.float64, len(rules))
        found = RuleSet(rules, weights, best["loss"], best["cost"], best["is_exact"])
        if (stored["counted"] or goal.training.niche_cases.size) != goal.training.cases.size:
            # Release 0.1.0 counted only the rows that have a niche.
            counts, found = goal.counts(genomes), StepwiseRegression(goal).fitted(rules, weights)
        return RuleState(Niches(RulePool(genomes, says, counts), owners), found, stored["idle"])

    @cached_property
    def _no_rules(self) -> RuleSet:
        return no_rules(self.goal)

    @property
    def _pairs(self) -> int:
        return len(self.goal.training.condition_table.priors) ** 2 // 2

    def _generation(
        self, previous: Generation[RuleState], number: int, usual: int, covering_rate: float
    ) -> Generation[RuleState]:
        goal, (niches, best, idle) = self.goal, previous.search_state
        if not len(goal.rows) or is_overdue():
            return previous._replace(evaluations=0, is_done=not len(goal.rows))
        count, bred = self.settings.population or usual, 0
        a_round = min(max(count // ROUNDS, LEAST_ROUND), MOST_ROUND)
        rng = generator(self.seed, goal.output, number)
        penalties = penalties_given(best.genomes, goal.training.condition_table)
        criteria = Criteria(penalties, goal.shares, CAUTION * goal.nat)
        while bred < count and not (bred and is_overdue()):
            # Empty niches take any rule, at a cost in rows, so the first rounds are small.
            size = min(count - bred, a_round if number else min(max(bred, 256), a_round))
            niches = self._round(niches, criteria, size, covering_rate, rng)
            bred += size
        is_due = idle < EAGER or (idle + 1) % IDLE_INTERVAL == 0
        is_due = is_due and not (number and is_overdue())
        found = compacted(goal, best, niches, criteria, rng) if is_due else best
        cost = previous.progress_measure
        at_stake = 0 if goal.training.is_complete else min(cost, self._no_rules.cost - cost)
        least = LEAST_RELATIVE_PROGRESS * goal.training.strictness * at_stake
        is_progress = abs(found.cost - cost) > max(LEAST_PROGRESS * goal.nat, least)
        idle = 0 if is_progress else idle + 1
        return Generation(
            RuleState(niches, found, idle),
            bred,
            previous.best if found is best else self._forest(found),
            found.loss,
            _statistics(niches.pool),
            found.cost if is_progress else cost,
            is_done=(found.is_exact or found.loss == 0) and idle >= SETTLING,
        )

    def _round(
        self,
        niches: Niches,
        criteria: Criteria,
        size: int,
        covering_rate: float,
        rng: np.random.Generator,
    ) -> Niches:
        goal, training = self.goal, self.goal.training
        columns, condition_table = training.niche_columns, training.condition_table
        inputs = BreedingInputs(
            columns=columns,
            starts=condition_table.starts,
            attribute_of=condition_table.attribute_of,
            attribute_draws=condition_table.attribute_draws,
            genomes=niches.pool.genomes,
            owners=niches.owners,
            rows=goal.rows,
            covering_rate=covering_rate,
            specific_rate=SPECIFIC_RATE * goal.training.is_complete,
            crossover_rate=self.settings.crossover_rate,
        )
        rows = self._rows_to_breed_for(niches, size, rng)
        genomes, programs = breed(inputs, rows, goal.output, draw_key(rng), goal.threads)
        counts = goal.backend.matches(programs, training.niche_cases)
        children = RulePool(genomes, goal.truth[rows], counts)
        if training.is_thinned:  # count all rows for the hopeful alone
            hoped = children._replace(counts=(counts * goal.rows_per_niche).astype(np.int64))
            *_, hopeful = niches.challenged(hoped, rows, criteria, goal.threads)
            counts = goal.backend.matches(programs.only(hopeful), training.cases)
            children, rows = children.only(hopeful)._replace(counts=counts), rows[hopeful]
        return niches.contested(children, rows, criteria, columns, goal.classes, goal.threads)

    def _rows_to_breed_for(
        self, niches: Niches, size: int, rng: np.random.Generator
    ) -> NDArray[np.intp]:
        """Pick half at random. For the rest each rule is as likely, however few rows it owns."""
        every = self.goal.rows
        rows = every[rng.integers(len(every), size=size)]
        owned = niches.one_row_per_rule(every, int(rng.integers(len(every))))
        rows[: size // 2] = owned[rng.integers(len(owned), size=size // 2)]
        return rows

    def _forest(self, found: RuleSet) -> Forest:
        name = self.problem.outputs[self.goal.output]
        return forest_of([spelled_out(self.goal, found)], [name], self.problem.vocabulary)


def _statistics(pool: RulePool) -> Statistics:
    """Summarise the share of its rows that each rule gets wrong, and its conditions."""
    misses = pool.counts[np.arange(len(pool.says)), 1 - pool.says]
    return Statistics.of(misses / pool.counts.sum(axis=1), (pool.genomes != UNUSED).sum(axis=1))
