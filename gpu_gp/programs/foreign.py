"""Convert whole populations to postfix trees: from plain program text, DEAP trees or arrays."""

import logging
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, repeat
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpu_gp.errors import InputError, brief, unknown
from gpu_gp.names import match_names
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.programs.parsing import NUMBER
from gpu_gp.programs.tokens import (
    ARITIES,
    FIRST_INPUT,
    FIRST_LEAF,
    FIRST_NUMBER,
    MOST_NODES,
    Tokens,
    Trees,
    arity,
    empty_trees,
    first_malformed,
    number_token,
)
from gpu_gp.programs.vocabulary import Vocabulary

UNKNOWN = FIRST_NUMBER - 1  # as a token
_MARKS = OPEN, CLOSE, COMMA = b"(),"
_NUMBER = re.compile(rf"[-+]?{NUMBER.pattern}".encode())
_BLANKS = bytes.maketrans(_MARKS, b"   ")
SPACE = ord(" ")
_DEAP_NAMES = {"if_then_else": "if", "False": "false", "0": "false", "True": "true", "1": "true"}
Bytes = NDArray[np.uint8]
Node = tuple[str, int, str]  # its name, its arity, and the name that its tree's text shows
log = logging.getLogger(__name__)


def from_prefix(tokens: Tokens, counts: NDArray[np.int32], text: bytes = b"") -> Trees:
    """Convert prefix trees of `counts[i]` tokens each. A malformed one gets the size 0.

    With `text`, a line for each row, its brackets and commas must be that tree's too.
    """
    longest = min(int(counts.max(initial=1)), MOST_NODES)
    trees, characters = empty_trees(len(counts), longest, tokens.dtype), np.frombuffer(text, "u1")
    ends = np.flatnonzero(characters == ord("\n")) + 1 if text else np.zeros(len(counts), np.intp)
    _reorder(tokens, counts, characters, ends, trees, np.empty((longest, 2), np.intp))
    return trees


def from_calls(texts: Sequence[str], vocabulary: Vocabulary) -> Trees:
    """Parse texts of nothing but calls, plain names and numbers. Any other gets the size 0."""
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
    """Check that the tokens and the line are one whole tree, and write it to `postfix`.

    `calls` holds the opcode of each open call, and how many arguments it still lacks.
    """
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
    """Return the position after `mark` and any spaces, or beyond the line if it is not there."""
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


class DeapNodes(dict[Node, int]):
    """The token for each node in a DEAP tree.

    `renameArguments` changes only the name that is shown. That one is matched to the problem's
    inputs; failing that, the number in DEAP's own name, such as ARG0, gives the position.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        names = vocabulary.functions | {f"{x}_": token for x, token in vocabulary.functions.items()}
        names |= {alias: names[name] for alias, name in _DEAP_NAMES.items() if name in names}
        plain = {x.input: FIRST_INPUT + i for i, x in enumerate(vocabulary.features) if not x.test}
        for index, token in plain.items():
            names[f"IN{index}"] = names[f"ARG{index}"] = token
        self._names = names | {vocabulary.inputs[index]: token for index, token in plain.items()}
        self._vocabulary, self._plain = vocabulary, plain

    def __missing__(self, node: Node) -> int:
        name, arity, shown = node
        if shown != name and (token := self._input_called(shown)):
            return self.setdefault(node, token)
        if name not in self._names:
            raise unknown("DEAP primitive", name, self._names)
        if arity != ARITIES[min(self._names[name], FIRST_LEAF)]:
            raise InputError(f"DEAP primitive {name!r} cannot take {arity} arguments")
        if shown != name:
            taken = self._vocabulary.spelling(self._names[name])
            message = "No input is called %s, so DEAP's %s is read as %s."
            log.warning(message, brief(shown), name, taken)
        return self.setdefault(node, self._names[name])

    def _input_called(self, name: str) -> int | None:
        places = []
        with suppress(InputError):
            places = match_names([name], self._vocabulary.inputs, "input")
        if places and places[0] not in self._plain:
            raise InputError(f"{brief(name)} holds categories, which a DEAP tree cannot take")
        return self._plain[places[0]] if places else None

    def trees(self, prefixes: Sequence[list[Any]]) -> Trees:
        """Convert DEAP trees, which are lists of nodes in prefix order."""
        nodes, vocabulary = list(chain.from_iterable(prefixes)), self._vocabulary
        if vocabulary.is_numeric:
            tokens = [self._among_numbers(node) for node in nodes]
        else:
            tokens = [self[_node(each)] for each in nodes]
        counts = np.array(list(map(len, prefixes)), np.int32)
        trees = from_prefix(np.array(tokens, vocabulary.token_type), counts)
        if not trees.sizes.all():
            raise InputError(f"a DEAP tree must be one whole tree of at most {MOST_NODES:,} nodes")
        return trees

    def _among_numbers(self, node: Any) -> int:
        value = "" if node.arity else getattr(node, "value", "")
        if not isinstance(value, str) and isinstance(value, float | Real) and math.isfinite(value):
            return number_token(float(value))
        return self[_node(node)]


def _node(node: Any) -> Node:
    shown = None if node.arity else getattr(node, "value", None)
    return node.name, node.arity, shown if isinstance(shown, str) else node.name


def from_arrays(tokens: ArrayLike, sizes: ArrayLike, vocabulary: Vocabulary) -> Trees:
    """Check that row i of `tokens` starts with one whole tree of `sizes[i]` tokens."""
    tokens, sizes = np.asarray(tokens), np.asarray(sizes)
    is_whole = tokens.dtype.kind in "iu" and sizes.dtype.kind in "iu"
    if not is_whole or tokens.ndim != 2 or sizes.shape != tokens.shape[:1]:
        raise InputError("tokens must be a 2-D array of integers, with one of sizes for each row")
    longest = min(tokens.shape[1], MOST_NODES)
    if ((sizes < 1) | (sizes > longest)).any():
        raise InputError(f"sizes must be from 1 to {longest}")
    sizes = sizes.astype(np.int32)
    used = tokens[np.arange(tokens.shape[1]) < sizes[:, None]]
    if (row := first_malformed(used, sizes, np.isin(used, list(vocabulary.tokens.values())))) >= 0:
        raise InputError(f"row {row} of tokens is not a postfix tree over this problem's tokens")
    return Trees(np.array(tokens, vocabulary.token_type, order="C"), sizes)
