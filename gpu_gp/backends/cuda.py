"""The `cuda` backend. Scoring a generation is one upload, one launch and one download."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cupy
import cupyx
import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends import staging
from gpu_gp.backends.base import chunk_rows, halves, total_losses
from gpu_gp.backends.driver import NoGpu
from gpu_gp.backends.kernel import KERNEL_NAME, LANES, TILE_BYTES, Variant, kernel_source
from gpu_gp.backends.self_test import passes_self_test
from gpu_gp.backends.staging import TILE_WORDS, tile_count
from gpu_gp.native.compiler import compiling
from gpu_gp.problems.cases import Cases, Words
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.packed import NormalEquations, PackedSums, Programs, block_starts

WARPS_PER_BLOCK = 4
MOST_TILES_PER_LAUNCH = 65_535  # CUDA's limit on grid y
# A display's watchdog kills a launch that takes seconds. So these bound the steps of all its warps
# together, and of any one. A step is an entry or a product of two columns, on one tile.
MOST_STEPS_ON_BITS, MOST_STEPS_ON_NUMBERS, MOST_STEPS_PER_WARP = 2**28, 2**25, 2**16
MOST_ROWS_PER_WARP = 2**14  # for a loss, whose order of summing may depend on the rows alone
LEAST_WORDS = 2**17
OUT_OF_MEMORY = 2  # the status of both the runtime and the driver
KEPT_CASES = 8  # a search for a formula moves between a few sets of rows


class Mirror:
    """Pinned host memory and device memory of one size. It grows by doubling."""

    def __init__(self, least_words: int) -> None:
        self._least_words = least_words
        self.device: Any = None
        self.host = np.empty(0, np.int64)

    def reserve(self, size: int) -> NDArray[np.int64]:
        if size > len(self.host) or self.device is None:
            room = max(size, 2 * len(self.host), self._least_words)
            self.device, self.host = cupy.empty(room, np.int64), cupyx.empty_pinned(room, np.int64)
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

    def __init__(self, device: int, hardware: str, least_words: int = LEAST_WORDS) -> None:
        self.device, self.hardware, self._least_words = device, hardware, least_words
        self._lock = threading.Lock()  # callers share the buffers
        self._kernels: dict[Variant, Any] = {}
        self._cases = OrderedDict[int, tuple[Cases | Rows, Mirror]]()  # by id, the latest last
        self._programs, self._results = Mirror(self._least_words), Mirror(self._least_words)

    def probe(self) -> None:
        """Compile and test one kernel, since only a launch shows that a device works."""
        with self._turn():
            self._kernel(Variant("uint64", "ERRORS", 0))

    def free_memory(self) -> None:
        with self._turn():
            cupy.cuda.runtime.deviceSynchronize()  # an upload may still be reading
            self._cases.clear()
            self._programs, self._results = Mirror(self._least_words), Mirror(self._least_words)
            cupy.get_default_memory_pool().free_all_blocks()
            cupy.get_default_pinned_memory_pool().free_all_blocks()

    def errors(self, programs: Programs, cases: Cases) -> NDArray[np.int64]:
        with self._turn():
            self._on_bits("ERRORS", programs, cases, self._programs)
            return self._programs.download(len(programs.lengths)).copy()

    def matches(self, programs: Programs, cases: Cases) -> NDArray[np.int64]:
        with self._turn():
            self._on_bits("MATCHES", programs, cases, self._programs)
            return halves(self._programs.download(len(programs.lengths)))

    def outputs(self, programs: Programs, cases: Cases) -> Words:
        width = tile_count(cases) * TILE_WORDS
        with self._turn():
            size = len(self._results.reserve(len(programs.lengths) * width))
            self._on_bits("OUTPUTS", programs, cases, self._results)
            words = self._results.download(size).view(np.uint64)
            return words.reshape(-1, width)[:, : cases.words].copy()

    def losses(self, programs: Programs, rows: Rows) -> Numbers:
        shape = -(-rows.size // _chunk_rows(rows)), len(programs.lengths)
        with self._turn():
            parts = self._on_numbers("LOSSES", programs, rows, shape[0] * shape[1])
            return total_losses(parts.view(np.float64).reshape(shape))

    def values(self, programs: Programs, rows: Rows) -> NDArray[Any]:
        count = len(programs.lengths) * rows.size
        with self._turn():
            words = self._on_numbers(
                "OUTPUTS", programs, rows, -(-count * rows.leaves.itemsize // 8)
            )
            return words.view(rows.leaves.dtype)[:count].reshape(-1, rows.size).copy()

    def normal_equations(
        self, sums: PackedSums, chosen: NDArray[np.intp], rows: Rows
    ) -> NormalEquations:
        starts, terms = block_starts(sums, chosen), staging.term_rows(sums, chosen)
        extra, tiles = 3 * len(chosen) + 2 * len(terms), tile_count(rows)
        with self._turn():
            size = len(self._results.reserve(int(starts[-1])))
            cases = self._upload_cases(rows)
            used, opcodes = self._stage(sums.terms, terms, rows, extra)
            staging.stage_sums(
                sums, chosen, terms, starts, self._programs.host[used : used + extra]
            )
            arrays = (
                *self._upload_programs(len(terms), used + extra),
                *cases,
                self._results.device,
            )
            heads = self._programs.device[used:], self._programs.device[used + 3 * len(chosen) :]
            step = _tiles_of_normal_equations(sums, chosen, terms, starts)
            loss = rows.loss, rows.parameter
            variant = Variant(rows.leaves.dtype.name, "NORMAL_EQUATIONS", opcodes, *loss)
            for first in range(0, tiles, step):
                numbers = map(np.uint32, (len(chosen), len(rows.leaves), tiles, step, first))
                arguments = (*arrays, *heads, np.float64(rows.tiny), *numbers)
                self._launch(variant, len(chosen), 1, arguments)
            return NormalEquations(self._results.download(size).view(np.float64).copy(), starts)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Hold the buffers and the device, and raise CUDA's errors as MemoryError or NoGpu."""
        try:
            device = cupy.cuda.Device(self.device)
            if not cupy.cuda.driver.ctxGetCurrent():
                device.use()  # or leaving the block would select device 0, and make a context there
            with self._lock, device:
                yield
        except (cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError) as failure:
            if failure.status == OUT_OF_MEMORY:
                raise MemoryError(failure) from failure  # as CuPy's own error for its pool is
            raise NoGpu.from_cupy(self.hardware, failure) from failure

    def _on_bits(self, result: str, programs: Programs, cases: Cases, results: Mirror) -> None:
        count, tiles = len(programs.lengths), tile_count(cases)
        tiled, _ = self._upload_cases(cases)
        used, opcodes = self._stage(programs, np.arange(count), cases)
        arrays = (*self._upload_programs(count, used), tiled, results.device)
        step = min(MOST_TILES_PER_LAUNCH, MOST_STEPS_ON_BITS // (used + 1) + 1)
        for first in range(0, tiles, step):
            numbers = map(np.uint32, (count, len(cases.leaves), len(cases.targets), tiles, first))
            variant = Variant("uint64", result, opcodes)
            self._launch(variant, count, min(step, tiles - first), (*arrays, *numbers))

    def _on_numbers(
        self, result: str, programs: Programs, rows: Rows, words: int
    ) -> NDArray[np.int64]:
        count, tiles = len(programs.lengths), tile_count(rows)
        self._results.reserve(words)
        cases = self._upload_cases(rows)
        used, opcodes = self._stage(programs, np.arange(count), rows)
        arrays = (*self._upload_programs(count, used), *cases, self._results.device)
        a_chunk = _chunk_rows(rows) * rows.leaves.itemsize // TILE_BYTES
        chunks = -(-tiles // a_chunk)
        step = min(MOST_TILES_PER_LAUNCH, MOST_STEPS_ON_NUMBERS // (used * a_chunk + 1) + 1)
        loss = (rows.loss, rows.parameter) if result == "LOSSES" else (0, 0.0)
        variant = Variant(rows.leaves.dtype.name, result, opcodes, *loss)
        for first in range(0, chunks, step):
            numbers = map(np.uint32, (count, len(rows.leaves), tiles, rows.size, a_chunk, first))
            self._launch(variant, count, min(step, chunks - first), (*arrays, *numbers))
        return self._results.download(words)

    def _stage(
        self, programs: Programs, rows: NDArray[np.intp], cases: Cases | Rows, spare: int = 0
    ) -> tuple[int, int]:
        room = self._programs.reserve(staging.room_for_programs(programs, rows) + spare)
        return staging.stage_programs(programs, rows, cases, room)

    def _upload_programs(self, count: int, words: int) -> tuple[Any, Any]:
        """The structs and the entries, on the device."""
        self._programs.upload(words)
        return self._programs.device[count:], self._programs.device[3 * count :]

    def _upload_cases(self, cases: Cases | Rows) -> tuple[Any, Any]:
        """The tiles and the answers, on the device."""
        tiles, answers = staging.room_for_cases(cases)
        if id(cases) not in self._cases:
            is_full = len(self._cases) == KEPT_CASES
            mirror = self._cases.popitem(last=False)[1][1] if is_full else Mirror(self._least_words)
            staging.stage_cases(cases, mirror.reserve(tiles + answers))
            mirror.upload(tiles + answers)
            self._cases[id(cases)] = cases, mirror
        self._cases.move_to_end(id(cases))
        device = self._cases[id(cases)][1].device
        return device, device[tiles:]

    def _launch(self, variant: Variant, warps: int, depth: int, arguments: tuple[Any, ...]) -> None:
        if warps:
            grid = -(-warps // WARPS_PER_BLOCK), depth
            self._kernel(variant)(grid, (WARPS_PER_BLOCK * LANES,), arguments)

    def _kernel(self, variant: Variant) -> Any:
        variant = variant.rounded_up()
        if variant not in self._kernels:
            with compiling():
                self._kernels[variant] = self._tested(self._compiled(variant), variant)
        return self._kernels[variant]

    def _compiled(self, variant: Variant) -> Any:
        kernel = cupy.RawKernel(kernel_source(variant), KERNEL_NAME)
        try:
            kernel.compile()
        except (cupy.cuda.compiler.CompileException, OSError) as failure:
            raise NoGpu.from_cupy(self.hardware, failure) from failure
        return kernel

    def _tested(self, kernel: Any, variant: Variant) -> Any:
        """The test gets buffers of its own, since ours hold the call that needs the kernel."""
        tester = CudaBackend(self.device, self.hardware, least_words=1)
        tester._kernels[variant] = kernel
        if not passes_self_test(tester, variant):
            raise NoGpu(
                f"{self.hardware} failed a self-test: its kernel for {variant.result.lower()} "
                f"in {variant.dtype} disagrees with the CPU"
            )
        return kernel


def _chunk_rows(rows: Rows) -> int:
    return min(chunk_rows(rows.size), MOST_ROWS_PER_WARP)


def _tiles_of_normal_equations(
    sums: PackedSums, chosen: NDArray[np.intp], terms: NDArray[np.intp], starts: NDArray[np.int64]
) -> int:
    """How many tiles one launch may take. A term is run once more for each free constant."""
    entries = sums.terms.lengths[terms] * (1 + sums.free.ravel()[terms].astype(np.int64))
    owners = np.arange(len(chosen)).repeat(sums.counts[chosen])
    steps = np.diff(starts) + np.bincount(owners, entries, len(chosen))
    most = MOST_STEPS_ON_NUMBERS / (steps.sum() + 1), MOST_STEPS_PER_WARP / steps.max(initial=1)
    return max(1, int(min(most)))
