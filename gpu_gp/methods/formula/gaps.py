"""A regression in which some rows lack a number.

A formula misses those rows by far more than the others, so a search would spend its nodes on
learning them by heart. It is given the complete rows, and the rest get a plain correction.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.engine.loop import Finalist, Generation
from gpu_gp.engine.stored import Stored
from gpu_gp.fitting.objective import Objective
from gpu_gp.methods.formula.candidates import Candidate
from gpu_gp.methods.formula.search import FormulaSearch, FormulaState
from gpu_gp.primitives import ADD, MUL
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.computing import compute
from gpu_gp.programs.tree import Tree
from gpu_gp.programs.vocabulary import Feature
from gpu_gp.records import Record

MOST_SHARE, MOST_INPUTS, LEAST_ROWS = 0.2, 10, 20  # beyond these, all rows are searched alike
LEAST_CORRECTED_ROWS = 3
LARGEST_MISS = 1e140  # its square must fit float64
MARGIN = 3.0  # nats that a correction must save


def formula_search(problem: NumericProblem, *others: Any) -> "FormulaSearch | GapSearch":
    search = FormulaSearch(problem, *others)
    loss, is_constrained = search.settings.loss, search.settings.assumptions.keys() - {"costs"}
    if (
        problem.classes
        or is_constrained
        or search.start_from
        or callable(loss)
        or loss.variance_power
    ):
        return search
    gaps = {
        at: np.isnan(problem.cells[at].values)
        for at, encoding in enumerate(problem.vocabulary.encodings)
        if encoding.has_gaps and encoding.categories is None
    }
    if not 0 < len(gaps) <= MOST_INPUTS:
        return search
    lacks = np.logical_or.reduce(list(gaps.values()))
    if (share := float(problem.shares[lacks].sum())) > MOST_SHARE:
        return search
    if (complete := problem.part(np.flatnonzero(~lacks))).effective_size < LEAST_ROWS:
        return search
    places = {at: np.flatnonzero(rows[lacks]) for at, rows in gaps.items()}
    incomplete = problem.part(np.flatnonzero(lacks))
    return GapSearch(FormulaSearch(complete, *others), incomplete, places, share)


@dataclass
class GapSearch:
    """A search on the complete rows, whose losses are reported for all rows."""

    search: FormulaSearch  # on the complete rows
    others: NumericProblem
    gaps: dict[int, NDArray[np.intp]]  # by input: which of the `others` lack it
    share: float  # of all the weight, that they have
    _latest: tuple[Candidate, Finalist] | None = None

    form = FormulaSearch.form

    def start(self) -> Generation[FormulaState]:
        return self._on_all_rows(self.search.start())

    def step(self, previous: Generation[FormulaState], number: int) -> Generation[FormulaState]:
        return self._on_all_rows(self.search.step(previous, number))

    def finish(self, last: Generation[FormulaState]) -> list[list[Finalist]]:
        finalists = map(self._corrected_finalist, self.search.finish(last)[0])
        return [[each for each in finalists if each.loss < np.inf]]

    def stored(self, state: FormulaState) -> Record:
        return self.search.stored(state)

    def restored(self, stored: Stored) -> FormulaState:
        return self.search.restored(stored)

    def _on_all_rows(self, generation: Generation[FormulaState]) -> Generation[FormulaState]:
        choice = generation.search_state.front.choice
        if not self._latest or self._latest[0] is not choice:
            self._latest = choice, self._corrected_finalist(Finalist(choice.tree, choice.loss))
        tree, loss, *_ = self._latest[1]
        return generation._replace(best=self.search.forest(tree), loss=loss)

    def _corrected_finalist(self, complete: Finalist) -> Finalist:
        loss = self._objective.of_tree(tree := self._corrected(complete.tree))
        return complete._replace(
            tree=tree, loss=(1 - self.share) * complete.loss + self.share * loss
        )

    @cached_property
    def _objective(self) -> Objective:
        return Objective.of(self.search.settings.loss, self.others, 0)

    def _corrected(self, tree: Tree) -> Tree:
        """Add `missing(input)` times a constant or a linear fit, for each input where it pays."""
        for at, rows in self.gaps.items():
            part = self.others.part(rows)
            misses = part.answers - compute(tree, part.features, part.size)
            if (
                part.effective_size < LEAST_CORRECTED_ROWS
                or not np.abs(misses).max() < LARGEST_MISS
            ):
                continue
            if (correction := self._correction(replace(part, answers=misses))) is not None:
                flag = tree.vocabulary.feature_tokens[Feature(at, "missing")]
                longer = replace(tree, tokens=(*tree.tokens, *correction.tokens, flag, MUL, ADD))
                tree = longer if self.search.grammar.admits(longer) else tree
        return tree

    def _correction(self, misses: NumericProblem) -> Tree | None:
        """Fit the misses, unless that does not pay or they are mere rounding."""
        scorer = self.search.scorer_of(misses)
        fits = scorer.plain_fits()
        nothing, complete = fits[0], self.search.problem
        if nothing.loss <= self.search.scorer.objective.least:
            return None
        for fit in sorted(fits, key=lambda each: each.score):
            if fit.score + MARGIN < nothing.score:
                (tree,) = scorer.tidied([fit.tree])
                # A logarithm may be undefined on a complete row, and 0 times NaN is NaN.
                if np.isfinite(compute(tree, complete.features, complete.size)).all():
                    return tree
        return None
