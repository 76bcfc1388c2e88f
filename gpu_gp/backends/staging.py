"""Laying programs and cases out in host memory as the kernels read them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.kernel import LANES, TILE_BYTES
from gpu_gp.native.compiler import compiled
from gpu_gp.native.intrinsics import move
from gpu_gp.problems.cases import Cases
from gpu_gp.problems.features import Rows
from gpu_gp.programs.packed import Bounds, PackedSums, Programs, refuse_row, survey

Staged = NDArray[np.int64]
TILE_WORDS = TILE_BYTES // 8


def tile_count(cases: Cases | Rows) -> int:
    used = cases.words if isinstance(cases, Cases) else cases.size
    return int(-(-used * cases.leaves.itemsize // TILE_BYTES))


def room_for_programs(programs: Programs, rows: NDArray[np.intp]) -> int:
    return int(programs.lengths[rows].sum() + len(rows) * (4 + programs.constants.shape[1]))


def stage_programs(
    programs: Programs, rows: NDArray[np.intp], cases: Cases | Rows, staged: Staged
) -> tuple[int, int]:
    """Zeroed error counts, `Program` structs, then each one's entries and constants, unpadded.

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
    """`Sum` structs, then a `Term` struct for each of `rows`."""
    heads, terms = to[: 3 * len(chosen)].reshape(-1, 3), to[3 * len(chosen) :].reshape(-1, 2)
    counts, weights = sums.counts[chosen].astype(np.int64), sums.weights.view(np.int64)
    heads[:, 0], heads[:, 1] = starts[:-1], counts.cumsum() - counts | counts << 32
    heads[:, 2] = weights[chosen, 0]
    which, term = np.divmod(rows, sums.free.shape[1])
    terms[:, 0], terms[:, 1] = weights[which, term + 1], sums.free[which, term]


def room_for_cases(cases: Cases | Rows) -> tuple[int, int]:
    """Words for the tiles, and for the answers behind them."""
    words = tile_count(cases) * TILE_WORDS
    if isinstance(cases, Cases):
        return words * (len(cases.leaves) + 2 * len(cases.targets)), 0
    return words * len(cases.leaves), words * 8 // cases.leaves.itemsize * (1 + len(cases.targets))


def stage_cases(cases: Cases | Rows, staged: Staged) -> None:
    tiles, (tile_words, _) = tile_count(cases), room_for_cases(cases)
    tiled = staged[:tile_words].view(cases.leaves.dtype)
    if isinstance(cases, Cases):
        _tile_bits(cases, tiled.reshape(tiles, -1, TILE_WORDS))
    else:
        answers = staged[tile_words:].view(np.float64).reshape(1 + len(cases.targets), -1)
        shape = tiles, len(cases.leaves), -1, LANES, 16 // tiled.itemsize
        _tile_numbers(cases, tiled.reshape(shape), answers)


def _tile_bits(cases: Cases, tiled: NDArray[np.uint64]) -> None:
    (whole, rest), first = divmod(cases.words, TILE_WORDS), 0
    tiled[whole:] = 0
    for columns in cases.leaves, cases.targets, cases.care:
        by_column = tiled[:, first : first + len(columns)].transpose(1, 0, 2)
        body, tail = np.split(columns, [whole * TILE_WORDS], axis=1)
        by_column[:, :whole] = body.reshape(len(columns), whole, TILE_WORDS)
        by_column[:, whole:, :rest] = tail[:, None]
        first += len(columns)


def _tile_numbers(cases: Rows, by_part: NDArray[Any], answers: NDArray[np.float64]) -> None:
    tiles, a_part = len(by_part), by_part.shape[-1]
    for at, leaf in enumerate(cases.leaves):
        padded = _padded(leaf[: cases.size], answers.shape[1], leaf[0])
        by_part[:, at] = padded.reshape(tiles, -1, a_part, LANES).swapaxes(2, 3)
    answers[0] = _padded(cases.weights[: cases.size], answers.shape[1], 0)
    for answer, target in zip(answers[1:], cases.targets, strict=True):
        answer[:] = _padded(target[: cases.size], len(answer), target[0])


def _padded(column: NDArray[Any], length: int, filler: Any) -> NDArray[Any]:
    return np.concatenate([column, np.full(length - len(column), filler, column.dtype)])
