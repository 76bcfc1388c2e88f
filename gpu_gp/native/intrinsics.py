"""Machine operations that Numba has no spelling for. Offsets count elements and are unchecked."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as numba_intrinsic
from numba.extending import models, overload, register_model
from numpy.typing import NDArray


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


VECTOR_WORDS, BLOCK_WORDS = 32, 8  # a block is one cache line
_WORD = ir.IntType(64)


class VectorType(types.Type):  # type: ignore[misc]
    """A vector of words, which LLVM splits into whatever registers the CPU has.

    LLVM's own vectoriser would fall back on scalar code whenever a result may overwrite an operand.
    """

    def __init__(self, words: int) -> None:
        self.words = words
        super().__init__(name=f"Vector{words}")

    @property
    def lowered(self) -> Any:
        return ir.VectorType(_WORD, self.words)


register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.lowered))


def aligned(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """An uninitialised array that starts on a cache line, so that no load straddles two."""
    count = math.prod(shape)
    spare = np.empty(count + 16, dtype)
    first = -spare.ctypes.data % 64 // spare.itemsize
    return spare[first : first + count].reshape(shape)


def _makers(vector: VectorType) -> tuple[Any, Any]:
    """Return the functions that load such a vector from an array, and fill one with a word."""

    @intrinsic
    def load(typing: Any, words: Any, offset: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            first = address(context, builder, words, *values)
            return builder.load(first, typ=vector.lowered, align=8)

        return vector(words, types.intp), emit

    @intrinsic
    def repeat(typing: Any, word: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            first = builder.insert_element(vector.lowered(ir.Undefined), values[0], _WORD(0))
            everywhere = ir.VectorType(ir.IntType(32), vector.words)(None)
            return builder.shuffle_vector(first, first, everywhere)

        return vector(types.uint64), emit

    return load, repeat


load, repeat = _makers(VectorType(VECTOR_WORDS))
load_block, repeat_block = _makers(VectorType(BLOCK_WORDS))


@intrinsic
def store(typing: Any, words: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        first = address(context, builder, words, *values[:2])
        builder.store(values[2], builder.bitcast(first, vector.lowered.as_pointer()), align=8)

    return types.void(words, types.intp, vector), emit


def _call_on_vector(builder: Any, name: str, result: Any, value: Any) -> Any:
    kind, full_name = ir.FunctionType(result, [value.type]), f"llvm.{name}.v{value.type.count}i64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), [value])


@intrinsic
def count_ones(typing: Any, vector: Any) -> Any:
    """Count the set bits in each word of a vector."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call_on_vector(builder, "ctpop", vector.lowered, *values)

    return vector(vector), emit


def _reduction(instruction: str) -> Any:
    @intrinsic
    def reduce(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _call_on_vector(builder, f"vector.reduce.{instruction}", _WORD, *values)

        return types.int64(vector), emit

    return reduce


total, union, checksum = map(_reduction, ("add", "or", "xor"))  # of a vector's words


def _define(python_operator: Any, instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return a(a, b), lambda _, builder, __, values: getattr(builder, instruction)(*values)

    def implement(a: Any, b: Any) -> Any:
        def operate(a: Any, b: Any) -> Any:
            return apply(a, b)

        return operate if a == b and isinstance(a, VectorType) else None

    overload(python_operator, inline="always")(implement)


_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.add, "add")
