"""Numeric cases as backends take them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.losses import LOSS_CODES, SUMS
from gpu_gp.native.lanes import LANES
from gpu_gp.native.vectors import aligned

Numbers = NDArray[np.float64]


class Rows(NamedTuple):
    """Padding repeats the first row with weight 0, so it can make no program invalid."""

    leaves: NDArray[
        Any
    ]  # (2 + features, padded), float32, float64 or int64: 0, 1, then the features
    targets: Numbers  # (outputs, padded)
    weights: Numbers  # (padded,), summing to 1 unless the loss is a sum
    size: int
    loss: int  # a position in LOSSES
    tiny: float  # a difference from the target that is too small to matter

    @property
    def padded(self) -> int:
        return -(-self.size // LANES) * LANES


def rows_of(
    features: Any,
    targets: Numbers,
    weights: Numbers,
    loss: str,
    precision: str,
) -> Rows:
    """`features[i]` and `targets[i]` are columns."""
    size = len(weights)
    width = (-(-size // LANES) | 1) * LANES  # columns a power of two apart evict each other
    leaves = aligned((2 + len(features), width), precision)
    answers = aligned((len(targets) + 1, width), np.float64)
    leaves[0], leaves[1] = 0, 1
    with np.errstate(over="ignore"):
        for leaf, feature in zip(leaves[2:], features, strict=True):
            leaf[:size] = feature
    answers[:-1, :size], answers[-1, :size] = (
        targets,
        weights / (1 if loss in SUMS else weights.sum()),
    )
    leaves[:, size:], answers[:-1, size:], answers[-1, size:] = leaves[:, :1], answers[:-1, :1], 0
    tiny = 1e-4 * float(np.median(np.abs(np.diff(targets[0, :1000], prepend=0)))) + 1e-150
    return Rows(leaves, answers[:-1], answers[-1], size, LOSS_CODES[SUMS.get(loss, loss)], tiny)
