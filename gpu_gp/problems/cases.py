"""Boolean cases as bit columns: bit c % 64 of word c // 64 belongs to case c."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import compiled

Bits = NDArray[np.bool_]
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

    @property
    def first(self) -> int:
        """The first word of `leaves` in use, as in a `Window`."""
        return 0

    @property
    def cared(self) -> int:
        """The cases that count, summed over the outputs."""
        return int(np.bitwise_count(self.care).sum())

    def of_output(self, output: int) -> "Cases":
        one = slice(output, output + 1)
        return self._replace(targets=self.targets[one], care=self.care[one])

    def take(self, indices: NDArray[np.intp]) -> "Cases":
        taken = [np.zeros((len(part), word_count(len(indices))), np.uint64) for part in self[:3]]
        for source, target in zip(self[:3], taken, strict=True):
            _gather(source, indices, target)
        return Cases(taken[0], taken[1], taken[2], len(indices))

    def take_words(self, words: NDArray[np.intp]) -> "Cases":
        leaves, targets, care = (part.take(words, axis=1) for part in self[:3])
        return Cases(leaves, targets, care, 64 * len(words))

    def joined(self, more: "Cases") -> "Cases":
        """Padding in between becomes cases that do not count."""
        leaves, targets, care = map(np.hstack, zip(self[:3], more[:3], strict=True))
        return Cases(leaves, targets, care, 64 * self.words + more.size)

    def wrong(self, answers: Words) -> Words:
        """The bits of `answers` that count and differ from the targets."""
        return (answers ^ self.targets) & self.care

    def distinct_inputs(self) -> NDArray[np.intp]:
        """(cases,): numbers from 0 that are equal where all inputs are."""
        return distinct_rows(np.packbits(to_bits(self.leaves, self.size), axis=0).T)[1]


class Window(NamedTuple):
    """Some consecutive words of a pool of cases. A GPU keeps the pool's leaves between calls."""

    leaves: Words  # the whole pool's
    targets: Words  # (outputs, words), of the window alone
    care: Words
    first: int  # its first word in the pool

    @classmethod
    def of(cls, pool: Cases, first: int, words: int) -> "Window":
        part = slice(first, first + words)
        return cls(pool.leaves, pool.targets[:, part].copy(), pool.care[:, part].copy(), first)

    @property
    def words(self) -> int:
        return int(self.targets.shape[1])

    @property
    def size(self) -> int:
        return 64 * self.words

    @property
    def cared(self) -> int:
        return int(np.bitwise_count(self.care).sum())


AnyCases = Cases | Window


def distinct_rows(rows: NDArray[np.uint8]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each distinct row first stands, in sorted order, and which of them each row is."""
    whole_rows = np.ascontiguousarray(rows).view(f"V{rows.shape[1]}").ravel()
    return np.unique(whole_rows, return_index=True, return_inverse=True)[1:]


@compiled
def _gather(source: Words, indices: NDArray[np.intp], target: Words) -> None:
    for column in range(len(source)):
        for at in range(len(indices)):
            bit = source[column, indices[at] >> 6] >> np.uint64(indices[at] & 63) & np.uint64(1)
            target[column, at >> 6] |= bit << np.uint64(at & 63)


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


def to_bits(columns: Words, cases: int) -> Bits:
    """(columns, words) to (columns, cases)."""
    as_bytes = np.ascontiguousarray(columns).view(np.uint8)
    return np.unpackbits(as_bytes, axis=-1, count=cases, bitorder="little").view(np.bool_)


def to_words(bits: Bits) -> Words:
    """(columns, cases) to (columns, words), with the padding clear."""
    as_bytes = np.zeros((len(bits), 8 * word_count(bits.shape[1])), np.uint8)
    as_bytes[:, : -(-bits.shape[1] // 8)] = np.packbits(bits, axis=1, bitorder="little")
    return as_bytes.view(np.uint64)


def leaves_of(inputs: Bits) -> Words:
    """From (cases, inputs)."""
    leaves = constant_leaves(inputs.shape[1], len(inputs))
    leaves[2:] = to_words(inputs.T)
    return leaves


def cases_of(inputs: Bits, targets: Bits, care: Bits) -> Cases:
    """From arrays with a row for each case."""
    return Cases(leaves_of(inputs), to_words((targets & care).T), to_words(care.T), len(inputs))
