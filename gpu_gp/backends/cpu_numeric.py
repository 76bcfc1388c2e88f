"""The `cpu` backend's interpreter for numbers: one vector loop an entry, over a tile of rows."""

from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from gpu_gp.backends.base import chunk_rows, total_losses
from gpu_gp.losses import LOSSES, Loss
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.elementary import library
from gpu_gp.native.intrinsics import aligned, intrinsic, move
from gpu_gp.native.lanes import (
    INTEGER_LIBRARY,
    LANES,
    Lanes,
    Strip,
    branches,
    element_of,
    loop_of,
    steps,
)
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.primitives import DIV, ON_INTEGERS, OPERATIONS, evaluate
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.packed import DESTINATION, FIRST_CONSTANT, SLOTS, A, B, C, Entries, Programs
from gpu_gp.programs.tokens import FIRST_LEAF

TILE_BYTES = 2048
Slots = NDArray[Any]  # (SLOTS + 1, rows a tile); the last holds an entry's constants


def new_slots(rows: Rows) -> Slots:
    return aligned((SLOTS + 1, TILE_BYTES // rows.leaves.itemsize), rows.leaves.dtype)


@inlined
def run(
    entries: Entries, constants: Numbers, rows: Rows, first: int, count: int, slots: Slots
) -> bool:
    """Leaves the outputs on `count` rows from `first` in slot 0, unless integers divide by 0."""
    leaves = rows.leaves[0, first:]
    for at in range(np.uintp(len(entries))):
        if _apply(entries[at], constants, leaves, rows.leaves.strides[0], count, slots):
            return False
    return True


@intrinsic
def _apply(
    typing: Any, entry: Any, constants: Any, leaves: Any, stride: Any, count: Any, slots: Any
) -> Any:
    """Returns whether it failed."""
    element, is_integer = element_of(slots.dtype), slots.dtype == types.int64
    vector, size = ir.VectorType(element, LANES), slots.dtype.bitwidth // 8

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word, number = values[0], values[0].type
        table, first_leaf, first_slot = (
            context.make_array(signature.args[at])(context, builder, values[at]).data
            for at in (1, 2, 5)
        )

        def field(start: int, mask: int) -> Any:
            return builder.and_(builder.lshr(word, number(start)), number(mask))

        def shifted(base: Any, index: Any, step: Any) -> Any:
            return builder.add(builder.ptrtoint(base, number), builder.mul(index, step))

        def strip(address: Any, offset: Any) -> Strip:
            pointer = builder.inttoptr(builder.add(address, offset), vector.as_pointer())
            return Strip(builder, pointer, vector)

        def operand(start: int) -> tuple[Any, Any]:
            """Its address, and a mask for offsets that keeps a constant in one place."""
            code = field(start, 0xFFFF)
            is_slot = builder.icmp_unsigned("<", code, number(FIRST_LEAF))
            is_constant = builder.icmp_unsigned(">=", code, number(FIRST_CONSTANT))
            index = builder.select(is_constant, field(start, FIRST_CONSTANT - 1), number(0))
            narrowed = builder.fptosi if is_integer else builder.fptrunc
            constant = narrowed(builder.load(builder.gep(table, [index])), element)
            spot = shifted(first_slot, number(1), number(SLOTS * TILE_BYTES + start * LANES))
            strip(spot, number(0)).store(Lanes.repeating(builder, constant, LANES))
            slot = shifted(first_slot, code, number(TILE_BYTES))
            leaf = shifted(first_leaf, builder.sub(code, number(FIRST_LEAF)), values[3])
            address = builder.select(is_constant, spot, builder.select(is_slot, slot, leaf))
            return address, builder.sext(builder.not_(is_constant), number)

        operands = [operand(A), operand(B)]
        into = shifted(first_slot, field(DESTINATION, 0xFF), number(TILE_BYTES))
        stop = builder.mul(values[4], number(size))
        failed = cgutils.alloca_once_value(builder, cgutils.false_bit)
        for opcode in branches(builder, field(0, 0xFF), len(OPERATIONS)):
            operation = OPERATIONS[opcode]
            if is_integer and operation.name not in ON_INTEGERS:
                continue
            sources = [*operands, operand(C)] if operation.arity == 3 else operands
            with steps(builder, stop, LANES * size) as at:
                arguments = [
                    strip(address, builder.and_(at, mask)).load()
                    for address, mask in sources[: operation.arity]
                ]
                if not is_integer:
                    strip(into, at).store(operation.compute(library(arguments[0]), *arguments))
                    continue
                strip(into, at).store(operation.on_integers(INTEGER_LIBRARY, *arguments))
                if opcode == DIV:
                    builder.store(
                        builder.or_(builder.load(failed), (arguments[1] == 0).any()), failed
                    )
        return builder.load(failed)

    return types.boolean(types.int64, constants, leaves, types.intp, types.intp, slots), emit


TICKETS_PER_THREAD = 16
NANOSECONDS_PER_ENTRY, NANOSECONDS_PER_VALUE = 8, 0.1


def losses(programs: Programs, rows: Rows, threads: int) -> Numbers:
    return total_losses(_share(programs, rows, np.empty((0, 0), rows.leaves.dtype), threads))


def values(programs: Programs, rows: Rows, threads: int) -> NDArray[Any]:
    outputs = np.empty((len(programs.lengths), rows.size), rows.leaves.dtype)
    _share(programs, rows, outputs, threads)
    return outputs


def _share(programs: Programs, rows: Rows, outputs: NDArray[Any], threads: int) -> Numbers:
    count, chunk = len(programs.lengths), chunk_rows(rows.size)
    parts, is_valid = np.zeros((-(-rows.size // chunk), count)), np.ones(count, np.bool_)
    block = max(1, count * len(parts) // (threads * TICKETS_PER_THREAD))
    plan = programs, rows, rows.padded, chunk, block, parts, is_valid, outputs
    share(
        lambda tickets: _evaluate(tickets, *plan, new_slots(rows)),
        threads,
        int(programs.lengths.sum()) * (NANOSECONDS_PER_ENTRY + rows.size * NANOSECONDS_PER_VALUE),
    )
    return parts


def _weighted_loss(
    loss: Loss, outputs: Strip, targets: Strip, weights: Strip, parameter: Lanes
) -> list[tuple[Lanes, Lanes]]:
    f = outputs.load().resized(64)
    value = evaluate(loss.value, library(f), f=f, y=targets.load(), parameter=parameter)
    return [(value, weights.load())]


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
                parts[part, row] += _sum_of_losses(rows.loss, width, (*strips, rows.parameter))[0]
                if not parts[part, row] < np.inf:
                    is_valid[row] = False
