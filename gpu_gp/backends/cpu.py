"""The `cpu` backend: threads run the programs over tiles of cases that fit the L1 cache."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends import cpu_equations as cpu_normal_equations
from gpu_gp.backends import cpu_numeric
from gpu_gp.backends.base import halves
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.intrinsics import (
    VECTOR_WORDS,
    aligned,
    count_ones,
    load,
    move,
    prefetch,
    repeat,
    store,
)
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.primitives import OPERATIONS, Operation
from gpu_gp.problems.cases import Cases, Words
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.packed import (
    DESTINATION,
    RUNNING,
    A,
    B,
    C,
    Entries,
    NormalEquations,
    PackedSums,
    Programs,
)
from gpu_gp.programs.tokens import FIRST_LEAF

L1_WORDS = 4096
BUSY_ROWS = 8  # besides the leaves: the slots that most programs use, the target and its care
TICKETS_PER_THREAD = 16
NANOSECONDS_PER_VECTOR = 5


def _selection_masks(operation: Operation) -> list[int]:
    """Return the masks by which any gate is computed with no dispatch on its opcode.

    A gate is `(b & m0 ^ m1 ^ c & (b & m4 ^ m5)) if a else (c & m2 ^ m3 ^ b & (c & m6 ^ m7))`. Most
    need only the first four masks, and the ninth says whether this one needs the others. A gate of
    fewer operands has its last one repeated.
    """
    if operation.bitwise is None:
        return [0] * 9
    usual, further = [], []
    for a in (1, 0):

        def output(near: int, far: int, a: int = a) -> int:
            operands = (a, near, far) if a else (a, far, near)
            return -operation.truth_table[
                operands if operation.arity == 3 else (a, near)[: operation.arity]
            ]

        usual += [output(0, 0) ^ output(1, 0), output(0, 0)]
        far = output(0, 0) ^ output(0, 1)
        further += [far ^ output(1, 0) ^ output(1, 1), far]
    return [*usual, *further, any(further)]


_MASKS = np.array([_selection_masks(operation) for operation in OPERATIONS]).view(np.uint64)


class CpuBackend:
    name = "cpu"

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.hardware = f"{threads} thread{'s' * (threads > 1)}"

    def errors(self, programs: Programs, cases: Cases) -> NDArray[np.int64]:
        return self._evaluate(programs, cases, np.empty((0, 0), np.uint64))

    def matches(self, programs: Programs, cases: Cases) -> NDArray[np.int64]:
        return halves(self._evaluate(programs, cases, np.empty((0, 0), np.uint64), True))

    def outputs(self, programs: Programs, cases: Cases) -> Words:
        outputs = np.empty((len(programs.lengths), cases.words), np.uint64)
        self._evaluate(programs, cases, outputs)
        return outputs

    def losses(self, programs: Programs, rows: Rows) -> Numbers:
        return cpu_numeric.losses(programs, rows, self.threads)

    def values(self, programs: Programs, rows: Rows) -> NDArray[Any]:
        return cpu_numeric.values(programs, rows, self.threads)

    def normal_equations(
        self, sums: PackedSums, chosen: NDArray[np.intp], rows: Rows
    ) -> NormalEquations:
        return cpu_normal_equations.normal_equations(sums, chosen, rows, self.threads)

    def _evaluate(
        self, programs: Programs, cases: Cases, outputs: Words, counts_matches: bool = False
    ) -> NDArray[np.int64]:
        count, vectors = len(programs.lengths), -(-cases.words // VECTOR_WORDS)
        fitting = L1_WORDS // (len(cases.leaves) + BUSY_ROWS) // VECTOR_WORDS
        width = VECTOR_WORDS * max(1, min(vectors, fitting, 4))
        tiles = -(-cases.words // width)
        blocks = -(-self.threads * TICKETS_PER_THREAD // tiles)
        block = max(1, -(-count // blocks))
        tile_rows = FIRST_LEAF + len(cases.leaves) + 2 * len(cases.targets)
        totals: list[NDArray[np.int64]] = []

        def job(tickets: Tickets) -> None:
            totals.append(counts := np.zeros(count, np.int64))
            tile = aligned((tile_rows * width,), np.uint64)
            _evaluate(tickets, programs, cases, block, tile, width, counts, counts_matches, outputs)

        share(job, self.threads, int(programs.lengths.sum()) * vectors * NANOSECONDS_PER_VECTOR)
        return sum(totals[1:], totals[0])


@compiled
def _evaluate(
    tickets: Tickets,
    programs: Programs,
    cases: Cases,
    block: int,
    tile: Words,
    width: int,
    counts: NDArray[np.int64],
    counts_matches: bool,
    outputs: Words,
) -> None:
    """A ticket is `block` programs on one tile: a row of `width` words for every operand."""
    count, words = len(programs.lengths), cases.leaves.shape[1]
    blocks, loaded = -(-count // block), -1
    targets = (FIRST_LEAF + len(cases.leaves)) * width
    care = targets + len(cases.targets) * width
    for ticket in claimed(tickets, blocks * -(-words // width), 1):
        first_word, first_row = ticket // blocks * width, ticket % blocks * block
        if first_word != loaded:
            loaded = first_word
            _load(tile[FIRST_LEAF * width :], width, cases.leaves, first_word)
            _load(tile[targets:], width, cases.targets, first_word)
            _load(tile[care:], width, cases.care, first_word)
        for row in range(first_row, min(first_row + block, count)):
            prefetch(programs.entries[min(row + 4, count - 1)], False)
            if programs.lengths[row] == 0:
                continue
            _run(programs.entries[row, : programs.lengths[row]], tile, width)
            if len(outputs):
                move(outputs[row], first_word, tile, RUNNING, min(width, words - first_word))
                continue
            target = programs.targets[row] * width
            for at in range(0, width, VECTOR_WORDS):
                answer, wanted = load(tile, RUNNING + at), load(tile, targets + target + at)
                wrong = (answer ^ wanted) & load(tile, care + target + at)
                if counts_matches:
                    right = answer & wanted & load(tile, care + target + at)
                    counts[row] += count_ones(wrong & answer) + (count_ones(right) << 32)
                else:
                    counts[row] += count_ones(wrong)


@inlined
def _load(tile: Words, width: int, columns: Words, first_word: int) -> None:
    present = min(width, columns.shape[1] - first_word)
    for column in range(len(columns)):
        move(tile, column * width, columns[column], first_word, present)
        for at in range(column * width + present, (column + 1) * width):
            tile[at] = 0


@inlined
def _run(entries: Entries, tile: Words, width: int) -> None:
    following = entries[0]
    for index in range(len(entries)):
        entry, following = following, entries[np.uintp(min(index + 1, len(entries) - 1))]
        masks = _MASKS[entry & 0xFF]
        m0, m1, m2, m3 = repeat(masks[0]), repeat(masks[1]), repeat(masks[2]), repeat(masks[3])
        a, b = (entry >> A & 0xFFFF) * width, (entry >> B & 0xFFFF) * width
        c, destination = (entry >> C & 0xFFFF) * width, (entry >> DESTINATION & 0xFF) * width
        at = 0
        while at < width:
            yes, no = load(tile, b + at) & m0 ^ m1, load(tile, c + at) & m2 ^ m3
            if masks[8]:
                near, far = load(tile, b + at), load(tile, c + at)
                yes = yes ^ far & (near & repeat(masks[4]) ^ repeat(masks[5]))
                no = no ^ near & (far & repeat(masks[6]) ^ repeat(masks[7]))
            store(tile, destination + at, no ^ (load(tile, a + at) & (yes ^ no)))
            at += VECTOR_WORDS
