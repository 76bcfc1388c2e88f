"""The `cpu` backend on bits: threads run the programs over tiles of cases that fit the cache."""

import numpy as np
from numpy.typing import NDArray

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
    total,
)
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.primitives import OPERATIONS, Operation
from gpu_gp.problems.cases import AnyCases, Bits, Window, Words
from gpu_gp.programs.packed import DESTINATION, RUNNING, A, B, C, Entries, Programs
from gpu_gp.programs.tokens import FIRST_LEAF

L1_WORDS, L2_WORDS = 2**12, 2**16
BUSY_ROWS = 8  # besides the leaves: the slots that most programs use, the target and its care
SHORT = 8  # entries; such programs gain more from a wide tile than they lose by leaving L1
LEAVES_AHEAD = 4  # to fetch while one is copied
TICKETS_PER_THREAD = 32
NANOSECONDS_PER_VECTOR = 5
NO_OUTPUTS = np.empty((0, 0), np.uint64)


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


def evaluate(
    programs: Programs,
    cases: AnyCases,
    threads: int,
    counts_matches: bool = False,
    outputs: Words = NO_OUTPUTS,
) -> NDArray[np.int64]:
    """Fill `outputs` if it has rows. Else return each program's errors, or its two matches."""
    count, vectors = len(programs.lengths), -(-cases.words // VECTOR_WORDS)
    entries, window = int(programs.lengths.sum()), Window(*cases[:3], cases.first)
    cache = L2_WORDS if entries < SHORT * count else L1_WORDS
    fitting = cache // (len(cases.leaves) + BUSY_ROWS) // VECTOR_WORDS
    width = VECTOR_WORDS * max(1, min(vectors, fitting, 8))
    blocks = -(-threads * TICKETS_PER_THREAD // -(-cases.words // width))
    plan = programs, window, leaves_in_use(programs, len(cases.leaves)), max(1, -(-count // blocks))
    tile_rows = FIRST_LEAF + len(cases.leaves) + 2 * len(cases.targets)
    totals: list[NDArray[np.int64]] = []

    def job(tickets: Tickets) -> None:
        totals.append(counts := np.zeros(count, np.int64))
        tile = aligned((tile_rows * width,), np.uint64)
        _evaluate(tickets, *plan, tile, width, counts, counts_matches, outputs)

    share(job, threads, entries * vectors * NANOSECONDS_PER_VECTOR)
    return sum(totals[1:], totals[0])


def leaves_in_use(programs: Programs, leaves: int) -> Bits:
    """Return a mask that has at least the leaves that the programs read."""
    if len(programs.lengths) > 2 * leaves:
        return np.ones(leaves, np.bool_)
    is_used = np.zeros(FIRST_LEAF + leaves, np.bool_)
    _mark_operands(programs, is_used)
    return is_used[FIRST_LEAF:]


@compiled
def _mark_operands(programs: Programs, is_used: Bits) -> None:
    for row in range(len(programs.lengths)):
        for entry in programs.entries[row, : programs.lengths[row]]:
            for field in A, B, C:
                is_used[np.uintp(entry >> field & 0xFFFF)] = True


@compiled
def _evaluate(
    tickets: Tickets,
    programs: Programs,
    cases: Window,
    is_used: Bits,
    block: int,
    tile: Words,
    width: int,
    counts: NDArray[np.int64],
    counts_matches: bool,
    outputs: Words,
) -> None:
    """A ticket is `block` programs on one tile."""
    count, words, output_count = len(programs.lengths), cases.targets.shape[1], len(cases.targets)
    blocks, loaded, answers = -(-count // block), -1, (FIRST_LEAF + len(cases.leaves)) * width
    for ticket in claimed(tickets, blocks * -(-words // width), 1):
        first_word, first_row = ticket // blocks * width, ticket % blocks * block
        present = min(width, words - first_word)
        if first_word != loaded:
            loaded = first_word
            load_leaves(tile, width, cases.leaves, is_used, cases.first + first_word, present)
            for output in range(output_count):
                at = answers + 2 * output * width
                _load(tile[at:], width, cases.targets[output, first_word:], present)
                _load(tile[at + width :], width, cases.care[output, first_word:], present)
        for row in range(first_row, min(first_row + block, count)):
            prefetch(programs.entries[min(row + 4, count - 1)], False)
            if programs.lengths[row] == 0:
                continue
            run(programs.entries[row, : programs.lengths[row]], tile, width)
            if len(outputs):
                move(outputs[row], first_word, tile, RUNNING, present)
            else:
                target = answers + 2 * programs.targets[row] * width
                counts[row] += _count(tile, width, target, counts_matches)


@inlined
def _count(tile: Words, width: int, target: int, counts_matches: bool) -> int:
    """Count the running value's errors, or in each half of a word its matches of one class."""
    wrong = right = repeat(np.uint64(0))
    for at in range(0, width, VECTOR_WORDS):
        answer, wanted = load(tile, RUNNING + at), load(tile, target + at)
        care = load(tile, target + width + at)
        if counts_matches:
            care = care & answer
            right = right + count_ones(wanted & care)
        wrong = wrong + count_ones((answer ^ wanted) & care)
    return int(total(wrong) + (total(right) << 32) if counts_matches else total(wrong))


@inlined
def load_leaves(
    tile: Words, width: int, leaves: Words, is_used: Bits, first: int, present: int
) -> None:
    """Copy `present` words of the leaves in use to their rows of a tile."""
    for leaf in range(len(leaves)):
        ahead = min(leaf + LEAVES_AHEAD, len(leaves) - 1)
        for at in range(0, present * is_used[ahead], 16):
            prefetch(leaves[ahead, first + at :], False)
        if is_used[leaf]:
            _load(tile[(FIRST_LEAF + leaf) * width :], width, leaves[leaf, first:], present)


@inlined
def _load(row: Words, width: int, words: Words, present: int) -> None:
    move(row, 0, words, 0, present)
    for at in range(np.uintp(present), np.uintp(width)):
        row[at] = 0


@inlined
def run(entries: Entries, tile: Words, width: int) -> None:
    """Run a program on a tile, which has a row of `width` words for each operand."""
    following = entries[0]
    for index in range(len(entries)):
        entry, following = following, entries[np.uintp(min(index + 1, len(entries) - 1))]
        masks = _MASKS[entry & 0xFF]
        m0, m1, m2, m3 = repeat(masks[0]), repeat(masks[1]), repeat(masks[2]), repeat(masks[3])
        a, b = (entry >> A & 0xFFFF) * width, (entry >> B & 0xFFFF) * width
        c, destination = (entry >> C & 0xFFFF) * width, (entry >> DESTINATION & 0xFF) * width
        if masks[8]:
            _run_general(masks, tile, width, a, b, c, destination)
            continue
        at = 0
        while at < width:
            yes, no = load(tile, b + at) & m0 ^ m1, load(tile, c + at) & m2 ^ m3
            store(tile, destination + at, no ^ (load(tile, a + at) & (yes ^ no)))
            at += VECTOR_WORDS


@inlined
def _run_general(
    masks: Words, tile: Words, width: int, a: int, b: int, c: int, destination: int
) -> None:
    """Compute a gate that needs all eight masks. It would slow the others to share their loop."""
    for at in range(0, width, VECTOR_WORDS):
        near, far = load(tile, b + at), load(tile, c + at)
        yes = near & repeat(masks[0]) ^ repeat(masks[1])
        no = far & repeat(masks[2]) ^ repeat(masks[3])
        yes = yes ^ far & (near & repeat(masks[4]) ^ repeat(masks[5]))
        no = no ^ near & (far & repeat(masks[6]) ^ repeat(masks[7]))
        store(tile, destination + at, no ^ (load(tile, a + at) & (yes ^ no)))
