"""One output to learn rules for, and a set of rules for it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.rules.coding import Genome, Genomes
from gpu_gp.methods.rules.examples import Examples
from gpu_gp.methods.rules.matching import match_bits
from gpu_gp.problems.cases import Words, to_bits
from gpu_gp.problems.rows import Numbers
from gpu_gp.storable import storable

LIST_DISCOUNT = 0.5  # lists that pay the whole description were less accurate on real tables
LEAST_SHARE = 1e-12
ERRORS_A_NAT = 1e-4  # on a complete table no rule is too dear if it mends an error


@storable("rule set")
class RuleSet(NamedTuple):
    genomes: list[Genome]  # the first has no conditions: it is the default
    weights: Numbers  # log-odds
    loss: float  # a list's errors, or a vote's mean log loss
    cost: float  # of describing the rules, and the rows given them
    is_exact: bool = False  # right on every row, and with no threshold that could be misplaced


@dataclass(frozen=True)
class Goal:
    examples: Examples
    output: int
    width: int  # the most conditions in a rule
    pruning: float
    threads: int

    @property
    def is_one_sided(self) -> bool:
        """Among many classes, a rule speaks only for its own."""
        return self.examples.is_vote and len(self.examples.cases.targets) > 1

    @property
    def list_pruning(self) -> float:
        return self.pruning * LIST_DISCOUNT

    @property
    def nat(self) -> float:
        """What one nat of description adds to a list's cost."""
        return ERRORS_A_NAT if self.examples.is_complete else 1.0

    @cached_property
    def care(self) -> Words:
        return np.asarray(self.examples.cases.care[self.output])

    @cached_property
    def classes(self) -> Words:
        """(2, words): the rows where the output is false, and true."""
        target = self.examples.cases.targets[self.output]
        return np.array([~target & self.care, target & self.care])

    @cached_property
    def truth(self) -> NDArray[np.uint8]:
        """For each row, those that pad the last word included."""
        return to_bits(self.classes[1], 64 * len(self.care)).view(np.uint8)

    @cached_property
    def worth(self) -> Numbers:
        """For the same rows."""
        return np.pad(self.examples.weights, (0, len(self.truth) - len(self.examples.weights)))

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
        can_learn = self.totals.all() and bool(self.examples.menu.conditions)
        words = self.classes[1] if self.is_one_sided else self.care
        return np.flatnonzero(to_bits(words, len(self.truth)) & can_learn)

    def bits(self, genomes: Genomes) -> Words:
        """(rules, words): the rows that each matches."""
        return match_bits(genomes, self.examples.cases.leaves, self.care)

    def counts(self, bits: Words) -> NDArray[np.int64]:
        by_class = [np.bitwise_count(bits & each).sum(1, np.int64) for each in self.classes]
        return np.column_stack(by_class)
