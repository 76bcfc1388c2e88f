"""Machine operations that Numba has no spelling for. Offsets count elements and are unchecked."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as numba_intrinsic


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's decorator. A definition returns a signature, and a function that emits LLVM."""
    declared: Callable[..., Any] = numba_intrinsic(definition)
    return declared


def address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])


@intrinsic
def move(typing: Any, target: Any, to: Any, source: Any, start: Any, count: Any) -> Any:
    """`target[to : to + count] = source[start : start + count]`; the two may overlap."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        into = address(context, builder, target, values[0], values[1])
        out_of = address(context, builder, source, values[2], values[3])
        cgutils.raw_memmove(builder, into, out_of, values[4], target.dtype.bitwidth // 8)

    if target.dtype != source.dtype:
        return None
    return types.void(target, types.intp, source, types.intp, types.intp), emit


@intrinsic
def prefetch(typing: Any, row: Any, to_write: Any) -> Any:
    """Fetch a row's first two cache lines: padded rows lie too far apart for the CPU to guess."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        first = context.make_array(row)(context, builder, values[0]).data
        number = cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in 0, 64:
            line = cgutils.pointer_add(builder, first, offset, cgutils.voidptr_t)
            builder.call(
                function, [line, number(int(to_write.literal_value)), number(3), number(1)]
            )

    return (types.void(row, to_write), emit) if isinstance(to_write, types.Literal) else None


@intrinsic
def atomic_add(typing: Any, array: Any, index: Any, amount: Any) -> Any:
    """Add to an element that other threads add to as well; returns what it held."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element = address(context, builder, array, values[0], values[1])
        return builder.atomic_rmw("add", element, values[2], "release")

    return array.dtype(array, types.intp, array.dtype), emit


@intrinsic
def poll(typing: Any, array: Any, index: Any) -> Any:
    """Read an element that another thread writes, going easy on a core that is shared."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if builder.module.triple.startswith("x86"):
            kind = ir.FunctionType(ir.VoidType(), [])
            builder.call(
                cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.sse2.pause"), []
            )
        return builder.load_atomic(address(context, builder, array, *values), "acquire", 8)

    return array.dtype(array, types.intp), emit


@intrinsic
def choose(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    """`yes if condition else no` for integers, with no branch to mispredict."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        chosen = builder.select(context.is_true(builder, condition, values[0]), *values[1:])
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return types.intp(condition, types.intp, types.intp), emit


@intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    return types.int64(word), lambda _, builder, __, values: builder.ctpop(*values)


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit."""
    return types.int64(word), lambda _, builder, __, values: builder.cttz(*values, cgutils.true_bit)
