"""Weighted sums of packed programs: the form in which backends help to fit constants."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import inlined
from gpu_gp.programs.packed import Programs

MOST_COLUMNS = 48
NUDGES = {4: 2.0**-11, 8: 2.0**-24}  # a constant's relative change for a slope, by bytes a number
LEAST_NUDGED = 1e-300


class PackedSums(NamedTuple):
    """Sum s is `weights[s, 0]`, plus each term j times `weights[s, j + 1]`.

    Its columns are 1; then for each term its output and, for each of its free constants, the
    change in that output when the constant is nudged; then the loss's residual.
    """

    terms: Programs  # term j of sum s is row s * stride + j
    free: NDArray[np.int32]  # (sums, stride): how many of a term's first constants are fitted
    counts: NDArray[np.int32]  # (sums,): terms
    columns: NDArray[np.int32]  # (sums,): at most MOST_COLUMNS
    weights: NDArray[np.float64]  # (sums, stride + 1)

    def frozen(self) -> "PackedSums":
        """With only the weights to fit."""
        return self._replace(free=np.zeros_like(self.free), columns=self.counts + 2)


class Moments(NamedTuple):
    """For each of some sums, a block of n rows and n + 1 columns, where n is its `columns`.

    The lower triangle holds the products of its columns, weighted as the loss says and summed over
    the rows. Terms and slopes are first shifted by their value on some row, which keeps the sums
    accurate. The last column holds those shifts, below the loss.
    """

    values: NDArray[np.float64]
    starts: NDArray[np.int64]  # (chosen sums + 1,)


def block_starts(sums: PackedSums, chosen: NDArray[np.intp]) -> NDArray[np.int64]:
    columns, starts = sums.columns[chosen], np.zeros(len(chosen) + 1, np.int64)
    np.cumsum(columns * (columns + 1), out=starts[1:])
    return starts


@inlined
def nudge_of(constant: float, nudge: float) -> float:
    return nudge * (abs(constant) if abs(constant) > LEAST_NUDGED else 1.0)
