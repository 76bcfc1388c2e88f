"""Computing with NumPy: the code behind `predict`, and the same that the Python export holds.

Computing in wrapping 64-bit integers with NumPy: for `predict`, and in the Python export.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.primitives import DIV, LIBRARY, OPERATIONS
from gpu_gp.programs.tokens import (
    FIRST_INPUT,
    FIRST_LEAF,
    FIRST_NUMBER,
    INTEGER_TOKENS,
    token_number,
)
from gpu_gp.programs.tree import Tree

LARGEST_CELL = 2**53 - 1  # a table's numbers are read as float64


def quotient(a: Any, b: Any) -> Any:
    """Toward zero. Dividing the most negative number by -1 wraps, and gives it back."""
    safe = np.where((b == 0) | (b == -1), 1, b)
    return np.where(b == -1, 0 - a, (a - np.fmod(a, safe)) // safe)


INTEGERS = {"quotient": quotient, "magnitude": np.abs}


def are_whole(cells: NDArray[np.float64]) -> NDArray[np.bool_]:
    return np.asarray((cells == np.rint(cells)) & (np.abs(cells) <= LARGEST_CELL))


def is_integer_program(tree: Tree) -> bool:
    numbers = np.array([token_number(x) for x in tree.tokens if x >= FIRST_NUMBER])
    functions = {token for token in tree.tokens if token < FIRST_LEAF}
    return functions <= set(INTEGER_TOKENS.values()) and bool(are_whole(numbers).all())


@np.errstate(all="ignore")
def compute_integers(
    tree: Tree, features: Any, rows: int
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """With the rows on which it divides by zero, where the output is anything."""
    failed = np.zeros(rows, np.bool_)

    def leaf(token: int) -> Any:
        if token >= FIRST_NUMBER:
            return np.int64(token_number(token))
        if token < FIRST_INPUT:
            return np.int64(token - FIRST_LEAF)
        return features[token - FIRST_INPUT].astype(np.int64)

    def node(opcode: int, operands: Sequence[Any]) -> Any:
        if opcode == DIV:
            failed[:] |= operands[1] == 0
        return OPERATIONS[opcode].on_integers(INTEGERS, *operands)

    return np.full(rows, tree.expand(leaf, node), np.int64), failed


def where(condition: Any, yes: Any, no: Any) -> Any:
    """Never whole numbers, which would overflow and refuse negative powers."""
    return np.where(condition, yes * 1.0, no * 1.0)


def _on_arrays(name: str) -> Any:
    return getattr(np, name, None) or np.vectorize(getattr(math, name), [float])


NUMPY = {name: _on_arrays(name) for name in (*LIBRARY, "fmin", "fmax")} | {"where": where}


def compute(tree: Tree, features: Any, rows: int) -> NDArray[np.float64]:
    """(rows,). `features[i]` is the column of feature i."""
    if tree.vocabulary.is_integer:
        outputs, failed = compute_integers(tree, features, rows)
        return np.where(failed, np.nan, outputs)

    def leaf(token: int) -> Any:
        if token >= FIRST_NUMBER:
            return np.float64(token_number(token))
        if token < FIRST_INPUT:
            return np.float64(token - FIRST_LEAF)
        return features[token - FIRST_INPUT]

    with np.errstate(all="ignore"):
        result = tree.expand(leaf, lambda code, values: OPERATIONS[code].compute(NUMPY, *values))
    return np.full(rows, result, np.float64)
