"""As much of CuPy as the cuda backend uses, with the kernel built by g++ and run on the host.

It is as strict as the real thing where that matters: fresh memory holds rubbish, host and device
arrays do not mix, and an upload reads its source only when the stream next has to.
"""

import ctypes
import subprocess
import tempfile
import weakref
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np

allocations = []
launches = []
memory = SimpleNamespace(words=2**40, taken=0)
_stream = []


class DeviceArray:
    def __init__(self, memory):
        self.memory = memory

    def __getitem__(self, part):
        return DeviceArray(self.memory[part])

    def set(self, source):
        assert (source.shape, source.dtype) == (self.memory.shape, self.memory.dtype)
        _stream.append(lambda: np.copyto(self.memory, source))

    def get(self, out):
        assert (out.shape, out.dtype) == (self.memory.shape, self.memory.dtype)
        _synchronize()
        out[:] = self.memory


def empty_pinned(size, dtype):
    allocations.append(size)
    return np.full(size, 0x5A5A_5A5A_5A5A_5A5A, dtype)


def empty(size, dtype):
    if memory.taken + size > memory.words:
        raise MemoryError  # which CuPy's OutOfMemoryError is
    array = DeviceArray(empty_pinned(size, dtype))
    memory.taken += size
    weakref.finalize(array.memory, lambda: setattr(memory, "taken", memory.taken - size))
    return array


def get_default_memory_pool():
    return SimpleNamespace(free_all_blocks=lambda: None)


def _synchronize():
    while _stream:
        _stream.pop(0)()


get_default_pinned_memory_pool = get_default_memory_pool


@cache
def _build(source, name):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.cu").write_text(source)
        flags = [
            "-std=c++17",
            "-O2",
            "-fno-strict-aliasing",
            "-shared",
            "-fPIC",
            f"-DKERNEL={name}",
        ]
        harness, library = Path(__file__).with_name("on_host.cpp"), f"{folder}/kernel.so"
        subprocess.run(["g++", *flags, "-I", folder, harness, "-o", library], check=True)
        return ctypes.CDLL(library)


class RawKernel:
    def __init__(self, source, name):
        self.source, self.name = source, name

    def compile(self):
        _build(self.source, self.name)

    def __call__(self, grid, block, arguments):
        assert 0 < grid[0] < 2**31 and 0 < grid[1] <= 65_535 and block[0] <= 1024
        launches.append(grid)
        _stream.append(lambda: self._run(grid, block, arguments))

    def _run(self, grid, block, arguments):
        values = [_by_value(argument) for argument in arguments]
        pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        _build(self.source, self.name).launch(*grid, *block, pointers)


def _by_value(argument):
    if isinstance(argument, DeviceArray):
        return np.array(argument.memory.ctypes.data, np.uintp)
    assert isinstance(argument, np.generic), "a Python number would arrive 64 bits wide"
    return np.array(argument)


runtime = SimpleNamespace(CUDARuntimeError=RuntimeError, deviceSynchronize=_synchronize)
cuda = SimpleNamespace(Device=lambda device: nullcontext(), runtime=runtime)
