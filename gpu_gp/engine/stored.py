"""Reading a search's stored form: a record of plain values and arrays, checked as it is read.

Compiled code checks no index, so every array must have the type, the shape and the range of values
that the search itself would have given it.
"""

import math
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.errors import InputError
from gpu_gp.primitives import OPCODES
from gpu_gp.problems.cases import Cases, word_count
from gpu_gp.programs.netlist import Netlist
from gpu_gp.programs.tokens import (
    FIRST_INPUT,
    FIRST_LEAF,
    FIRST_NUMBER,
    Tokens,
    first_malformed,
    padded_width,
)
from gpu_gp.programs.tree import Forest, Tree
from gpu_gp.programs.vocabulary import Vocabulary
from gpu_gp.programs.wiring import read_netlist
from gpu_gp.records import Record

UNKNOWN = FIRST_NUMBER - 2  # in place of a token that names nothing


def token_names(vocabulary: Vocabulary) -> Record:
    """Say what each token means, so that a later release can number them differently."""
    own = {macro.name: token for token, macro in vocabulary.macro_of.items()}
    return {"operations": OPCODES, "primitives": own, "first_leaf": FIRST_LEAF}


def token_table(stored: Record, vocabulary: Vocabulary) -> NDArray[np.uint16]:
    """Map the tokens that `token_names` described to today's."""
    table, own = np.full(FIRST_NUMBER, UNKNOWN, np.uint16), token_names(vocabulary)["primitives"]
    usable = set(vocabulary.functions.values())
    for names, tokens in (stored["operations"], OPCODES), (stored["primitives"], own):
        for name, token in names.items():
            table[token] = tokens[name] if tokens.get(name) in usable else UNKNOWN
    leaves = np.arange(FIRST_INPUT - FIRST_LEAF + len(vocabulary.features))
    table[stored["first_leaf"] + leaves] = FIRST_LEAF + leaves
    return table


def stored_forest(forest: Forest) -> Record:
    if isinstance(forest, Netlist):
        body: Record = {"netlist": str(forest), "free_inverters": forest.has_free_inverters}
    else:
        body = {"best": [tree.tokens for tree in forest.trees]}
    return {"outputs": forest.outputs} | body


def unpadded(rows: NDArray[Any], lengths: NDArray[Any]) -> NDArray[Any]:
    """Return the rows' cells end to end. Their padding holds whatever was in memory before."""
    is_used = np.arange(lengths.max(initial=0), dtype=lengths.dtype) < lengths[:, None]
    return np.asarray(rows[:, : is_used.shape[1]][is_used])


def padded(cells: NDArray[Any], lengths: NDArray[Any], width: int | None = None) -> NDArray[Any]:
    """Undo `unpadded`."""
    rows = np.zeros((len(lengths), width or padded_width(int(lengths.max(initial=1)))), cells.dtype)
    rows[np.arange(rows.shape[1]) < lengths[:, None]] = cells
    return rows


def require(condition: Any) -> None:
    if not condition:
        raise InputError("its arrays are damaged, or come from another run")


@dataclass(frozen=True)
class Stored:
    """One record of a checkpoint, with what is needed to read its trees."""

    record: Record
    vocabulary: Vocabulary
    table: NDArray[np.uint16]  # from `token_table`

    def __getitem__(self, key: str) -> Any:
        return self.record[key]

    def part(self, key: str) -> "Stored":
        return replace(self, record=self[key])

    def parts(self, key: str) -> "list[Stored]":
        return [replace(self, record=each) for each in self[key]]

    def array(
        self,
        key: str,
        dtype: Any,
        *shape: int | None,
        least: float = -math.inf,
        most: float = math.inf,
    ) -> NDArray[Any]:
        """Return an array, if it has this type, shape and range. None stands for any length."""
        array: NDArray[Any] = self[key]
        require(array.dtype == dtype and array.ndim == len(shape))
        require(all(x is None or x == found for x, found in zip(shape, array.shape, strict=True)))
        require(not ((array < least) | (array > most)).any())
        return np.ascontiguousarray(array)

    def postfix(self, key: str, sizes: NDArray[np.int32]) -> Tokens:
        """Return today's tokens for trees of these sizes that lie end to end."""
        return self._renumbered(
            self.array(key, self.vocabulary.token_type, int(sizes.sum())), sizes
        )

    def trees(self, key: str) -> list[Tree]:
        """Return trees that are each stored as a list of tokens."""
        sizes = np.array(list(map(len, self[key])), np.int32)
        joined = np.fromiter(chain.from_iterable(self[key]), self.vocabulary.token_type)
        tokens = iter(self._renumbered(joined, sizes).tolist())
        return [Tree(tuple(islice(tokens, size)), self.vocabulary) for size in sizes.tolist()]

    def forest(self) -> Forest:
        """Return what `stored_forest` gave."""
        outputs = tuple(self["outputs"])
        if "netlist" in self.record:
            return read_netlist(self["netlist"], self.vocabulary, outputs, self["free_inverters"])
        return Forest(outputs, tuple(self.trees("best")))

    def cases(self, key: str) -> Cases | None:
        """Return Boolean cases of one output, which are stored as their fields, or None."""
        if self[key] is None:
            return None
        part = self.part(key)
        shapes = {"leaves": 2 + len(self.vocabulary.inputs), "targets": 1, "care": 1}
        words = word_count(part["size"])
        leaves, targets, care = (
            part.array(x, np.uint64, rows, words) for x, rows in shapes.items()
        )
        return Cases(leaves, targets, care, part["size"])

    def _renumbered(self, tokens: Tokens, sizes: NDArray[np.int32]) -> Tokens:
        is_named, tokens = tokens < np.uint64(FIRST_NUMBER), tokens.copy()
        tokens[is_named] = self.table[tokens[is_named]]
        require((sizes > 0).all() and first_malformed(tokens, sizes, tokens != UNKNOWN) < 0)
        return tokens
