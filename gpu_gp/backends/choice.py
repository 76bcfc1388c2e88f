"""From the hardware options to a backend and a number of threads.

Picking a backend, and finding out why a GPU cannot be used.

A backend that hands its work to another once its GPU proves unusable.
"""

import logging
import os
import shlex
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends import driver
from gpu_gp.backends.base import Backend
from gpu_gp.backends.cpu import CpuBackend
from gpu_gp.backends.driver import NoGpu, NoGpuInstalled
from gpu_gp.backends.options import Hardware
from gpu_gp.backends.reference import NumpyBackend
from gpu_gp.errors import InputError
from gpu_gp.native.machine import usable_cores
from gpu_gp.problems.cases import Cases, Words
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.packed import NormalEquations, PackedSums, Programs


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

    def normal_equations(
        self, sums: PackedSums, chosen: NDArray[np.intp], rows: Rows
    ) -> NormalEquations:
        return self._call(lambda backend: backend.normal_equations(sums, chosen, rows))

    def _call[Scores](self, call: Callable[[Backend], Scores]) -> Scores:
        try:
            return call(self._backend)
        except NoGpu as reason:
            self._backend = self._replacement(reason)
        self.name, self.hardware = self._backend.name, self._backend.hardware
        return call(self._backend)


if TYPE_CHECKING:
    from gpu_gp.backends.batching import Batching

FEW_CASES = 64
log = logging.getLogger(__name__)
_failed = WeakSet[Backend]()  # the GPUs that `auto` has given up on


def choose_backend(name: str, threads: int, device: int | None, cases: int) -> Backend:
    """Naming a device asks for `cuda`, which never falls back."""
    if device is not None and name in ("cpu", "numpy"):
        raise InputError(f"device picks a GPU, which the {name} backend does not use")
    if name == "numpy":
        return NumpyBackend()
    if name == "cuda" or device is not None:
        try:
            return Failover(cuda_backend(device), _refuse)
        except NoGpu as reason:
            _refuse(reason)
    if name == "auto" and cases > FEW_CASES and (gpu := _gpu_if_usable()) and gpu not in _failed:
        return Failover(gpu, partial(_fall_back, gpu, threads))
    return CpuBackend(threads)


def _refuse(reason: NoGpu) -> NoReturn:
    raise InputError(f"the cuda backend cannot run: {reason}") from reason


def _fall_back(gpu: Backend, threads: int, reason: NoGpu) -> Backend:
    _failed.add(gpu)
    log.warning("Running on the CPU: %s", reason)
    return CpuBackend(threads)


@cache
def _gpu_if_usable() -> Backend | None:
    try:
        return cuda_backend(None)
    except NoGpu as reason:
        if not isinstance(reason, NoGpuInstalled):
            log.warning("Running on the CPU: %s", reason)
        return None


@cache
def cuda_backend(device: int | None) -> "Batching":
    """One per device and process, so that its buffers serve every run. None is the first usable."""
    gpus = driver.gpus()
    if device is None:
        return _first_usable(len(gpus))
    if device >= len(gpus):
        raise NoGpu(f"there is no device {device}; the last is {len(gpus) - 1}")
    gpu = gpus[device]
    if gpu.driver < 12_000:
        raise NoGpu(f"{gpu.name} needs NVIDIA driver 525 or newer")
    if find_spec("cupy") is None:
        raise NoGpu(
            f"{gpu.name} needs the cuda{gpu.cuda_major} extra; add it with: "
            f"{shlex.quote(sys.executable)} -m pip install 'cupy-cuda{gpu.cuda_major}x[ctk]==14.*'"
        )
    _prepare_kernel_cache()
    try:
        from gpu_gp.backends.batching import Batching
        from gpu_gp.backends.cuda import CudaBackend

        (backend := CudaBackend(device, gpu.name)).probe()
    except NoGpu:
        raise
    except Exception as failure:  # CuPy, NVRTC and the driver share no base class
        raise NoGpu.from_cupy(gpu.name, failure) from failure
    return Batching(backend)


def _first_usable(count: int) -> "Batching":
    reasons: list[str] = []
    for device in range(count):
        try:
            backend = cuda_backend(device)
        except NoGpu as reason:
            reasons.append(str(reason))
            continue
        for passed in enumerate(reasons):
            log.warning("Not using device %d: %s", *passed)
        return backend
    raise NoGpu("; ".join(dict.fromkeys(reasons)))


def _prepare_kernel_cache() -> None:
    """CuPy fails if it cannot write to its cache folder, so kernels then stay in memory."""
    with suppress(OSError, RuntimeError):  # the second, if there is no home folder
        name = os.environ.get("CUPY_CACHE_DIR", "~/.cupy/kernel_cache")
        folder = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises with no home)
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return
    os.environ.update(CUPY_CACHE_DIR=sys.prefix, CUPY_CACHE_IN_MEMORY="1")


if hasattr(os, "register_at_fork"):  # a CUDA context does not survive a fork
    os.register_at_fork(after_in_child=cuda_backend.cache_clear)
    os.register_at_fork(after_in_child=_gpu_if_usable.cache_clear)


def acquire(hardware: Hardware, cases: int) -> tuple[Backend, int]:
    threads = min(hardware.threads or usable_cores(), usable_cores())
    return choose_backend(hardware.backend, threads, hardware.device, cases), threads
