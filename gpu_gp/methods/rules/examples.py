"""The rows that rules are learnt from: a bit column for each condition, and one for each output."""

from bisect import bisect
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.rules.conditions import Menu, conditions_on_bits, conditions_on_cells
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.cases import Cases, constant_leaves, to_words
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.rows import Numbers
from gpu_gp.problems.splits import AnyProblem

MOST_REPEATED_ROWS, MOST_ROWS = 2**15, 2**17


@dataclass(frozen=True)
class Examples:
    menu: Menu
    cases: Cases  # leaf 2 + i is where condition i holds
    weights: Numbers  # (rows,): how many rows' worth of evidence each is
    is_complete: bool  # there are no other rows, so all must come out right
    is_vote: bool  # the problem is a classification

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
    return Examples(menu, cases._replace(leaves=leaves), np.ones(cases.size), is_complete, False)


def _of_cells(problem: NumericProblem, priors: Numbers) -> Examples:
    rows, weights = _repeated_rows(problem)
    inputs = np.flatnonzero(priors).tolist()
    columns = problem.features.inputs
    offered = [conditions_on_cells(at, columns[at].take(rows), len(inputs)) for at in inputs]
    menu = Menu.of(offered, priors[inputs])
    leaves = constant_leaves(len(menu.conditions), len(rows))
    unfilled = iter(leaves[2:])
    for at, conditions in zip(inputs, offered, strict=True):
        cells = columns[at].values[rows]
        for condition in conditions:
            next(unfilled)[:] = to_words(condition.holds(cells)[None])
    targets = to_words(
        np.array([problem.targets(at)[rows] > 0 for at in range(len(problem.outputs))])
    )
    care = to_words(np.ones((1, len(rows)), np.bool_)).repeat(len(targets), axis=0)
    return Examples(menu, Cases(leaves, targets, care, len(rows)), weights, False, True)


def _repeated_rows(problem: NumericProblem) -> tuple[NDArray[np.intp], Numbers]:
    """Bits can only be counted, so a heavy row is repeated, and its copies share its weight."""
    rows, weights = problem.distinct_rows()
    weights = weights / (weights.sum() / problem.worth)
    if len(rows) > MOST_ROWS:
        return _thinned(rows, weights, problem.answers[rows].astype(np.intp))
    room = min(max(MOST_REPEATED_ROWS, problem.size), MOST_ROWS)
    a_copy = max(1, weights.sum() / room)
    copies = np.maximum(1, np.ceil(weights / a_copy - 1e-9)).astype(np.intp)
    return rows.repeat(copies), (weights / copies).repeat(copies)


def _thinned(
    rows: NDArray[np.intp], weights: Numbers, classes: NDArray[np.intp]
) -> tuple[NDArray[np.intp], Numbers]:
    """The first rows of each class, so that a rare one stays whole, at the classes' old shares."""
    sizes = np.bincount(classes)
    most = bisect(range(MOST_ROWS), MOST_ROWS, key=lambda x: np.minimum(sizes, x).sum())
    kept = np.sort(np.concatenate([np.flatnonzero(classes == x)[:most] for x in range(len(sizes))]))
    scales = (sizes / np.clip(sizes, 1, most))[classes[kept]]
    return rows[kept], weights[kept] * scales * scales.sum() / np.square(scales).sum()
