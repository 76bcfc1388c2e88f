"""Score a user's own population on a table of numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.base import Backend
from gpu_gp.fitting.objective import Objective
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.packed import Programs

CLOSE_FIT = 3e-3  # an error under this share of the target's size has few digits in float32


class NumericScorer:
    """Scores programs on numbers: in float32 for speed, and in float64 where that would mislead."""

    def __init__(
        self, problem: NumericProblem, backend: Backend, loss: Any, precision: str | None
    ) -> None:
        self._problem, self._backend, self._precision = problem, backend, precision
        outputs = range(len(problem.outputs))
        self._objectives = [Objective.of(loss, problem, output) for output in outputs]
        self._made: dict[str, Rows] = {}
        size = float(np.abs(problem.answers).max())
        self._close_fit = 0.0 if callable(loss) else loss.of_error(CLOSE_FIT * size, size)

    def losses(self, programs: Programs) -> Numbers:
        precision = self._precision or self._problem.precision
        losses = self._losses(programs, precision)
        if precision == "float32" and not self._precision:
            doubtful = np.flatnonzero((losses == np.inf) | (losses < self._close_fit))
            if len(doubtful):
                losses[doubtful] = self._losses(programs.only(doubtful), "float64")
        return losses

    def outputs(self, programs: Programs) -> NDArray[Any]:
        return self._backend.values(programs, self._rows(self._precision or "float64"))

    def _losses(self, programs: Programs, precision: str) -> Numbers:
        rows = self._rows(precision)
        if not self._objectives[0].own:
            return self._backend.losses(programs, rows)
        losses = np.zeros(len(programs.lengths))
        for output, objective in enumerate(self._objectives):
            its_own = programs._replace(lengths=programs.lengths * (programs.targets == output))
            losses += objective.losses(its_own, rows, self._backend)
        return losses

    def _rows(self, precision: str) -> Rows:
        if precision not in self._made:
            loss, outputs = self._objectives[0].built_in, range(len(self._objectives))
            self._made[precision] = self._problem.rows(loss, precision, outputs)
        return self._made[precision]
