"""Compute a tree with NumPy, on floats or on wrapping 64-bit integers, as `predict` does."""

import math
from collections.abc import Sequence
from functools import partial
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
    """Divide, rounding toward zero. The most negative number over -1 wraps, and gives itself."""
    safe = np.where((b == 0) | (b == -1), 1, b)
    return np.where(b == -1, 0 - a, (a - np.fmod(a, safe)) // safe)


INTEGERS = {"quotient": quotient, "magnitude": np.abs}


def significant(value: float, digits: int) -> float:
    """Round to so many significant digits."""
    return float(f"{value:.{digits}g}")


def are_whole(cells: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Mark the cells that are whole numbers which float64 holds exactly."""
    return np.asarray((cells == np.rint(cells)) & (np.abs(cells) <= LARGEST_CELL))


def is_integer_program(tree: Tree) -> bool:
    """Say whether a tree has only the functions and numbers of integer registers."""
    numbers = np.array([token_number(x) for x in tree.tokens if x >= FIRST_NUMBER])
    functions = {token for token in tree.tokens if token < FIRST_LEAF}
    return functions <= set(INTEGER_TOKENS.values()) and bool(are_whole(numbers).all())


def leaf_value(dtype: Any, features: Any, token: int) -> Any:
    if FIRST_INPUT <= token < FIRST_NUMBER:
        column = features[token - FIRST_INPUT]
        return column.astype(dtype) if dtype is np.int64 else column
    return dtype(token_number(token) if token >= FIRST_NUMBER else token - FIRST_LEAF)


@np.errstate(all="ignore")
def compute_integers(
    tree: Tree, features: Any, rows: int
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Return the output on each row, and the rows that divide by zero, where it means nothing."""
    failed = np.zeros(rows, np.bool_)

    def node(opcode: int, operands: Sequence[Any]) -> Any:
        if opcode == DIV:
            failed[:] |= operands[1] == 0
        return OPERATIONS[opcode].on_integers(INTEGERS, *operands)

    outputs = tree.expand(partial(leaf_value, np.int64, features), node)
    return np.full(rows, outputs, np.int64), failed


def where(condition: Any, yes: Any, no: Any) -> Any:
    """Choose by a condition, in floats: integers would overflow and refuse negative powers."""
    if isinstance(yes, int) and isinstance(no, int):  # np.where is slow on unpredictable rows
        return condition * float(yes - no) + no
    if np.shape(no) == np.shape(condition) != () and not np.any(condition):
        return no * 1.0
    return np.where(condition, yes * 1.0, no * 1.0)


def _on_arrays(name: str) -> Any:
    return getattr(np, name, None) or np.vectorize(getattr(math, name), [float])


NUMPY = {name: _on_arrays(name) for name in (*LIBRARY, "fmin", "fmax")} | {"where": where}


def compute(tree: Tree, features: Any, rows: int) -> NDArray[np.float64]:
    """Return a tree's output on each row. `features[i]` is the column of feature i."""
    if tree.vocabulary.is_integer:
        outputs, failed = compute_integers(tree, features, rows)
        return np.where(failed, np.nan, outputs)

    with np.errstate(all="ignore"):
        leaf = partial(leaf_value, np.float64, features)
        result = tree.expand(leaf, lambda code, values: OPERATIONS[code].compute(NUMPY, *values))
    return np.full(rows, result, np.float64)
