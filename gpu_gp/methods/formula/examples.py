"""The values that a tree takes on a few rows, from which new constants get their scale."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils

from gpu_gp.native.compiler import inlined
from gpu_gp.native.elementary import scalar_library
from gpu_gp.native.intrinsics import intrinsic
from gpu_gp.native.lanes import Lanes, branches
from gpu_gp.native.streams import Stream, below
from gpu_gp.primitives import OPERATIONS
from gpu_gp.problems.rows import Numbers
from gpu_gp.programs.tokens import FIRST_LEAF, FIRST_NUMBER, Tokens, arity, to_number

SAMPLES = 3


@inlined
def typical(stream: Stream, examples: Numbers, tree: Tokens, stack: Numbers) -> tuple[float, float]:
    """One value, and how far others lie from it. `examples` is (rows, leaves)."""
    first = spread = 0.0
    for sample in range(SAMPLES):
        leaves, top = examples[below(stream, len(examples))], 0
        for token in tree:
            top -= arity(token)
            if token >= np.uint64(FIRST_NUMBER):
                stack[top] = to_number(token)
            elif token >= np.uint64(FIRST_LEAF):
                stack[top] = leaves[np.intp(token) - FIRST_LEAF]
            else:
                stack[top] = _compute(np.intp(token), stack[top], stack[top + 1], stack[top + 2])
            top += 1
        first = first if sample else stack[0]
        spread += abs(stack[0] - first) / (SAMPLES - 1)
    if not math.isfinite(first + spread):
        return 0.0, 1.0
    return first, spread if spread > 1e-100 else max(abs(first), 1.0)


@intrinsic
def _compute(typing: Any, opcode: Any, a: Any, b: Any, c: Any) -> Any:
    """A user's own primitive counts as its first argument."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = cgutils.alloca_once_value(builder, values[1])
        operands = [Lanes.repeating(builder, value, 1) for value in values[1:]]
        for code in branches(builder, values[0], len(OPERATIONS)):
            builder.store(
                OPERATIONS[code].compute(scalar_library(operands[0]), *operands).total(), result
            )
        return builder.load(result)

    return types.float64(types.intp, a, b, c), emit
