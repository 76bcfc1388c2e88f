"""The length of a formula's description in nats, which is added to that of the data.

Each input and function costs about the logarithm of the number of choices. A round number has a
fixed cost. Any other costs the digits that the data support, as in Hansen and Yu's (2001) gMDL.
Interval arithmetic bounds the formula over all combinations of the training inputs, and it pays for
reaching far past the targets there.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.fitting.round_numbers import ROUND, RoundNumbers, round_cost
from gpu_gp.fitting.samples import Samples
from gpu_gp.fitting.sums import Sums
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.primitives import ADD, DIV, FUNCTIONS, MUL, POW, SUB, opcode_mask
from gpu_gp.problems.features import Numbers
from gpu_gp.programs.intervals import interval_of
from gpu_gp.programs.tokens import FIRST_LEAF, FIRST_NUMBER, Tokens, arity, stack_trees, to_number
from gpu_gp.programs.tree import Tree

NODE_PENALTY = 1.3  # of an average node, where the tree itself is not at hand
INPUT, NUMBER, ARITHMETIC, ALGEBRAIC, TRANSCENDENTAL = 0.3, 0.3, 0.7, 1.5, 2.5
NESTING = 3.0  # for each transcendental function within another
PART_OF_A_WAVE = 8.0  # for a fitted wave of under half a cycle, which is no evidence of one
REACH = 3.0  # for each factor of e by which a formula's range exceeds the targets'
LEAST_POLE = 20.0
MARGIN = 2.0  # over the root of the rows: the share of an input's range by which new rows exceed it
LOG_ODDS_RANGE = 30.0
STRAIGHT = 0.02  # over an argument's range so narrow, a function is a line in disguise
_SMOOTH = opcode_mask("exp", "exp10", "sin", "cos", "tan", "atan", "erf", "tanh")
_WAVES = opcode_mask("sin", "cos")
_LOGARITHMS = opcode_mask("log", "log10", "plog")
LOW, HIGH, DEPTH, TERMS, FREE = range(5)  # of a subtree; a lone number has no terms


class Structure(NamedTuple):
    """What each of some trees is made of."""

    nats: Numbers  # of all but the digits of its free numbers
    free: Numbers  # how many of its numbers are not round
    width: Numbers  # of its range; infinite if it may have a pole or a gap
    depth: Numbers  # of transcendental functions within each other
    straight: Numbers  # how many of them are lines in disguise
    outer_width: Numbers  # of its range on inputs a little past the training rows'


@dataclass(frozen=True)
class DescriptionLength:
    size: float  # rows of evidence
    box: Numbers  # (leaves, 2): the least and the greatest value of each
    span: float  # of the targets
    inputs: int
    is_class: bool
    costs: Mapping[int, float] = field(default_factory=dict)  # the user's, by function
    most_depth: int | None = None  # of transcendental functions, that the user allows

    @classmethod
    def of(cls, samples: Samples) -> "DescriptionLength":
        ends = np.column_stack([samples.features.min(axis=1), samples.features.max(axis=1)])
        span = LOG_ODDS_RANGE if samples.is_class else float(np.ptp(samples.targets))
        box = np.vstack([[0.0, 0.0], [1.0, 1.0], ends])
        return cls(samples.effective_size, box, span, len(samples.useful), samples.is_class)

    @cached_property
    def _outer_box(self) -> Numbers:
        """The box with a margin, which goes at most half of the way to zero."""
        (low, high), share = self.box.T, min(MARGIN / math.sqrt(self.size), 0.25)
        lower, higher = low - share * (high - low), high + share * (high - low)
        lower = np.where(low >= 0, np.maximum(lower, low / 2), lower)
        higher = np.where(high <= 0, np.minimum(higher, high / 2), higher)
        return np.column_stack([lower, higher])

    def structure(self, trees: Sequence[Tree]) -> Structure:
        found = self._of_rows([tree.tokens for tree in trees])
        if trees and trees[0].vocabulary.macros:
            expanded = self._of_rows([tree.expanded_tokens() for tree in trees])
            return found._replace(width=expanded.width, outer_width=expanded.outer_width)
        return found

    def penalties(self, structure: Structure, gains: Numbers) -> Numbers:
        """Return the lengths of formulas that shorten the data by `gains` against a constant."""
        nats = structure.nats + self.numbers(structure.free, gains)
        # What cannot be trusted or read has to halve the errors.
        is_wild = np.isinf(structure.width) | self.is_class & (structure.depth > 1)
        wild = max(self.size * math.log(2), LEAST_POLE)
        outer = self._reach(structure.outer_width, LEAST_POLE / 2)
        reach = np.maximum(self._reach(structure.width, wild), outer)
        return np.asarray(nats + np.where(is_wild, wild, reach))

    def numbers(self, count: Any, gains: Any) -> Any:
        """Return the length of so many free numbers: their digits, and the rows they use up."""
        spare, gains = np.maximum(self.size - count, 0.5), np.maximum(gains, 0)
        signal = 2 * gains / self.size
        signal = signal if self.is_class else np.expm1(np.minimum(signal, 500))
        digits = np.log1p(signal * spare / np.maximum(count, 1)) / 2
        interpolates = count > max(self.size - 1.5, 2.5)
        return count * (digits + 100 * interpolates) + self.size / 2 * np.log(self.size / spare)

    def surcharges(self, sums: Sums, rows: float) -> tuple[Numbers, Numbers]:
        """Return what sums cost beyond their nodes, on so many rows: for form, and for range.

        A pole costs little here, since it may be a step toward a formula that is worth it.
        """
        is_used = np.arange(most := sums.counts.max(initial=0)) < sums.counts[:, None]
        which, term = np.nonzero(is_used & (sums.weights[:, 1 : most + 1] != 0))
        starts, stops = sums.ends[which, term], sums.ends[which, term + 1]
        found = self._of_parts(sums.tokens, which, starts, stops, self.box)
        count = len(sums.counts)
        is_odd = (found.straight > 0) | self.is_class & (found.depth > 1)
        wild = LEAST_POLE / 2 + rows / 30
        nats = np.maximum(found.nats - NODE_PENALTY * (stops - starts), 0) + wild * is_odd
        if self.most_depth is not None:
            nats += rows * (found.depth > self.most_depth)
        with np.errstate(all="ignore"):
            widths = np.bincount(which, np.abs(sums.weights[which, term + 1]) * found.width, count)
        return np.asarray(np.bincount(which, nats, count), float), self._reach(widths, wild)

    @np.errstate(all="ignore")
    def _reach(self, widths: Numbers, most: float) -> Numbers:
        return np.asarray(np.fmin(REACH * np.log(np.maximum(widths / (self.span or 1), 1)), most))

    def _of_rows(self, rows: Sequence[Sequence[int]]) -> Structure:
        tokens, sizes = stack_trees(rows, np.uint64)
        parts = tokens, np.arange(len(sizes)), np.zeros_like(sizes), sizes
        outer = self._of_parts(*parts, self._outer_box)
        return self._of_parts(*parts, self.box)._replace(outer_width=outer.width)

    def _of_parts(
        self, tokens: Tokens, rows: Any, starts: Any, stops: Any, box: Numbers
    ) -> Structure:
        found, stack = np.zeros((6, len(rows))), np.zeros((tokens.shape[1] + 2, 5))
        parts = np.column_stack([rows, starts, stops])
        _describe(tokens, parts, box, INPUT + math.log(self.inputs or 1), ROUND, stack, found)
        for function, cost in self.costs.items():
            uses = np.pad((tokens == function).cumsum(axis=1), ((0, 0), (1, 0)))
            found[0] += cost * (uses[rows, stops] - uses[rows, starts])
        return Structure(*found)


@compiled
def _describe(
    tokens: Tokens,
    parts: NDArray[np.int64],
    box: Numbers,
    input_cost: float,
    table: RoundNumbers,
    stack: Numbers,
    found: Numbers,
) -> None:
    """Fill in the `Structure` of each tree. `parts` has their rows, starts and stops."""
    for at in range(len(parts)):
        top, is_wild = 0, False
        for token in tokens[parts[at, 0]][parts[at, 1] : parts[at, 2]]:
            top -= arity(token)
            own = stack[top]
            if token >= np.uint64(FIRST_NUMBER):
                cost = round_cost(to_number(token), table)
                found[0, at] += NUMBER + (cost if cost < math.inf else 0)
                found[1, at] += cost == math.inf
                own[LOW] = own[HIGH] = to_number(token)
                own[DEPTH], own[TERMS], own[FREE] = 0, 0, cost == math.inf
            elif token >= np.uint64(FIRST_LEAF):
                found[0, at] += input_cost
                leaf = box[np.intp(token) - FIRST_LEAF]
                own[LOW], own[HIGH] = leaf[0], leaf[1]
                own[DEPTH], own[TERMS], own[FREE] = 0, 1, False
            else:
                opcode: Any = np.intp(token)
                found[4, at] += _is_among(opcode, _SMOOTH) and 0 < own[HIGH] - own[LOW] < STRAIGHT
                found[0, at] += _function_cost(opcode, stack[top:], table)
                own[LOW], own[HIGH] = interval_of(opcode, stack[top:])
                is_wild |= own[HIGH] == math.inf
            top += 1
        found[2, at] = math.inf if is_wild else stack[0, HIGH] - stack[0, LOW]
        found[3, at] = stack[0, DEPTH]


@inlined
def _is_among(opcode: int, mask: int) -> bool:
    return opcode < 63 and mask >> opcode & 1 == 1


_PDIV = FUNCTIONS["pdiv"]


@inlined
def _function_cost(opcode: int, operands: Numbers, table: RoundNumbers) -> float:
    """Return a function's cost, and put its depth and its terms in place of its first operand's."""
    first, last = operands[0], operands[arity(opcode) - 1]
    terms, depth = 1.0, float(max(first[DEPTH], last[DEPTH]))
    if opcode in (ADD, SUB):  # in any order, so the second term has half the choices, and so on
        terms = max(first[TERMS] + last[TERMS], 1.0)
        cost = (ARITHMETIC - math.log(terms)) * (first[TERMS] * last[TERMS] > 0)
    elif opcode in (MUL, DIV, _PDIV):
        cost = ARITHMETIC * (last[TERMS] > 0 and (first[TERMS] > 0 or opcode != MUL))
    elif opcode == POW and last[TERMS] > 0:  # an exponential of a logarithm
        cost, depth = 2 * TRANSCENDENTAL + NESTING * (depth + 1), depth + 2
    elif _is_among(opcode, _LOGARITHMS) or (
        opcode == POW and round_cost(last[LOW], table) == math.inf
    ):
        cost, depth = TRANSCENDENTAL + NESTING * depth, depth + 1
    elif _is_among(opcode, _SMOOTH):  # a fast wave or a steep step needs that many more digits
        steepness = math.log(1 + min(first[HIGH] - first[LOW], 1e6) / math.pi)
        cost, depth = TRANSCENDENTAL + NESTING * depth + steepness, depth + 1
        if _is_among(opcode, _WAVES) and first[FREE] and first[HIGH] - first[LOW] < math.pi:
            cost += PART_OF_A_WAVE
    else:
        cost = ALGEBRAIC
    first[DEPTH], first[TERMS], first[FREE] = depth, terms, max(first[FREE], last[FREE])
    return float(cost)
