"""The `cuda` backend. Cases stay on the device, so a call uploads only its programs."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import cupy
import cupyx
import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends import staging
from gpu_gp.backends.base import Vote, VoteSums, halves, total_losses
from gpu_gp.backends.driver import NoGpu
from gpu_gp.backends.kernel import LANES, NARROW_TILE_BYTES, TILE_BYTES, Variant, kernel_source
from gpu_gp.backends.self_test import passes_self_test
from gpu_gp.backends.staging import Staged, tile_count
from gpu_gp.native.compiler import compiling
from gpu_gp.problems.cases import AnyCases, Cases, Words
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.packed import NormalEquations, PackedSums, Programs, block_starts

WARPS_PER_BLOCK = 4
MOST_TILES_PER_LAUNCH = 65_535  # CUDA's limit on grid y
# A display's watchdog kills a launch that takes seconds, so these bound the steps of all its warps
# together. A step is an entry or a product of two columns on one tile, or a pair on one word.
MOST_STEPS_ON_BITS, MOST_STEPS_ON_NUMBERS, MOST_STEPS_ON_PAIRS = 2**28, 2**25, 2**30
# Rows are split over warps in chunks that depend on the rows alone, and so does the order of a sum.
AMPLE_CHUNKS, MOST_TILES_PER_CHUNK = 512, 8
AMPLE_WARPS = 2**15  # about four times as many as the largest devices hold at once
LEAST_WORDS = 2**17
OUT_OF_MEMORY = 2  # the status of both the runtime and the driver
KEPT_ARRAYS = 16  # a search moves between a few sets of cases


class Buffer:
    """Device memory that grows by doubling, with as much pinned host memory if it is mirrored."""

    def __init__(self, least_words: int, is_mirrored: bool = True) -> None:
        self._least_words, self._is_mirrored, self._words = least_words, is_mirrored, -1
        self.device: Any = None
        self.host: Staged = np.empty(0, np.int64)

    def reserve(self, size: int) -> Any:
        """Make room for `size` words, and return the device's side. The contents may be lost."""
        if size > self._words:
            words = max(size, 2 * self._words, self._least_words)
            host = cupyx.empty_pinned(words, np.int64) if self._is_mirrored else self.host
            self.device, self.host, self._words = cupy.empty(words, np.int64), host, words
        return self.device

    def upload(self, size: int) -> None:
        """Start an upload. The host's side may not change until the next download."""
        self.device[:size].set(self.host[:size])

    def download(self, size: int) -> Staged:
        """Wait for the stream's work, and return a view that the next call overwrites."""
        self.device[:size].get(out=(downloaded := self.host[:size]))
        return downloaded


class Workspace:
    """A stream and its buffers. Calls that are in flight at once each have their own."""

    def __init__(self, least_words: int) -> None:
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self.programs, self.results = Buffer(least_words), Buffer(least_words)
        self.scratch = Buffer(least_words, is_mirrored=False)
        self.in_use: list[Any] = []  # cases, which must outlive the call even if they are evicted

    def upload(
        self, programs: Programs, rows: NDArray[np.intp], cases: AnyCases | Rows, *extras: Staged
    ) -> tuple[list[Any], int, int]:
        """Upload these rows of `programs`, and the `extras`.

        Returns the device's `Program` structs, entries and extras; then the words that the programs
        take, and a bit mask of their opcodes.
        """
        spare = sum(len(extra) + 1 for extra in extras)
        device = self.programs.reserve(staging.program_words(programs, rows) + spare)
        words, opcodes = staging.stage_programs(programs, rows, cases, self.programs.host)
        arrays, end = [device[len(rows) :], device[3 * len(rows) :]], words
        for extra in extras:
            start = end + end % 2  # kernels load 16 bytes at a time
            self.programs.host[start : (end := start + len(extra))] = extra
            arrays.append(device[start:])
        self.programs.upload(end)
        return arrays, words, opcodes


class CudaBackend:
    name = "cuda"
    in_flight = 4

    def __init__(self, device: int, hardware: str, least_words: int = LEAST_WORDS) -> None:
        self.device, self.hardware, self._least_words = device, hardware, least_words
        self._lock = threading.Lock()  # for the kernels and the kept arrays
        self._kernels: dict[Variant, dict[str, Any]] = {}
        self._kept = OrderedDict[int, tuple[object, Any]]()  # by the host's id, the latest last
        self._idle: list[Workspace] = []
        self._tile_bytes: int | None = None  # a self-test's

    def probe(self, *results: str) -> None:
        """Compile and test Boolean kernels, since only a launch shows that a device works."""
        with self._workspace():
            for result in results:
                self._kernel(Variant("uint64", result, 0))

    def free_memory(self) -> None:
        """Let go of all but what the calls in flight are using."""
        self._idle.clear()
        with self._workspace(), self._lock:
            self._kept.clear()
            cupy.get_default_memory_pool().free_all_blocks()
            cupy.get_default_pinned_memory_pool().free_all_blocks()

    def errors(self, programs: Programs, cases: AnyCases) -> NDArray[np.int64]:
        with self._workspace() as workspace:
            self._on_bits(workspace, "ERRORS", programs, cases)
            return workspace.programs.download(len(programs.lengths)).copy()

    def matches(self, programs: Programs, cases: AnyCases) -> NDArray[np.int64]:
        with self._workspace() as workspace:
            self._on_bits(workspace, "MATCHES", programs, cases)
            return halves(workspace.programs.download(len(programs.lengths)))

    def outputs(self, programs: Programs, cases: AnyCases) -> Words:
        size = len(programs.lengths) * cases.words
        with self._workspace() as workspace:
            self._on_bits(workspace, "OUTPUTS", programs, cases, workspace.results.reserve(size))
            return workspace.results.download(size).view(np.uint64).reshape(-1, cases.words).copy()

    def losses(self, programs: Programs, rows: Rows) -> Numbers:
        shape = self._chunks(rows)[0], len(programs.lengths)
        with self._workspace() as workspace:
            parts = self._on_numbers(workspace, "LOSSES", programs, rows, shape[0] * shape[1])
            return total_losses(parts.view(np.float64).reshape(shape))

    def values(self, programs: Programs, rows: Rows) -> NDArray[Any]:
        count = len(programs.lengths) * rows.size
        size = -(-count * rows.leaves.itemsize // 8)
        with self._workspace() as workspace:
            words = self._on_numbers(workspace, "OUTPUTS", programs, rows, size)
            return words.view(rows.leaves.dtype)[:count].reshape(-1, rows.size).copy()

    def normal_equations(
        self, sums: PackedSums, chosen: NDArray[np.intp], rows: Rows
    ) -> NormalEquations:
        starts, terms = block_starts(sums, chosen), staging.term_rows(sums, chosen)
        structs = np.empty(3 * len(chosen) + 2 * len(terms), np.int64)
        staging.stage_sums(sums, chosen, terms, starts, structs)
        (chunks, per_chunk), tile_bytes = self._chunks(rows), self._tile_bytes_for(rows)
        tiles = tile_count(rows, tile_bytes)
        groups = _groups_of_sums(sums, chosen, terms, starts, tiles)
        with self._workspace() as workspace:
            results = workspace.results.reserve(int(starts[-1]))
            sizes = [int(starts[stop] - starts[first]) for first, stop in groups]
            parts = workspace.scratch.reserve(chunks * max(sizes, default=0))
            cases = self._rows_on_device(workspace, rows)
            (*code, heads), _, opcodes = workspace.upload(sums.terms, terms, rows, structs)
            loss = rows.loss, rows.parameter
            variant = Variant(
                rows.leaves.dtype.name, "NORMAL_EQUATIONS", opcodes, *loss, tile_bytes
            )
            for (first, stop), size in zip(groups, sizes, strict=True):
                count, own = stop - first, (heads[3 * first :], heads[3 * len(chosen) :])
                place, shape = (np.uint64(starts[first]), size, count), (len(rows.leaves), tiles)
                arguments = *code, *cases, parts, *own, np.float64(rows.tiny), *place, *shape
                self._launch(variant, "evaluate", count, chunks, *arguments, per_chunk)
                self._launch(
                    variant, "merge_chunks", count, 1, parts, results, *own, *place, chunks
                )
            values = workspace.results.download(int(starts[-1])).view(np.float64).copy()
        return NormalEquations(values, starts)

    def vote(self, vote: Vote, cases: Cases) -> VoteSums:
        count, words = len(vote.terms.lengths), cases.words
        ones, others = np.tril_indices(count) if vote.is_paired else [np.arange(count)] * 2
        pairs, variant = len(ones), Variant("uint64", "VOTES", 0)
        per_chunk = -(-words // (AMPLE_WARPS // (pairs + 1) + 1) // LANES) * LANES
        chunks, extras = -(-words // per_chunk), (vote.weights.view(np.int64), ones | others << 32)
        with self._workspace() as workspace:
            losses = workspace.results.reserve(size := words + 2 * chunks * pairs)
            slopes = workspace.scratch.reserve((64 + count) * words)
            bits = slopes[64 * words :]
            rows = self._on_device(workspace, vote.rows, lambda: vote.rows.view(np.int64))
            weights, listed = self._on_bits(workspace, "VOTES", vote.terms, cases, bits, *extras)
            scoring = bits, weights, rows, slopes, losses, len(vote.weights), words
            self._launch(variant, "score_rows", words, 1, *scoring)
            for first in range(0, pairs, step := MOST_STEPS_ON_PAIRS // words + 1):
                some, totals = min(step, pairs - first), losses[words + 2 * first :]
                summing = bits, listed[first:], slopes, totals, some, pairs, words, per_chunk
                self._launch(variant, "sum_pairs", some, chunks, *summing)
            found = workspace.results.download(size).view(np.float64)
            nll = found[:words].sum()
            curvatures, pulls = found[words:].reshape(chunks, -1, 2).sum(0).T
        if vote.is_paired:
            hessian = np.empty((count, count))
            hessian[ones, others] = hessian[others, ones] = curvatures
            return VoteSums(float(nll), pulls[ones == others], hessian)
        return VoteSums(float(nll), pulls, curvatures)

    @contextmanager
    def _workspace(self) -> Iterator[Workspace]:
        """Select the device and a free stream, and raise CUDA's errors as MemoryError or NoGpu."""
        try:
            device = cupy.cuda.Device(self.device)
            if not cupy.cuda.driver.ctxGetCurrent():
                device.use()  # or leaving the block would select device 0, and make a context there
            with device:
                try:
                    workspace = self._idle.pop()
                except IndexError:
                    workspace = Workspace(self._least_words)
                with workspace.stream:
                    try:
                        yield workspace
                    except BaseException:
                        workspace.stream.synchronize()  # its buffers are about to be freed
                        raise
                workspace.in_use.clear()
                self._idle.append(workspace)
        except (cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError) as failure:
            if failure.status == OUT_OF_MEMORY:
                raise MemoryError(failure) from failure  # as CuPy's own error for its pool is
            raise NoGpu.from_cupy(self.hardware, failure) from failure

    def _tile_bytes_for(self, rows: Rows) -> int:
        """Give a small table a narrow tile, so that fewer of a warp's values are padding."""
        is_narrow = rows.size * rows.leaves.itemsize <= NARROW_TILE_BYTES
        return self._tile_bytes or (NARROW_TILE_BYTES if is_narrow else TILE_BYTES)

    def _chunks(self, rows: Rows) -> tuple[int, int]:
        """Return how many warps share the rows, and how many tiles each takes."""
        tiles = tile_count(rows, self._tile_bytes_for(rows))
        per_chunk = min(-(-tiles // AMPLE_CHUNKS), MOST_TILES_PER_CHUNK)
        per_chunk = max(per_chunk, -(-tiles // MOST_TILES_PER_LAUNCH))
        return -(-tiles // per_chunk), per_chunk

    def _on_bits(
        self,
        workspace: Workspace,
        result: str,
        programs: Programs,
        cases: AnyCases,
        outputs: Any = None,
        *extras: Staged,
    ) -> list[Any]:
        """Launch the programs, to count or to write `outputs`. Returns the uploaded `extras`."""
        count, width, leaf_count = len(programs.lengths), TILE_BYTES // 8, len(cases.leaves)
        first_tile, skipped = divmod(cases.first, width)
        tiles = -(-(skipped + cases.words) // width)
        leaves = self._on_device(
            workspace, cases.leaves, lambda: staging.tiled_bits(cases.leaves, width)
        )
        leaves = answers = leaves[first_tile * leaf_count * width :]
        if outputs is None and isinstance(cases, Cases):
            answers = self._on_device(workspace, cases, lambda: staging.tiled_answers(cases, width))
        elif outputs is None:  # a window's answers serve one call
            extras = (staging.tiled_answers(cases, width),)
        (structs, entries, *uploaded), words, _ = workspace.upload(
            programs, np.arange(count), cases, *extras
        )
        if outputs is None:
            answers, outputs = next(iter(uploaded), answers), workspace.programs.device
        arrays = structs, entries, leaves, answers, outputs
        shape = count, leaf_count, len(cases.targets), skipped, cases.words
        step = min(MOST_TILES_PER_LAUNCH, MOST_STEPS_ON_BITS // (words + 1) + 1)
        for first in range(0, tiles, step):
            variant, depth = Variant("uint64", result, 0), min(step, tiles - first)
            self._launch(variant, "evaluate", count, depth, *arrays, *shape, first)
        return uploaded

    def _on_numbers(
        self, workspace: Workspace, result: str, programs: Programs, rows: Rows, size: int
    ) -> Staged:
        count, tile_bytes = len(programs.lengths), self._tile_bytes_for(rows)
        (chunks, per_chunk), results = self._chunks(rows), workspace.results.reserve(size)
        cases = self._rows_on_device(workspace, rows)
        code, words, opcodes = workspace.upload(programs, np.arange(count), rows)
        loss = (rows.loss, rows.parameter) if result == "LOSSES" else (0, 0.0)
        variant = Variant(rows.leaves.dtype.name, result, opcodes, *loss, tile_bytes)
        shape = count, len(rows.leaves), tile_count(rows, tile_bytes), rows.size, per_chunk
        for first in range(0, chunks, step := MOST_STEPS_ON_NUMBERS // (words * per_chunk + 1) + 1):
            depth = min(step, chunks - first)
            self._launch(variant, "evaluate", count, depth, *code, *cases, results, *shape, first)
        return workspace.results.download(size)

    def _rows_on_device(self, workspace: Workspace, rows: Rows) -> tuple[Any, Any]:
        """Return the device's tiles of leaves, and its weights and targets."""
        tile_bytes = self._tile_bytes_for(rows)
        array = self._on_device(workspace, rows, lambda: staging.tiled_numbers(rows, tile_bytes))
        return array, array[tile_count(rows, tile_bytes) * len(rows.leaves) * tile_bytes // 8 :]

    def _on_device(self, workspace: Workspace, owner: object, staged: Callable[[], Staged]) -> Any:
        """Return the device's copy of something that never changes, uploading it if need be."""
        with self._lock:
            if id(owner) not in self._kept:
                if len(self._kept) == KEPT_ARRAYS:
                    self._kept.popitem(last=False)
                array = cupy.empty(len(words := staged()), np.int64)
                array.set(words)
                workspace.stream.synchronize()  # other streams will read it
                self._kept[id(owner)] = owner, array
            self._kept.move_to_end(id(owner))
            workspace.in_use.append(array := self._kept[id(owner)][1])
        return array

    def _launch(self, variant: Variant, name: str, warps: int, depth: int, *arguments: Any) -> None:
        """Launch `warps` by `depth` warps. A Python integer is passed as `unsigned`."""
        if warps:
            grid, block = (-(-warps // WARPS_PER_BLOCK), depth), (WARPS_PER_BLOCK * LANES,)
            typed = tuple(np.uint32(x) if isinstance(x, int) else x for x in arguments)
            self._kernel(variant)[name](grid, block, typed)

    def _kernel(self, variant: Variant) -> dict[str, Any]:
        """Return a variant's functions by name, compiled and tested."""
        variant = variant.rounded_up()
        if variant not in self._kernels:
            with compiling(), self._lock:
                self._kernels[variant] = self._kernels.get(variant) or self._tested(variant)
        return self._kernels[variant]

    def _tested(self, variant: Variant) -> dict[str, Any]:
        """Compile a variant. Its test gets a backend of its own, as ours is within a call."""
        functions = {
            name: cupy.RawKernel(kernel_source(variant), name) for name in variant.functions
        }
        try:
            for function in functions.values():
                function.compile()
        except (cupy.cuda.compiler.CompileException, OSError) as failure:
            raise NoGpu.from_cupy(self.hardware, failure) from failure
        tester = CudaBackend(self.device, self.hardware, least_words=1)
        tester._kernels[variant], tester._tile_bytes = functions, variant.tile_bytes
        if not passes_self_test(tester, variant):
            raise NoGpu(
                f"{self.hardware} failed a self-test: its kernel for {variant.result.lower()} "
                f"in {variant.dtype} disagrees with the CPU"
            )
        return functions


def _groups_of_sums(
    sums: PackedSums, chosen: NDArray[np.intp], terms: NDArray[np.intp], starts: Staged, tiles: int
) -> list[tuple[int, int]]:
    """Divide the sums among launches. A term is run once more for each of its free constants."""
    entries = sums.terms.lengths[terms] * (1 + sums.free.ravel()[terms].astype(np.int64))
    owners = np.arange(len(chosen)).repeat(sums.counts[chosen])
    steps = (starts[1:] + np.bincount(owners, entries, len(chosen)).cumsum()) * tiles
    launches = steps.max(initial=0) // MOST_STEPS_ON_NUMBERS + 1
    groups = steps * launches // (steps.max(initial=0) + 1)
    firsts = np.unique(groups, return_index=True)[1].tolist()
    return list(zip(firsts, [*firsts[1:], len(chosen)], strict=False))
