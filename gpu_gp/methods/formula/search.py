"""The search for one formula. Islands, one for each target transform, take turns to feed a front.

Whose turn it is, and when an island takes more rows or starts over, follows from counts and losses.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpu_gp.engine.deadline import is_overdue, overtime
from gpu_gp.engine.loop import NO_STATISTICS, Finalist, Generation
from gpu_gp.engine.outputs import is_late
from gpu_gp.engine.stored import Stored, require
from gpu_gp.errors import InputError
from gpu_gp.fitting.fitter import Fitter
from gpu_gp.fitting.objective import Objective
from gpu_gp.fitting.samples import IDENTITY, OTHER_TRANSFORMS, Samples
from gpu_gp.fitting.sums import MOST_TERMS, Sum, Sums
from gpu_gp.methods.base import OutputSearch
from gpu_gp.methods.formula.candidates import Candidate, CandidateScorer, Front
from gpu_gp.methods.formula.finishing import finish, pruned
from gpu_gp.methods.formula.island import CLEAN, Island, IslandBreeder
from gpu_gp.methods.formula.pool import PLACES, Pool
from gpu_gp.operators.options import TreeOptions
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.computing import compute
from gpu_gp.programs.tokens import FIRST_LEAF, FIRST_NUMBER, number_token
from gpu_gp.programs.tree import Tree
from gpu_gp.records import Record

CANDIDATE_FIT_STEPS, EXACT_FIT_STEPS = 3, 12


def front_candidates(
    breeder: IslandBreeder, island: Island, choice: Candidate
) -> tuple[Island, list[Candidate]]:
    """Turn the new sums on the pool's front into formulas for the target itself."""
    scorer, transform, pool = breeder.scorer, breeder.transform, island.pool
    leaders, first_row = pool.front(), scorer.samples.features[:, :1]
    new = [at for at in leaders.tolist() if pool.losses[at] not in island.seen]

    def is_negative(tokens: tuple[int, ...]) -> bool:
        return bool(compute(scorer.tree(tokens), first_row, 1) < 0)

    formulas = (
        tokens for at in new for tokens in transform.formulas(pool.sums.one(at), is_negative)
    )
    trees = scorer.simplified([scorer.tree(tokens) for tokens in dict.fromkeys(formulas)])
    if transform is not IDENTITY or island.is_nearly_exact:
        steps = EXACT_FIT_STEPS if island.is_nearly_exact else CANDIDATE_FIT_STEPS
        trees += scorer.simplified(scorer.refitted(trees, scorer.quick_rows, steps))
    found = scorer.candidates(trees, breeder.number)
    if island.is_nearly_exact and found:
        best = min(found, key=lambda each: each.score)
        if best.score < choice.score or best.loss <= scorer.objective.least:
            found += pruned(best, scorer)
    return replace(island, seen=frozenset(pool.losses[leaders].tolist())), found


TURN = 8  # generations
AMPLE_ROWS = 4096  # past these, an island takes more only when it has to
CLEAN_SIZES = 44, 64, 36, 52, 256  # by epoch: without noise, size has no bound of its own
PATIENCE, CLEAN_PATIENCE = 40, 12  # idle generations before a restart
HEADWAY, CLEAN_HEADWAY = 0.5, 0.05  # in nats; without noise, in nats a row


def size_limit(breeder: IslandBreeder, island: Island, is_clean: bool) -> int:
    size = breeder.largest(island)
    return min(size, CLEAN_SIZES[island.epoch % len(CLEAN_SIZES)]) if is_clean else size


def with_stagnation(breeder: IslandBreeder, island: Island, is_clean: bool, growth: int) -> Island:
    progress_measure = float(breeder.scores(island).min())
    needed = CLEAN_HEADWAY * breeder.mdl(island).effective_size if is_clean else HEADWAY
    if progress_measure < island.mark - needed:
        return replace(island, mark=progress_measure, idle=0)
    return replace(island, idle=island.idle + growth)


def renewed(breeder: IslandBreeder, island: Island, is_clean: bool, precision: str) -> Island:
    """Give an idle island more rows if there is noise. With all, or no noise, start it over."""
    size = breeder.scorer.samples.size
    wants_rows = not is_clean and island.idle >= (2 if island.rows < AMPLE_ROWS else PATIENCE // 4)
    if island.rows < size and wants_rows:
        rows = size if size < 3 * island.rows else 2 * island.rows
        moving = np.flatnonzero(island.pool.ranks <= PLACES * AMPLE_ROWS // (2 * rows))
        return breeder.refitted(replace(island, rows=rows), island.pool.sums.only(moving))
    is_exact = island.pool.losses.min() <= breeder.resolution(island)
    if is_exact or island.idle >= (CLEAN_PATIENCE if is_clean else PATIENCE):
        epoch = island.epoch + 1
        is_largest = CLEAN_SIZES[epoch % len(CLEAN_SIZES)] == max(CLEAN_SIZES)
        rows = min(size, island.rows * (2 if is_clean and is_largest else 1))
        return Island(rows, precision, Pool.bare(), epoch, credit=island.credit)
    return island


def next_turn(
    breeders: Sequence[IslandBreeder], islands: Sequence[Island], leader: int | None
) -> tuple[tuple[Island, ...], int]:
    """Credit each island with its share, and pick the richest. The first and a leader earn most."""
    shares = np.array([breeder.transform.share for breeder in breeders])
    if leader is not None:
        shares[0] += 4
        shares[leader] += 3
    credits = np.array([island.credit for island in islands]) + shares / shares.sum()
    credits[current := int(credits.argmax())] -= 1
    pairs = zip(islands, credits.tolist(), strict=True)
    return tuple(replace(island, credit=credit) for island, credit in pairs), current


FIRST_ROWS, FIRST_CLASS_ROWS = 256, 1024
NEARLY_EXACT = 1e-9  # of the variance: float32 has little more to tell
OPENING = 8 * TURN  # generations in which no island leads
PARTING = range(2**32, 2**32 + 6 * TURN)  # generations that look for a neater exact fit


class FormulaState(NamedTuple):
    islands: tuple[Island, ...]
    current: int
    front: Front


class FormulaSearch(OutputSearch[NumericProblem, TreeOptions]):
    _baseline: list[Candidate] | None = None

    form = "formula search 1"

    @cached_property
    def scorer(self) -> CandidateScorer:
        return self.scorer_of(self.problem)

    def scorer_of(self, problem: NumericProblem) -> CandidateScorer:
        samples = Samples(Objective.of(self.settings.loss, problem, self.output))
        fitter = Fitter(problem.vocabulary, self.backend, self.threads)
        return CandidateScorer(samples, fitter, self.grammar, self.settings.function_names)

    @cached_property
    def breeders(self) -> list[IslandBreeder]:
        samples, settings = self.scorer.samples, self.settings
        is_plain = not any(map(callable, (settings.loss, settings.selection, settings.mutation)))
        others = OTHER_TRANSFORMS if is_plain and not samples.is_class else ()
        transforms = [
            IDENTITY,
            *(
                transform
                for transform in others
                if transform.suits(samples.targets, self.scorer.functions)
            ),
        ]
        return [IslandBreeder(*pair, self.scorer, settings) for pair in enumerate(transforms)]

    @cached_property
    def _precision(self) -> str:
        return self.settings.precision or self.problem.precision

    def fit_baseline(self) -> list[Candidate]:
        """Fit a constant and linear models, and score the formula to start from."""
        if self._baseline is None:
            self._baseline = self.scorer.plain_fits()
            if self.start_from:
                self._baseline += self.scorer.candidates([self.start_from])
        return self._baseline

    def start(self) -> Generation[FormulaState]:
        if is_late(self.output):
            return self._unbred()
        scorer, samples = self.scorer, self.scorer.samples
        rows = FIRST_CLASS_ROWS if samples.is_class else FIRST_ROWS
        rows = samples.size if scorer.objective.own else min(samples.size, rows)
        islands = [Island(rows, self._precision)] * len(self.breeders)
        found = self.fit_baseline()
        if self.start_from and len((start := Sum.of(self.start_from.tokens)).terms) <= MOST_TERMS:
            islands[0] = self.breeders[0].refitted(islands[0], Sums.of([start]))
        if not found:
            raise InputError("loss is not finite for a constant or for a linear fit")
        return self._advance(FormulaState(tuple(islands), 0, Front().admitting(found)), 0)

    def step(self, previous: Generation[FormulaState], number: int) -> Generation[FormulaState]:
        return self._advance(previous.search_state, number)

    def finish(self, last: Generation[FormulaState]) -> list[list[Finalist]]:
        search_state = last.search_state
        with overtime():
            if not search_state.front or is_late(self.output):
                return [[Finalist(last.best.trees[0], last.loss)]]
        for number in PARTING if search_state.islands else ():
            choice = search_state.front.choice
            inputs = [token for token in choice.tree.tokens if FIRST_LEAF <= token < FIRST_NUMBER]
            is_neat = len(set(inputs)) == len(inputs)
            if is_neat or choice.loss > self.scorer.objective.least or is_overdue():
                break
            search_state = self._advance(search_state, number).search_state
        islands, current, front = search_state
        if islands:
            _, found = front_candidates(self.breeders[current], islands[current], front.choice)
            front = front.admitting(found)
        return [finish(front, self.scorer, self.rng(PARTING.stop))]

    def stored(self, state: FormulaState) -> Record:
        return {
            "islands": [island.stored() for island in state.islands],
            "current": state.current,
            "front": [each.tree.tokens for each in state.front],
            "front_scores": [[x.loss, x.nll, x.penalty, x.transform] for x in state.front],
        }

    def restored(self, stored: Stored) -> FormulaState:
        islands = tuple(map(Island.restored, stored.parts("islands")))
        require(all(0 < island.rows <= self.scorer.samples.size for island in islands))
        pairs = zip(stored.trees("front"), stored["front_scores"], strict=True)
        return FormulaState(
            islands, stored["current"], Front(Candidate(x, *scores) for x, scores in pairs)
        )

    def _unbred(self) -> Generation[FormulaState]:
        """Make do for a class that time did not reach: with its baseline, or else its log-odds."""
        if front := Front().admitting(self._baseline or []):
            tree, loss = front.choice.tree, front.choice.loss
        else:
            objective = Objective.of(self.settings.loss, self.problem, self.output)
            prior = Tree((number_token(objective.prior_log_odds()),), self.problem.vocabulary)
            loss = objective.of_tree(tree := self.start_from or prior)
        return Generation(FormulaState((), 0, front), 0, self.forest(tree), loss, NO_STATISTICS)

    def _advance(self, search_state: FormulaState, number: int) -> Generation[FormulaState]:
        (islands, current, front), rng = search_state, self.rng(number)
        breeder, island = self.breeders[current], islands[current]
        is_clean = min(map(IslandBreeder.unexplained, self.breeders, islands)) < CLEAN
        is_clean |= self.breeders[0].share_of_variance(front.choice.loss) < CLEAN
        largest = size_limit(breeder, island, is_clean)
        growth = breeder.growth(island, number, is_clean)
        island, evaluations, statistics = breeder.advance(island, largest, growth, rng)
        turns_exact = breeder.unexplained(island) < NEARLY_EXACT and not island.is_nearly_exact
        if turns_exact:
            precision = self.settings.precision or "float64"
            island = replace(island, precision=precision, is_nearly_exact=True)
            island = breeder.refitted(island, island.pool.sums)
        island = with_stagnation(breeder, island, is_clean, growth)
        ends_turn = (number + 1) % TURN == 0
        if ends_turn or turns_exact or number < TURN:
            island, found = front_candidates(breeder, island, front.choice)
            front = front.admitting(found)
        if ends_turn:
            island = renewed(breeder, island, is_clean, self._precision)
        islands = (*islands[:current], island, *islands[current + 1 :])
        if ends_turn:
            leader = None if is_clean or number < OPENING else front.choice.transform
            islands, current = next_turn(self.breeders, islands, leader)
        best = self.forest(front.choice.tree)
        state, loss = FormulaState(islands, current, front), front.choice.loss
        return Generation(state, evaluations, best, loss, statistics, growth=growth)
