"""The `cpu` backend's losses and outputs on numbers."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.base import chunk_rows, total_losses
from gpu_gp.backends.cpu_interpreter import Slots, new_slots, run
from gpu_gp.losses import LOSSES, Loss
from gpu_gp.native.compiler import compiled
from gpu_gp.native.elementary import library
from gpu_gp.native.intrinsics import move
from gpu_gp.native.lanes import Lanes, Strip, loop_of
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.primitives import evaluate
from gpu_gp.problems.rows import Numbers, Rows
from gpu_gp.programs.packed import Programs

TICKETS_A_THREAD = 16
NANOSECONDS_AN_ENTRY, NANOSECONDS_A_VALUE = 8, 0.1


def losses(programs: Programs, rows: Rows, threads: int) -> Numbers:
    return total_losses(_share(programs, rows, np.empty((0, 0), rows.leaves.dtype), threads))


def values(programs: Programs, rows: Rows, threads: int) -> NDArray[Any]:
    outputs = np.empty((len(programs.lengths), rows.size), rows.leaves.dtype)
    _share(programs, rows, outputs, threads)
    return outputs


def _share(programs: Programs, rows: Rows, outputs: NDArray[Any], threads: int) -> Numbers:
    count, chunk = len(programs.lengths), chunk_rows(rows.size)
    parts, is_valid = np.zeros((-(-rows.size // chunk), count)), np.ones(count, np.bool_)
    block = max(1, count * len(parts) // (threads * TICKETS_A_THREAD))
    plan = programs, rows, rows.padded, chunk, block, parts, is_valid, outputs
    share(
        lambda tickets: _evaluate(tickets, *plan, new_slots(rows)),
        threads,
        int(programs.lengths.sum()) * (NANOSECONDS_AN_ENTRY + rows.size * NANOSECONDS_A_VALUE),
    )
    return parts


def _weighted_loss(
    loss: Loss, outputs: Strip, targets: Strip, weights: Strip
) -> list[tuple[Lanes, Lanes]]:
    f = outputs.load().resized(64)
    return [(evaluate(loss.value, library(f), f=f, y=targets.load()), weights.load())]


_sum_of_losses = loop_of([partial(_weighted_loss, loss) for loss in LOSSES.values()], sums=1)


@compiled
def _evaluate(
    tickets: Tickets,
    programs: Programs,
    rows: Rows,
    padded: int,
    chunk: int,
    block: int,
    parts: Numbers,
    is_valid: NDArray[np.bool_],
    outputs: NDArray[Any],
    slots: Slots,
) -> None:
    """A ticket is `block` programs on one chunk of rows, which they take a tile at a time."""
    count, tile = len(programs.lengths), slots.shape[1]
    blocks = -(-count // block)
    for ticket in claimed(tickets, blocks * len(parts), 1):
        part, first_row = ticket // blocks, ticket % blocks * block
        for first in range(part * chunk, min((part + 1) * chunk, padded), tile):
            width = min(tile, padded - first)
            for row in range(first_row, min(first_row + block, count)):
                if programs.lengths[row] == 0 or not is_valid[row]:
                    continue
                entries = programs.entries[row, : programs.lengths[row]]
                if not run(entries, programs.constants[row], rows, first, width, slots):
                    parts[part, row], is_valid[row] = np.inf, False
                    continue
                if len(outputs):
                    move(outputs[row], first, slots[0], 0, min(width, rows.size - first))
                    continue
                strips = slots[0], rows.targets[programs.targets[row], first:], rows.weights[first:]
                parts[part, row] += _sum_of_losses(rows.loss, width, strips)[0]
                if not parts[part, row] < np.inf:
                    is_valid[row] = False
