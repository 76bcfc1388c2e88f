"""The `cpu` backend's normal equations of weighted sums."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.cpu_numeric import Slots, new_slots, run
from gpu_gp.losses import LOSSES, Loss
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.elementary import library
from gpu_gp.native.intrinsics import aligned, move
from gpu_gp.native.lanes import Lanes, Strip, loop_of
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.primitives import evaluate
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.packed import (
    DIFFERENCE_STEPS,
    MOST_COLUMNS,
    NormalEquations,
    PackedSums,
    block_starts,
    difference_step_of,
)

TILE_ROWS = 256
LEAST_CHUNK, MOST_CHUNKS = 2**13, 32  # a chunk of rows stays in L2 while the sums take turns
# Beside the columns: spares that a last group of four products may read, then these.
MODEL, WEIGHTS, WEIGHTED, BASE = range(MOST_COLUMNS + 3, MOST_COLUMNS + 7)
NANOSECONDS_PER_PRODUCT = 0.08  # and row


def normal_equations(
    sums: PackedSums, chosen: NDArray[np.intp], rows: Rows, threads: int
) -> NormalEquations:
    """Work on chunks of rows that depend on the rows alone, so that threads change no result."""
    starts, columns = block_starts(sums, chosen), sums.columns[chosen]
    chunk = -(-rows.padded // (MOST_CHUNKS * LEAST_CHUNK)) * LEAST_CHUNK
    parts = np.empty((-(-rows.padded // chunk), starts[-1]))
    batch = max(1, min(len(chosen) * len(parts) // (128 * threads), 16))
    step = DIFFERENCE_STEPS[rows.leaves.itemsize]
    plan = sums, chosen, batch, rows, rows.padded, chunk, step, starts, parts

    def job(tickets: Tickets) -> None:
        columns = aligned((BASE + 1, TILE_ROWS + 8), np.float64)
        columns[0], columns[1:] = 1, 0
        constants = np.empty(sums.terms.constants.shape[1])  # other threads read the originals
        _normal_equations(tickets, *plan, new_slots(rows), columns, constants)

    share(job, threads, int(starts[-1]) * (rows.size + 100) * NANOSECONDS_PER_PRODUCT)
    if len(parts) > 1:
        _merge_chunks(parts, starts, columns)
    return NormalEquations(parts[0], starts)


@compiled
def _merge_chunks(parts: Numbers, starts: NDArray[np.int64], columns: NDArray[np.int32]) -> None:
    """Add every chunk's blocks to the first's, each moved from its own shifts to the first's."""
    for at, count in enumerate(columns):
        first, width = parts[0, starts[at] :], count + 1
        for chunk in range(1, len(parts)):
            block = parts[chunk, starts[at] :]
            first[count] += block[count]
            for i in range(count):  # the last column becomes the difference between the shifts
                place = i * width + count
                block[place] = block[place] - first[place] if 0 < i < count - 1 else 0
            for i in range(count):
                a, total_i = block[i * width + count], block[i * width]
                for j in range(i + 1):
                    b, total_j = block[j * width + count], block[j * width]
                    moved = a * total_j + b * total_i + a * b * block[0]
                    first[i * width + j] += block[i * width + j] + moved


def _start(model: Strip, intercept: Lanes) -> None:
    model.store(intercept)


def _term(
    outputs: Strip, shift: Lanes, weight: Lanes, column: Strip, base: Strip, model: Strip
) -> None:
    base.store(value := outputs.load().resized(64))
    column.store(value - shift)
    model.store(value.call("fmuladd", weight, model.load()))


def _slope(outputs: Strip, shift: Lanes, column: Strip, base: Strip) -> None:
    column.store(outputs.load().resized(64) - base.load() - shift)


def _apply_loss(
    loss: Loss,
    model: Strip,
    targets: Strip,
    given: Strip,
    tiny: Lanes,
    parameter: Lanes,
    to: Strip,
    residual: Strip,
) -> list[tuple[Lanes, Lanes]]:
    f, weight = model.load(), given.load()
    values = {"f": f, "y": targets.load(), "parameter": parameter, "tiny": tiny}
    found = [evaluate(formula, library(f), **values) for formula in loss.formulas]
    to.store(weight * found[1])
    residual.store(found[2])
    return [(found[0], weight)]


def _weigh(column: Strip, weights: Strip, weighted: Strip) -> None:
    weighted.store(column.load() * weights.load())


def _multiply(one: Strip, *others: Strip) -> list[tuple[Lanes, Lanes]]:
    factor = one.load()
    return [(factor, other.load()) for other in others]


_start_model, _add_term, _add_slope = loop_of([_start]), loop_of([_term]), loop_of([_slope])
_loss_of_model = loop_of([partial(_apply_loss, loss) for loss in LOSSES.values()], sums=1)
_weigh_column, _four_products = loop_of([_weigh]), loop_of([_multiply], sums=4, lanes=16)


@compiled
def _normal_equations(
    tickets: Tickets,
    sums: PackedSums,
    chosen: NDArray[np.intp],
    batch: int,
    rows: Rows,
    padded: int,
    chunk: int,
    difference_step: float,
    starts: NDArray[np.int64],
    parts: Numbers,
    slots: Slots,
    columns: Numbers,
    constants: Numbers,
) -> None:
    for ticket in claimed(tickets, len(parts) * len(chosen), batch):
        part, at = divmod(ticket, len(chosen))
        which, block = chosen[at], parts[part, starts[at] : starts[at + 1]]
        count = sums.columns[which]
        for place in range(np.uintp(len(block))):
            block[place] = 0
        for first in range(part * chunk, min((part + 1) * chunk, padded), TILE_ROWS):
            width = min(TILE_ROWS, padded - first)
            _fill_columns(
                sums,
                which,
                rows,
                first,
                first == part * chunk,
                width,
                difference_step,
                block,
                slots,
                columns,
                constants,
            )
            strips = (
                *(columns[MODEL], rows.targets[0, first:], rows.weights[first:], rows.tiny),
                *(rows.parameter, columns[WEIGHTS], columns[count - 1]),
            )
            block[count] += _loss_of_model(rows.loss, width, strips)[0]
            if not block[count] < np.inf:
                break
            _add_products(columns, count, width, block)


@inlined
def _fill_columns(
    sums: PackedSums,
    which: int,
    rows: Rows,
    first: int,
    is_first: bool,
    width: int,
    difference_step: float,
    block: Numbers,
    slots: Slots,
    columns: Numbers,
    constants: Numbers,
) -> None:
    count, column, base, model = sums.columns[which], 1, columns[BASE], columns[MODEL]
    _start_model(0, width, (model, sums.weights[which, 0]))
    for term in range(sums.counts[which]):
        row, weight = which * sums.free.shape[1] + term, sums.weights[which, term + 1]
        entries = sums.terms.entries[row, : sums.terms.lengths[row]]
        move(constants, 0, sums.terms.constants[row], 0, len(constants))
        for perturbed in range(-1, sums.free[which, term]):
            kept, shift = constants[max(perturbed, 0)], column * (count + 1) + count
            if perturbed >= 0:
                constants[perturbed] += difference_step_of(kept, difference_step)
            run(entries, constants, rows, first, width, slots)
            constants[max(perturbed, 0)] = kept
            if is_first:
                block[shift] = slots[0, 0] - (base[0] if perturbed >= 0 else 0.0)
            if perturbed >= 0:
                _add_slope(0, width, (slots[0], block[shift], columns[column], base))
            else:
                _add_term(0, width, (slots[0], block[shift], weight, columns[column], base, model))
            column += 1


@inlined
def _add_products(columns: Numbers, count: int, width: int, block: Numbers) -> None:
    """Add a tile's products four at a time, and throw away those past the diagonal."""
    weighted = columns[WEIGHTED]
    for i in range(count):
        _weigh_column(0, width, (columns[i], columns[WEIGHTS], weighted))
        for j in range(0, i + 1, 4):
            strips = weighted, columns[j], columns[j + 1], columns[j + 2], columns[j + 3]
            products = _four_products(0, width, strips)
            for k in range(4):
                if j + k <= i:
                    block[np.uintp(i * (count + 1) + j + k)] += products[k]
