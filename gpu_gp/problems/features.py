"""From a table's inputs, with their categories and empty cells, to the rows that backends take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.losses import Loss
from gpu_gp.names import category_places
from gpu_gp.native.intrinsics import aligned
from gpu_gp.native.lanes import LANES
from gpu_gp.native.threads import in_parallel
from gpu_gp.programs.computing import compute
from gpu_gp.programs.tree import Forest
from gpu_gp.programs.vocabulary import Encoding, Notation, Vocabulary

Numbers = NDArray[np.float64]
ROWS_PER_THREAD = 2**15  # with fewer, NumPy's calls are too short to share


class Rows(NamedTuple):
    """Numeric cases. Padding repeats the first row with weight 0, so it invalidates no program."""

    leaves: NDArray[Any]  # (2 + features, padded), floats or int64: 0, 1, then the features
    targets: Numbers  # (outputs, padded)
    weights: Numbers  # (padded,), summing to 1 unless the loss is a sum
    size: int
    loss: int  # its code
    parameter: float  # of the loss
    tiny: float  # a difference from the target that is too small to matter

    @property
    def padded(self) -> int:
        return -(-self.size // LANES) * LANES


def rows_of(
    features: Any,
    targets: Numbers,
    weights: Numbers,
    loss: Loss,
    precision: str,
    threads: int = 1,
) -> Rows:
    """Lay out columns, which are `features[i]` and `targets[i]`, as backends take them."""
    size = len(weights)
    width = (-(-size // LANES) | 1) * LANES  # columns a power of two apart evict each other
    leaves = aligned((2 + len(features), width), precision)
    answers = aligned((len(targets) + 1, width), np.float64)

    @np.errstate(over="ignore")
    def fill(leaf: int) -> None:
        leaves[leaf, :size] = leaf if leaf < 2 else features[leaf - 2]

    in_parallel(fill, range(len(leaves)), min(threads, size // ROWS_PER_THREAD))
    answers[:-1, :size] = targets
    answers[-1, :size] = weights / (1 if loss.is_sum else weights.sum())
    leaves[:, size:], answers[:-1, size:], answers[-1, size:] = leaves[:, :1], answers[:-1, :1], 0
    tiny = 1e-4 * float(np.median(np.abs(np.diff(targets[0, :1000], prepend=0)))) + 1e-150
    return Rows(leaves, answers[:-1], answers[-1], size, loss.code, loss.parameter or 0.0, tiny)


ROWS_AT_A_TIME = 2**14  # NumPy's temporaries then stay in the cache
ROWS_PER_MEDIAN = 2**16


class Cells(NamedTuple):
    """One input's column. NaN is an empty cell."""

    values: Numbers  # numbers, or positions in `categories`
    categories: tuple[str, ...] | None = None
    notation: Notation = Notation()

    def take(self, rows: NDArray[np.intp] | slice) -> "Cells":
        return self._replace(values=self.values[rows])

    def ends(self) -> tuple[float, float]:
        """Return the least and the greatest value, which are NaN if all cells are empty."""
        return float(np.fmin.reduce(self.values)), float(np.fmax.reduce(self.values))

    def encoding(self) -> Encoding:
        is_empty = np.isnan(self.values)
        has_gaps = bool(is_empty.any())
        filled = self.values[~is_empty] if has_gaps else self.values
        if self.categories is not None:
            met = np.flatnonzero(np.bincount(filled.astype(np.intp)))
            return Encoding(tuple(self.categories[at] for at in met), 0.0, has_gaps, self.notation)
        spaced = filled[:: len(filled) // ROWS_PER_MEDIAN + 1]
        fill = float(np.median(spaced)) if len(spaced) else 0.0
        return Encoding(None, fill, has_gaps, self.notation)

    def under(self, encoding: Encoding) -> "Cells":
        """With that encoding's categories. One that it has not seen becomes an empty cell."""
        if self.categories is None or self.categories == encoding.categories:
            return self
        known, exact_case = encoding.categories or (), encoding.notation.exact_case
        places = np.array([*category_places(self.categories, known, exact_case), -1.0])
        places[places < 0] = np.nan
        positions = np.nan_to_num(self.values, nan=-1).astype(np.intp)
        return Cells(places[positions], encoding.categories, encoding.notation)


@dataclass
class Features:
    """Column i is feature i, made when it is asked for."""

    vocabulary: Vocabulary
    inputs: Sequence[Cells]  # under the vocabulary's encodings

    @classmethod
    def of(cls, vocabulary: Vocabulary, inputs: Sequence[Cells]) -> "Features":
        return cls(vocabulary, list(map(Cells.under, inputs, vocabulary.encodings)))

    def __len__(self) -> int:
        return len(self.vocabulary.features)

    def __getitem__(self, index: int) -> Numbers:
        feature = self.vocabulary.features[index]
        values = self.inputs[feature.input].values
        if feature.test == "is":
            return np.asarray(values == feature.category, np.float64)
        is_empty = np.isnan(values)
        if feature.test == "missing":
            return is_empty.astype(np.float64)
        fill = self.vocabulary.encodings[feature.input].fill
        return np.where(is_empty, fill, values) if is_empty.any() else values

    def matrix(self) -> Numbers:
        """(features, rows)."""
        return np.array([self[at] for at in range(len(self))])

    def take(self, rows: NDArray[np.intp] | slice) -> "Features":
        return Features(self.vocabulary, [cells.take(rows) for cells in self.inputs])

    def outputs(self, forest: Forest) -> Numbers:
        """(outputs, rows), in float64."""
        outputs = np.empty((len(forest.trees), len(self.inputs[0].values)))
        for first in range(0, outputs.shape[1], ROWS_AT_A_TIME):
            rows = slice(first, first + ROWS_AT_A_TIME)
            part = self.take(rows)
            for output, tree in zip(outputs[:, rows], forest.trees, strict=True):
                output[:] = compute(tree, part, len(output))
        return outputs


def probabilities(scores: Numbers) -> NDArray[Any]:
    """(classes, rows), from each class's log-odds against the rest; of two, the second's alone."""
    scores = np.clip(np.nan_to_num(scores, nan=0.0), -1e300, 1e300)
    logs = -np.logaddexp(0, np.vstack([scores, -scores]) if len(scores) == 1 else -scores)
    odds = np.exp(logs - logs.max(axis=0))
    return np.asarray(odds / odds.sum(axis=0))
