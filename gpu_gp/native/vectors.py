"""A vector of 32 case words, with bitwise operators, for compiled code.

LLVM splits it into whatever registers the CPU has. Left to its own vectoriser, it falls back on
scalar code whenever a result may overwrite an operand.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model
from numpy.typing import NDArray

from gpu_gp.native.intrinsics import address, intrinsic

VECTOR_WORDS = 32
_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, VECTOR_WORDS)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Vector")


vector = VectorType()
register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def aligned(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """An uninitialised array that starts on a cache line, so that no load straddles two."""
    count = math.prod(shape)
    spare = np.empty(count + 16, dtype)
    first = -spare.ctypes.data % 64 // spare.itemsize
    return spare[first : first + count].reshape(shape)


@intrinsic
def load(typing: Any, words: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(address(context, builder, words, *values), typ=_VECTOR, align=8)

    return vector(words, types.intp), emit


@intrinsic
def store(typing: Any, words: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        first = address(context, builder, words, *values[:2])
        builder.store(values[2], builder.bitcast(first, _VECTOR.as_pointer()), align=8)

    return types.void(words, types.intp, vector), emit


@intrinsic
def repeat(typing: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), values[0], _WORD(0))
        everywhere = ir.VectorType(ir.IntType(32), VECTOR_WORDS)(None)
        return builder.shuffle_vector(first, first, everywhere)

    return vector(types.uint64), emit


@intrinsic
def count_ones(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        for name, result in ("ctpop", _VECTOR), ("vector.reduce.add", _WORD):
            kind, full_name = ir.FunctionType(result, [_VECTOR]), f"llvm.{name}.v{VECTOR_WORDS}i64"
            function = cgutils.get_or_insert_function(builder.module, kind, full_name)
            values = [builder.call(function, values)]
        return values[0]

    return types.int64(vector), emit


def _define(python_operator: Any, instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return vector(a, b), lambda _, builder, __, values: getattr(builder, instruction)(*values)

    def implement(a: Any, b: Any) -> Any:
        def operate(a: Any, b: Any) -> Any:
            return apply(a, b)

        return operate if a == b == vector else None

    overload(python_operator, inline="always")(implement)


_define(operator.and_, "and_")
_define(operator.xor, "xor")
