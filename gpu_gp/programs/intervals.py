"""Any operation on single numbers and on intervals, for compiled code.

Every operation is monotonic between its operands' ends, zero, and multiples of a right angle. So
its values at those points bound it, and a new operation needs no rule of its own.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.elementary import scalar_library
from gpu_gp.native.intrinsics import intrinsic
from gpu_gp.native.lanes import Lanes, branches
from gpu_gp.primitives import FUNCTIONS, OPERATIONS, POW
from gpu_gp.programs.tokens import FIRST_LEAF, FIRST_NUMBER, Tokens, arity, to_number

SIN, COS, TAN = (FUNCTIONS[name] for name in ("sin", "cos", "tan"))
NEAR_ZERO, HUGE, HUGE_TANGENT = 1e-290, 1e140, 1e12


@intrinsic
def apply(typing: Any, opcode: Any, a: Any, b: Any, c: Any) -> Any:
    """Apply an operation. A user's own primitive counts as its first argument."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = cgutils.alloca_once_value(builder, values[1])
        operands = [Lanes.repeating(builder, value, 1) for value in values[1:]]
        for code in branches(builder, values[0], len(OPERATIONS)):
            builder.store(
                OPERATIONS[code].compute(scalar_library(operands[0]), *operands).total(), result
            )
        return builder.load(result)

    return types.float64(types.intp, a, b, c), emit


@inlined
def interval_of(opcode: int, operands: NDArray[Any]) -> tuple[float, float]:
    """Bound an operation, given a row for each operand that starts with its own bounds.

    The bounds are infinite if it may have a pole or be undefined.
    """
    low, high, count = math.inf, -math.inf, arity(opcode)
    is_periodic = opcode in (SIN, COS, TAN)
    if opcode == POW and operands[0, 0] < 0 and operands[1, 0] < operands[1, 1]:
        return -math.inf, math.inf
    for i in range(_points(operands[0]) + 4 * is_periodic):
        a = _point(operands[0], i)
        if is_periodic and i >= 2:
            right_angles = math.floor(min(operands[0, 0], 1e15) / (math.pi / 2)) + i - 1
            a = max(min(right_angles * (math.pi / 2), operands[0, 1]), operands[0, 0])
        for j in range(_points(operands[1]) if count > 1 else 1):
            for k in range(2 if count > 2 else 1):
                value = apply(opcode, a, _point(operands[1], j), operands[2, k])
                if not abs(value) < (HUGE_TANGENT if opcode == TAN else HUGE):
                    return -math.inf, math.inf
                low, high = min(low, value), max(high, value)
    return low, high


def bounds_on(tokens: Sequence[int], boxes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Bound a tree on each of (boxes, leaves, 2), and return (boxes, 2)."""
    found, stack = np.empty((len(boxes), 2)), np.zeros((len(tokens) + 2, 2))
    _bound(np.array(tokens, np.uint64), np.ascontiguousarray(boxes), stack, found)
    return found


@compiled
def _bound(tokens: Tokens, boxes: NDArray[Any], stack: NDArray[Any], found: NDArray[Any]) -> None:
    for at in range(len(boxes)):
        top, low, high = 0, 0.0, 0.0
        for token in tokens:
            top -= arity(token)
            if token >= np.uint64(FIRST_NUMBER):
                low = high = to_number(token)
            elif token >= np.uint64(FIRST_LEAF):
                leaf = boxes[at, np.intp(token) - FIRST_LEAF]
                low, high = leaf[0], leaf[1]
            else:
                opcode: Any = np.intp(token)
                low, high = interval_of(opcode, stack[top:])
            if high == math.inf:
                break
            stack[top, 0], stack[top, 1] = low, high
            top += 1
        found[at, 0], found[at, 1] = low, high


@inlined
def _points(bounds: NDArray[Any]) -> int:
    return int(1 + (bounds[0] < bounds[1]) + (bounds[0] < 0 < bounds[1]))


@inlined
def _point(bounds: NDArray[Any], which: int) -> float:
    """Return an end, or else nearly zero: at zero itself a protected function hides its pole."""
    return float(bounds[which]) if which < 2 else NEAR_ZERO
