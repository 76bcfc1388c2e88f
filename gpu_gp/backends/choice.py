"""Picking a backend, and finding out why a GPU cannot be used."""

import logging
import os
import shlex
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from gpu_gp.backends import driver
from gpu_gp.backends.base import Backend
from gpu_gp.backends.cpu import CpuBackend
from gpu_gp.backends.driver import NoGpu
from gpu_gp.backends.reference import NumpyBackend
from gpu_gp.errors import InputError
from gpu_gp.problems.cases import Cases, counting_leaves
from gpu_gp.programs.pack import pack
from gpu_gp.programs.tokens import TRUE, stack_trees

FEW_CASES = 64
log = logging.getLogger(__name__)


def choose_backend(name: str, threads: int, device: int | None, cases: int) -> Backend:
    """Naming a device asks for `cuda`, which never falls back."""
    if device is not None and name in ("cpu", "numpy"):
        raise InputError(f"device picks a GPU, which the {name} backend does not use")
    if name == "numpy":
        return NumpyBackend()
    if name == "cuda" or device is not None:
        try:
            return cuda_backend(device or 0)
        except NoGpu as reason:
            raise InputError(f"the cuda backend cannot run: {reason}") from reason
    return (name == "auto" and cases > FEW_CASES and _gpu_if_usable()) or CpuBackend(threads)


@cache
def _gpu_if_usable() -> Backend | None:
    try:
        driver.gpus()
    except NoGpu:
        return None
    try:
        return cuda_backend(0)
    except NoGpu as reason:
        log.warning("Running on the CPU: %s", reason)
        return None


@cache
def cuda_backend(device: int) -> Backend:
    """One per device and process, so that its buffers serve every run."""
    gpus = driver.gpus()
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
    if not os.access(Path("~").expanduser(), os.W_OK) and "CUPY_CACHE_DIR" not in os.environ:
        # CuPy would fail at import, unable to make its cache folder.
        os.environ.update(CUPY_CACHE_DIR=sys.prefix, CUPY_CACHE_IN_MEMORY="1")
    try:
        from gpu_gp.backends.cuda import CudaBackend
        from gpu_gp.backends.sparing import Sparing

        backend = Sparing(plain := CudaBackend(device, gpu.name), plain.free_memory)
        _probe(backend)
    except Exception as failure:  # CuPy, NVRTC and the driver share no base class
        raise NoGpu(f"CuPy failed on {gpu.name}: {' '.join(str(failure).split())}") from failure
    return backend


def _probe(backend: Backend) -> None:
    """Only a launch shows that a device works."""
    leaves = counting_leaves(6)
    cases = Cases(leaves, targets=leaves[2:3], care=leaves[1:2], size=64)
    if not np.array_equal(backend.errors(pack(stack_trees([[TRUE]])), cases), [32]):
        raise NoGpu("a test launch gave a wrong count")


if hasattr(os, "register_at_fork"):  # a CUDA context does not survive a fork
    os.register_at_fork(after_in_child=cuda_backend.cache_clear)
    os.register_at_fork(after_in_child=_gpu_if_usable.cache_clear)
