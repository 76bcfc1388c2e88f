"""Choosing a backend and a number of threads, and finding out why a GPU cannot be used."""

import logging
import os
import shlex
import sys
from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn
from weakref import WeakSet

from gpu_gp.backends import driver
from gpu_gp.backends.base import Backend
from gpu_gp.backends.cpu import CpuBackend
from gpu_gp.backends.driver import NoGpu, NoGpuInstalled
from gpu_gp.backends.options import Hardware
from gpu_gp.backends.reference import NumpyBackend
from gpu_gp.backends.wrappers import Batching, CpuFirst, Failover
from gpu_gp.errors import InputError
from gpu_gp.native.machine import usable_cores
from gpu_gp.problems.builtin import BUILT_IN
from gpu_gp.problems.problem import BaseProblem

FEW_CASES = 64
GPU_ROWS = 2**14  # on numbers; with fewer, a search is bound by its breeding
log = logging.getLogger(__name__)
_failed = WeakSet[Backend]()  # the GPUs that `auto` has given up on


def acquire(
    hardware: Hardware, problem: BaseProblem, rows: int | None = None
) -> tuple[Backend, int]:
    """Return the backend and the threads for a job on `rows` of a problem's cases, or on all."""
    threads = min(hardware.threads or usable_cores(), usable_cores())
    if hardware.backend == "auto" and hardware.device is None:
        return _automatic(problem, rows or problem.size, threads), threads
    return named_backend(hardware.backend, threads, hardware.device), threads


def named_backend(name: str, threads: int, device: int | None = None) -> Backend:
    """Return the backend of this name. Naming a device asks for `cuda`, which never falls back."""
    if device is not None and name in ("cpu", "numpy"):
        raise InputError(f"device picks a GPU, which the {name} backend does not use")
    if name in ("cpu", "numpy"):
        return CpuBackend(threads) if name == "cpu" else NumpyBackend()
    try:
        return Failover(cuda_backend(device), _refuse)
    except NoGpu as reason:
        _refuse(reason)


def _automatic(problem: BaseProblem, rows: int, threads: int) -> Backend:
    """Choose by the job's size. On numbers the choice is final, since rounding differs."""
    cpu = CpuBackend(threads)
    if rows > FEW_CASES and problem.name in BUILT_IN:
        return _gpu_or_none(threads) or cpu
    if problem.task != "boolean" and rows >= GPU_ROWS:
        return _gpu_or_none(threads) or cpu
    if not driver.is_installed():
        return cpu
    if problem.task != "boolean" or rows <= FEW_CASES:
        cpu.hardware += f"; a GPU would not pay on {rows:,} rows"
        return cpu
    cpu.hardware += ", and the GPU once it would pay"
    return CpuFirst(cpu, threads, partial(_gpu_or_none, threads, "MATCHES", "OUTPUTS"))


def _gpu_or_none(threads: int, *kernels: str) -> Backend | None:
    """Return a usable GPU that falls back on the CPU, with these Boolean kernels ready."""
    if (gpu := _gpu_if_usable()) is None or gpu in _failed:
        return None
    with suppress(NoGpu, MemoryError):  # the call that needs the kernel will say so
        gpu.probe(*kernels)
    return Failover(gpu, partial(_fall_back, gpu, threads))


def _refuse(reason: NoGpu) -> NoReturn:
    raise InputError(f"the cuda backend cannot run: {reason}") from reason


def _fall_back(gpu: Backend, threads: int, reason: NoGpu) -> Backend:
    _failed.add(gpu)
    log.warning("Running on the CPU: %s", reason)
    return CpuBackend(threads)


@cache
def _gpu_if_usable() -> Batching | None:
    try:
        return cuda_backend(None)
    except NoGpu as reason:
        if not isinstance(reason, NoGpuInstalled):
            log.warning("Running on the CPU: %s", reason)
        return None


@cache
def cuda_backend(device: int | None) -> Batching:
    """Return the process's one backend for a device. None asks for the first that is usable."""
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
        from gpu_gp.backends.cuda import CudaBackend

        (backend := CudaBackend(device, gpu.name)).probe("ERRORS")
    except NoGpu:
        raise
    except Exception as failure:  # CuPy, NVRTC and the driver share no base class
        raise NoGpu.from_cupy(gpu.name, failure) from failure
    return Batching(backend)


def _first_usable(count: int) -> Batching:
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
    """Keep kernels in memory if their cache folder is not writable, which CuPy cannot bear."""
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
