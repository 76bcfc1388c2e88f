"""Weighted sums of trees, called terms, with an intercept; and packing them for a backend."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.base import Backend
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.intrinsics import move
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.primitives import ADD, MUL, SUB
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.numeric import expand_macros, lift_numbers
from gpu_gp.programs.pack import LOPSIDED, operand_stack, pack_tree
from gpu_gp.programs.packed import MOST_COLUMNS, PackedSums, empty_programs
from gpu_gp.programs.tokens import (
    FALSE,
    FIRST_NUMBER,
    Tokens,
    number_token,
    padded_width,
    span,
    token_number,
)
from gpu_gp.programs.vocabulary import Vocabulary

MOST_TERMS = 31
TERM_NODES = 3  # that a term adds besides its own: its weight, mul and add

Term = tuple[float, tuple[int, ...]]  # a weight and a tree


class Sum(NamedTuple):
    """One of `Sums` as a Python value."""

    intercept: float
    terms: list[Term]

    @classmethod
    def of(cls, tokens: Sequence[int]) -> "Sum":
        """Split a tree at its outermost additions."""
        intercept, terms, waiting = 0.0, [], [(1.0, tuple(tokens))]
        while waiting:
            weight, tree = waiting.pop()
            if tree[-1] >= FIRST_NUMBER:
                intercept += weight * token_number(tree[-1])
            elif tree[-1] in (ADD, SUB):
                middle, sign = span(tree, -2).start, -1 if tree[-1] == SUB else 1
                waiting += [(sign * weight, tree[middle:-1]), (weight, tree[:middle])]
            elif tree[-1] == MUL and tree[0] >= FIRST_NUMBER and span(tree, -2).start == 1:
                terms.append((weight * token_number(tree[0]), tree[1:-1]))
            else:
                terms.append((weight, tree))
        return cls(intercept, terms)

    def tokens(self) -> tuple[int, ...]:
        parts = [(number_token(weight), *tree, MUL) for weight, tree in self.terms]
        first, *others = *parts, (number_token(self.intercept),)
        return first + tuple(token for part in others for token in (*part, ADD))


class Sums(NamedTuple):
    tokens: Tokens  # (sums, at least the longest): the terms in postfix, one after another
    ends: NDArray[np.int32]  # (sums, MOST_TERMS + 1): term j lies from ends[j] to ends[j + 1]
    counts: NDArray[np.int32]  # (sums,): terms
    weights: NDArray[np.float64]  # (sums, MOST_TERMS + 1): the intercept, then each term's

    @classmethod
    def empty(cls, count: int, longest: int) -> "Sums":
        shape = count, MOST_TERMS + 1
        tokens = np.empty((count, padded_width(4 * longest) // 4), np.uint64)
        return cls(tokens, np.zeros(shape, np.int32), np.zeros(count, np.int32), np.empty(shape))

    @classmethod
    def of(cls, each: Sequence[Sum]) -> "Sums":
        rows = [[token for _, tree in one.terms for token in tree] for one in each]
        sums = cls.empty(len(each), max(map(len, rows), default=1))
        for at, (one, row) in enumerate(zip(each, rows, strict=True)):
            count = sums.counts[at] = len(one.terms)
            sums.tokens[at, : len(row)] = row
            sums.ends[at, 1 : count + 1] = np.cumsum([len(tree) for _, tree in one.terms])
            sums.weights[at, : count + 1] = one.intercept, *(weight for weight, _ in one.terms)
        return sums

    def one(self, at: int) -> Sum:
        intercept, *weights = self.weights[at, : self.counts[at] + 1].tolist()
        ends = self.ends[at].tolist()
        tokens = tuple(self.tokens[at, : ends[len(weights)]].tolist())
        return Sum(intercept, [(x, tokens[ends[j] : ends[j + 1]]) for j, x in enumerate(weights)])

    @property
    def lengths(self) -> NDArray[np.int32]:
        return self.ends[np.arange(len(self.counts)), self.counts]

    @property
    def sizes(self) -> NDArray[np.int32]:
        """Their nodes, as trees."""
        return self.lengths + TERM_NODES * self.counts + 1

    @property
    def has_numbers(self) -> NDArray[np.bool_]:
        """Whether each has a number inside some term."""
        is_used = np.arange(self.tokens.shape[1]) < self.lengths[:, None]
        return np.asarray(((self.tokens >= FIRST_NUMBER) & is_used).any(axis=1))

    def only(self, rows: NDArray[np.intp]) -> "Sums":
        ends, counts = self.ends.take(rows, axis=0), self.counts[rows]
        longest = ends[np.arange(len(rows)), counts].max(initial=1)
        tokens = np.ascontiguousarray(self.tokens[rows, :longest])
        return Sums(tokens, ends, counts, self.weights.take(rows, axis=0))

    def joined(self, more: "Sums") -> "Sums":
        count, lengths = len(self.counts), [int(x.lengths.max(initial=1)) for x in (self, more)]
        tokens = Sums.empty(count + len(more.counts), max(lengths)).tokens
        tokens[:count, : lengths[0]] = self.tokens[:, : lengths[0]]
        tokens[count:, : lengths[1]] = more.tokens[:, : lengths[1]]
        ends, counts = np.vstack([self.ends, more.ends]), np.append(self.counts, more.counts)
        return Sums(tokens, ends, counts, np.vstack([self.weights, more.weights]))


@inlined
def append_term(sums: Sums, at: int, tree: Tokens, weight: float) -> None:
    """Add a term, unless there is no room. `tree` may lie further along the same row."""
    count = sums.counts[at]
    start = sums.ends[at, count]
    if count < MOST_TERMS and start + len(tree) <= sums.tokens.shape[1]:
        move(sums.tokens[at], start, tree, 0, len(tree))
        sums.ends[at, count + 1], sums.weights[at, count + 1] = start + len(tree), weight
        sums.counts[at] = count + 1


SUMS_PER_TICKET = 32
NANOSECONDS_PER_SUM, NANOSECONDS_PER_VALUE = 1000, 0.3


def pack_sums(sums: Sums, vocabulary: Vocabulary, threads: int) -> PackedSums:
    count, stride = len(sums.counts), int(sums.counts.max(initial=1))
    longest, most_numbers = _longest_term(sums)
    packed = PackedSums(
        empty_programs(count * stride, longest, most_numbers),
        np.zeros((count, stride), np.int32),
        sums.counts,
        np.empty(count, np.int32),
        sums.weights[:, : stride + 1].copy(),
    )
    share(
        lambda tickets: _lower(
            tickets, sums, packed, np.empty(longest, np.uint16), operand_stack()
        ),
        threads,
        count * NANOSECONDS_PER_SUM,
    )
    return packed._replace(terms=expand_macros(packed.terms, vocabulary))


@compiled
def _longest_term(sums: Sums) -> tuple[int, int]:
    """Return the nodes of the longest term, and the most leaves that it can have."""
    longest = 1
    for at in range(len(sums.counts)):
        for term in range(sums.counts[at]):
            longest = max(longest, sums.ends[at, term + 1] - sums.ends[at, term])
    return longest, (2 * longest + 1) // 3


@compiled
def _lower(
    tickets: Tickets, sums: Sums, packed: PackedSums, plain: Tokens, stack: NDArray[np.int64]
) -> None:
    terms = packed.terms
    for at in claimed(tickets, len(sums.counts), SUMS_PER_TICKET):
        columns = 2 + sums.counts[at]
        for term in range(sums.counts[at]):
            row = at * packed.free.shape[1] + term
            tree = sums.tokens[at][sums.ends[at, term] : sums.ends[at, term + 1]]
            numbers = lift_numbers(tree, plain, terms.constants[row])
            packed.free[at, term] = min(numbers, MOST_COLUMNS - columns)
            columns += packed.free[at, term]
            size = len(tree)
            while True:
                terms.lengths[row] = pack_tree(plain[:size], terms.entries[row], stack)
                if terms.lengths[row] != LOPSIDED:
                    break
                plain[0], size = FALSE, 1  # a fit drops a term that is 0
        packed.columns[at] = columns


def outputs_of_sums(packed: PackedSums, rows: Rows, backend: Backend, threads: int = 1) -> Numbers:
    """Return (sums, rows), in float64."""
    is_term = np.arange(packed.free.shape[1]) < packed.counts[:, None]
    values: Any = backend.values(packed.terms.only(np.flatnonzero(is_term)), rows)
    found, ends = np.empty((len(is_term), rows.size)), packed.counts.cumsum()
    plan = values, ends, packed.counts, packed.weights, found
    share(lambda tickets: _add_up(tickets, *plan), threads, values.size * NANOSECONDS_PER_VALUE)
    return found


@compiled
def _add_up(
    tickets: Tickets,
    values: Numbers,
    ends: NDArray[np.int64],
    counts: NDArray[np.int32],
    weights: Numbers,
    found: Numbers,
) -> None:
    for at in claimed(tickets, len(counts), 4):
        total = found[at]
        for row in range(len(total)):
            total[row] = weights[at, 0]
        for term in range(counts[at]):
            weight, column = weights[at, term + 1], values[ends[at] - counts[at] + term]
            for row in range(len(total)):
                total[row] += weight * column[row]
