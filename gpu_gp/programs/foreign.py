"""Other people's trees as ours: DEAP's, and plain arrays of postfix tokens."""

import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpu_gp.errors import InputError, brief, unknown
from gpu_gp.names import match_names
from gpu_gp.programs.prefix import from_prefix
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

Node = tuple[str, int, str]  # its name, its arity, and the name that its tree's text shows
log = logging.getLogger(__name__)


class DeapNodes(dict[Node, int]):
    """The token for each node in a DEAP tree.

    `renameArguments` changes only the name that is shown. That one is matched to the problem's
    inputs; failing that, the number in DEAP's own name, such as ARG0, gives the position.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        names = vocabulary.functions | {f"{x}_": token for x, token in vocabulary.functions.items()}
        aliases = {
            "if_then_else": "if",
            "False": "false",
            "0": "false",
            "True": "true",
            "1": "true",
        }
        names |= {alias: names[name] for alias, name in aliases.items() if name in names}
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
            log.warning(
                "No input is called %s, so DEAP's %s is read as %s.", brief(shown), name, taken
            )
        return self.setdefault(node, self._names[name])

    def _input_called(self, name: str) -> int | None:
        places = []
        with suppress(InputError):
            places = match_names([name], self._vocabulary.inputs, "input")
        if places and places[0] not in self._plain:
            raise InputError(f"{brief(name)} holds categories, which a DEAP tree cannot take")
        return self._plain[places[0]] if places else None

    def trees(self, prefixes: Sequence[list[Any]]) -> Trees:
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
