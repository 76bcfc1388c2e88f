"""Laying programs and cases out in host memory as the kernels read them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.kernel import LANES
from gpu_gp.native.compiler import compiled
from gpu_gp.native.intrinsics import move
from gpu_gp.problems.cases import AnyCases, Words
from gpu_gp.problems.features import Rows
from gpu_gp.programs.packed import Bounds, PackedSums, Programs, refuse_row, survey

Staged = NDArray[np.int64]


def tile_count(rows: Rows, tile_bytes: int) -> int:
    return int(-(-rows.size * rows.leaves.itemsize // tile_bytes))


def program_words(programs: Programs, rows: NDArray[np.intp]) -> int:
    return int(programs.lengths[rows].sum() + len(rows) * (4 + programs.constants.shape[1]))


def stage_programs(
    programs: Programs, rows: NDArray[np.intp], cases: AnyCases | Rows, staged: Staged
) -> tuple[int, int]:
    """Write zeroed counts, `Program` structs, then each one's entries and constants, unpadded.

    Returns the words written, and a bit mask of the opcodes met. It checks the bounds, since an
    illegal access would ruin the CUDA context for the rest of the process.
    """
    bounds = Bounds.of(programs, len(cases.leaves), len(cases.targets))
    words, opcodes, stray = _stage(
        programs, rows, programs.constants.view(np.int64), bounds, staged
    )
    refuse_row(stray)
    return words, opcodes


@compiled
def _stage(
    programs: Programs, rows: NDArray[np.intp], constants: Staged, bounds: Bounds, staged: Staged
) -> tuple[int, int, int]:
    count, first, opcodes = len(rows), 0, 0
    for at, row in enumerate(rows):
        length, (own_opcodes, used) = programs.lengths[row], survey(programs, row, bounds)
        if own_opcodes < 0:
            return 0, 0, row
        opcodes |= own_opcodes
        staged[at] = 0
        staged[count + 2 * at] = first
        staged[count + 2 * at + 1] = length | np.int64(programs.targets[row]) << 32
        move(staged, 3 * count + first, programs.entries[row], 0, length)
        move(staged, 3 * count + first + length + 1, constants[row], 0, used)
        first += length + 1 + used
    return 3 * count + first, opcodes, -1


def term_rows(sums: PackedSums, chosen: NDArray[np.intp]) -> NDArray[np.intp]:
    stride = sums.free.shape[1]
    rows = chosen[:, None] * stride + np.arange(stride)
    present: NDArray[np.intp] = rows[np.arange(stride) < sums.counts[chosen, None]]
    return present


def stage_sums(
    sums: PackedSums, chosen: NDArray[np.intp], rows: NDArray[np.intp], starts: Staged, to: Staged
) -> None:
    """Write `Sum` structs, then a `Term` struct for each of `rows`."""
    heads, terms = to[: 3 * len(chosen)].reshape(-1, 3), to[3 * len(chosen) :].reshape(-1, 2)
    counts, weights = sums.counts[chosen].astype(np.int64), sums.weights.view(np.int64)
    heads[:, 0], heads[:, 1] = starts[:-1], counts.cumsum() - counts | counts << 32
    heads[:, 2] = weights[chosen, 0]
    which, term = np.divmod(rows, sums.free.shape[1])
    terms[:, 0], terms[:, 1] = weights[which, term + 1], sums.free[which, term]


def tiled_bits(columns: Words, tile_words: int, skipped: int = 0) -> Staged:
    """Return [tile][column][tile_words], with `skipped` clear words in front and any behind."""
    tiles = -(-(skipped + columns.shape[1]) // tile_words)
    padded = np.zeros((len(columns), tiles, tile_words), np.uint64)
    padded.reshape(len(columns), -1)[:, skipped : skipped + columns.shape[1]] = columns
    return padded.swapaxes(0, 1).ravel().view(np.int64)


def tiled_answers(cases: AnyCases, tile_words: int) -> Staged:
    """Return the targets and care masks, from the start of the tile that holds the first case."""
    return tiled_bits(np.vstack([cases.targets, cases.care]), tile_words, cases.first % tile_words)


def tiled_numbers(rows: Rows, tile_bytes: int) -> Staged:
    """Return the leaves in tiles, and behind them the weights and targets in the rows' order."""
    tiles, per_part = tile_count(rows, tile_bytes), 16 // rows.leaves.itemsize
    length = tiles * tile_bytes // rows.leaves.itemsize
    leaf_words = tiles * len(rows.leaves) * tile_bytes // 8
    staged = np.empty(leaf_words + (1 + len(rows.targets)) * length, np.int64)
    by_part = staged[:leaf_words].view(rows.leaves.dtype)
    by_part = by_part.reshape(tiles, len(rows.leaves), -1, LANES, per_part)
    answers = staged[leaf_words:].view(np.float64).reshape(-1, length)

    def padded(column: NDArray[Any], filler: Any) -> NDArray[Any]:
        return np.pad(column[: rows.size], (0, length - rows.size), constant_values=filler)

    for at, leaf in enumerate(rows.leaves):
        by_part[:, at] = padded(leaf, leaf[0]).reshape(tiles, -1, per_part, LANES).swapaxes(2, 3)
    answers[0] = padded(rows.weights, 0)
    for answer, target in zip(answers[1:], rows.targets, strict=True):
        answer[:] = padded(target, target[0])
    return staged
