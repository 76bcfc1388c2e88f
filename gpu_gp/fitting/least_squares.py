"""Levenberg-Marquardt steps on some of one tree's numbers, while the others keep their values."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.base import Backend
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.packed import (
    DIFFERENCE_STEPS,
    LEAST_PERTURBED,
    MOST_COLUMNS,
    PackedSums,
    Programs,
)

MOST_NUMBERS = MOST_COLUMNS - 3
LEAST_DAMPING = 1e-13


class Fit(NamedTuple):
    """A tree's numbers and loss. Moving the free ones by d adds d'Cd - 2 pull'd to that loss."""

    numbers: Numbers
    loss: float
    pull: Numbers
    curvature: Numbers  # C

    @np.errstate(all="ignore")
    def inverse(self, damping: float = LEAST_DAMPING) -> Numbers:
        """Invert the curvature. Numbers that have no effect, or none of their own, stay damped."""
        scales = 1 / np.sqrt(self.curvature.diagonal() + 1e-300)
        unit = np.nan_to_num(self.curvature * scales * scales[:, None], posinf=0, neginf=0)
        strengths, axes = np.linalg.eigh(unit)
        axes *= scales[:, None]
        return np.asarray(axes / (np.abs(strengths) + damping) @ axes.T)


@dataclass(frozen=True)
class LeastSquares:
    program: Programs  # of one tree
    is_free: NDArray[np.bool_]  # for each of its numbers
    rows: Rows
    backend: Backend

    @np.errstate(all="ignore")
    def fitted(self, numbers: Numbers, steps: int, gain: float, enough: float) -> Fit:
        """Take up to so many steps, while each promises `gain` of a loss that is over `enough`."""
        fit, damping = self.at(numbers), LEAST_DAMPING
        for _ in range(steps if fit.loss < np.inf and self.is_free.any() else 0):
            step = fit.inverse(damping) @ fit.pull
            if fit.loss <= enough or not step @ fit.pull > gain * fit.loss:
                break
            moved = fit.numbers.copy()
            moved[self.is_free] += step
            if (trial := self.at(moved)).loss < fit.loss:
                fit, damping = trial, max(damping / 100, LEAST_DAMPING)
            else:
                damping = max(100 * damping, 1e-5)
        return fit

    @np.errstate(all="ignore")
    def at(self, numbers: Numbers) -> Fit:
        count, one = len(numbers), np.ones(1, np.int32)
        self.program.constants[0, :count] = numbers
        packed = PackedSums(
            self.program, count * one[None], one, (count + 3) * one, np.array([[0.0, 1.0]])
        )
        block = self.backend.normal_equations(packed, np.zeros(1, np.intp), self.rows).values
        block = block.reshape(count + 3, -1)
        free = 2 + np.flatnonzero(self.is_free)
        products, shifts, sums = np.tril(block[free][:, free]), block[free, -1], block[free, 0]
        products += np.tril(products, -1).T
        products += np.outer(shifts, sums + shifts * block[0, 0]) + np.outer(sums, shifts)
        pull, sizes = block[-1, free] + shifts * block[-1, 0], np.abs(numbers[self.is_free])
        steps = DIFFERENCE_STEPS[8] * np.where(sizes > LEAST_PERTURBED, sizes, 1)
        is_finite = block[0, -1] < np.inf and np.isfinite(numbers).all()
        loss = float(block[0, -1]) if is_finite else np.inf
        return Fit(numbers, loss, pull / steps, products / steps / steps[:, None])
