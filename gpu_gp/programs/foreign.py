"""Other people's trees as ours: DEAP's, and plain arrays of postfix tokens."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpu_gp.errors import InputError, unknown
from gpu_gp.programs.tokens import (
    ARITIES,
    FIRST_INPUT,
    FIRST_LEAF,
    MOST_NODES,
    Trees,
    arities,
    number_token,
)
from gpu_gp.programs.vocabulary import Vocabulary


class DeapNames(dict[str, int]):
    """The token for the `name` of each node in a DEAP tree."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary.functions)
        self.has_numbers = vocabulary.is_numeric
        self |= {f"{name}_": token for name, token in vocabulary.functions.items()}
        self["if_then_else"] = self["if"]
        self["False"] = self["0"] = self["false"]
        self["True"] = self["1"] = self["true"]
        # An input keeps the name that DEAP gave it, even after `renameArguments`.
        plain = {x.input: FIRST_INPUT + i for i, x in enumerate(vocabulary.features) if not x.test}
        for index, token in plain.items():
            self[f"IN{index}"] = self[f"ARG{index}"] = token
        self |= {vocabulary.inputs[index]: token for index, token in plain.items()}

    def __missing__(self, name: str) -> int:
        raise unknown("DEAP primitive", name, self)

    def postfix(self, prefix: Iterable[Any]) -> list[int]:
        tokens: list[int] = []
        calls: list[list[int]] = []  # the opcode, and the arguments still to come
        roots = 0
        for node in prefix:
            value = getattr(node, "value", None) if self.has_numbers else None
            is_number = isinstance(value, Real) and math.isfinite(value)
            token = number_token(node.value) if is_number else self[node.name]
            if node.arity != ARITIES[min(token, FIRST_LEAF)]:
                raise InputError(f"DEAP primitive {node.name!r} cannot take {node.arity} arguments")
            if token < FIRST_LEAF:
                calls.append([token, node.arity])
                continue
            tokens.append(token)
            while calls and calls[-1][1] == 1:
                tokens.append(calls.pop()[0])
            if calls:
                calls[-1][1] -= 1
            else:
                roots += 1
        if calls or roots != 1 or len(tokens) > MOST_NODES:
            raise InputError(f"a DEAP tree must be one whole tree of at most {MOST_NODES:,} nodes")
        return tokens


def from_arrays(tokens: ArrayLike, sizes: ArrayLike, vocabulary: Vocabulary) -> Trees:
    """Checks that row i of `tokens` starts with one whole tree of `sizes[i]` tokens."""
    tokens, sizes = np.asarray(tokens), np.asarray(sizes)
    is_whole = tokens.dtype.kind in "iu" and sizes.dtype.kind in "iu"
    if not is_whole or tokens.ndim != 2 or sizes.shape != tokens.shape[:1]:
        raise InputError("tokens must be a 2-D array of integers, with one of sizes for each row")
    longest = min(tokens.shape[1], MOST_NODES)
    if ((sizes < 1) | (sizes > longest)).any():
        raise InputError(f"sizes must be from 1 to {longest}")
    sizes = sizes.astype(np.int32)
    used, ends = tokens[np.arange(tokens.shape[1]) < sizes[:, None]], sizes.cumsum()
    is_bad = ~np.isin(used, list(vocabulary.tokens.values()))
    if not is_bad.any():
        # Each whole tree leaves one value on the stack, and takes none of those before it.
        spare = (1 - arities(used)).cumsum() - np.arange(1, len(sizes) + 1).repeat(sizes)
        is_bad = spare < 0
        is_bad[ends - 1] = spare[ends - 1] != 0
    if is_bad.any():
        row = np.searchsorted(ends, is_bad.argmax(), side="right")
        raise InputError(f"row {row} of tokens is not a postfix tree over this problem's tokens")
    return Trees(np.array(tokens, vocabulary.token_type, order="C"), sizes)
