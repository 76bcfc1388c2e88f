"""What is recorded of each generation."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.programs.circuit import Circuit
from gpu_gp.storable import storable

LARGEST_LOSS = 1e150  # in statistics, whose squares must not overflow


@storable("statistics")
class Statistics(NamedTuple):
    """Of one generation's losses, leaving out invalid programs, and its mean size."""

    minimum: float
    median: float
    mean: float
    deviation: float
    maximum: float
    mean_size: float

    @classmethod
    def of(
        cls, losses: NDArray[np.integer | np.floating], sizes: NDArray[np.int32]
    ) -> "Statistics":
        # One sort is several times quicker than NumPy's median, std, min and max in turn.
        ranked = np.sort(losses).astype(np.float64)
        if ranked[-1] > LARGEST_LOSS:
            ranked = np.minimum(ranked[: max(1, ranked.searchsorted(np.inf))], LARGEST_LOSS)
        count = len(ranked)
        least, low, high, most = map(ranked.item, (0, (count - 1) // 2, count // 2, -1))
        ranked -= (mean := float(ranked.sum()) / count)
        deviation = math.sqrt(np.square(ranked, out=ranked).sum() / count)
        return cls(least, (low + high) / 2, mean, deviation, most, int(sizes.sum()) / len(sizes))

    @classmethod
    def summed(cls, parts: "list[Statistics]") -> "Statistics":
        """Of independent populations, one for each output."""
        sums = cls(*map(sum, zip(*parts, strict=True)))
        return sums._replace(deviation=math.hypot(*(part.deviation for part in parts)))


NO_STATISTICS = Statistics(0, 0, 0, 0, 0, 0)  # of a generation that bred nothing


@storable("progress")
@dataclass(frozen=True, repr=False)
class Progress:
    """A run at the end of a generation. `loss` is that of `best`, the best so far."""

    generation: int
    evaluations: int
    seconds: float
    loss: float
    size: int
    best: Circuit | None  # None where a long history no longer has it
    population: Statistics

    @property
    def program(self) -> str | None:
        return str(self.best) if self.best else None

    def __repr__(self) -> str:
        return (
            f"generation {self.generation}: loss {self.loss:.7g} "
            f"(median {self.population.median:g}), "
            f"{self.size} nodes, {self.evaluations:,} evaluations"
        )
