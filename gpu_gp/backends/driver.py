"""What NVIDIA's driver says of this machine. Asking it is far quicker than importing CuPy."""

import ctypes
import os
from typing import NamedTuple

CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76  # of CUdevice_attribute
NO_DEVICE = 100  # of CUresult


class Gpu(NamedTuple):
    name: str
    capability: tuple[int, int]
    driver: int  # the newest CUDA that it runs: 12040 is 12.4

    @property
    def cuda_major(self) -> int:
        """Which CuPy build suits it."""
        return 13 if self.driver >= 13_000 and self.capability >= (7, 5) else 12


class NoGpu(Exception):
    """Says why the `cuda` backend cannot run."""

    @staticmethod
    def from_cupy(hardware: str, failure: Exception) -> "NoGpu":
        return NoGpu(f"CuPy failed on {hardware}: {' '.join(str(failure).split())}")


class NoGpuInstalled(NoGpu):
    """The machine has no GPU for this process, which is nothing to warn of."""


def _library() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return None


def is_installed() -> bool:
    """Tell whether there is a driver, without the wait for it to start."""
    return _library() is not None


def gpus() -> list[Gpu]:
    if (driver := _library()) is None:
        raise NoGpuInstalled("no NVIDIA driver is installed")

    def ask(function: str, *arguments: int) -> int:
        answer = ctypes.c_int()
        getattr(driver, function)(ctypes.byref(answer), *arguments)
        return answer.value

    status = driver.cuInit(0)
    if status not in (0, NO_DEVICE):
        driver.cuGetErrorString(status, ctypes.byref(text := ctypes.c_char_p()))
        cause = (text.value or b"unknown error").decode()
        raise NoGpu(f"the NVIDIA driver failed to start: {cause} (CUDA status {status})")
    if status or not ask("cuDeviceGetCount"):
        raise NoGpuInstalled("the NVIDIA driver finds no GPU")
    found = []
    for index in range(ask("cuDeviceGetCount")):
        device, name = ask("cuDeviceGet", index), ctypes.create_string_buffer(256)
        driver.cuDeviceGetName(name, len(name), device)
        major = ask("cuDeviceGetAttribute", CAPABILITY_MAJOR, device)
        minor = ask("cuDeviceGetAttribute", CAPABILITY_MINOR, device)
        found.append(Gpu(name.value.decode(), (major, minor), ask("cuDriverGetVersion")))
    return found
