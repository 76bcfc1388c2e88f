"""Candidates for the front: trees that are refitted, simplified, and scored in float64."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from gpu_gp.fitting.description_length import DescriptionLength
from gpu_gp.fitting.fitter import FitOptions, Fitter
from gpu_gp.fitting.noise import Likelihood
from gpu_gp.fitting.objective import Objective, values_in_batches
from gpu_gp.fitting.ridge import linear_fits
from gpu_gp.fitting.round_numbers import exactly_round
from gpu_gp.fitting.rounding import numbers_of, round_numbers, with_numbers
from gpu_gp.fitting.samples import Samples
from gpu_gp.fitting.sums import MOST_TERMS, Sum, Sums
from gpu_gp.methods.formula.constraints import Constraints
from gpu_gp.operators.grammar import Grammar
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.computing import NUMPY
from gpu_gp.programs.numeric import pack_numeric
from gpu_gp.programs.packed import Programs
from gpu_gp.programs.tokens import FIRST_NUMBER, number_token, stack_trees
from gpu_gp.programs.tree import Tree
from gpu_gp.simplify.algebra import simplify_formula

LEAST_GAIN, SAME_LOSS = 0.05, 1e-4  # in nats, and as a share: less is the same formula refitted


class Candidate(NamedTuple):
    tree: Tree
    loss: float  # the one that the run reports
    is_exact: bool
    noise: str | None  # under which the data are likeliest
    nll: float  # the length of the data, in nats
    penalty: float  # the length of the formula
    transform: int = 0  # the number of the island that found it

    @property
    def score(self) -> float:
        return self.nll + self.penalty

    def beats(self, other: "Candidate") -> bool:
        is_closer = self.loss <= other.loss and self.nll <= other.nll
        return is_closer and len(self.tree) <= len(other.tree) and self.score <= other.score


class Front(tuple[Candidate, ...]):
    """The formulas that beat all smaller ones, in loss or in description length."""

    def admitting(self, candidates: Iterable[Candidate]) -> "Front":
        entries = [(x, 1) for x in self] + [(x, 0) for x in candidates]  # a holder wins a tie
        by_loss = [
            (len(x.tree), (-1e9 if x.is_exact else math.log(x.loss + 1e-300)) / SAME_LOSS - held, x)
            for x, held in entries
        ]
        by_score = [(len(x.tree), x.score / LEAST_GAIN - held, x) for x, held in entries]
        kept = {id(each): each for ranked in (by_score, by_loss) for each in _beating(ranked)}
        return Front(sorted(kept.values(), key=lambda each: len(each.tree)))

    @property
    def choice(self) -> Candidate:
        return min(self, key=lambda each: each.score)


def _beating(ranked: list[tuple[int, float, Candidate]]) -> Iterable[Candidate]:
    """Yield, for each size, the one whose mark beats those of all smaller ones by over 1."""
    lowest = math.inf
    for _, mark, each in sorted(ranked, key=lambda entry: entry[:2]):
        if mark < lowest - 1:
            lowest = mark
            yield each


QUICK_ROWS = 2048
LONGEST_REFITTED = 1000
LINEAR_TERM = 0.5  # nats: no search picked a linear fit out of millions


@dataclass(frozen=True)
class CandidateScorer:
    samples: Samples
    likelihoods: list[Likelihood]
    fitter: Fitter
    grammar: Grammar
    functions: tuple[str, ...]
    constraints: Constraints

    @property
    def objective(self) -> Objective:
        return self.samples.objective

    @cached_property
    def mdl(self) -> DescriptionLength:
        return replace(self.constraints.mdl, size=self.samples.effective_size)

    def likelihood(self, noise: str | None) -> Likelihood:
        """Return the likelihood that numbers are fitted by, under this noise."""
        if self.objective.own:
            least = self.samples.whole.problem.least_loss(self.samples.loss)
            return Likelihood(self.samples.loss, self.samples.effective_size, least)
        return next((x for x in self.likelihoods if x.noise == noise), self.likelihoods[0])

    def penalties(self, trees: Sequence[Tree], losses: Numbers, likelihood: Likelihood) -> Numbers:
        """Return the trees' lengths, given their losses under a likelihood."""
        return self.mdl.penalties(self.mdl.structure(trees), self.gains(losses, likelihood))

    def gains(self, losses: Numbers, likelihood: Likelihood) -> Numbers:
        """Return how much shorter these losses make the data than a constant does."""
        return np.asarray(self._baselines[1] - likelihood.nll(losses))

    @property
    def baseline(self) -> float:
        """The length of the data given a constant."""
        return self._baselines[0]

    @cached_property
    def _baselines(self) -> tuple[float, float]:
        """The length of the data given a constant: by the run's loss, and by the fitted one."""
        samples, own = self.samples, self.objective.own
        level = float(np.average(samples.targets, weights=samples.weights))
        outputs = np.full(
            samples.size, math.log(level / (1 - level)) if samples.is_class else level
        )

        @np.errstate(all="ignore")
        def nll(likelihood: Likelihood) -> float:
            by_row = likelihood.loss.of(NUMPY, outputs, samples.targets)
            return float(likelihood.nll(np.average(by_row, weights=samples.weights)))

        fitted = np.nanmin([nll(self.likelihood(each.noise)) for each in self.likelihoods])
        return self.likelihoods[0].nll(min(own(outputs), 1e300)) if own else fitted, fitted

    def quick_rows(self, noise: str | None = None) -> Rows:
        return self.samples.rows(QUICK_ROWS, self.likelihood(noise).loss)

    def tree(self, tokens: Sequence[int]) -> Tree:
        return Tree(tuple(tokens), self.fitter.vocabulary)

    def simplified(self, trees: Sequence[Tree]) -> list[Tree]:
        return [self.simplest(tree) for tree in trees]

    def simplest(self, tree: Tree, **options: bool) -> Tree:
        """Simplify a tree, with the options of `simplify_formula`."""
        for _ in range(2):  # a number that is now exactly 1 takes nodes with it
            numbers = numbers_of(tree := simplify_formula(tree, self.functions, **options))
            if np.array_equal(rounded := exactly_round(numbers), numbers):
                break
            tree = with_numbers(tree, rounded)
        return tree

    def refitted(self, trees: Sequence[Tree], rows: Rows, steps: int) -> list[Tree]:
        """Refit each tree's weights and constants, leaving out trees too large to fit."""
        parts = [Sum.of(tree.tokens) for tree in trees if len(tree) <= LONGEST_REFITTED]
        sums = Sums.of([each for each in parts if len(each.terms) <= MOST_TERMS])
        least = min(self.likelihood(each.noise).least for each in self.likelihoods)
        goal = FitOptions(steps, 1e-4 / self.samples.effective_size, least_saving=least / 100)
        losses = self.fitter.fit(sums, rows, goal)
        return [self.tree(sums.one(at).tokens()) for at in np.flatnonzero(losses < np.inf).tolist()]

    def tidied(self, trees: Sequence[Tree], noise: str | None = None) -> list[Tree]:
        """Factor the trees and drop digits that the data do not support, until neither helps."""
        trees = self._factored(trees)
        changing = list(range(len(trees)))
        while changing:
            rounded = self._rounded([trees[at] for at in changing], noise)
            steps, changing = zip(changing, rounded, self._factored(rounded), strict=True), []
            for at, tree, factored in steps:
                trees[at] = min(tree, factored, key=len)
                if len(factored) < len(tree):
                    changing.append(at)
        return trees

    def _factored(self, trees: Sequence[Tree]) -> list[Tree]:
        return [self.simplest(tree, factoring=True) for tree in trees]

    def _rounded(self, trees: Sequence[Tree], noise: str | None) -> list[Tree]:
        own, likelihood = self.objective.own, self.likelihood(noise)
        rows = self.samples.rows() if own else self.quick_rows(noise)
        least = 0 if own else self.objective.problem.least_loss(likelihood.loss)
        savings = (self.likelihoods[0] if own else likelihood).savings(1.0)
        losses_of = partial(self.losses, rows=rows, heeds_time=True)
        return round_numbers(trees, self.packed(trees), losses_of, savings, least)

    def packed(self, trees: Sequence[Tree]) -> Programs:
        stacked = stack_trees([tree.tokens for tree in trees], np.uint64)
        return pack_numeric(stacked, self.fitter.vocabulary)

    def losses(self, programs: Programs, rows: Rows, heeds_time: bool = False) -> Numbers:
        return self.objective.losses(programs, rows, self.fitter.backend, heeds_time)

    def candidates(
        self, trees: Sequence[Tree], transform: int = 0, rivals: Sequence[Candidate] = ()
    ) -> list[Candidate]:
        """Score the finite trees that keep the run's limits, each under its likeliest noise.

        One that uses a function as a mere straight line is left out, unless it is exact. So is
        one that a rival beats in all ways, if there are constraints, which can take long to prove.
        """
        trees = [tree for tree in dict.fromkeys(trees) if self.is_allowed(tree)]
        if not trees:
            return []
        programs, structure = self.packed(trees), self.mdl.structure(trees)
        losses = self.losses(programs, self.samples.rows())
        noises, nlls = self.likeliest(programs, losses)
        penalties = self.mdl.penalties(structure, self.baseline - nlls)
        are_exact = losses <= (self.likelihoods[0] if self.objective.own else self.objective).least
        are_kept = (losses < np.inf) & (are_exact | (structure.straight == 0))
        columns = losses.tolist(), are_exact.tolist(), noises, nlls.tolist(), penalties.tolist()
        found = map(Candidate, trees, *columns, [transform] * len(trees))
        kept = [each for each, is_kept in zip(found, are_kept, strict=True) if is_kept]
        if not self.constraints.knowledge.assumptions:
            return kept
        unbeaten = (each for each in kept if not any(rival.beats(each) for rival in rivals))
        return [each for each in unbeaten if self.constraints.admits(each.tree)]

    def likeliest(self, programs: Programs, losses: Numbers) -> tuple[list[str | None], Numbers]:
        """Return each program's likeliest noise, judged on the first rows, and its length."""
        samples, choices = self.samples, self.likelihoods

        def nlls(which: Likelihood, some: Programs, most: int | None) -> Numbers:
            found = np.asarray(which.nll(self.losses(some, rows := samples.rows(most, which.loss))))
            if not which.has_outliers:
                return found
            targets, weights = samples.targets[: rows.size], samples.weights[: rows.size]
            errors = (abs(x - targets) for x in values_in_batches(some, rows, self.fitter.backend))
            saved = np.concatenate([which.saved_by_outliers(x, weights) for x in errors])
            return np.asarray(found - saved)

        def is_reported(which: Likelihood) -> bool:
            return bool(self.objective.own) or which.loss == samples.loss

        best, found = np.zeros(len(losses), np.intp), choices[0].nll(losses)
        if len(choices) > 1:
            quick = np.array([nlls(each, programs, QUICK_ROWS) for each in choices])
            best, found = quick.argmin(axis=0), quick.min(axis=0)
        if len(choices) == 1 or samples.size > QUICK_ROWS:
            for at in np.unique(best).tolist():
                rows, each = np.flatnonzero(best == at), choices[at]
                is_known = is_reported(each)
                found[rows] = (
                    each.nll(losses[rows]) if is_known else nlls(each, programs.only(rows), None)
                )
        return [choices[at].noise for at in best.tolist()], found

    def plain_fits(self) -> list[Candidate]:
        """Score zero, the best constant, and linear fits."""
        zero = [self.tree([number_token(0.0)])]
        found = self.candidates(zero + self.refitted(zero, self.samples.rows(), 20))
        for fit, freedom, picking in linear_fits(self.samples):
            for each in self.candidates(self.simplified([self.tree(fit.tokens())])):
                digits = float(self.mdl.numbers(freedom, self.baseline - each.nll))
                found.append(each._replace(penalty=LINEAR_TERM * freedom + picking + digits))
        return found

    def is_allowed(self, tree: Tree) -> bool:
        used = {token for token in tree.tokens if token < FIRST_NUMBER}
        return used <= self._allowed and self.grammar.admits(tree)

    def keeps_limits(self, tree: Tree) -> bool:
        return self.grammar.admits(tree) and self.constraints.admits(tree)

    @cached_property
    def _allowed(self) -> set[int]:
        known = self.fitter.vocabulary
        return {
            *known.leaves.values(),
            *(known.functions[x] for x in (*self.functions, "add", "mul")),
        }
