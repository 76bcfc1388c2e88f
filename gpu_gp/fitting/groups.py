"""Groups of rows that share a law, but each have their own constants."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.errors import InputError, brief
from gpu_gp.names import match_names
from gpu_gp.problems.features import Cells, Numbers
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.forms import Form
from gpu_gp.programs.infix import number_text
from gpu_gp.programs.tokens import FIRST_INPUT
from gpu_gp.programs.vocabulary import Feature

MOST_GROUPS = 50


def grouped_by(problem: NumericProblem, column: str) -> NumericProblem:
    """Return the problem with this input as categories, or refuse an input that cannot group."""
    (at,) = match_names([column], problem.inputs, "input")
    cells = problem.cells[at]
    if np.isnan(cells.values).any():
        raise InputError(f"each row needs a group, but {brief(column)} has empty cells")
    labels, places = np.unique(cells.values, return_inverse=True)
    if len(labels) > MOST_GROUPS:
        raise InputError(
            f"there can be {MOST_GROUPS} groups, but {brief(column)} has {len(labels):,}"
        )
    if cells.categories is None:
        cells = Cells(places.astype(np.float64), tuple(map(number_text, labels.tolist())))
    return replace(problem, cells=(*problem.cells[:at], cells, *problem.cells[at + 1 :]))


class Groups(NamedTuple):
    """With no column to group by, all rows are one group, which has no label."""

    rows: list[NDArray[np.intp]]
    labels: tuple[str, ...] = ()
    flags: tuple[int, ...] = ()  # the token that tests for each
    input: int | None = None

    @classmethod
    def of(cls, problem: NumericProblem, column: str | None) -> "Groups":
        if column is None:
            return cls([np.arange(problem.size)])
        (at,), vocabulary = match_names([column], problem.inputs, "input"), problem.vocabulary
        labels = vocabulary.encodings[at].categories or ()
        places = problem.features.inputs[at].values
        flags = (vocabulary.feature_tokens[Feature(at, "is", x)] for x in range(len(labels)))
        rows = [np.flatnonzero(places == each) for each in range(len(labels))]
        return cls(rows, labels, tuple(flags), at)

    def among(self, features: Numbers) -> "Groups":
        """Return the same groups, of other rows."""
        rows = [np.flatnonzero(features[flag - FIRST_INPUT]) for flag in self.flags]
        if not all(map(len, rows)):
            raise InputError("some group has too few rows to be among those that are searched")
        return self._replace(rows=rows or [np.arange(features.shape[1])])

    def joined(self, form: Form, values: Numbers) -> Form:
        """Write one formula for all the groups. `values` is (groups, parameters)."""
        return form.by_group(values, self.flags, self.labels) if self.labels else form.at(values[0])
