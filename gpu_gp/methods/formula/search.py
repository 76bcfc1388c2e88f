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
from gpu_gp.fitting.least_squares import MOST_NUMBERS
from gpu_gp.fitting.noise import independent_rows, likelihoods
from gpu_gp.fitting.objective import Objective
from gpu_gp.fitting.round_numbers import are_round
from gpu_gp.fitting.rounding import numbers_of
from gpu_gp.fitting.samples import Samples
from gpu_gp.fitting.sums import MOST_TERMS, Sum, Sums
from gpu_gp.methods.base import OutputSearch
from gpu_gp.methods.formula.candidates import QUICK_ROWS, Candidate, CandidateScorer, Front
from gpu_gp.methods.formula.constraints import Constraints
from gpu_gp.methods.formula.finishing import finish
from gpu_gp.methods.formula.groups import (
    Reduction,
    reduction_of,
    restored_reduction,
    stored_reduction,
)
from gpu_gp.methods.formula.island import CLEAN, Island, IslandBreeder
from gpu_gp.methods.formula.own_loss import aimed_at_own_loss
from gpu_gp.methods.formula.pool import PLACES, Pool
from gpu_gp.methods.formula.pruning import ROUNDS, Pruner
from gpu_gp.methods.formula.settings import FormulaSettings
from gpu_gp.methods.formula.targets import Weighting
from gpu_gp.methods.formula.transforms import IDENTITY, OTHER_TRANSFORMS
from gpu_gp.primitives import MUL
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.computing import compute
from gpu_gp.programs.tokens import FIRST_LEAF, FIRST_NUMBER, number_token
from gpu_gp.programs.tree import Tree
from gpu_gp.records import Record

CANDIDATE_FIT_STEPS, EXACT_FIT_STEPS = 3, 12
MOST_PRUNED_NODES, MOST_SNAPPED_NODES, FEW_ROUNDS = 40, 56, 5  # of a formula that is not exact
PRECISE = 6.0  # nats a row, by which a formula beats a constant: few rows then tell enough
MOST_MENDED = 6
LASTING_SHARE = 0.4  # of a formula's length, which pruning will hardly take off


def front_candidates(
    breeder: IslandBreeder, island: Island, front: Front
) -> tuple[Island, list[Candidate]]:
    """Turn the new sums on the pool's front into formulas for the target, and prune the best."""
    scorer, pool, leaders = breeder.scorer, island.pool, island.pool.front()
    choice = front.choice
    new = [pool.sums.one(at) for at in leaders.tolist() if pool.losses[at] not in island.seen]
    trees = scorer.simplified(_formulas(breeder, island, new))
    if breeder.number or island.is_nearly_exact:
        steps = EXACT_FIT_STEPS if island.is_nearly_exact else CANDIDATE_FIT_STEPS
        noise = choice.noise if scorer.likelihood(choice.noise).loss.variance_power else None
        trees += scorer.simplified(scorer.refitted(trees, scorer.quick_rows(noise), steps))
    rows = max(island.rows, QUICK_ROWS)
    small = [tree for tree in trees if len(tree) <= MOST_PRUNED_NODES]
    trees += mended(small[:: len(small) // MOST_MENDED + 1], Pruner.of(choice, scorer, rows))
    found = scorer.candidates(trees, breeder.number, front)
    if oversize := [tree for tree in trees if len(tree) > scorer.grammar.max_nodes]:
        snapped = Pruner.of(choice, scorer, rows).snapped(min(oversize, key=len))
        found += scorer.candidates([snapped], breeder.number)
    hopeful = min(found, key=lambda x: x.nll + LASTING_SHARE * x.penalty, default=None)
    if hopeful and hopeful.nll + LASTING_SHARE * hopeful.penalty < choice.score:
        is_precise = scorer.baseline - hopeful.nll > PRECISE * scorer.samples.effective_size
        pruner = Pruner.of(hopeful, scorer, island.rows if is_precise else rows)
        size, is_exact = len(hopeful.tree), island.is_nearly_exact
        rounds = ROUNDS if is_exact else FEW_ROUNDS * (size <= MOST_PRUNED_NODES)
        found += pruner.pruned(hopeful, rounds) if is_exact or size <= MOST_SNAPPED_NODES else []
    return replace(island, seen=frozenset(pool.losses[leaders].tolist())), found


def mended(trees: Sequence[Tree], pruner: Pruner) -> list[Tree]:
    """Return those formulas that a change can bring within the constraints, refitted and not."""
    scorer, found = pruner.scorer, []
    for tree in trees:
        if (other := scorer.constraints.mended(tree)) is not tree and not is_overdue():
            found.append(other := scorer.simplest(other))
            if 0 < len(numbers_of(other)) <= MOST_NUMBERS:
                found.append(pruner.fitted(other).tree)
    return found


def _formulas(breeder: IslandBreeder, island: Island, sums: list[Sum]) -> list[Tree]:
    """Undo the island's transform and groups. Signs are judged at the largest target."""
    scorer, targets = breeder.scorer, breeder.scorer.samples.targets
    largest, reduction = np.abs(targets).argmax(), island.weighting and island.weighting.reduction
    row, target = scorer.samples.features[:, [largest]], targets[largest]
    if reduction:
        offsets, factors = reduction.parts(row)
        row, target = reduction.features(row), (target - offsets[0]) / factors[0]

    def is_negative(tokens: tuple[int, ...]) -> bool:
        return bool(compute(scorer.tree(tokens), row, 1) < 0)

    found = dict.fromkeys(x for each in sums for x in breeder.transform.formulas(each, is_negative))
    sign = (number_token(-1.0), MUL) * bool(breeder.transform.power % 2 == 0 and target < 0)
    return [scorer.tree(reduction.expanded(x + sign) if reduction else x + sign) for x in found]


TURN = 8  # generations
REDUCED_SHARE = 3.0  # of turns, which are short, against an island on all inputs
AMPLE_ROWS = 4096  # past these, an island takes more only when it has to
CLEAN_SIZES = 44, 64, 36, 52, 256  # by epoch: without noise, size has no bound of its own
PATIENCE, CLEAN_PATIENCE = 40, 12  # idle generations before a restart
HEADWAY, CLEAN_HEADWAY = 0.5, 0.05  # in nats; without noise, in nats a row


def size_limit(breeder: IslandBreeder, island: Island, is_clean: bool) -> int:
    size = breeder.largest(island)
    return min(size, CLEAN_SIZES[island.epoch % len(CLEAN_SIZES)]) if is_clean else size


def with_stagnation(breeder: IslandBreeder, island: Island, is_clean: bool, growth: int) -> Island:
    progress_measure = float(breeder.scores(island).min())
    needed = CLEAN_HEADWAY * breeder.likelihood(island).size if is_clean else HEADWAY
    if progress_measure < island.mark - needed:
        return replace(island, mark=progress_measure, idle=0)
    return replace(island, idle=island.idle + growth)


def renewed(breeder: IslandBreeder, island: Island, is_clean: bool, precision: str) -> Island:
    """Give an idle island more rows if there is noise. With all, or no noise, start it over."""
    size = breeder.scorer.samples.size
    wants_rows = not is_clean and island.idle >= (2 if island.rows < AMPLE_ROWS else PATIENCE // 4)
    if island.rows < size and wants_rows:
        rows = size if size < 3 * island.rows else 2 * island.rows
        return breeder.refitted(island := replace(island, rows=rows), _leaders(island))
    is_exact = island.pool.losses.min() <= breeder.likelihood(island).least
    if is_exact or island.idle >= (CLEAN_PATIENCE if is_clean else PATIENCE):
        epoch = island.epoch + 1
        is_largest = CLEAN_SIZES[epoch % len(CLEAN_SIZES)] == max(CLEAN_SIZES)
        rows = min(size, island.rows * (2 if is_clean and is_largest else 1))
        return Island(rows, precision, Pool.bare(), epoch, credit=island.credit, weighting=None)
    return island


def next_turn(
    breeders: Sequence[IslandBreeder],
    islands: Sequence[Island],
    leader: int | None,
    has_groups: bool,
) -> tuple[tuple[Island, ...], int]:
    """Credit each island with its share, and pick the richest. The first and a leader earn most."""
    shares = np.array(
        [x.transform.share * (REDUCED_SHARE * has_groups if x.is_reduced else 1) for x in breeders]
    )
    if leader is not None:
        shares[0] += 4
        shares[leader] += 3 * (shares[leader] > 0)
    credits = np.array([island.credit for island in islands]) + shares / shares.sum()
    credits[current := int(np.where(shares > 0, credits, -np.inf).argmax())] -= 1
    pairs = zip(islands, credits.tolist(), strict=True)
    return tuple(replace(island, credit=credit) for island, credit in pairs), current


def reweighted(
    breeder: IslandBreeder, island: Island, state: "FormulaState", is_clean: bool
) -> Island:
    """Weigh an island's rows for its next turn, and refit its pool if that changes them.

    Where the errors do not look like plain noise, they may be a law that is yet to be found. Epochs
    then take turns to weigh the rows as if there were no noise, which brings out small targets.
    """
    samples, choice = breeder.scorer.samples, state.front.choice
    reduction = state.reduction if breeder.is_reduced else breeder.by_units(island.epoch)
    is_identity = not (breeder.number or reduction)
    is_opening = not (island.epoch or island.pool.sums.counts.any() or breeder.is_reduced)
    if island.weighting and island.weighting.reduction != reduction:
        island = Island(
            island.rows, island.precision, epoch=0, credit=island.credit, weighting=None
        )
    is_free = len(breeder.scorer.likelihoods) > 1  # to choose the noise
    can_transform = breeder.transform.is_finite_on(samples.targets)
    has_weights = samples.loss.variance_power or not samples.whole.problem.has_counted_rows
    weighting = Weighting(choice.noise or "constant", choice.tree)
    if is_identity and (choice.noise == "constant" or not is_free):
        weighting = Weighting()
    elif can_transform and (is_opening or choice.noise != "constant" or samples.objective.own):
        plain = Weighting("constant" if has_weights and not samples.loss.variance_power else None)
        plain = Weighting("proportional") if reduction and is_free else plain
        if is_clean or samples.objective.own:
            weighting = Weighting("proportional") if island.epoch % 2 and is_free else plain
        elif breeder.number and (is_opening or not island.epoch % 2):
            weighting = Weighting("proportional") if is_free else plain
        elif is_opening and is_identity:
            weighting = plain
    if (weighting := weighting._replace(reduction=reduction)) == island.weighting:
        return island
    island = replace(island, weighting=weighting)
    if not island.pool.sums.counts.any():
        return island
    island = breeder.refitted(island, _leaders(island))
    return replace(island, mark=float(breeder.scores(island).min()))


def _leaders(island: Island) -> Sums:
    """Return as much of the pool as is worth refitting on its rows."""
    return island.pool.sums.only(
        np.flatnonzero(island.pool.ranks <= PLACES * AMPLE_ROWS // (2 * island.rows))
    )


def patience_when_exact(tree: Tree) -> int:
    """Return how many generations to look for a shorter exact formula: few if this is neat."""
    inputs = [token for token in tree.tokens if FIRST_LEAF <= token < FIRST_NUMBER]
    free = int(np.count_nonzero(~are_round(numbers_of(tree))))
    return min(TURN * (2 * (len(inputs) - len(set(inputs))) + max(free - 1, 0) ** 2), MOST_PATIENCE)


FIRST_ROWS, FIRST_CLASS_ROWS = 128, 1024
NEARLY_EXACT = 1e-9  # of the variance: float32 has little more to tell
OPENING = 8 * TURN  # generations in which no island leads
MOST_PATIENCE = 30 * TURN
FINISHING = 2**32  # in place of a generation's number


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
        functions, constraints = (
            self.settings.function_names,
            Constraints.of(self.settings, samples),
        )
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
            scorer, starts = self.scorer, [self.start_from] if self.start_from else []
            self._baseline = scorer.plain_fits()
            if self.settings.assumptions:  # these may rule out the plain fits
                level = float(np.abs(scorer.samples.targets).mean() or 1)
                reduction, tokens = self.breeders[0].by_units(0), (number_token(level),)
                simple = [scorer.tree(reduction.expanded(tokens) if reduction else tokens)]
                if reduction and scorer.constraints.required:
                    simple += [
                        scorer.tree(
                            (
                                *simple[0].tokens,
                                *sum(((*x.tokens, MUL) for x in reduction.groups), ()),
                            )
                        )
                    ]
                simple, pruner = (
                    scorer.simplified(simple),
                    Pruner(scorer, scorer.likelihoods[0], QUICK_ROWS),
                )
                starts += [*simple, pruner.fitted(simple[0]).tree, *mended(simple, pruner)]
            self._baseline += scorer.candidates(starts)
        return self._baseline

    def start(self) -> Generation[FormulaState]:
        if is_late(self.output):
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
        if (
            not reduction
            and self.start_from
            and len((start := Sum.of(self.start_from.tokens)).terms) <= MOST_TERMS
        ):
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
        scorer, rng = self.scorer, self.rng(FINISHING)
        is_series = self.settings.noise == "auto" and not front.choice.is_exact
        rows = independent_rows(self.problem, front.choice.tree) if is_series else np.inf
        if rows >= scorer.samples.effective_size:
            return [finish(front, scorer, rng)]
        samples = scorer.samples.worth(rows)
        scorer = replace(scorer, samples=samples, likelihoods=likelihoods(samples, "auto"))
        found = scorer.candidates([each.tree for each in front]) + scorer.plain_fits()
        finalists = finish(Front().admitting(found), scorer, rng)
        return [[each._replace(noise="correlated") for each in finalists]]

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
            island = reweighted(breeder, island, search_state, is_clean)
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
        waited, choice = (waited + 1) * (front.choice is choice), front.choice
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
