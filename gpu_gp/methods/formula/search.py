"""The search for one formula. Islands, one for each link, take turns and feed one front."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Finalist, Generation
from gpu_gp.methods.formula.finishing import finish
from gpu_gp.methods.formula.fitting import Fitter
from gpu_gp.methods.formula.front import Candidate, Front
from gpu_gp.methods.formula.island import CLEAN, Breeder, Island
from gpu_gp.methods.formula.judge import Judge
from gpu_gp.methods.formula.linear import linear_fits
from gpu_gp.methods.formula.links import IDENTITY, OTHER_LINKS
from gpu_gp.methods.formula.pool import Pool
from gpu_gp.methods.formula.pruning import pruned
from gpu_gp.methods.formula.samples import Samples
from gpu_gp.methods.formula.sums import MOST_TERMS, Sum, Sums
from gpu_gp.methods.scoring import Objective
from gpu_gp.methods.tree.grammar import Grammar
from gpu_gp.methods.tree.settings import TreeSettings
from gpu_gp.native.streams import generator
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.circuit import Circuit
from gpu_gp.programs.computing import compute
from gpu_gp.programs.tokens import number_token
from gpu_gp.programs.tree import Tree

TURN = 8  # generations
FIRST_ROWS, FIRST_CLASS_ROWS, AMPLE_ROWS = 256, 1024, 4096
NEARLY_EXACT = 1e-9  # of the variance: float32 has little more to tell
CLEAN_SIZES = 44, 64, 36, 52, 256  # by epoch: without noise, size has no bound of its own
PATIENCE, CLEAN_PATIENCE = 40, 12  # idle generations before a restart
CLEAN_HEADWAY = 0.05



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
        objective = Objective.of(self.settings.loss, self.problem, self.output)
        samples = Samples(self.problem, self.output, objective)
        fitter = Fitter(self.problem.vocabulary, self.backend, self.threads)
        return Judge(
            samples, objective, fitter, Grammar.of(self.settings, self.problem), self._names
        )

    @property
    def _names(self) -> tuple[str, ...]:
        return self.settings.function_names

    @cached_property
    def breeders(self) -> list[Breeder]:
        samples, settings = self.judge.samples, self.settings
        is_plain = not any(map(callable, (settings.loss, settings.selection, settings.mutation)))
        others = OTHER_LINKS if is_plain and not samples.is_class else ()
        links = [IDENTITY, *(link for link in others if link.suits(samples.targets, self._names))]
        return [Breeder(link, self.judge, settings) for link in links]

    def start(self) -> Generation[Memory]:
        judge, samples = self.judge, self.judge.samples
        rows = FIRST_CLASS_ROWS if samples.is_class else FIRST_ROWS
        rows = samples.size if judge.objective.own else min(samples.size, rows)
        islands = [Island(rows, self.settings.precision or self.problem.precision)] * len(
            self.breeders
        )
        zero = [judge.tree([number_token(0.0)])]
        found = judge.candidates(
            zero + judge.simplified(judge.refitted(zero, samples.all_rows, 20))
        )
        starts = [Sum(0.0, [])]
        for fit, freedom in linear_fits(samples):
            price = freedom * judge.occam.crowding(freedom)
            found += judge.candidates([judge.tree(fit.tokens())], price=price)
        if self.start_from:
            found += judge.candidates([self.start_from])
            starts += [
                each for each in [Sum.of(self.start_from.tokens)] if len(each.terms) <= MOST_TERMS
            ]
            islands[0] = self.breeders[0].refitted(islands[0], Sums.of(starts))
        return self._advance(Memory(tuple(islands), 0, Front().admitting(found)), 0)

    def step(self, previous: Generation[Memory], number: int) -> Generation[Memory]:
        return self._advance(previous.memory, number)

    def finish(self, last: Generation[Memory]) -> list[list[Finalist]]:
        islands, current, front = last.memory
        front = front.admitting(self._harvest(islands[current], current, front.choice)[1])
        return [finish(front, self.judge, generator(self.seed, self.output))]

    def _advance(self, memory: Memory, number: int) -> Generation[Memory]:
        (islands, current, front), rng = memory, generator(self.seed, self.output, number)
        breeder, island = self.breeders[current], islands[current]
        is_clean = min(map(Breeder.unexplained, self.breeders, islands)) < CLEAN
        largest = breeder.largest(island)
        if is_clean:
            largest = min(largest, CLEAN_SIZES[island.epoch % len(CLEAN_SIZES)])
        island, evaluations, statistics = breeder.advance(island, largest, rng)
        is_nearly_exact = breeder.unexplained(island) < NEARLY_EXACT
        if is_nearly_exact and island.precision == "float32" and not self.settings.precision:
            island = breeder.refitted(replace(island, precision="float64"), island.pool.sums)
        island = self._noting_headway(breeder, island, is_clean)
        ends_turn = number % TURN == TURN - 1
        if ends_turn or is_nearly_exact or number < TURN:
            island, found = self._harvest(island, current, front.choice)
            front = front.admitting(found)
        if ends_turn:
            island = self._renewed(breeder, island, is_clean)
        islands = (*islands[:current], island, *islands[current + 1 :])
        if ends_turn:
            islands, current = self._next_turn(islands, front.choice.link, is_clean or number < 64)
        best = Circuit((self.problem.outputs[self.output],), (front.choice.tree,))
        memory = Memory(islands, current, front)
        return Generation(memory, evaluations, best, front.choice.loss, statistics)

    def _noting_headway(self, breeder: Breeder, island: Island, is_clean: bool) -> Island:
        """In nats, or without noise in nats a row."""
        standing = float(breeder.scores(island).min())
        needed = CLEAN_HEADWAY * breeder.occam(island).worth if is_clean else 0.5
        if standing < island.mark - needed:
            return replace(island, mark=standing, idle=0)
        return replace(island, idle=island.idle + 1)

    def _renewed(self, breeder: Breeder, island: Island, is_clean: bool) -> Island:
        """Noise calls for more rows. With all of them, or no noise, an idle island starts over."""
        is_idle = island.idle >= (CLEAN_PATIENCE if is_clean else PATIENCE)
        size = self.judge.samples.size
        wants_rows = is_idle and island.epoch % len(CLEAN_SIZES) == len(CLEAN_SIZES) - 1
        if not is_clean:
            wants_rows = island.idle >= (2 if island.rows < AMPLE_ROWS else PATIENCE // 4)
        if island.rows < size and wants_rows and not is_clean:
            rows = size if size < 3 * island.rows else 2 * island.rows
            return breeder.refitted(replace(island, rows=rows), island.pool.sums)
        if is_idle:
            return replace(island, pool=Pool.bare(), epoch=island.epoch + 1, mark=np.inf, idle=0)
        return island

    def _next_turn(
        self, islands: tuple[Island, ...], leader: int, is_open: bool
    ) -> tuple[tuple[Island, ...], int]:
        """Each island earns its share, and the richest goes next."""
        shares = np.array([x.link.share if is_open else x.link.share / 8 for x in self.breeders])
        if not is_open:
            shares[0] += 0.5
            shares[leader] += 0.4
        credits = np.array([island.credit for island in islands]) + shares / shares.sum()
        credits[current := int(credits.argmax())] -= 1
        pairs = zip(islands, credits.tolist(), strict=True)
        return tuple(replace(island, credit=credit) for island, credit in pairs), current

    def _harvest(self, island: Island, index: int, choice: Candidate) -> tuple[Island, list[Candidate]]:
        """Candidates from those of the pool's front that are new."""
        judge, breeder, pool = self.judge, self.breeders[index], island.pool
        leaders, first_row = pool.front(), judge.samples.features[:, :1]
        new = [at for at in leaders.tolist() if pool.losses[at] not in island.seen]

        def is_negative(tokens: tuple[int, ...]) -> bool:
            return bool(compute(judge.tree(tokens), first_row, 1) < 0)

        formulas = (x for at in new for x in breeder.link.formulas(pool.sums.one(at), is_negative))
        trees = judge.simplified([judge.tree(tokens) for tokens in dict.fromkeys(formulas)])
        is_nearly_exact = breeder.unexplained(island) < NEARLY_EXACT
        if index or is_nearly_exact:
            trees += judge.simplified(
                judge.refitted(trees, judge.quick_rows, 3 + 9 * is_nearly_exact)
            )
        found = judge.candidates(trees, index)
        if is_nearly_exact and found:
            best = min(found, key=lambda each: each.score)
            if best.score < choice.score:
                found += pruned(best, judge)
        return replace(island, seen=frozenset(pool.losses[leaders].tolist())), found
