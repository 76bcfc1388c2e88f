"""Score linear programs: by their loss, or by that of the best line through their outputs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpu_gp.backends.base import Backend
from gpu_gp.fitting.fitter import FitOptions, Fitter
from gpu_gp.fitting.objective import Objective
from gpu_gp.fitting.samples import Samples
from gpu_gp.fitting.sums import Sum, Sums, pack_sums
from gpu_gp.losses import MSE
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.computing import significant
from gpu_gp.programs.listing import Listing, unfold
from gpu_gp.programs.packed import PackedSums, Programs
from gpu_gp.programs.tree import Tree

EXACT_SUMS = 2**53
MOST_ROWS, LAST_STEPS = 2048, 30
NATS_PER_ENTRY = 2.0
DIGITS = 3, 6, 10, 14


@dataclass(frozen=True)
class Scorer:
    """Scores one output's programs by their plain loss."""

    objective: Objective
    backend: Backend
    threads: int

    def losses(self, programs: Programs) -> Numbers:
        """Return each program's loss, which is infinite if it could not be packed."""
        return np.where(programs.lengths, self._losses(programs), np.inf)

    def with_formula(self, listing: Listing) -> tuple[Listing, Tree, float]:
        """Return the listing, the formula that it computes, and the loss of that."""
        tree = unfold(listing, self.objective.problem.vocabulary)
        return listing, tree, self.objective.of_tree(tree)

    def _losses(self, programs: Programs) -> Numbers:
        """Round the losses, as backends add in different orders and that may not decide a fight."""
        losses = self.backend.losses(programs, self._rows)
        if not self._adds_exactly:
            return without_last_digits(losses)
        is_large = losses >= EXACT_SUMS
        losses[is_large] = without_last_digits(losses[is_large])
        return losses

    @cached_property
    def _adds_exactly(self) -> bool:
        problem = self.objective.problem
        return problem.vocabulary.is_integer and not (problem.weights % 1).any()

    @cached_property
    def _rows(self) -> Rows:
        problem, loss = self.objective.problem, self.objective.built_in
        precision = "int64" if problem.vocabulary.is_integer else "float64"
        return problem.rows(loss, precision, [self.objective.output])


def without_last_digits(losses: Numbers) -> Numbers:
    """Round to 24 bits, so that length decides between programs that differ by rounding."""
    return ((losses.view(np.uint64) + (1 << 28)) >> 29 << 29).view(np.float64)


@dataclass(frozen=True)
class ScaledScorer(Scorer):
    """Scores by linear scaling: least squares, for a class too, with a penalty on length."""

    def with_formula(self, listing: Listing) -> tuple[Listing, Tree, float]:
        vocabulary = self.objective.problem.vocabulary
        sums = Sums.of([Sum(0, [(0, unfold(listing, vocabulary).tokens)])])
        packed = pack_sums(sums, vocabulary, 1).frozen()
        self._fitter.fit_in_place(sums, packed, self._samples.rows(), FitOptions(LAST_STEPS))
        intercept, slope = np.nan_to_num(sums.weights[0, :2], nan=0, posinf=0, neginf=0).tolist()
        exact = Scorer.with_formula(self, listing._replace(scaling=(slope, intercept)))
        for digits in DIGITS if exact[2] <= 1e6 * self.objective.least else ():
            short = significant(slope, digits), round(intercept, digits - 1) + 0.0
            if (found := Scorer.with_formula(self, listing._replace(scaling=short)))[2] <= exact[2]:
                return found
        return exact

    def _losses(self, programs: Programs) -> Numbers:
        count, samples = len(programs.lengths), self._samples
        ones, weights = np.ones(count, np.int32), np.zeros((count, 2))
        sums = Sums(np.empty((count, 0), np.uint64), np.zeros((count, 2), np.int32), ones, weights)
        packed = PackedSums(
            programs, np.zeros((count, 1), np.int32), ones, 3 * ones, weights.copy()
        )
        losses = self._fitter.fit_in_place(sums, packed, self._rows, FitOptions(0))
        effective_size = max(10, samples.effective_size * self._rows.size / samples.size)
        penalty = 2 * NATS_PER_ENTRY / effective_size * np.minimum(programs.lengths, 1000)
        return without_last_digits(losses) * np.exp(penalty)

    @cached_property
    def _samples(self) -> Samples:
        loss = self.objective.problem.checked_loss(None)
        return Samples(Objective.of(loss, self.objective.problem, self.objective.output))

    @cached_property
    def _rows(self) -> Rows:
        rows = self._samples.rows(MOST_ROWS)
        return rows._replace(loss=MSE.code)

    @cached_property
    def _fitter(self) -> Fitter:
        return Fitter(self.objective.problem.vocabulary, self.backend, self.threads)
