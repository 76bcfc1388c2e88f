"""A backend that hands its work to another once its GPU proves unusable."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.base import Backend
from gpu_gp.backends.driver import NoGpu
from gpu_gp.problems.cases import Cases, Words
from gpu_gp.problems.rows import Numbers, Rows
from gpu_gp.programs.packed import Programs
from gpu_gp.programs.sums import Moments, PackedSums


class Failover:
    """Kernels are compiled and tested when first needed, so a GPU can fail late in a run."""

    def __init__(self, gpu: Backend, replacement: Callable[[NoGpu], Backend]) -> None:
        self.name, self.hardware = gpu.name, gpu.hardware
        self._backend, self._replacement = gpu, replacement

    def errors(self, programs: Programs, cases: Cases) -> NDArray[np.int64]:
        return self._call(lambda backend: backend.errors(programs, cases))

    def matches(self, programs: Programs, cases: Cases) -> NDArray[np.int64]:
        return self._call(lambda backend: backend.matches(programs, cases))

    def outputs(self, programs: Programs, cases: Cases) -> Words:
        return self._call(lambda backend: backend.outputs(programs, cases))

    def losses(self, programs: Programs, rows: Rows) -> Numbers:
        return self._call(lambda backend: backend.losses(programs, rows))

    def values(self, programs: Programs, rows: Rows) -> NDArray[Any]:
        return self._call(lambda backend: backend.values(programs, rows))

    def moments(self, sums: PackedSums, chosen: NDArray[np.intp], rows: Rows) -> Moments:
        return self._call(lambda backend: backend.moments(sums, chosen, rows))

    def _call[Scores](self, call: Callable[[Backend], Scores]) -> Scores:
        try:
            return call(self._backend)
        except NoGpu as reason:
            self._backend = self._replacement(reason)
        self.name, self.hardware = self._backend.name, self._backend.hardware
        return call(self._backend)
