"""The rows that rules are learnt from, one output to learn them for, and a set of rules for it."""

import math
from bisect import bisect
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.base import Backend
from gpu_gp.methods.rules.conditions import (
    ConditionTable,
    Genome,
    Genomes,
    conditions_on_bits,
    conditions_on_cells,
)
from gpu_gp.methods.rules.matching import Columns, columns_of, pack_rules
from gpu_gp.native.threads import in_parallel
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.cases import (
    Cases,
    Words,
    constant_leaves,
    to_bits,
    to_words,
    without_padding,
    word_count,
)
from gpu_gp.problems.features import ROWS_PER_THREAD, Numbers
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.packed import Programs
from gpu_gp.programs.rules import Condition

MOST_REPEATED_ROWS, MOST_NICHES = 2**15, 2**17


@dataclass(frozen=True)
class TrainingRows:
    condition_table: ConditionTable
    operands: NDArray[np.int32]  # as in `Columns`
    cases: Cases  # all rows, on which rules are counted and votes are fitted
    niche_cases: Cases  # the first of them, for which rules are bred
    weights: Numbers  # (rows,): how many rows' worth of evidence each is
    is_complete: bool  # there are no other rows, so all must come out right
    is_vote: bool  # the problem is a classification

    @classmethod
    def of(cls, problem: AnyProblem, priors: Numbers, threads: int) -> "TrainingRows":
        if isinstance(problem, BooleanProblem):
            return _of_bits(problem, priors)
        return _of_cells(problem, priors, min(threads, problem.size // ROWS_PER_THREAD))

    @property
    def is_thinned(self) -> bool:
        return self.niche_cases.size < self.cases.size

    @property
    def strictness(self) -> float:
        """A factor on what a rule or a generation must gain.

        On very many rows a gain can be significant and yet too small to be worth a rule.
        """
        return math.sqrt(self.cases.size / self.niche_cases.size)

    @property
    def niche_columns(self) -> Columns:
        return Columns(self.niche_cases.leaves, self.operands)


def _of_bits(problem: BooleanProblem, priors: Numbers) -> TrainingRows:
    cases, inputs = problem.cases, np.flatnonzero(priors)
    table = ConditionTable.of([conditions_on_bits(at) for at in inputs.tolist()], priors[inputs])
    leaves = constant_leaves(2 * len(inputs), cases.size)
    leaves[2::2] = cases.leaves[2 + inputs]
    leaves[3::2] = ~leaves[2::2]
    operands = np.arange(2, len(leaves), dtype=np.int32).repeat(3).reshape(-1, 3)
    cases, is_complete = cases._replace(leaves=leaves), not (problem.is_sample or problem.wide)
    return TrainingRows(table, operands, cases, cases, np.ones(cases.size), is_complete, False)


def _of_cells(problem: NumericProblem, priors: Numbers, threads: int) -> TrainingRows:
    (rows, weights, niches), inputs = _repeated_rows(problem), np.flatnonzero(priors).tolist()

    def of_input(at: int) -> tuple[list[Condition], Columns]:
        cells = problem.features.inputs[at].take(rows)
        conditions = conditions_on_cells(at, cells.take(slice(niches)), len(inputs))
        return conditions, columns_of(conditions, cells.values)

    offered = in_parallel(of_input, inputs, threads)
    table = ConditionTable.of([conditions for conditions, _ in offered], priors[inputs])
    parts = [columns for conditions, columns in offered if conditions]
    firsts = np.cumsum([2, *(len(each.leaves) for each in parts)]).tolist()
    moved = (each.operands + first for each, first in zip(parts, firsts, strict=False))
    operands = np.vstack([np.empty((0, 3), np.int32), *moved])
    leaves = np.vstack([constant_leaves(0, len(rows)), *(each.leaves for each in parts)])
    truth = [problem.targets(at)[rows] > 0 for at in range(len(problem.outputs))]
    care = to_words(np.ones((1, len(rows)), np.bool_)).repeat(len(truth), axis=0)
    cases = first = Cases(leaves, to_words(np.array(truth)), care, len(rows))
    if niches < len(rows):
        first = cases.take_words(np.arange(word_count(niches)))._replace(size=niches)
        without_padding(first.care, niches)
    return TrainingRows(table, operands, cases, first, weights, False, True)


def _repeated_rows(problem: NumericProblem) -> tuple[NDArray[np.intp], Numbers, int]:
    """Return the rows in a random order, their weights, and how many of the first get a niche.

    Bits can only be counted, so in a small table a heavy row is repeated, and its copies share its
    weight. In a large one each class gets as many niches as it can use, so a rare one stays whole.
    """
    rows, weights = problem.distinct_rows()
    if not problem.has_counted_rows:  # by Kish's count, or a heavy class's luck would make rules
        weights = weights / problem.weights.sum() / np.square(problem.shares).sum()
    if len(rows) <= MOST_NICHES:
        room = min(max(MOST_REPEATED_ROWS, problem.size), MOST_NICHES)
        per_copy = max(1, weights.sum() / room)
        copies = np.maximum(1, np.ceil(weights / per_copy - 1e-9)).astype(np.intp)
        return rows.repeat(copies), (weights / copies).repeat(copies), int(copies.sum())
    sizes = np.bincount(classes := problem.answers[rows].astype(np.intp))
    most = bisect(range(MOST_NICHES), MOST_NICHES, key=lambda x: np.minimum(sizes, x).sum())
    is_later = np.ones(len(rows), np.bool_)
    for each in range(len(sizes)):
        is_later[np.flatnonzero(classes == each)[:most]] = False
    order = np.argsort(is_later, kind="stable")
    return rows[order], weights[order], len(rows) - int(is_later.sum())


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
    backend: Backend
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
        """The rows that have a niche and count."""
        return np.asarray(self.training.niche_cases.care[self.output])

    @cached_property
    def classes(self) -> Words:
        """(2, words): those of them where the output is false, and true."""
        target = self.training.niche_cases.targets[self.output]
        return np.array([~target & self.care, target & self.care])

    @cached_property
    def truth(self) -> NDArray[np.uint8]:
        """For each niche, those that pad the last word included."""
        return to_bits(self.classes[1], 64 * len(self.care)).view(np.uint8)

    @cached_property
    def signed_weights(self) -> NDArray[np.float32]:
        """The weights of all rows, as a `Vote` takes them."""
        cases, weights = self.training.cases, self.training.weights
        signed = np.where(to_bits(cases.targets[self.output], cases.size), weights, -weights)
        return np.pad(signed.astype(np.float32), (0, 64 * cases.words - cases.size))

    @cached_property
    def totals(self) -> NDArray[np.int64]:
        """The rows where the output is false, and true."""
        cases = self.training.cases.of_output(self.output)
        ones = int(np.bitwise_count(cases.targets & cases.care).sum())
        return np.array([cases.cared - ones, ones])

    @cached_property
    def rows_per_niche(self) -> Numbers:
        """Where the output is false, and true."""
        return np.asarray(self.totals / np.maximum(np.bitwise_count(self.classes).sum(axis=1), 1))

    @cached_property
    def thinned(self) -> "Goal":
        """The same on the niches' rows alone, weighted so that they stand for all."""
        rows, size = self.training, self.training.niche_cases.size
        weights = rows.weights[:size] * self.rows_per_niche[self.truth[:size]]
        return replace(self, training=replace(rows, cases=rows.niche_cases, weights=weights))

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

    def packed(self, genomes: Genomes) -> Programs:
        return pack_rules(genomes, self.training.operands, self.output)

    def bits(self, genomes: Genomes) -> Words:
        """Return (rules, words): the niches that each matches."""
        return self.backend.outputs(self.packed(genomes), self.training.niche_cases) & self.care

    def counts(self, genomes: Genomes) -> NDArray[np.int64]:
        """Return (rules, 2): the rows that each matches where the output is false, and true."""
        return self.backend.matches(self.packed(genomes), self.training.cases)
