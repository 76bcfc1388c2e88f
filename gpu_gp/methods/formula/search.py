"""The search for one formula. Islands, one for each link, take turns and feed one front."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from gpu_gp.backends.base import Backend
from gpu_gp.engine.deadline import is_overdue
from gpu_gp.engine.loop import Finalist, Generation
from gpu_gp.methods.formula import turns
from gpu_gp.methods.formula.finishing import finish
from gpu_gp.methods.formula.fitting import Fitter
from gpu_gp.methods.formula.front import Candidate, Front
from gpu_gp.methods.formula.island import CLEAN, Breeder, Island
from gpu_gp.methods.formula.judge import Judge
from gpu_gp.methods.formula.linear import linear_fits
from gpu_gp.methods.formula.links import IDENTITY, OTHER_LINKS
from gpu_gp.methods.formula.pruning import pruned
from gpu_gp.methods.formula.samples import Samples
from gpu_gp.methods.formula.sums import MOST_TERMS, Sum, Sums
from gpu_gp.methods.formula.turns import TURN
from gpu_gp.methods.scoring import Objective
from gpu_gp.methods.tree.grammar import Grammar
from gpu_gp.methods.tree.settings import TreeSettings
from gpu_gp.native.streams import generator
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.circuit import Circuit
from gpu_gp.programs.computing import compute
from gpu_gp.programs.tokens import FIRST_LEAF, FIRST_NUMBER, number_token
from gpu_gp.programs.tree import Tree

FIRST_ROWS, FIRST_CLASS_ROWS = 256, 1024
NEARLY_EXACT = 1e-9  # of the variance: float32 has little more to tell
OPENING = 8 * TURN  # generations in which no island leads
PARTING = range(2**32, 2**32 + 6 * TURN)  # generations that look for a neater exact fit


class Memory(NamedTuple):
    islands: tuple[Island, ...]
    current: int
    front: Front


@dataclass
class FormulaSearch:
    """The search for one output of a problem."""

    problem: NumericProblem
    output: int
    settings: TreeSettings
    start_from: Tree | None
    backend: Backend
    threads: int
    seed: int

    @cached_property
    def judge(self) -> Judge:
        samples = Samples(Objective.of(self.settings.loss, self.problem, self.output))
        fitter = Fitter(self.problem.vocabulary, self.backend, self.threads)
        grammar = Grammar.of(self.settings, self.problem)
        return Judge(samples, fitter, grammar, self.settings.function_names)

    @cached_property
    def breeders(self) -> list[Breeder]:
        samples, settings = self.judge.samples, self.settings
        is_plain = not any(map(callable, (settings.loss, settings.selection, settings.mutation)))
        others = OTHER_LINKS if is_plain and not samples.is_class else ()
        links = [
            IDENTITY,
            *(link for link in others if link.suits(samples.targets, self.judge.functions)),
        ]
        return [Breeder(link, self.judge, settings) for link in links]

    @cached_property
    def _precision(self) -> str:
        return self.settings.precision or self.problem.precision

    def start(self) -> Generation[Memory]:
        judge, samples = self.judge, self.judge.samples
        rows = FIRST_CLASS_ROWS if samples.is_class else FIRST_ROWS
        rows = samples.size if judge.objective.own else min(samples.size, rows)
        islands = [Island(rows, self._precision)] * len(self.breeders)
        zero = [judge.tree([number_token(0.0)])]
        found = judge.candidates(zero + judge.refitted(zero, samples.all_rows, 20))
        for fit, freedom in linear_fits(samples):
            price = judge.occam.linear_price(len(fit.terms), freedom)
            found += judge.candidates(judge.simplified([judge.tree(fit.tokens())]), price=price)
        if self.start_from:
            found += judge.candidates([self.start_from])
            if len((start := Sum.of(self.start_from.tokens)).terms) <= MOST_TERMS:
                islands[0] = self.breeders[0].refitted(islands[0], Sums.of([start]))
        return self._advance(Memory(tuple(islands), 0, Front().admitting(found)), 0)

    def step(self, previous: Generation[Memory], number: int) -> Generation[Memory]:
        return self._advance(previous.memory, number)

    def finish(self, last: Generation[Memory]) -> list[list[Finalist]]:
        memory = last.memory
        for number in PARTING:
            choice = memory.front.choice
            inputs = [token for token in choice.tree.tokens if FIRST_LEAF <= token < FIRST_NUMBER]
            is_neat = len(set(inputs)) == len(inputs)
            if is_neat or choice.loss > self.judge.objective.least or is_overdue():
                break
            memory = self._advance(memory, number).memory
        islands, current, front = memory
        front = front.admitting(self._harvest(islands[current], current, front.choice)[1])
        return [finish(front, self.judge, generator(self.seed, self.output))]

    def _advance(self, memory: Memory, number: int) -> Generation[Memory]:
        (islands, current, front), rng = memory, generator(self.seed, self.output, number)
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
        island, ends_turn = (
            turns.noting_headway(breeder, island, is_clean),
            (number + 1) % TURN == 0,
        )
        if ends_turn or turns_exact or number < TURN:
            island, found = self._harvest(island, current, front.choice)
            front = front.admitting(found)
        if ends_turn:
            island = turns.renewed(breeder, island, is_clean, self._precision)
        islands = (*islands[:current], island, *islands[current + 1 :])
        if ends_turn:
            leader = None if is_clean or number < OPENING else front.choice.link
            islands, current = turns.next_turn(self.breeders, islands, leader)
        best = Circuit((self.problem.outputs[self.output],), (front.choice.tree,))
        return Generation(
            Memory(islands, current, front), evaluations, best, front.choice.loss, statistics
        )

    def _harvest(
        self, island: Island, index: int, choice: Candidate
    ) -> tuple[Island, list[Candidate]]:
        """Candidates from those of the pool's front that are new."""
        judge, breeder, pool = self.judge, self.breeders[index], island.pool
        leaders, first_row = pool.front(), judge.samples.features[:, :1]
        new = [at for at in leaders.tolist() if pool.losses[at] not in island.seen]

        def is_negative(tokens: tuple[int, ...]) -> bool:
            return bool(compute(judge.tree(tokens), first_row, 1) < 0)

        formulas = (x for at in new for x in breeder.link.formulas(pool.sums.one(at), is_negative))
        trees = judge.simplified([judge.tree(tokens) for tokens in dict.fromkeys(formulas)])
        if index or island.is_nearly_exact:
            trees += judge.simplified(
                judge.refitted(trees, judge.quick_rows, 3 + 9 * island.is_nearly_exact)
            )
        found = judge.candidates(trees, index)
        if island.is_nearly_exact and found:
            best = min(found, key=lambda each: each.score)
            if best.score < choice.score or best.loss <= judge.objective.least:
                found += pruned(best, judge)
        return replace(island, seen=frozenset(pool.losses[leaders].tolist())), found
