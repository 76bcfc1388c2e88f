"""As much of CuPy as the cuda backend uses, with the kernel built by g++ and run on the host.

It is as strict as the real thing where that matters:

- Fresh memory holds rubbish, host and device arrays do not mix, and an upload reads its source
  only when its stream next has to. Streams do not wait for each other.
- Selecting a device makes a context on it, which fails if the device is busy. A thread starts on
  device 0, and leaving `with Device(n)` selects the device that was current before.
- A launch fails if there is no memory for its threads' stacks, or if one thread runs too long.
- A cast of a float to an integer that cannot hold it fails, since g++ and PTX treat it differently.
"""

import ctypes
import math
import subprocess
import tempfile
import threading
import weakref
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np

OUT_OF_MEMORY, DEVICE_UNAVAILABLE, LAUNCH_TIMEOUT = 2, 46, 702
MESSAGES = {
    OUT_OF_MEMORY: "out of memory",
    DEVICE_UNAVAILABLE: "CUDA-capable device(s) is/are busy or unavailable",
    LAUNCH_TIMEOUT: "the launch timed out and was terminated",
}

allocations = []
launches = []  # the grid and block of each
uploads = []  # the bytes of each, and whether they came from pinned memory
memory = SimpleNamespace(words=2**40, taken=0, normal_equations_stack=0)  # all in words
devices = SimpleNamespace(busy=set(), contexts=set(), thread=threading.local())
watchdog = SimpleNamespace(steps=math.inf)  # the loads and shuffles that a thread may make
kernels = SimpleNamespace(are_run=True)  # a benchmark that only counts launches leaves them out
_pinned = weakref.WeakValueDictionary()
_launching = threading.Lock()  # the harness keeps its indices in globals


class _Failure(RuntimeError):
    def __init__(self, status):
        super().__init__(MESSAGES[status])
        self.status = status


class CUDARuntimeError(_Failure):
    pass


class CUDADriverError(_Failure):
    pass


def _current_device():
    return getattr(devices.thread, "device", 0)


def _select(device):
    if device in devices.busy:
        raise CUDARuntimeError(DEVICE_UNAVAILABLE)
    devices.contexts.add(device)
    devices.thread.device = device
    return device


class Device:
    def __init__(self, device=None):
        self.id, self._previous = _current_device() if device is None else device, []

    def use(self):
        _select(self.id)

    def __enter__(self):
        self._previous.append(_current_device())
        self.use()

    def __exit__(self, *_):
        _select(self._previous.pop())


class Stream:
    def __init__(self, non_blocking):
        self.device, self.work = _current_device(), []

    def __enter__(self):
        assert self.device == _current_device()
        vars(devices.thread).setdefault("streams", []).append(self)

    def __exit__(self, *_):
        devices.thread.streams.pop()

    def synchronize(self):
        try:
            while self.work:
                self.work.pop(0)()
        finally:
            self.work.clear()


def _stream():
    return devices.thread.streams[-1]


class DeviceArray:
    def __init__(self, memory, device):
        self.memory, self.device = memory, device

    def __getitem__(self, part):
        return DeviceArray(self.memory[part], self.device)

    def set(self, source):
        assert (source.shape, source.dtype) == (self.memory.shape, self.memory.dtype)
        uploads.append((source.nbytes, id(source.base) in _pinned))
        _stream().work.append(lambda: np.copyto(self.memory, source))

    def get(self, out):
        assert (out.shape, out.dtype) == (self.memory.shape, self.memory.dtype)
        _stream().synchronize()
        out[:] = self.memory


def empty_pinned(size, dtype):
    _select(_current_device())
    allocations.append(size)
    array = np.full(size, 0x5A5A_5A5A_5A5A_5A5A, dtype)
    _pinned[id(array)] = array
    return array


def empty(size, dtype):
    if memory.taken + size > memory.words:
        raise MemoryError("Out of memory")  # which CuPy's OutOfMemoryError is
    array = DeviceArray(empty_pinned(size, dtype), _current_device())
    memory.taken += size
    weakref.finalize(array.memory, lambda: setattr(memory, "taken", memory.taken - size))
    return array


def get_default_memory_pool():
    return SimpleNamespace(free_all_blocks=lambda: None)


get_default_pinned_memory_pool = get_default_memory_pool


@cache
def _build(source):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.cu").write_text(source)
        flags = ["-std=c++17", "-O2", "-fno-strict-aliasing", "-fsanitize=float-cast-overflow"]
        flags += ["-fPIC", "-I", folder]
        harness, built = Path(__file__).with_name("on_host.cpp"), f"{folder}/kernel"
        # Linked apart, so that the harness's own handler stands in for the sanitizer's library.
        subprocess.run(["g++", *flags, "-c", harness, "-o", f"{built}.o"], check=True)
        subprocess.run(["g++", "-shared", f"{built}.o", "-o", f"{built}.so"], check=True)
        return ctypes.CDLL(f"{built}.so")


class RawKernel:
    def __init__(self, source, name):
        self.source, self.name = source, name

    def compile(self):
        _select(_current_device())
        _build(self.source)

    def __call__(self, grid, block, arguments):
        assert 0 < grid[0] < 2**31 and 0 < grid[1] <= 65_535 and block[0] <= 1024
        assert {x.device for x in arguments if isinstance(x, DeviceArray)} == {_current_device()}
        stack = memory.normal_equations_stack * ("#define NORMAL_EQUATIONS" in self.source)
        if stack and memory.taken + stack > memory.words:
            raise CUDADriverError(OUT_OF_MEMORY)
        launches.append((*grid, *block))
        if kernels.are_run:
            _stream().work.append(lambda: self._run(grid, block, arguments))

    def _run(self, grid, block, arguments):
        values = [_by_value(argument) for argument in arguments]
        pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        library = _build(self.source)
        with _launching:
            getattr(library, f"launch_{self.name}")(*grid, *block, pointers)
            has_bad_cast = ctypes.c_bool.in_dll(library, "has_bad_cast").value
            steps = ctypes.c_ulong.in_dll(library, "most_steps").value
        assert not has_bad_cast, "a cast is out of range"
        if steps > watchdog.steps:
            raise CUDARuntimeError(LAUNCH_TIMEOUT)


def _by_value(argument):
    if isinstance(argument, DeviceArray):
        return np.array(argument.memory.ctypes.data, np.uintp)
    assert isinstance(argument, np.generic), "a Python number would arrive 64 bits wide"
    return np.array(argument)


runtime = SimpleNamespace(CUDARuntimeError=CUDARuntimeError)
driver = SimpleNamespace(
    CUDADriverError=CUDADriverError, ctxGetCurrent=lambda: int(hasattr(devices.thread, "device"))
)
compiler = SimpleNamespace(CompileException=subprocess.CalledProcessError)
cuda = SimpleNamespace(
    Device=Device, Stream=Stream, runtime=runtime, driver=driver, compiler=compiler
)
