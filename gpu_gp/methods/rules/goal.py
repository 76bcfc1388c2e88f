"""One output to learn rules for, and a set of rules for it.

The rows that rules are learnt from: a bit column for each condition, and one for each output.
"""

from bisect import bisect
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.rules.conditions import (
    ConditionTable,
    Genome,
    Genomes,
    conditions_on_bits,
    conditions_on_cells,
)
from gpu_gp.methods.rules.matching import match_bits
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.cases import Cases, Words, constant_leaves, to_bits, to_words
from gpu_gp.problems.features import Numbers
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.splits import AnyProblem

MOST_REPEATED_ROWS, MOST_ROWS = 2**15, 2**17


@dataclass(frozen=True)
class TrainingRows:
    condition_table: ConditionTable
    cases: Cases  # leaf 2 + i is where condition i holds
    weights: Numbers  # (rows,): how many rows' worth of evidence each is
    is_complete: bool  # there are no other rows, so all must come out right
    is_vote: bool  # the problem is a classification

    @classmethod
    def of(cls, problem: AnyProblem, priors: Numbers) -> "TrainingRows":
        if isinstance(problem, BooleanProblem):
            return _of_bits(problem, priors)
        return _of_cells(problem, priors)


def _of_bits(problem: BooleanProblem, priors: Numbers) -> TrainingRows:
    cases, inputs = problem.cases, np.flatnonzero(priors)
    condition_table = ConditionTable.of(
        [conditions_on_bits(at) for at in inputs.tolist()], priors[inputs]
    )
    leaves = constant_leaves(2 * len(inputs), cases.size)
    leaves[2::2] = cases.leaves[2 + inputs]
    leaves[3::2] = ~leaves[2::2]
    is_complete = not (problem.is_sample or problem.wide)
    return TrainingRows(
        condition_table, cases._replace(leaves=leaves), np.ones(cases.size), is_complete, False
    )


def _of_cells(problem: NumericProblem, priors: Numbers) -> TrainingRows:
    rows, weights = _repeated_rows(problem)
    inputs = np.flatnonzero(priors).tolist()
    columns = problem.features.inputs
    offered = [conditions_on_cells(at, columns[at].take(rows), len(inputs)) for at in inputs]
    condition_table = ConditionTable.of(offered, priors[inputs])
    leaves = constant_leaves(len(condition_table.conditions), len(rows))
    unfilled = iter(leaves[2:])
    for at, conditions in zip(inputs, offered, strict=True):
        cells = columns[at].values[rows]
        for condition in conditions:
            next(unfilled)[:] = to_words(condition.holds(cells)[None])
    targets = to_words(
        np.array([problem.targets(at)[rows] > 0 for at in range(len(problem.outputs))])
    )
    care = to_words(np.ones((1, len(rows)), np.bool_)).repeat(len(targets), axis=0)
    return TrainingRows(
        condition_table, Cases(leaves, targets, care, len(rows)), weights, False, True
    )


def _repeated_rows(problem: NumericProblem) -> tuple[NDArray[np.intp], Numbers]:
    """Bits can only be counted, so a heavy row is repeated, and its copies share its weight."""
    rows, weights = problem.distinct_rows()
    weights = weights / (weights.sum() / problem.effective_size)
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


LIST_DISCOUNT = 0.5  # lists that pay the whole description were less accurate on real tables
LEAST_SHARE = 1e-12
ERRORS_PER_NAT = 1e-4  # on a complete table no rule is too dear if it mends an error


class RuleSet(NamedTuple):
    genomes: list[Genome]  # the first has no conditions: it is the default
    weights: Numbers  # log-odds
    loss: float  # a list's errors, or a vote's mean log loss
    cost: float  # of describing the rules, and the rows given them
    is_exact: bool = False  # right on every row, and with no threshold that could be misplaced


@dataclass(frozen=True)
class Goal:
    training: TrainingRows
    output: int
    width: int  # the most conditions in a rule
    pruning: float
    threads: int

    @property
    def is_one_sided(self) -> bool:
        """Among many classes, a rule speaks only for its own."""
        return self.training.is_vote and len(self.training.cases.targets) > 1

    @property
    def list_pruning(self) -> float:
        return self.pruning * LIST_DISCOUNT

    @property
    def nat(self) -> float:
        """What one nat of description adds to a list's cost."""
        return ERRORS_PER_NAT if self.training.is_complete else 1.0

    @cached_property
    def care(self) -> Words:
        return np.asarray(self.training.cases.care[self.output])

    @cached_property
    def classes(self) -> Words:
        """(2, words): the rows where the output is false, and true."""
        target = self.training.cases.targets[self.output]
        return np.array([~target & self.care, target & self.care])

    @cached_property
    def truth(self) -> NDArray[np.uint8]:
        """For each row, those that pad the last word included."""
        return to_bits(self.classes[1], 64 * len(self.care)).view(np.uint8)

    @cached_property
    def row_weights(self) -> Numbers:
        """For the same rows."""
        return np.pad(self.training.weights, (0, len(self.truth) - len(self.training.weights)))

    @cached_property
    def totals(self) -> NDArray[np.int64]:
        return self.counts(self.care[None])[0]  # type: ignore[no-any-return]

    @cached_property
    def shares(self) -> Numbers:
        return np.asarray(
            np.clip(self.totals / (self.totals.sum() or 1), LEAST_SHARE, 1 - LEAST_SHARE)
        )

    @cached_property
    def rows(self) -> NDArray[np.intp]:
        """Those that have a niche: none if there is nothing to tell apart, or to tell it by."""
        can_learn = self.totals.all() and bool(self.training.condition_table.conditions)
        words = self.classes[1] if self.is_one_sided else self.care
        return np.flatnonzero(to_bits(words, len(self.truth)) & can_learn)

    def bits(self, genomes: Genomes) -> Words:
        """(rules, words): the rows that each matches."""
        return match_bits(genomes, self.training.cases.leaves, self.care)

    def counts(self, bits: Words) -> NDArray[np.int64]:
        by_class = [np.bitwise_count(bits & each).sum(1, np.int64) for each in self.classes]
        return np.column_stack(by_class)
