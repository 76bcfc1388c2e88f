"""The `cpu` backend's interpreter for numbers: one vector loop an entry, over a tile of rows."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from gpu_gp.native.compiler import inlined
from gpu_gp.native.elementary import library
from gpu_gp.native.intrinsics import intrinsic
from gpu_gp.native.lanes import FLOATS, LANES, Lanes, Strip, branches, steps
from gpu_gp.native.vectors import aligned
from gpu_gp.primitives import OPERATIONS
from gpu_gp.problems.rows import Numbers, Rows
from gpu_gp.programs.packed import DESTINATION, FIRST_CONSTANT, SLOTS, A, B, C, Entries
from gpu_gp.programs.tokens import FIRST_LEAF

TILE_BYTES = 2048
Slots = NDArray[Any]  # (SLOTS + 1, rows a tile); the last holds an entry's constants


def new_slots(rows: Rows) -> Slots:
    return aligned((SLOTS + 1, TILE_BYTES // rows.leaves.itemsize), rows.leaves.dtype)


@inlined
def run(
    entries: Entries, constants: Numbers, rows: Rows, first: int, count: int, slots: Slots
) -> None:
    """Leaves the outputs on `count` rows from `first` in slot 0."""
    leaves = rows.leaves[0, first:]
    for at in range(np.uintp(len(entries))):
        _apply(entries[at], constants, leaves, rows.leaves.strides[0], count, slots)


@intrinsic
def _apply(
    typing: Any, entry: Any, constants: Any, leaves: Any, stride: Any, count: Any, slots: Any
) -> Any:
    bits = slots.dtype.bitwidth
    vector, size = ir.VectorType(FLOATS[bits], LANES), bits // 8

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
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
            constant = builder.fptrunc(builder.load(builder.gep(table, [index])), FLOATS[bits])
            spot = shifted(first_slot, number(1), number(SLOTS * TILE_BYTES + start * LANES))
            strip(spot, number(0)).store(Lanes.repeating(builder, constant, LANES))
            slot = shifted(first_slot, code, number(TILE_BYTES))
            leaf = shifted(first_leaf, builder.sub(code, number(FIRST_LEAF)), values[3])
            address = builder.select(is_constant, spot, builder.select(is_slot, slot, leaf))
            return address, builder.sext(builder.not_(is_constant), number)

        operands = [operand(A), operand(B)]
        into = shifted(first_slot, field(DESTINATION, 0xFF), number(TILE_BYTES))
        stop = builder.mul(values[4], number(size))
        for opcode in branches(builder, field(0, 0xFF), len(OPERATIONS)):
            operation = OPERATIONS[opcode]
            sources = [*operands, operand(C)] if operation.arity == 3 else operands
            with steps(builder, stop, LANES * size) as at:
                arguments = [
                    strip(address, builder.and_(at, mask)).load()
                    for address, mask in sources[: operation.arity]
                ]
                strip(into, at).store(operation.compute(library(arguments[0]), *arguments))

    return types.void(types.int64, constants, leaves, types.intp, types.intp, slots), emit
