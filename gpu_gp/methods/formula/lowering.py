"""From sums to what backends run."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.base import Backend
from gpu_gp.methods.formula.sums import Sums
from gpu_gp.native.compiler import compiled
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.problems.rows import Numbers, Rows
from gpu_gp.programs.numeric import expand_macros, lift_numbers
from gpu_gp.programs.pack import LOPSIDED, operand_stack, pack_tree
from gpu_gp.programs.packed import empty_programs
from gpu_gp.programs.sums import MOST_COLUMNS, PackedSums
from gpu_gp.programs.tokens import FALSE, Tokens
from gpu_gp.programs.vocabulary import Vocabulary

SUMS_A_TICKET = 32
NANOSECONDS_A_SUM = 300


def lower(sums: Sums, vocabulary: Vocabulary, threads: int) -> PackedSums:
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
        count * NANOSECONDS_A_SUM,
    )
    return packed._replace(terms=expand_macros(packed.terms, vocabulary))


@compiled
def _longest_term(sums: Sums) -> tuple[int, int]:
    """With the most leaves that it can have."""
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
    for at in claimed(tickets, len(sums.counts), SUMS_A_TICKET):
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


def outputs(packed: PackedSums, rows: Rows, backend: Backend) -> Numbers:
    """(sums, rows)"""
    is_term = np.arange(packed.free.shape[1]) < packed.counts[:, None]
    values: Any = backend.values(packed.terms.only(np.flatnonzero(is_term)), rows)
    found = np.empty((len(is_term), rows.size))
    _add_up(values, packed.counts, packed.weights, found)
    return found


@compiled
def _add_up(values: Numbers, counts: NDArray[np.int32], weights: Numbers, found: Numbers) -> None:
    first = 0
    for at in range(len(counts)):
        total = found[at]
        for row in range(len(total)):
            total[row] = weights[at, 0]
        for term in range(counts[at]):
            weight, column = weights[at, term + 1], values[first + term]
            for row in range(len(total)):
                total[row] += weight * column[row]
        first += counts[at]
