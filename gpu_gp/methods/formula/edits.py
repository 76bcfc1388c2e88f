"""Changes to one term, beyond the mutations of any tree. New constants are scaled to the data."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import inlined
from gpu_gp.native.intrinsics import move
from gpu_gp.native.streams import Stream, below, uniform
from gpu_gp.operators.grammar import Grammar, Stack, random_primitive
from gpu_gp.operators.mutation import splice
from gpu_gp.operators.types import Types
from gpu_gp.primitives import ADD, EXP, IF, MOST_OPERATIONS, MUL, POW, SUB, opcode_mask
from gpu_gp.problems.features import Numbers
from gpu_gp.programs.intervals import apply
from gpu_gp.programs.tokens import (
    FIRST_LEAF,
    FIRST_NUMBER,
    Tokens,
    arity,
    subtree_start,
    to_number,
    to_token,
)

SAMPLES = 3


@inlined
def typical(stream: Stream, examples: Numbers, tree: Tokens, stack: Numbers) -> tuple[float, float]:
    """Return a value of a tree, and how far others lie from it. `examples` is (rows, leaves)."""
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
                stack[top] = apply(np.intp(token), stack[top], stack[top + 1], stack[top + 2])
            top += 1
        first = first if sample else stack[0]
        spread += abs(stack[0] - first) / (SAMPLES - 1)
    if not math.isfinite(first + spread):
        return 0.0, 1.0
    return first, spread if spread > 1e-100 else max(abs(first), 1.0)


SCALE_FREE = opcode_mask("neg", "inv", "square", "sqrt", "log", "log10", "abs", "plog", "psqrt")
RATIOS = opcode_mask("mul", "div", "pdiv")
ADDED_NODES = 12  # at most, by one edit, besides a subtree that it copies


class OperatorSet(NamedTuple):
    """What variation draws from."""

    grammar: Grammar
    types: Types
    inputs: NDArray[np.uint16]
    products: NDArray[np.uint16]  # mul, then div if it is allowed and else mul again
    comparisons: NDArray[np.uint16]
    mutation_weights: NDArray[np.float64]
    examples: Numbers  # (rows, leaves)
    wrapper: int  # a function that most terms get at their root, or -1


class Scratch(NamedTuple):
    """One thread's scratch."""

    stream: Stream
    term: Tokens
    buffer: Tokens
    stack: Stack
    values: Numbers


@inlined
def pick(stream: Stream, tokens: NDArray[np.uint16]) -> np.uint64:
    return np.uint64(tokens[below(stream, len(tokens))])


@inlined
def _about_one(stream: Stream) -> float:
    return math.exp(2 * (uniform(stream) + uniform(stream) - 1))


@inlined
def _signed(stream: Stream, size: float) -> float:
    return size if uniform(stream) < 0.5 else -size


@inlined
def with_number(buffer: Tokens, size: int, number: float, function: int) -> int:
    """`term[:size]` becomes function(it, number)."""
    buffer[size], buffer[size + 1] = to_token(number if abs(number) < 1e100 else 1.0), function
    return size + 2


@inlined
def product(stream: Stream, operator_set: OperatorSet, buffer: Tokens, further_rate: float) -> int:
    """Write a product or ratio of a few inputs."""
    buffer[0], size = pick(stream, operator_set.inputs), 1
    while size < 7 and uniform(stream) < further_rate:
        buffer[size] = pick(stream, operator_set.inputs)
        buffer[size + 1] = pick(stream, operator_set.products)
        size += 2
    return size


@inlined
def extend(operator_set: OperatorSet, scratch: Scratch, size: int, node: int, donor: Tokens) -> int:
    """The subtree at `node` becomes an argument of a new function, as `donor` may."""
    stream, buffer, grammar = scratch.stream, scratch.buffer, operator_set.grammar
    start = subtree_start(scratch.term, node)
    length = node + 1 - start
    move(buffer, 0, scratch.term, start, length)
    value, spread = typical(stream, operator_set.examples, buffer[:length], scratch.values)
    function = random_primitive(stream, grammar, 0, grammar.function_count)
    if arity(function) == 1:
        length = _argument(stream, buffer, length, function, value, spread)
    elif function == POW:
        buffer[length] = to_token(5 * uniform(stream) - 2)
        length += 1
    else:
        for _ in range(1 if function == IF else arity(function) - 1):
            added = _partner(operator_set, scratch, buffer[length:], function, value, spread, donor)
            length = _in_either_order(stream, buffer, length, added, arity(function) == 2)
            donor = donor[:0]
    if function == IF:
        length = _with_condition(operator_set, scratch, length)
    buffer[length] = function
    return splice(scratch.term, scratch.term[:size], (start, node + 1), buffer[: length + 1])


@inlined
def _argument(
    stream: Stream, buffer: Tokens, size: int, function: int, value: float, spread: float
) -> int:
    """Leave `term[:size]` bare, or scale and shift it to where `function` bends."""
    if uniform(stream) < 0.4:
        return size
    if SCALE_FREE >> min(function, MOST_OPERATIONS) & 1:
        return with_number(
            buffer, size, _signed(stream, abs(value) + spread * uniform(stream)), ADD
        )
    factor = _signed(stream, _about_one(stream)) / (spread + abs(value) / 8 * (function == EXP))
    size = with_number(buffer, size, factor, MUL)
    if function == EXP or uniform(stream) < 0.4:
        return size
    return with_number(buffer, size, uniform(stream) - 0.5 - factor * value, ADD)


@inlined
def _partner(
    operator_set: OperatorSet,
    scratch: Scratch,
    buffer: Tokens,
    function: int,
    value: float,
    spread: float,
    donor: Tokens,
) -> int:
    """Write the other argument of `function`, given a typical value of the first."""
    stream, is_ratio = scratch.stream, RATIOS >> min(function, MOST_OPERATIONS) & 1
    if uniform(stream) < (0.08 if is_ratio else 0.3):
        number = value * _about_one(stream) if function in (ADD, SUB) else value
        number = _signed(stream, _about_one(stream)) if is_ratio else number
        buffer[0] = to_token(1.0 if uniform(stream) < 0.25 else number)
        return 1
    if len(donor) and uniform(stream) < 0.3:
        size = len(donor)
        move(buffer, 0, donor, 0, size)
    else:
        size = product(stream, operator_set, buffer, 0.25)
    if uniform(stream) < (0.75 if is_ratio else 0.55):
        return size
    own_value, own_spread = typical(stream, operator_set.examples, buffer[:size], scratch.values)
    if is_ratio:
        shift = _signed(stream, 3 * own_spread * _about_one(stream)) - own_value
        return with_number(buffer, size, shift, ADD)
    return with_number(buffer, size, _signed(stream, spread / own_spread * uniform(stream)), MUL)


@inlined
def _in_either_order(stream: Stream, buffer: Tokens, size: int, added: int, may_swap: bool) -> int:
    if may_swap and uniform(stream) < 0.35:
        move(buffer, size + added, buffer, 0, size)
        move(buffer, 0, buffer, size, size + added)
    return size + added


@inlined
def _with_condition(operator_set: OperatorSet, scratch: Scratch, size: int) -> int:
    """Put a test of an input in front of `term[:size]`."""
    stream, buffer, booleans = scratch.stream, scratch.buffer, operator_set.types.booleans
    is_flag = len(booleans) and (uniform(stream) < 0.3 or not len(operator_set.comparisons))
    length = 3 if len(operator_set.comparisons) and not is_flag else 1
    move(buffer, length, buffer, 0, size)
    buffer[0] = pick(stream, booleans if is_flag else operator_set.inputs)
    if length == 3:
        threshold = typical(stream, operator_set.examples, buffer[:1], scratch.values)[0]
        with_number(buffer, 1, threshold, int(np.intp(pick(stream, operator_set.comparisons))))
        buffer[1] = buffer[1] if uniform(stream) < 0.8 else pick(stream, operator_set.inputs)
    return size + length


@inlined
def perturb(stream: Stream, tree: Tokens) -> None:
    """Move a number, if there is one: out of a local optimum, or along a threshold."""
    first = below(stream, len(tree))
    for turn in range(len(tree)):
        at = (first + turn) % len(tree)
        if tree[at] >= np.uint64(FIRST_NUMBER):
            factor = _about_one(stream) ** uniform(stream) ** 3
            number = to_number(tree[at]) * (factor if uniform(stream) < 0.9 else -factor)
            tree[at] = to_token(number if abs(number) < 1e100 else 1.0)
            return


@inlined
def joining(weight: float, operator_set: OperatorSet) -> int:
    """Of logarithms, a sum is a product, and a difference a ratio."""
    return int(np.intp(operator_set.products[-1] if weight < 0 else operator_set.products[0]))
