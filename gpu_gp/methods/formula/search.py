"""The search for one formula, in which islands take turns to feed a front."""

__lazy_modules__ = ["gpu_gp.backends.kernel", "gpu_gp.backends.self_test"]

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from gpu_gp.backends.cpu import CpuBackend
from gpu_gp.backends.kernel import Variant
from gpu_gp.backends.self_test import trial_results
from gpu_gp.engine.deadline import overtime
from gpu_gp.engine.loop import NO_STATISTICS, Finalist, Generation
from gpu_gp.engine.outputs import is_late
from gpu_gp.engine.stored import Stored, require
from gpu_gp.errors import InputError
from gpu_gp.fitting.fitter import Fitter
from gpu_gp.fitting.noise import likelihoods
from gpu_gp.fitting.objective import Objective
from gpu_gp.fitting.round_numbers import are_round
from gpu_gp.fitting.rounding import numbers_of
from gpu_gp.fitting.samples import Samples
from gpu_gp.fitting.sums import MOST_TERMS, Sum, Sums
from gpu_gp.methods.base import OutputSearch
from gpu_gp.methods.formula.breeding import breed
from gpu_gp.methods.formula.candidates import QUICK_ROWS, Candidate, CandidateScorer, Front
from gpu_gp.methods.formula.constraints import Constraints
from gpu_gp.methods.formula.decoding import front_candidates, mended
from gpu_gp.methods.formula.finishing import discounted, finish
from gpu_gp.methods.formula.island import CLEAN, Island, IslandBreeder
from gpu_gp.methods.formula.own_loss import aimed_at_own_loss
from gpu_gp.methods.formula.pool import Pool
from gpu_gp.methods.formula.pruning import Pruner
from gpu_gp.methods.formula.reduction import (
    Reduction,
    reduction_of,
    restored_reduction,
    stored_reduction,
)
from gpu_gp.methods.formula.schedule import (
    TURN,
    next_turn,
    renewed,
    reweighted,
    size_limit,
    with_stagnation,
)
from gpu_gp.methods.formula.settings import FormulaSettings
from gpu_gp.methods.formula.targets import Weighting
from gpu_gp.methods.formula.transforms import IDENTITY, OTHER_TRANSFORMS
from gpu_gp.native.precompiling import Calls, precompiling
from gpu_gp.primitives import ADD, FUNCTIONS, MUL
from gpu_gp.problems.numeric import ALGEBRAIC, NumericProblem
from gpu_gp.programs.tokens import FIRST_LEAF, FIRST_NUMBER, number_token
from gpu_gp.programs.tree import Tree
from gpu_gp.programs.vocabulary import Vocabulary
from gpu_gp.records import Record

FIRST_ROWS, FIRST_CLASS_ROWS = 128, 1024
NEARLY_EXACT = 1e-9  # of the variance: float32 has little more to tell
OPENING = 8 * TURN  # generations in which no island leads
MOST_PATIENCE = 30 * TURN
_ALGEBRAIC = {FUNCTIONS[name] for name in (*ALGEBRAIC, "pow")}
FINISHING = 2**32  # in place of a generation's number


def patience_when_exact(tree: Tree) -> int:
    """Return how many generations to look for a shorter exact formula: few if this is neat."""
    inputs = [token for token in tree.tokens if FIRST_LEAF <= token < FIRST_NUMBER]
    free = int(np.count_nonzero(~are_round(numbers_of(tree))))
    others = sum(token < FIRST_LEAF and token not in _ALGEBRAIC for token in tree.tokens)
    turns = 2 * (len(inputs) - len(set(inputs))) + max(free - 1, 0) ** 2 + 8 * max(others - 1, 0)
    return min(TURN * turns, MOST_PATIENCE)


class FormulaState(NamedTuple):
    islands: tuple[Island, ...]
    current: int
    front: Front
    waited: int = 0  # generations since the choice changed
    reduction: Reduction | None = None  # the latest that a choice has shown


class FormulaSearch(OutputSearch[NumericProblem, FormulaSettings]):
    _baseline: list[Candidate] | None = None

    form = "formula search 1"
    watched = TURN  # the first generations, after each of which the front is brought up to date

    @cached_property
    def scorer(self) -> CandidateScorer:
        return self.scorer_of(self.problem, self.settings.noise)

    def scorer_of(self, problem: NumericProblem, noise: str | None = None) -> CandidateScorer:
        samples = Samples(Objective.of(self.settings.loss, problem, self.output))
        choices = (
            [aimed_at_own_loss(samples)] if samples.objective.own else likelihoods(samples, noise)
        )
        fitter = Fitter(problem.vocabulary, self.backend, self.threads)
        functions = self.settings.function_names
        constraints = Constraints.of(self.settings, samples)
        return CandidateScorer(samples, choices, fitter, self.grammar, functions, constraints)

    @cached_property
    def breeders(self) -> list[IslandBreeder]:
        scorer, settings = self.scorer, self.settings
        is_plain = not any(map(callable, (settings.selection, settings.mutation)))
        others = OTHER_TRANSFORMS if is_plain and not scorer.samples.is_class else ()
        suitable = [x for x in others if x.suits(scorer.samples.targets, scorer.functions)]
        kinds = [(each, False) for each in (IDENTITY, *suitable)]
        if others and "div" in scorer.functions and len(scorer.samples.useful) > 1:
            kinds += [
                (each, True)
                for each in (IDENTITY, *others)
                if set(each.needs) <= set(scorer.functions)
            ]
        return [IslandBreeder(at, x, scorer, settings, y) for at, (x, y) in enumerate(kinds)]

    @cached_property
    def _precision(self) -> str:
        return self.settings.precision or self.problem.precision

    @property
    def _new_island(self) -> Island:
        samples = self.scorer.samples
        rows = FIRST_CLASS_ROWS if samples.is_class else FIRST_ROWS
        rows = samples.size if samples.objective.own else min(samples.size, rows)
        return Island(rows, self._precision, weighting=None)

    def fit_baseline(self) -> list[Candidate]:
        """Fit a constant and linear models, and score the formula to start from."""
        if self._baseline is None:
            with precompiling(self._later_calls, self.threads - 1):
                starts = [self.start_from] if self.start_from else []
                starts += self._simple_formulas() if self.settings.assumptions else []
                self._baseline = self.scorer.plain_fits() + self.scorer.candidates(starts)
        return self._baseline

    def _later_calls(self) -> Calls:
        """Return small calls of what takes long to compile, and is not needed at once."""
        mdl, leaf = self.scorer.mdl, Tree((number_token(1.0),), Vocabulary(()))
        operators = self.breeders[0].operator_set._replace(examples=np.ones((1, len(mdl.box))))
        calls: list[Callable[[], object]] = [
            partial(breed, Pool.bare().sums, np.zeros(1, np.intp), operators, 0, 1)
        ]
        kinds = (self._precision, "NORMAL_EQUATIONS"), ("float64", "LOSSES")
        for dtype, result in kinds if self.backend.name == "cpu" else ():
            calls.append(partial(trial_results, CpuBackend(1), Variant(dtype, result, 1 << ADD)))
        return [*calls, partial(mdl.structure, [leaf])]

    def _simple_formulas(self) -> list[Tree]:
        """Return formulas to begin with where the constraints may rule out the plain fits."""
        scorer, reduction = self.scorer, self.breeders[0].by_units(0)
        level = (number_token(float(np.abs(scorer.samples.targets).mean() or 1)),)
        simple = [reduction.expanded(level) if reduction else level]
        if reduction and scorer.constraints.required:
            simple.append(sum(((*group.tokens, MUL) for group in reduction.groups), simple[0]))
        trees = scorer.simplified(list(map(scorer.tree, simple)))
        pruner = Pruner(scorer, scorer.likelihoods[0], QUICK_ROWS)
        return [*trees, pruner.fitted(trees[0]).tree, *mended(trees, pruner)]

    def start(self) -> Generation[FormulaState]:
        if self.problem.classes and is_late(self.output):
            return self._unbred()
        if not (found := self.fit_baseline()):
            if self.settings.assumptions:
                raise InputError(
                    f"no simple formula keeps {', '.join(self.settings.assumptions)} within these "
                    "functions and limits; if you know one that does, give it as start_from"
                )
            raise InputError("loss is not finite for a constant or for a linear fit")
        reduction = self.breeders[0].by_units(0)
        island = replace(self._new_island, weighting=None if reduction else Weighting())
        start = Sum.of(self.start_from.tokens) if self.start_from and not reduction else None
        if start and len(start.terms) <= MOST_TERMS:
            island = self.breeders[0].refitted(island, Sums.of([start]))
        return self.advance(FormulaState((island,), 0, Front().admitting(found)), 0)

    def step(self, previous: Generation[FormulaState], number: int) -> Generation[FormulaState]:
        return self.advance(previous.search_state, number)

    def finish(self, last: Generation[FormulaState]) -> list[list[Finalist]]:
        islands, current, front, *_ = last.search_state
        with overtime():
            if not front or is_late(self.output):
                return [[Finalist(last.best.trees[0], last.loss)]]
        if islands and islands[current].weighting:
            with overtime(0.3):
                _, found = front_candidates(self.breeders[current], islands[current], front)
            front = front.admitting(found)
        scorer = self.scorer
        if self.settings.noise == "auto" and not front.choice.is_exact:
            front, scorer = discounted(front, scorer)
        finalists = finish(front, scorer, self.rng(FINISHING))
        if scorer is not self.scorer:
            finalists = [each._replace(noise="correlated") for each in finalists]
        return [finalists]

    def stored(self, state: FormulaState) -> Record:
        return {
            "islands": [island.stored() for island in state.islands],
            "current": state.current,
            "front": [each.tree.tokens for each in state.front],
            "front_scores": [
                [x.loss, x.is_exact, x.noise, x.nll, x.penalty, x.transform] for x in state.front
            ],
            "waited": state.waited,
            "reduction": stored_reduction(state.reduction),
        }

    def restored(self, stored: Stored) -> FormulaState:
        islands, trees = tuple(map(Island.restored, stored.parts("islands"))), stored.trees("front")
        require(all(0 < island.rows <= self.scorer.samples.size for island in islands))
        if stored["front_scores"] is None:  # release 0.1.0 scored them by another principle
            front = Front().admitting(self.scorer.candidates(trees) + self.fit_baseline())
        else:
            pairs = zip(trees, stored["front_scores"], strict=True)
            front = Front(Candidate(tree, *scores) for tree, scores in pairs)
        return FormulaState(
            islands, stored["current"], front, stored["waited"], restored_reduction(stored)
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

    def advance(self, search_state: FormulaState, number: int) -> Generation[FormulaState]:
        (islands, current, front, waited, reduction), rng = search_state, self.rng(number)
        islands += (self._new_island,) * (len(self.breeders) - len(islands))
        breeder, island, choice = self.breeders[current], islands[current], front.choice
        is_clean = self._is_clean(choice)
        if number % TURN == 0 or island.weighting is None:
            island = reweighted(breeder, island, choice, reduction, is_clean)
        largest = size_limit(breeder, island, is_clean)
        growth, is_seeded = breeder.growth(island, number, is_clean), number % (TURN // 2) == 1
        island, evaluations, statistics = breeder.advance(island, largest, growth, is_seeded, rng)
        turns_exact = breeder.unexplained(island) < NEARLY_EXACT and not island.is_nearly_exact
        if turns_exact:
            precision = self.settings.precision or "float64"
            island = replace(island, precision=precision, is_nearly_exact=True)
            island = breeder.refitted(island, island.pool.sums)
        island = with_stagnation(breeder, island, is_clean, growth)
        ends_turn = (number + 1) % TURN == 0
        if ends_turn or turns_exact or number < self.watched:
            island, found = front_candidates(breeder, island, front)
            front = front.admitting(found)
        if ends_turn:
            island = renewed(breeder, island, is_clean, self._precision)
        islands = (*islands[:current], island, *islands[current + 1 :])
        if ends_turn:
            leader = None if is_clean or number < OPENING else front.choice.transform
            if self.breeders[-1].is_reduced and (waited < TURN or front.choice is not choice):
                reduction = self._reduction(front) or reduction
            islands, current = next_turn(self.breeders, islands, leader, bool(reduction))
        waited, choice = waited + 1 if front.choice is choice else 0, front.choice
        return Generation(
            FormulaState(islands, current, front, waited, reduction),
            evaluations,
            self.forest(choice.tree),
            choice.loss,
            statistics,
            cost=choice.score,
            is_done=choice.is_exact and waited >= patience_when_exact(choice.tree),
            growth=growth,
        )

    def _reduction(self, front: Front) -> Reduction | None:
        best, samples = front.choice, self.scorer.samples
        error = np.sqrt(best.loss) if best.noise == "constant" and samples.loss.power == 2 else 0.0
        return reduction_of(best.tree, samples.features, error)

    def _is_clean(self, choice: Candidate) -> bool:
        """Whether so little is left unexplained that the table may have no noise."""
        samples = self.scorer.samples
        gain = (self.scorer.baseline - choice.nll) / samples.effective_size
        return not (samples.is_class or samples.objective.own) and gain > -np.log(CLEAN) / 2
