"""Boolean cases as bit columns: bit c % 64 of word c // 64 belongs to case c."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint64]
ALL_ONES = np.uint64(2**64 - 1)


class Cases(NamedTuple):
    leaves: Words  # (2 + inputs, words): false, true, then the inputs
    targets: Words  # (outputs, words)
    care: Words  # (outputs, words): set where an output counts, and so never on padding
    size: int

    @property
    def words(self) -> int:
        return int(self.leaves.shape[1])


def word_count(cases: int) -> int:
    return -(-cases // 64)


def constant_leaves(inputs: int, cases: int) -> Words:
    """Leaves with false and true filled in, and the inputs left to the caller."""
    leaves = np.empty((2 + inputs, word_count(cases)), np.uint64)
    leaves[0], leaves[1] = 0, ALL_ONES
    return leaves


def counting_leaves(inputs: int) -> Words:
    """Every case, in order: input i of case c is bit i of c."""
    leaves = constant_leaves(inputs, 2**inputs)
    word_numbers = np.arange(leaves.shape[1], dtype=np.uint64)
    for i, column in enumerate(leaves[2:]):
        if i < 6:
            column[:] = sum((case >> i & 1) << case for case in range(64))
        else:
            column[:] = (word_numbers >> (i - 6) & 1) * ALL_ONES
    return leaves


def without_padding(columns: Words, cases: int) -> Words:
    """Clears, in place, the bits past the last case."""
    columns[..., -1] &= ALL_ONES >> np.uint64(-cases % 64)
    return columns


def to_bits(columns: Words, cases: int) -> NDArray[np.bool_]:
    """(columns, words) to (columns, cases)."""
    as_bytes = np.ascontiguousarray(columns).view(np.uint8)
    return np.unpackbits(as_bytes, axis=-1, count=cases, bitorder="little").view(np.bool_)
