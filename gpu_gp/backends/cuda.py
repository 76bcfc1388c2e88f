"""The `cuda` backend. Scoring a generation is one upload, one launch and one download."""

import threading

import cupy
import cupyx
import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.kernel import KERNEL_NAME, LANES, TILE_WORDS, kernel_source
from gpu_gp.native.compiler import compiled
from gpu_gp.native.intrinsics import move
from gpu_gp.problems.cases import Cases, Words
from gpu_gp.programs.packed import Programs, check_bounds

WARPS_A_BLOCK = 4
MOST_TILES_A_LAUNCH = 65_535  # CUDA's limit on grid y
MOST_ENTRY_TILES_A_LAUNCH = 2**28  # a display's watchdog kills a launch that takes seconds


class Mirror:
    """Pinned host memory and device memory of one size. It grows by doubling and never shrinks."""

    def __init__(self) -> None:
        self._allocate(2**17)

    def _allocate(self, size: int) -> None:
        self.device, self.host = cupy.empty(size, np.int64), cupyx.empty_pinned(size, np.int64)

    def reserve(self, size: int) -> NDArray[np.int64]:
        if size > len(self.host):
            self._allocate(max(size, 2 * len(self.host)))
        reserved: NDArray[np.int64] = self.host[:size]
        return reserved

    def upload(self, size: int) -> None:
        """Returns at once: the host side may not change until the next download."""
        self.device[:size].set(self.host[:size])

    def download(self, size: int) -> NDArray[np.int64]:
        """Waits for all earlier work, and returns a view that the next call overwrites."""
        downloaded: NDArray[np.int64] = self.host[:size]
        self.device[:size].get(out=downloaded)
        return downloaded


class CudaBackend:
    name = "cuda"

    def __init__(self, device: int, hardware: str) -> None:
        self._device, self.hardware = device, hardware
        self._lock = threading.Lock()  # callers share the buffers
        self._kernels = [cupy.RawKernel(kernel_source(keep), KERNEL_NAME) for keep in (False, True)]
        self._uploaded: Cases | None = None
        with cupy.cuda.Device(device):
            self._programs, self._cases, self._outputs = Mirror(), Mirror(), Mirror()

    def errors(self, programs: Programs, cases: Cases) -> NDArray[np.int64]:
        with self._lock, cupy.cuda.Device(self._device):
            return self._evaluate(programs, cases, keep_outputs=False).copy()

    def outputs(self, programs: Programs, cases: Cases) -> Words:
        with self._lock, cupy.cuda.Device(self._device):
            words = self._evaluate(programs, cases, keep_outputs=True).view(np.uint64)
            return words.reshape(-1, _tile_count(cases) * TILE_WORDS)[:, : cases.words].copy()

    def _evaluate(self, programs: Programs, cases: Cases, keep_outputs: bool) -> NDArray[np.int64]:
        count, entries = len(programs.lengths), int(programs.lengths.sum())
        if count == 0:
            return np.zeros(0, np.int64)
        # An illegal access would ruin the CUDA context for the rest of the process.
        check_bounds(programs, len(cases.leaves), len(cases.targets))
        self._upload_cases(cases)
        staged = self._programs.reserve(3 * count + entries + 1)
        _stage(programs, staged)
        self._programs.upload(len(staged))

        tiles = _tile_count(cases)
        results, size = self._programs, count
        if keep_outputs:
            results, size = self._outputs, len(self._outputs.reserve(count * tiles * TILE_WORDS))
        on_device = self._programs.device
        arrays = (on_device[count:], on_device[3 * count :], self._cases.device, results.device)
        step = min(MOST_TILES_A_LAUNCH, MOST_ENTRY_TILES_A_LAUNCH // (entries + 1) + 1)
        for first in range(0, tiles, step):
            grid = (-(-count // WARPS_A_BLOCK), min(step, tiles - first))
            numbers = map(np.uint32, (count, len(cases.leaves), len(cases.targets), first, tiles))
            self._kernels[keep_outputs](grid, (WARPS_A_BLOCK * LANES,), (*arrays, *numbers))
        return results.download(size)

    def _upload_cases(self, cases: Cases) -> None:
        if cases is self._uploaded:
            return
        self._uploaded = None
        shape = (_tile_count(cases), len(cases.leaves) + 2 * len(cases.targets), TILE_WORDS)
        tiled = self._cases.reserve(int(np.prod(shape))).view(np.uint64).reshape(shape)
        whole, rest = divmod(cases.words, TILE_WORDS)
        tiled[whole:] = 0
        first = 0
        for columns in cases.leaves, cases.targets, cases.care:
            by_column = tiled[:, first : first + len(columns)].transpose(1, 0, 2)
            body, tail = np.split(columns, [whole * TILE_WORDS], axis=1)
            by_column[:, :whole] = body.reshape(len(columns), whole, TILE_WORDS)
            by_column[:, whole:, :rest] = tail[:, None]
            first += len(columns)
        self._cases.upload(tiled.size)
        self._uploaded = cases


def _tile_count(cases: Cases) -> int:
    return -(-cases.words // TILE_WORDS)


@compiled
def _stage(programs: Programs, staged: NDArray[np.int64]) -> None:
    """Zeroed error counts, the kernel's `Program` structs, then the entries less their padding."""
    count, first = len(programs.lengths), 0
    for row in range(count):
        length = programs.lengths[row]
        staged[row] = 0
        staged[count + 2 * row] = first
        staged[count + 2 * row + 1] = length | np.int64(programs.targets[row]) << 32
        move(staged, 3 * count + first, programs.entries[row], 0, length)
        first += length
