"""The search for one formula. Islands, one for each link, take turns and feed one front."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from gpu_gp.engine.deadline import is_overdue, overtime
from gpu_gp.engine.loop import Finalist, Generation
from gpu_gp.engine.progress import NO_STATISTICS
from gpu_gp.errors import InputError
from gpu_gp.methods.each_output import is_late
from gpu_gp.methods.formula import turns
from gpu_gp.methods.formula.finishing import finish
from gpu_gp.methods.formula.fitting import Fitter
from gpu_gp.methods.formula.front import Candidate, Front
from gpu_gp.methods.formula.harvest import harvest
from gpu_gp.methods.formula.island import CLEAN, Breeder, Island
from gpu_gp.methods.formula.judge import Judge
from gpu_gp.methods.formula.links import IDENTITY, OTHER_LINKS
from gpu_gp.methods.formula.samples import Samples
from gpu_gp.methods.formula.sums import MOST_TERMS, Sum, Sums
from gpu_gp.methods.formula.turns import TURN
from gpu_gp.methods.scoring import Objective
from gpu_gp.methods.tree.search import OutputSearch
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.tokens import FIRST_LEAF, FIRST_NUMBER, number_token
from gpu_gp.programs.tree import Tree
from gpu_gp.storable import storable

FIRST_ROWS, FIRST_CLASS_ROWS = 256, 1024
NEARLY_EXACT = 1e-9  # of the variance: float32 has little more to tell
OPENING = 8 * TURN  # generations in which no island leads
PARTING = range(2**32, 2**32 + 6 * TURN)  # generations that look for a neater exact fit


@storable("formula search")
class Memory(NamedTuple):
    islands: tuple[Island, ...]
    current: int
    front: Front


class FormulaSearch(OutputSearch[NumericProblem]):
    _baseline: list[Candidate] | None = None

    @cached_property
    def judge(self) -> Judge:
        return self.judge_of(self.problem)

    def judge_of(self, problem: NumericProblem) -> Judge:
        samples = Samples(Objective.of(self.settings.loss, problem, self.output))
        fitter = Fitter(problem.vocabulary, self.backend, self.threads)
        return Judge(samples, fitter, self.grammar, self.settings.function_names)

    @cached_property
    def breeders(self) -> list[Breeder]:
        samples, settings = self.judge.samples, self.settings
        is_plain = not any(map(callable, (settings.loss, settings.selection, settings.mutation)))
        others = OTHER_LINKS if is_plain and not samples.is_class else ()
        links = [
            IDENTITY,
            *(link for link in others if link.suits(samples.targets, self.judge.functions)),
        ]
        return [Breeder(*pair, self.judge, settings) for pair in enumerate(links)]

    @cached_property
    def _precision(self) -> str:
        return self.settings.precision or self.problem.precision

    def fit_baseline(self) -> list[Candidate]:
        """Fit a constant and linear models, and score the formula to start from."""
        if self._baseline is None:
            self._baseline = self.judge.plain_fits()
            if self.start_from:
                self._baseline += self.judge.candidates([self.start_from])
        return self._baseline

    def start(self) -> Generation[Memory]:
        if is_late(self.output):
            return self._unbred()
        judge, samples = self.judge, self.judge.samples
        rows = FIRST_CLASS_ROWS if samples.is_class else FIRST_ROWS
        rows = samples.size if judge.objective.own else min(samples.size, rows)
        islands = [Island(rows, self._precision)] * len(self.breeders)
        found = self.fit_baseline()
        if self.start_from and len((start := Sum.of(self.start_from.tokens)).terms) <= MOST_TERMS:
            islands[0] = self.breeders[0].refitted(islands[0], Sums.of([start]))
        if not found:
            raise InputError("loss is not finite for a constant or for a linear fit")
        return self._advance(Memory(tuple(islands), 0, Front().admitting(found)), 0)

    def step(self, previous: Generation[Memory], number: int) -> Generation[Memory]:
        return self._advance(previous.memory, number)

    def finish(self, last: Generation[Memory]) -> list[list[Finalist]]:
        memory = last.memory
        with overtime():
            if not memory.front or is_late(self.output):
                return [[Finalist(last.best.trees[0], last.loss)]]
        for number in PARTING if memory.islands else ():
            choice = memory.front.choice
            inputs = [token for token in choice.tree.tokens if FIRST_LEAF <= token < FIRST_NUMBER]
            is_neat = len(set(inputs)) == len(inputs)
            if is_neat or choice.loss > self.judge.objective.least or is_overdue():
                break
            memory = self._advance(memory, number).memory
        islands, current, front = memory
        if islands:
            _, found = harvest(self.breeders[current], islands[current], front.choice)
            front = front.admitting(found)
        return [finish(front, self.judge, self.rng(PARTING.stop))]

    def _unbred(self) -> Generation[Memory]:
        """Make do for a class that time did not reach: with its baseline, or else its log-odds."""
        if front := Front().admitting(self._baseline or []):
            tree, loss = front.choice.tree, front.choice.loss
        else:
            objective = Objective.of(self.settings.loss, self.problem, self.output)
            prior = Tree((number_token(objective.prior_log_odds()),), self.problem.vocabulary)
            loss = objective.of_tree(tree := self.start_from or prior)
        return Generation(Memory((), 0, front), 0, self.circuit(tree), loss, NO_STATISTICS)

    def _advance(self, memory: Memory, number: int) -> Generation[Memory]:
        (islands, current, front), rng = memory, self.rng(number)
        breeder, island = self.breeders[current], islands[current]
        is_clean = min(map(Breeder.unexplained, self.breeders, islands)) < CLEAN
        is_clean |= self.breeders[0].share_of_variance(front.choice.loss) < CLEAN
        largest = turns.largest(breeder, island, is_clean)
        island, evaluations, statistics = breeder.advance(island, largest, rng)
        turns_exact = breeder.unexplained(island) < NEARLY_EXACT and not island.is_nearly_exact
        if turns_exact:
            precision = self.settings.precision or "float64"
            island = replace(island, precision=precision, is_nearly_exact=True)
            island = breeder.refitted(island, island.pool.sums)
        island = turns.noting_headway(breeder, island, is_clean)
        ends_turn = (number + 1) % TURN == 0
        if ends_turn or turns_exact or number < TURN:
            island, found = harvest(breeder, island, front.choice)
            front = front.admitting(found)
        if ends_turn:
            island = turns.renewed(breeder, island, is_clean, self._precision)
        islands = (*islands[:current], island, *islands[current + 1 :])
        if ends_turn:
            leader = None if is_clean or number < OPENING else front.choice.link
            islands, current = turns.next_turn(self.breeders, islands, leader)
        best = self.circuit(front.choice.tree)
        return Generation(
            Memory(islands, current, front), evaluations, best, front.choice.loss, statistics
        )
