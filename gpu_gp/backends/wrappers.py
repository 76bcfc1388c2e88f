"""Backends that pass their calls on to another: to time them, to split them, or to fall back."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.base import Backend, Vote, VoteSums
from gpu_gp.backends.driver import NoGpu
from gpu_gp.native.compiler import Stopwatch, clock
from gpu_gp.problems.cases import AnyCases, Cases, Words
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.packed import NormalEquations, PackedSums, Programs, block_starts


class Wrapper(ABC):
    """A backend whose every call goes through `_call`."""

    def __init__(self, backend: Backend) -> None:
        self._use(backend)

    def errors(self, programs: Programs, cases: AnyCases) -> NDArray[np.int64]:
        return np.asarray(self._call("errors", programs, cases))

    def matches(self, programs: Programs, cases: AnyCases) -> NDArray[np.int64]:
        return np.asarray(self._call("matches", programs, cases))

    def outputs(self, programs: Programs, cases: AnyCases) -> Words:
        return np.asarray(self._call("outputs", programs, cases))

    def losses(self, programs: Programs, rows: Rows) -> Numbers:
        return np.asarray(self._call("losses", programs, rows))

    def values(self, programs: Programs, rows: Rows) -> NDArray[Any]:
        return np.asarray(self._call("values", programs, rows))

    def normal_equations(
        self, sums: PackedSums, chosen: NDArray[np.intp], rows: Rows
    ) -> NormalEquations:
        return NormalEquations(*self._call("normal_equations", sums, chosen, rows))

    def vote(self, vote: Vote, cases: Cases) -> VoteSums:
        return VoteSums(*self._call("vote", vote, cases))

    @abstractmethod
    def _call(self, name: str, *arguments: Any) -> Any:
        """Answer a call of the method with this name. Its last argument is the cases."""

    def _use(self, backend: Backend) -> None:
        self._backend = backend
        self.name, self.hardware, self.in_flight = backend.name, backend.hardware, backend.in_flight


class Timed(Wrapper):
    """Measures the time during which at least one call is under way, not counting compilation."""

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        self.stopwatch = Stopwatch(clock)

    def _call(self, name: str, *arguments: Any) -> Any:
        with self.stopwatch.running():
            found = getattr(self._backend, name)(*arguments)
        self._use(self._backend)  # which may have moved to other hardware
        return found


class Failover(Wrapper):
    """Replaces a GPU that proves unusable. That can be late, as kernels compile on first use."""

    def __init__(self, gpu: Backend, replacement: Callable[[NoGpu], Backend]) -> None:
        super().__init__(gpu)
        self._replacement, self._lock = replacement, threading.Lock()

    def _call(self, name: str, *arguments: Any) -> Any:
        backend = self._backend
        try:
            return getattr(backend, name)(*arguments)
        except NoGpu as reason:
            with self._lock:
                if self._backend is backend:  # another call in flight may have seen to it
                    self._use(self._replacement(reason))
        return getattr(self._backend, name)(*arguments)


LOADING_SECONDS = 1.0  # to import CuPy and make a context
# Rough costs of a call on bits, in seconds.
CPU_PER_ENTRY_AND_WORD, GPU_PER_CALL, GPU_PER_ENTRY, GPU_PER_PROGRAM = 1e-10, 1e-4, 2e-9, 2e-8


class CpuFirst(Wrapper):
    """Scores bits on the CPU, and loads a GPU meanwhile once one would have saved its loading time.

    From then on each call goes where it should be quicker. Both give the same counts.
    """

    def __init__(self, cpu: Backend, threads: int, load: Callable[[], Backend | None]) -> None:
        super().__init__(cpu)
        self._cpu, self._threads, self._missed_savings = cpu, threads, 0.0
        self._loader = threading.Thread(target=lambda: self._adopt(load()), name="gpu-gp-loader")

    def _adopt(self, gpu: Backend | None) -> None:
        self._backend = gpu or self._cpu

    def _call(self, name: str, *arguments: Any) -> Any:
        saving = self._saving(*arguments) if name in ("errors", "matches", "outputs") else 0
        if saving <= 0:
            return getattr(self._cpu, name)(*arguments)
        self._missed_savings += saving
        if self._missed_savings > LOADING_SECONDS and self._loader.ident is None:
            self._loader.start()
        found = getattr(backend := self._backend, name)(*arguments)
        self.name, self.hardware = backend.name, backend.hardware
        return found

    def _saving(self, programs: Programs, cases: AnyCases) -> float:
        count, entries = len(programs.lengths), int(programs.lengths.sum())
        on_cpu = (entries + count) * cases.words * CPU_PER_ENTRY_AND_WORD / self._threads
        return on_cpu - GPU_PER_CALL - entries * GPU_PER_ENTRY - count * GPU_PER_PROGRAM


class Batching(Wrapper):
    """Splits a call when its GPU runs out of memory, which changes no program's result."""

    def __init__(self, gpu: Any) -> None:
        super().__init__(gpu)
        self.device, self.probe, self._free_memory = gpu.device, gpu.probe, gpu.free_memory
        self._most: dict[object, int] = {}  # programs at a time, by call and shape of the cases

    def _call(self, name: str, *arguments: Any) -> Any:
        call, (work, *_, cases) = getattr(self._backend, name), arguments
        if name == "vote":  # whose terms cannot be scored apart
            return self._in_parts(lambda _: call(*arguments), 1, name, cases)[0]
        if name == "normal_equations":
            chosen = arguments[1]
            parts = self._in_parts(lambda x: call(work, chosen[x], cases), len(chosen), name, cases)
            return _joined([each.values for each in parts]), block_starts(work, chosen)
        count = len(work.lengths)
        return _joined(self._in_parts(lambda x: call(work.part(x), cases), count, name, cases))

    def _in_parts(
        self, of_part: Callable[[slice], Any], count: int, name: str, cases: AnyCases | Rows
    ) -> list[Any]:
        key, has_failed = (name, cases.leaves.shape), False
        step = min(self._most.get(key, count), count) or 1
        while True:
            try:
                return [of_part(slice(at, at + step)) for at in range(0, count or 1, step)]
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


def _joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
