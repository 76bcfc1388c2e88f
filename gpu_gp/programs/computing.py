"""Computing with NumPy: the code behind `predict`, and the same that the Python export holds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.primitives import LIBRARY, OPERATIONS
from gpu_gp.programs.integers import compute_integers
from gpu_gp.programs.tokens import FIRST_INPUT, FIRST_LEAF, FIRST_NUMBER, token_number
from gpu_gp.programs.tree import Tree


def where(condition: Any, yes: Any, no: Any) -> Any:
    """Never whole numbers, which would overflow and refuse negative powers."""
    return np.where(condition, yes * 1.0, no * 1.0)


NUMPY = {name: getattr(np, name) for name in LIBRARY} | {"where": where}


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
