"""Trees as rows of postfix tokens, and what compiled code needs to find its way in one."""

import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import inlined
from gpu_gp.primitives import (
    CONSTANTS,
    DIV,
    FUNCTIONS,
    GATES,
    MOST_OPERATIONS,
    ON_INTEGERS,
    OPERATIONS,
)

# A token is an opcode, a user's primitive, false or true, an input, or a number, in that order.
FIRST_MACRO, MACROS_PER_ARITY = MOST_OPERATIONS + 1, 8
FIRST_LEAF = FIRST_MACRO + 3 * MACROS_PER_ARITY
FALSE, TRUE = FIRST_LEAF, FIRST_LEAF + 1
FIRST_INPUT = FIRST_LEAF + len(CONSTANTS)
FIRST_NUMBER = 2**16  # plus a float64's bits, so that a number travels with its subtree
_TRUTHS = {name: FIRST_LEAF + i for i, name in enumerate(CONSTANTS)}
PRIMITIVE_TOKENS, BOOLEAN_TOKENS = FUNCTIONS | _TRUTHS, GATES | _TRUTHS
INTEGER_TOKENS = {name: FUNCTIONS[name] for name in ON_INTEGERS if name not in ("copy", "div")}
INTEGER_TOKENS["quotient"] = DIV
MOST_NODES = 1_000_000
MOST_INPUTS = 30_000

Tokens = NDArray[Any]  # one tree, in postfix order: uint16, or uint64 if it may hold numbers
TokenTuple = tuple[int, ...]  # the same, outside compiled code
Row = Tokens | Sequence[int]

_ARITIES = np.zeros(FIRST_LEAF + 1, np.uint8)
_ARITIES[: len(OPERATIONS)] = [operation.arity for operation in OPERATIONS]
_ARITIES[FIRST_MACRO:FIRST_LEAF] = np.repeat([1, 2, 3], MACROS_PER_ARITY)
ARITIES: list[int] = _ARITIES.tolist()  # of the tokens below FIRST_LEAF


class Trees(NamedTuple):
    tokens: Tokens  # (trees, at least the longest), postfix, padded
    sizes: NDArray[np.int32]  # (trees,)

    def row(self, index: int) -> Tokens:
        tokens: Tokens = self.tokens[index, : self.sizes[index]]
        return tokens

    def only(self, rows: NDArray[np.intp]) -> "Trees":
        """Return these rows, in this order."""
        sizes = self.sizes[rows]
        return Trees(np.ascontiguousarray(self.tokens[rows, : sizes.max(initial=1)]), sizes)

    def zero_padded(self) -> Tokens:
        """Return the tokens plus 1 and then zeros, so that equal trees are equal rows."""
        is_used = np.arange(self.sizes.max(initial=1)) < self.sizes[:, None]
        return np.asarray((self.tokens[:, : is_used.shape[1]] + 1) * is_used)


def joined(first: Trees, second: Trees) -> Trees:
    sizes = np.concatenate([first.sizes, second.sizes])
    tokens = empty_trees(len(sizes), int(sizes.max()), first.tokens.dtype).tokens
    for rows, part in zip(np.split(tokens, [len(first.sizes)]), (first, second), strict=True):
        rows[:, : part.sizes.max()] = part.tokens[:, : part.sizes.max()]
    return Trees(tokens, sizes)


def padded_width(longest: int) -> int:
    """Round up to an odd number of cache lines, as rows a power of two apart evict each other."""
    return (-(-longest // 32) | 1) * 32


def empty_trees(count: int, longest: int, dtype: Any = np.uint16) -> Trees:
    return Trees(np.empty((count, padded_width(longest)), dtype), np.zeros(count, np.int32))


def stack_trees(rows: Sequence[Row], dtype: Any = np.uint16) -> Trees:
    return replace_rows(empty_trees(len(rows), 1, dtype), dict(enumerate(rows)))


def replace_rows(trees: Trees, rows: Mapping[int, Row]) -> Trees:
    """Put these trees in their rows: in place, unless the array has to grow."""
    longest, width = max(map(len, rows.values()), default=1), trees.tokens.shape[1]
    if longest > width:
        wide = empty_trees(len(trees.sizes), longest, trees.tokens.dtype).tokens
        trees, narrow = Trees(wide, trees.sizes), trees
        trees.tokens[:, :width] = narrow.tokens
    for index, row in rows.items():
        trees.tokens[index, : len(row)], trees.sizes[index] = row, len(row)
    return trees


def span(tokens: Sequence[int], node: int) -> slice:
    """Return the slice that the subtree at `node` takes up."""
    start = stop = range(len(tokens))[node] + 1
    missing = 1
    while missing:
        start -= 1
        missing += ARITIES[min(tokens[start], FIRST_LEAF)] - 1
    return slice(start, stop)


def number_token(value: float) -> int:
    return FIRST_NUMBER + int.from_bytes(struct.pack("<d", value), "little")


def token_number(token: int) -> float:
    return float(struct.unpack("<d", (token - FIRST_NUMBER).to_bytes(8, "little"))[0])


@inlined
def to_token(value: float) -> np.uint64:
    """Encode a number as `number_token` does, in compiled code."""
    return np.uint64(np.float64(value).view(np.uint64) + np.uint64(FIRST_NUMBER))


@inlined
def to_number(token: np.uint64) -> float:
    """Decode a number as `token_number` does, in compiled code."""
    return float(np.uint64(token - np.uint64(FIRST_NUMBER)).view(np.float64))


def arities(tokens: NDArray[np.integer]) -> NDArray[np.intp]:
    return np.asarray(_ARITIES[np.minimum(tokens, FIRST_LEAF)], np.intp)


def first_malformed(tokens: Tokens, sizes: NDArray[np.int32], is_known: NDArray[np.bool_]) -> int:
    """Find the first of trees laid end to end that is not whole or has an unknown token, or -1."""
    is_bad, ends = ~is_known, sizes.cumsum()
    if not is_bad.any():
        # Each whole tree leaves one value on the stack, and takes none of those before it.
        spare = (1 - arities(tokens)).cumsum() - np.arange(1, len(sizes) + 1).repeat(sizes)
        is_bad = spare < 0
        is_bad[ends - 1] = spare[ends - 1] != 0
    return int(np.searchsorted(ends, is_bad.argmax(), side="right")) if is_bad.any() else -1


@inlined
def arity(token: int | np.integer) -> int:
    return int(np.intp(_ARITIES[min(np.uintp(token), np.uintp(FIRST_LEAF))]))


@inlined
def subtree_start(tree: Tokens, root: int) -> int:
    """Return where the subtree at `root` starts: it is `tree[start : root + 1]`."""
    start, missing = root, arity(tree[root])
    while missing:
        start -= 1
        missing += arity(tree[np.uintp(start)]) - 1
    return start


@inlined
def level(tree: Tokens, node: int) -> int:
    """Count a node's ancestors. Each is a later token that takes the stack down to the node."""
    ancestors = height = lowest = 0
    for at in range(np.uintp(node + 1), np.uintp(len(tree))):
        height += 1 - arity(tree[at])
        ancestors += height <= lowest
        lowest = min(lowest, height)
    return ancestors


@inlined
def depth(tree: Tokens, stack: NDArray[np.int32]) -> int:
    """Return a tree's depth, which is 0 for a lone leaf. `stack` is as long as the tree."""
    top = 0
    for token in tree:
        deepest = -1
        for _ in range(arity(token)):
            top -= 1
            deepest = max(deepest, stack[top])
        stack[top] = deepest + 1
        top += 1
    return int(stack[0])


@inlined
def same(first: Tokens, second: Tokens) -> bool:
    if len(first) != len(second):
        return False
    for at in range(len(first)):  # noqa: SIM110 (Numba has no generator expressions)
        if first[at] != second[at]:
            return False
    return True
