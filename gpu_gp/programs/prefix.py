"""Whole populations in prefix order, from plain program text or DEAP, as postfix trees."""

import re
from collections.abc import Sequence
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.programs.parsing import NUMBER
from gpu_gp.programs.tokens import (
    FIRST_LEAF,
    FIRST_NUMBER,
    MOST_NODES,
    Tokens,
    Trees,
    arity,
    empty_trees,
)
from gpu_gp.programs.vocabulary import Vocabulary

UNKNOWN = FIRST_NUMBER - 1  # as a token
_MARKS = OPEN, CLOSE, COMMA = b"(),"
_NUMBER = re.compile(rf"[-+]?{NUMBER.pattern}".encode())
_BLANKS = bytes.maketrans(_MARKS, b"   ")
SPACE = ord(" ")
Bytes = NDArray[np.uint8]


def from_prefix(tokens: Tokens, counts: NDArray[np.int32], text: bytes = b"") -> Trees:
    """Row i takes the next `counts[i]` tokens. Its size is 0 unless they are one whole tree.

    With `text`, a line for each row, its brackets and commas must be that tree's too.
    """
    longest = min(int(counts.max(initial=1)), MOST_NODES)
    trees, characters = empty_trees(len(counts), longest, tokens.dtype), np.frombuffer(text, "u1")
    ends = np.flatnonzero(characters == ord("\n")) + 1 if text else np.zeros(len(counts), np.intp)
    _reorder(tokens, counts, characters, ends, trees, np.empty((longest, 2), np.intp))
    return trees


def from_calls(texts: Sequence[str], vocabulary: Vocabulary) -> Trees:
    """Texts of nothing but calls, plain names and numbers. Any other is left at size 0."""
    lines = [each.encode() if each.isascii() and "\n" not in each else b"" for each in texts]
    names, counts = list[bytes](), np.empty(len(texts), np.int32)
    for row, line in enumerate(lines):
        names += (own := line.translate(_BLANKS).split(None, MOST_NODES))
        counts[row] = len(own)
    known = vocabulary.tokens_by_bytes
    tokens = np.fromiter(map(known.get, names, repeat(UNKNOWN)), vocabulary.token_type, len(names))
    if vocabulary.is_numeric:
        others = np.flatnonzero(tokens == UNKNOWN)
        words = map(names.__getitem__, others.tolist())
        numbers = np.array([float(x) if _NUMBER.fullmatch(x) else np.nan for x in words])
        is_number = np.isfinite(numbers)
        tokens[others[is_number]] = numbers[is_number].view(np.uint64) + FIRST_NUMBER
    return from_prefix(tokens, counts, b"\n".join([*lines, b""]))


@compiled
def _reorder(
    tokens: Tokens,
    counts: NDArray[np.int32],
    text: Bytes,
    ends: NDArray[np.intp],
    trees: Trees,
    calls: NDArray[np.intp],
) -> None:
    first = start = 0
    for row, count in enumerate(counts):
        prefix, line = tokens[first : first + count], text[start : ends[row]]
        if count <= len(calls) and _is_tree(prefix, line, trees.tokens[row], calls):
            trees.sizes[row] = count
        first, start = first + count, ends[row]


@inlined
def _is_tree(prefix: Tokens, line: Bytes, postfix: Tokens, calls: NDArray[np.intp]) -> bool:
    """Fills `postfix` on the way. `calls` holds each open one's opcode and missing arguments."""
    size = top = at = 0
    for token in prefix:
        if token == UNKNOWN or (size and not top):
            return False
        if token < FIRST_LEAF:
            calls[top, 0], calls[top, 1] = token, arity(token)
            top, at = top + 1, _past(OPEN, line, _past_name(line, at))
            continue
        postfix[size] = token
        size, at = size + 1, _past_name(line, at)
        while top and calls[top - 1, 1] == 1:
            postfix[size] = calls[top - 1, 0]
            size, top, at = size + 1, top - 1, _past(CLOSE, line, at)
        if top:
            calls[top - 1, 1] -= 1
            at = _past(COMMA, line, at)
    return top == 0 and (len(line) == 0 or at == len(line) - 1)


@inlined
def _past(mark: int, line: Bytes, at: int) -> int:
    """Where to go on after `mark` and any spaces; beyond the line if it is not there."""
    return _past_spaces(line, at + 1) if at < len(line) and line[at] == mark else len(line)


@inlined
def _past_name(line: Bytes, at: int) -> int:
    start = at = _past_spaces(line, at)
    while at < len(line) and line[at] > SPACE and line[at] not in (OPEN, CLOSE, COMMA):
        at += 1
    return _past_spaces(line, at) if at > start else len(line)


@inlined
def _past_spaces(line: Bytes, at: int) -> int:
    while at < len(line) and line[at] == SPACE:
        at += 1
    return at
