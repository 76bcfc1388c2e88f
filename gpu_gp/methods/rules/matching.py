"""Conditions as columns of bits, and rules as programs that the evaluator runs on them.

An input may have a thousand thresholds, too many for a column each. So a value's rank among them is
written as two digits, and a column on the low digit picks one of two columns on the high digit.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.rules.conditions import UNUSED, Genomes
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.intrinsics import choose
from gpu_gp.primitives import AND, COPY, IF
from gpu_gp.problems.cases import Bits, Words, to_words
from gpu_gp.problems.features import Numbers
from gpu_gp.programs.packed import DESTINATION, RUNNING, A, B, C, Entries, Programs
from gpu_gp.programs.rules import Condition
from gpu_gp.programs.tokens import FIRST_LEAF, TRUE

FEW_THRESHOLDS = 8  # which get a column each
SLOT = 1  # where a conjunction waits while the next comparison is made


class Columns(NamedTuple):
    """Condition i holds where `leaves[b] if leaves[a] else leaves[c]`, for its operands a, b, c."""

    leaves: Words  # (2 + columns, words): false, true, then the columns
    operands: NDArray[np.int32]  # (conditions, 3); all alike for one that has its own column


def columns_of(conditions: Sequence[Condition], cells: Numbers) -> Columns:
    """Return the columns of one input, with no false and true in front."""
    thresholds = np.unique([each.value for each in conditions if each.test == ">"])
    columns: list[Words] = []

    def column(holds: Bits) -> int:
        columns.append(to_words(holds[None])[0])
        return len(columns) - 1

    ranked = {}
    if len(thresholds) > FEW_THRESHOLDS:
        base, is_number = math.isqrt(2 * len(thresholds)), ~np.isnan(cells)
        high, low = np.empty((2, len(cells)), np.uint8)
        _rank(
            np.pad(thresholds, (0, len(thresholds)), constant_values=np.inf), cells, base, high, low
        )
        digits = range((len(thresholds) - 1) // base + 2)
        exceeds = [column(low > digit) for digit in range(base)]
        above = [column((high >= digit) & is_number) for digit in digits]
        below = [column((high < digit) & is_number) for digit in digits]
        for rank, value in enumerate(thresholds.tolist()):
            digit, rest = divmod(rank, base)
            for test, side in (">", above), ("<=", below):
                ranked[test, value] = exceeds[rest], side[digit], side[digit + 1]
    operands = [ranked.get((x.test, x.value)) or [column(x.holds(cells))] * 3 for x in conditions]
    return Columns(np.array(columns), np.array(operands, np.int32))


@compiled
def _rank(
    thresholds: Numbers, cells: Numbers, base: int, high: NDArray[np.uint8], low: NDArray[np.uint8]
) -> None:
    """Count the thresholds below each cell, without the branches that slow `np.searchsorted`.

    The second half of `thresholds` is infinite.
    """
    widest = 1
    while 4 * widest <= len(thresholds):
        widest *= 2
    for row in range(np.uintp(len(cells))):
        rank, step = 0, widest
        while step:
            rank += choose(thresholds[np.uintp(rank + step - 1)] < cells[row], step, 0)
            step >>= 1
        high[row], low[row] = divmod(np.uint32(rank), np.uint32(base))


@inlined
def holds(columns: Columns, condition: int, row: int) -> Any:
    operands, word, bit = columns.operands[condition], row >> 6, np.uint64(row & 63)
    choice = columns.leaves[operands[0], word] >> bit & np.uint64(1)
    return columns.leaves[operands[2 - np.intp(choice)], word] >> bit & np.uint64(1)


@inlined
def match(genome: NDArray[Any], columns: Columns, within: Words, first: int, into: Words) -> None:
    """Write the rows `within` that a rule matches, for as many words as `into` has from `first`."""
    leaves, wanted = columns.leaves, within[first:]
    for at in range(np.uintp(len(into))):
        into[at] = wanted[at]
    for condition in genome:
        if condition != UNUSED:
            a, b, c = columns.operands[condition]
            choice, yes, no = leaves[a, first:], leaves[b, first:], leaves[c, first:]
            for at in range(np.uintp(len(into))):
                into[at] &= no[at] ^ choice[at] & (yes[at] ^ no[at])


def empty_rules(count: int, width: int, output: int) -> Programs:
    """Return room for `pack_rule` to write so many rules of up to `width` conditions."""
    entries, lengths = np.empty((count, 2 * width), np.int64), np.empty(count, np.int32)
    return Programs(entries, lengths, np.full(count, output, np.int32), np.empty((count, 0)))


def pack_rules(genomes: Genomes, operands: NDArray[np.int32], output: int) -> Programs:
    programs = empty_rules(len(genomes), genomes.shape[1], output)
    _pack_rules(genomes, operands, programs)
    return programs


@compiled
def _pack_rules(genomes: Genomes, operands: NDArray[np.int32], programs: Programs) -> None:
    for at in range(len(genomes)):
        programs.lengths[at] = pack_rule(genomes[at], operands, programs.entries[at])


@inlined
def pack_rule(genome: NDArray[np.int32], operands: NDArray[np.int32], entries: Entries) -> int:
    """Write the conjunction of a rule's conditions, and return its length."""
    length, so_far = 0, TRUE
    for condition in genome:
        if condition == UNUSED:
            break
        a, b, c = operands[condition]
        operand = FIRST_LEAF + int(np.intp(a))
        if b != c:
            if so_far == RUNNING:
                entries[length - 1] |= SLOT << DESTINATION
                so_far = SLOT
            entries[length] = IF | operand << A | FIRST_LEAF + b << B | FIRST_LEAF + c << C
            length, operand = length + 1, RUNNING
        if so_far != TRUE:
            entries[length] = AND | so_far << A | operand << B | operand << C
            length, operand = length + 1, RUNNING
        so_far = operand
    if length == 0:
        entries[0] = COPY | so_far << A | so_far << B | so_far << C
    return max(length, 1)
