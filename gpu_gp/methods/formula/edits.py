"""Changes to one term, beyond the mutations of any tree. New constants are scaled to the data."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.formula.examples import typical
from gpu_gp.methods.tree.grammar import Grammar, Stack, random_primitive
from gpu_gp.methods.tree.mutation import splice
from gpu_gp.methods.tree.numbers import Types
from gpu_gp.native.compiler import inlined
from gpu_gp.native.intrinsics import move
from gpu_gp.native.streams import Stream, below, uniform
from gpu_gp.primitives import ADD, EXP, IF, MUL, POW, SUB, opcode_mask
from gpu_gp.problems.rows import Numbers
from gpu_gp.programs.tokens import (
    FIRST_NUMBER,
    Tokens,
    arity,
    subtree_start,
    to_number,
    to_token,
)

SCALE_FREE = opcode_mask("neg", "inv", "square", "sqrt", "log", "log10", "abs", "plog", "psqrt")
RATIOS = opcode_mask("mul", "div", "pdiv")
ADDED_NODES = 12  # at most, by one edit, besides a subtree that it copies


class Kit(NamedTuple):
    """What variation draws from."""

    grammar: Grammar
    types: Types
    inputs: NDArray[np.uint16]
    products: NDArray[np.uint16]  # mul, then div if it is allowed and else mul again
    comparisons: NDArray[np.uint16]
    mutation_weights: NDArray[np.float64]
    examples: Numbers  # (rows, leaves)
    wrapper: int  # a function that most terms get at their root, or -1


class Bench(NamedTuple):
    """One thread's scratch."""

    stream: Stream
    term: Tokens
    room: Tokens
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
def with_number(room: Tokens, size: int, number: float, function: int) -> int:
    """`room[:size]` becomes function(it, number)."""
    room[size], room[size + 1] = to_token(number if abs(number) < 1e100 else 1.0), function
    return size + 2


@inlined
def product(stream: Stream, kit: Kit, room: Tokens, further_rate: float) -> int:
    """Write a product or ratio of a few inputs."""
    room[0], size = pick(stream, kit.inputs), 1
    while size < 7 and uniform(stream) < further_rate:
        room[size], room[size + 1] = pick(stream, kit.inputs), pick(stream, kit.products)
        size += 2
    return size


@inlined
def extend(kit: Kit, bench: Bench, size: int, node: int, gift: Tokens) -> int:
    """The subtree at `node` becomes an argument of a new function, as `gift` may."""
    stream, room, grammar = bench.stream, bench.room, kit.grammar
    start = subtree_start(bench.term, node)
    length = node + 1 - start
    move(room, 0, bench.term, start, length)
    value, spread = typical(stream, kit.examples, room[:length], bench.values)
    function = random_primitive(stream, grammar, 0, grammar.function_count)
    if arity(function) == 1:
        length = _argument(stream, room, length, function, value, spread)
    elif function == POW:
        room[length] = to_token(5 * uniform(stream) - 2)
        length += 1
    else:
        for _ in range(1 if function == IF else arity(function) - 1):
            added = _partner(kit, bench, room[length:], function, value, spread, gift)
            length = _in_either_order(stream, room, length, added, arity(function) == 2)
            gift = gift[:0]
    if function == IF:
        length = _with_condition(kit, bench, length)
    room[length] = function
    return splice(bench.term, bench.term[:size], (start, node + 1), room[: length + 1])


@inlined
def _argument(
    stream: Stream, room: Tokens, size: int, function: int, value: float, spread: float
) -> int:
    """Leave `room[:size]` bare, or scale and shift it to where `function` bends."""
    if uniform(stream) < 0.4:
        return size
    if SCALE_FREE >> function & 1:
        return with_number(room, size, _signed(stream, abs(value) + spread * uniform(stream)), ADD)
    factor = _signed(stream, _about_one(stream)) / (spread + abs(value) / 8 * (function == EXP))
    size = with_number(room, size, factor, MUL)
    if function == EXP or uniform(stream) < 0.4:
        return size
    return with_number(room, size, uniform(stream) - 0.5 - factor * value, ADD)


@inlined
def _partner(
    kit: Kit, bench: Bench, room: Tokens, function: int, value: float, spread: float, gift: Tokens
) -> int:
    """Write the other argument of `function`, given a typical value of the first."""
    stream, is_ratio = bench.stream, RATIOS >> function & 1
    if uniform(stream) < (0.08 if is_ratio else 0.3):
        number = value * _about_one(stream) if function in (ADD, SUB) else value
        number = _signed(stream, _about_one(stream)) if is_ratio else number
        room[0] = to_token(1.0 if uniform(stream) < 0.25 else number)
        return 1
    if len(gift) and uniform(stream) < 0.3:
        size = len(gift)
        move(room, 0, gift, 0, size)
    else:
        size = product(stream, kit, room, 0.25)
    if uniform(stream) < (0.75 if is_ratio else 0.55):
        return size
    own_value, own_spread = typical(stream, kit.examples, room[:size], bench.values)
    if is_ratio:
        shift = _signed(stream, 3 * own_spread * _about_one(stream)) - own_value
        return with_number(room, size, shift, ADD)
    return with_number(room, size, _signed(stream, spread / own_spread * uniform(stream)), MUL)


@inlined
def _in_either_order(stream: Stream, room: Tokens, size: int, added: int, may_swap: bool) -> int:
    if may_swap and uniform(stream) < 0.35:
        move(room, size + added, room, 0, size)
        move(room, 0, room, size, size + added)
    return size + added


@inlined
def _with_condition(kit: Kit, bench: Bench, size: int) -> int:
    """Put a test of an input in front of `room[:size]`."""
    stream, room, booleans = bench.stream, bench.room, kit.types.booleans
    is_flag = len(booleans) and (uniform(stream) < 0.3 or not len(kit.comparisons))
    length = 3 if len(kit.comparisons) and not is_flag else 1
    move(room, length, room, 0, size)
    room[0] = pick(stream, booleans if is_flag else kit.inputs)
    if length == 3:
        threshold = typical(stream, kit.examples, room[:1], bench.values)[0]
        with_number(room, 1, threshold, int(np.intp(pick(stream, kit.comparisons))))
        room[1] = room[1] if uniform(stream) < 0.8 else pick(stream, kit.inputs)
    return size + length


@inlined
def jolt(stream: Stream, tree: Tokens) -> None:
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
def joining(weight: float, kit: Kit) -> int:
    """Of logarithms, a sum is a product, and a difference a ratio."""
    return int(np.intp(kit.products[-1] if weight < 0 else kit.products[0]))
