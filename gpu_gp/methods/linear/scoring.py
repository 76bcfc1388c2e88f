"""The losses of linear programs, on integers or on real numbers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpu_gp.backends.base import Backend
from gpu_gp.fitting.objective import Objective
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.listing import Listing, unfold
from gpu_gp.programs.packed import Programs
from gpu_gp.programs.tree import Tree

EXACT_SUMS = 2**53


@dataclass(frozen=True)
class Scorer:
    objective: Objective
    backend: Backend

    def losses(self, programs: Programs) -> Numbers:
        """A program that could not be packed is invalid."""
        return np.where(programs.lengths, self._losses(programs), np.inf)

    def with_formula(self, listing: Listing) -> tuple[Listing, Tree, float]:
        """With its formula, and the loss of that."""
        tree = unfold(listing, self.objective.problem.vocabulary)
        return listing, tree, self.objective.of_tree(tree)

    def _losses(self, programs: Programs) -> Numbers:
        """Backends add in different orders, which may not decide a fight."""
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
    """To 24 bits. Then length decides between programs that differ only by rounding."""
    return ((losses.view(np.uint64) + (1 << 28)) >> 29 << 29).view(np.float64)
