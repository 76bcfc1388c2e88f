"""The rows that rules are learnt from: a bit column for each condition, and one for each output."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.rules.conditions import Menu, conditions_on_bits, conditions_on_cells
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.cases import Cases, constant_leaves, to_words
from gpu_gp.problems.features import Cells
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.rows import Numbers
from gpu_gp.problems.splits import AnyProblem

MOST_REPEATED_ROWS = 2**15


@dataclass(frozen=True)
class Examples:
    menu: Menu
    cases: Cases  # leaf 2 + i is where condition i holds
    weights: Numbers  # (rows,): how many rows' worth of evidence each is
    is_complete: bool  # there are no other rows, so all must come out right
    cells: Sequence[Cells] = ()  # by input, unless the problem is Boolean

    @classmethod
    def of(cls, problem: AnyProblem, priors: Numbers) -> "Examples":
        if isinstance(problem, BooleanProblem):
            return _of_bits(problem, priors)
        return _of_cells(problem, priors)


def _of_bits(problem: BooleanProblem, priors: Numbers) -> Examples:
    cases, inputs = problem.cases, np.flatnonzero(priors)
    menu = Menu.of([conditions_on_bits(at) for at in inputs.tolist()], priors[inputs])
    leaves = constant_leaves(2 * len(inputs), cases.size)
    leaves[2::2] = cases.leaves[2 + inputs]
    leaves[3::2] = ~leaves[2::2]
    is_complete = not (problem.is_sample or problem.wide)
    return Examples(menu, cases._replace(leaves=leaves), np.ones(cases.size), is_complete)


def _of_cells(problem: NumericProblem, priors: Numbers) -> Examples:
    rows, weights = _repeated_rows(problem)
    inputs, classes = np.flatnonzero(priors).tolist(), problem.answers[rows]
    columns = problem.features.inputs
    offered = [conditions_on_cells(at, columns[at].take(rows), len(inputs)) for at in inputs]
    menu = Menu.of(offered, priors[inputs])
    leaves, first = constant_leaves(len(menu.conditions), len(rows)), 2
    for at, conditions in zip(inputs, offered, strict=True):
        cells = columns[at].values[rows]
        holding = np.array([each.holds(cells) for each in conditions]).reshape(-1, len(rows))
        leaves[first : first + len(conditions)] = to_words(holding)
        first += len(conditions)
    positives = np.arange(len(problem.classes) == 2, len(problem.classes))
    targets = to_words(classes == positives[:, None])
    care = to_words(np.ones((1, len(rows)), np.bool_)).repeat(len(targets), axis=0)
    return Examples(menu, Cases(leaves, targets, care, len(rows)), weights, False, columns)


def _repeated_rows(problem: NumericProblem) -> tuple[NDArray[np.intp], Numbers]:
    """Bits can only be counted, so a heavy row is repeated. Each copy has its share of the weight.

    Whole weights are counts. Others are scaled to Kish's effective number of rows.
    """
    rows, weights = problem.distinct_rows()
    if (problem.weights % 1).any() or problem.weights.max() > 2**53:
        relative = problem.weights / problem.weights.max()
        weights = weights / problem.weights.max() * relative.sum() / np.square(relative).sum()
    a_copy = max(1, weights.sum() / max(MOST_REPEATED_ROWS, problem.size))
    copies = np.maximum(1, np.ceil(weights / a_copy - 1e-9)).astype(np.intp)
    return rows.repeat(copies), (weights / copies).repeat(copies)
