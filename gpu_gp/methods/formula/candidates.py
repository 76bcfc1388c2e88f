"""Candidates for the front: trees that are refitted, simplified, and scored in float64."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from gpu_gp.fitting.description_length import DescriptionLength
from gpu_gp.fitting.fitter import FitOptions, Fitter
from gpu_gp.fitting.objective import Objective
from gpu_gp.fitting.ridge import linear_fits
from gpu_gp.fitting.rounding import round_numbers
from gpu_gp.fitting.samples import IDENTITY, Samples
from gpu_gp.fitting.sums import MOST_TERMS, Sum, Sums
from gpu_gp.losses import MSE
from gpu_gp.operators.grammar import Grammar
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.numeric import pack_numeric
from gpu_gp.programs.packed import Programs
from gpu_gp.programs.tokens import FIRST_NUMBER, number_token, stack_trees
from gpu_gp.programs.tree import Tree
from gpu_gp.simplify.algebra import simplify_formula

LEAST_GAIN = 0.05  # in nats: less is the same formula, fitted again


class Candidate(NamedTuple):
    tree: Tree
    loss: float
    nll: float  # in nats, with the extrapolation penalty
    penalty: float
    transform: int = 0  # the number of the island that found it

    @property
    def score(self) -> float:
        return self.nll + self.penalty


class Front(tuple[Candidate, ...]):
    """The best formula of each size. Each fits better than all before it, or is a better choice."""

    def admitting(self, candidates: Iterable[Candidate]) -> "Front":
        ranked = [(len(x.tree), x.score - LEAST_GAIN, x) for x in self]
        ranked += [(len(x.tree), x.score, x) for x in candidates]
        kept: list[Candidate] = []
        nll = score = float("inf")
        for size, _, each in sorted(ranked, key=lambda entry: entry[:2]):
            is_better = each.nll < nll - LEAST_GAIN or each.score < score - LEAST_GAIN
            if is_better and not (kept and size == len(kept[-1].tree)):
                kept.append(each)
                nll, score = min(nll, each.nll), min(score, each.score)
        return Front(kept)

    @property
    def choice(self) -> Candidate:
        return min(self, key=lambda each: each.score)


LOG_ODDS_SPREAD = 3.0
QUICK_ROWS = 2048
LONGEST_REFITTED = 1000


@dataclass(frozen=True)
class CandidateScorer:
    samples: Samples
    fitter: Fitter
    grammar: Grammar
    functions: tuple[str, ...]

    @property
    def objective(self) -> Objective:
        return self.samples.objective

    @cached_property
    def mdl(self) -> DescriptionLength:
        samples, objective = self.samples, self.objective
        spread, inputs = float(np.std(samples.targets)), len(samples.features)
        if objective.own:  # taken to behave like a squared error
            level = 0.0 if samples.is_class else float(np.mean(samples.targets))
            scale = LOG_ODDS_SPREAD if samples.is_class else spread + 1e-150
            unit = objective.own(np.full(samples.size, level)) / scale**2
            return DescriptionLength(
                MSE, samples.effective_size, inputs, 0.0, unit=unit if unit < np.inf else 0.0
            )
        return DescriptionLength(
            objective.built_in, samples.effective_size, inputs, objective.least, samples.fine
        )

    @property
    def quick_rows(self) -> Rows:
        count = self.samples.size if self.objective.own else min(self.samples.size, QUICK_ROWS)
        return self.samples.rows(count, "float64", IDENTITY)

    def tree(self, tokens: Sequence[int]) -> Tree:
        return Tree(tuple(tokens), self.fitter.vocabulary)

    def simplified(self, trees: Sequence[Tree]) -> list[Tree]:
        return [simplify_formula(tree, self.functions) for tree in trees]

    def refitted(self, trees: Sequence[Tree], rows: Rows, steps: int) -> list[Tree]:
        """Refit each tree's weights and constants, leaving out trees too large to fit."""
        parts = [Sum.of(tree.tokens) for tree in trees if len(tree) <= LONGEST_REFITTED]
        sums = Sums.of([each for each in parts if len(each.terms) <= MOST_TERMS])
        goal = FitOptions(
            steps, 1e-4 / self.samples.effective_size, least_saving=self.objective.least / 100
        )
        losses = self.fitter.fit(sums, rows, goal)
        return [self.tree(sums.one(at).tokens()) for at in np.flatnonzero(losses < np.inf).tolist()]

    def tidied(self, trees: Sequence[Tree]) -> list[Tree]:
        """Factor the trees and drop digits that the data do not support, until neither helps."""
        trees = self._factored(trees)
        changing = list(range(len(trees)))
        while changing:
            rounded = self._rounded([trees[at] for at in changing])
            steps, changing = zip(changing, rounded, self._factored(rounded), strict=True), []
            for at, tree, factored in steps:
                trees[at] = min(tree, factored, key=len)
                if len(factored) < len(tree):
                    changing.append(at)
        return trees

    def _factored(self, trees: Sequence[Tree]) -> list[Tree]:
        return [simplify_formula(tree, self.functions, factoring=True) for tree in trees]

    def _rounded(self, trees: Sequence[Tree]) -> list[Tree]:
        rows, programs = self.quick_rows, self.packed(trees)
        losses_of = partial(self.losses, rows=rows, heeds_time=True)
        return round_numbers(
            trees, programs, losses_of, self.mdl.savings(1.0), self.objective.least
        )

    def packed(self, trees: Sequence[Tree]) -> Programs:
        stacked = stack_trees([tree.tokens for tree in trees], np.uint64)
        return pack_numeric(stacked, self.fitter.vocabulary)

    def losses(self, programs: Programs, rows: Rows, heeds_time: bool = False) -> Numbers:
        return self.objective.losses(programs, rows, self.fitter.backend, heeds_time)

    def candidates(
        self, trees: Sequence[Tree], transform: int = 0, penalty: float | None = None
    ) -> list[Candidate]:
        """Score the trees that keep the run's limits and are finite."""
        trees = [tree for tree in dict.fromkeys(trees) if self._is_allowed(tree)]
        programs, probes = self.packed(trees), self.samples.probes("float64", IDENTITY)
        losses = self.losses(programs, self.samples.all_rows)
        outputs = self.fitter.backend.values(programs, probes)
        nlls = self.mdl.nll(self.mdl.with_extrapolation_penalty(losses, outputs, probes))
        return [
            Candidate(tree, loss, nll, penalty or self.mdl.penalty(tree.tokens), transform)
            for tree, loss, nll in zip(trees, losses.tolist(), nlls.tolist(), strict=True)
            if loss < np.inf
        ]

    def plain_fits(self) -> list[Candidate]:
        """Score zero, the best constant, and linear fits."""
        zero = [self.tree([number_token(0.0)])]
        found = self.candidates(zero + self.refitted(zero, self.samples.all_rows, 20))
        for fit, freedom in linear_fits(self.samples):
            penalty = self.mdl.linear_penalty(len(fit.terms), freedom)
            found += self.candidates(self.simplified([self.tree(fit.tokens())]), penalty=penalty)
        return found

    def _is_allowed(self, tree: Tree) -> bool:
        used = {token for token in tree.tokens if token < FIRST_NUMBER}
        return used <= self._allowed and self.grammar.admits(tree)

    @cached_property
    def _allowed(self) -> set[int]:
        known = self.fitter.vocabulary
        return {
            *known.leaves.values(),
            *(known.functions[x] for x in (*self.functions, "add", "mul")),
        }
