"""A backend that splits a call when its device runs out of memory."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.driver import NoGpu
from gpu_gp.problems.cases import Cases, Words
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.packed import NormalEquations, PackedSums, Programs, block_starts

if TYPE_CHECKING:
    from gpu_gp.backends.cuda import CudaBackend


class Batching:
    """Programs are scored one by one, so splitting changes no result."""

    def __init__(self, backend: "CudaBackend") -> None:
        self.name, self.hardware, self.device = backend.name, backend.hardware, backend.device
        self._backend, self._free_memory = backend, backend.free_memory
        self._most: dict[object, int] = {}  # programs at a time, by call and shape of the cases

    def errors(self, programs: Programs, cases: Cases) -> NDArray[np.int64]:
        return self._of_programs(self._backend.errors, programs, cases)

    def matches(self, programs: Programs, cases: Cases) -> NDArray[np.int64]:
        return self._of_programs(self._backend.matches, programs, cases)

    def outputs(self, programs: Programs, cases: Cases) -> Words:
        return self._of_programs(self._backend.outputs, programs, cases)

    def losses(self, programs: Programs, rows: Rows) -> Numbers:
        return self._of_programs(self._backend.losses, programs, rows)

    def values(self, programs: Programs, rows: Rows) -> NDArray[Any]:
        return self._of_programs(self._backend.values, programs, rows)

    def normal_equations(
        self, sums: PackedSums, chosen: NDArray[np.intp], rows: Rows
    ) -> NormalEquations:
        def of_part(part: slice) -> Numbers:
            return self._backend.normal_equations(sums, chosen[part], rows).values

        values = self._in_parts(of_part, len(chosen), "normal_equations", rows)
        return NormalEquations(values, block_starts(sums, chosen))

    def _of_programs[Scores: NDArray[Any]](
        self, call: Callable[[Programs, Any], Scores], programs: Programs, cases: Cases | Rows
    ) -> Scores:
        count = len(programs.lengths)
        return self._in_parts(lambda part: call(programs.part(part), cases), count, call, cases)

    def _in_parts[Scores: NDArray[Any]](
        self, of_part: Callable[[slice], Scores], count: int, call: object, cases: Cases | Rows
    ) -> Scores:
        key, has_failed = (call, cases.leaves.shape), False
        step = min(self._most.get(key, count), count) or 1
        while True:
            try:
                parts: Any = [of_part(slice(at, at + step)) for at in range(0, count or 1, step)]
                return cast(Scores, parts[0] if len(parts) == 1 else np.concatenate(parts))
            except MemoryError:
                if has_failed and step == 1:
                    self._most.pop(key, None)
                    raise NoGpu(
                        f"{self.hardware} has too little free memory for a kernel and "
                        f"{cases.size:,} cases ({cases.leaves.nbytes / 1e6:,.1f} MB); "
                        "close other programs that use it, or lower rows"
                    ) from None
            if has_failed:  # freeing was not enough
                step = self._most[key] = -(-step // 2)
            has_failed = True
            self._free_memory()
