"""The packed form that every backend runs: one entry per function node, in postfix order.

A row is one program with one output, and names its target. Constants are fitted in weighted sums of
such programs.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.errors import InputError
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.intrinsics import prefetch
from gpu_gp.primitives import GATES, OPERATIONS, opcode_mask
from gpu_gp.programs.tokens import FIRST_LEAF, padded_width

# An entry is four 16-bit fields, lowest first: opcode | destination << 8, then operands a, b, c.
# A destination is a slot. An operand is a slot, a leaf's token, or FIRST_CONSTANT plus an index
# into the row's constants. Unused operands repeat the last.
# Slot 0 is the running value, which only the very next entry may read.
RUNNING = 0
SLOTS = 32
DESTINATION, A, B, C = 8, 16, 32, 48  # where each field starts
FIRST_CONSTANT = MOST_CONSTANTS = 2**15
NUMERIC_OPCODES = 2 ** len(OPERATIONS) - 1  # as bit masks
BOOLEAN_OPCODES = opcode_mask("copy", *GATES)

_EACH = 1 | 1 << 16 | 1 << 32  # repeats a number for each operand
_BAD_HEAD = 0xC0 | (0x100 - SLOTS) << DESTINATION

Entries = NDArray[np.int64]  # one program; its last entry leaves the result as the running value


class Programs(NamedTuple):
    entries: NDArray[np.int64]  # (programs, at least the longest), padded
    lengths: NDArray[np.int32]  # (programs,); a row of length 0 is skipped, and scores 0
    targets: NDArray[np.int32]  # (programs,): the output that each is scored against
    constants: NDArray[np.float64]  # (programs, at least the most); Boolean programs have 0

    def part(self, rows: slice) -> "Programs":
        """Return a view of some rows."""
        return Programs._make(each[rows] for each in self)

    def only(self, rows: NDArray[np.intp]) -> "Programs":
        """Return a copy of these rows, in this order."""
        lengths = self.lengths[rows]
        entries = np.ascontiguousarray(self.entries[rows, : lengths.max(initial=1)])
        return Programs(entries, lengths, self.targets[rows], self.constants[rows])


def empty_programs(count: int, longest: int, constants: int = 0) -> Programs:
    entries = np.empty((count, padded_width(4 * longest) // 4), np.int64)
    lengths, targets = np.zeros(count, np.int32), np.zeros(count, np.int32)
    return Programs(entries, lengths, targets, np.empty((count, constants)))


def unpack(entry: int) -> tuple[int, int, int, int, int]:
    """Opcode, destination and the three operands."""
    return (
        entry & 0xFF,
        entry >> DESTINATION & 0xFF,
        entry >> A & 0xFFFF,
        entry >> B & 0xFFFF,
        entry >> C & 0xFFFF,
    )


def checked(programs: Programs, leaves: int, outputs: int, is_numeric: bool) -> Programs:
    """A user's programs, as the arrays that backends expect."""
    kinds = np.int64, np.int32, np.int32, np.float64
    pairs = zip(programs, kinds, strict=True)
    programs = Programs(*(np.require(array, kind, ["C", "W"]) for array, kind in pairs))
    entries, lengths, targets, constants = programs
    is_aligned = entries.shape[:1] == constants.shape[:1] == lengths.shape == targets.shape
    if entries.ndim != 2 or constants.ndim != 2 or not is_aligned:
        raise InputError("packed programs need a length, a target and constants for each row")
    if not lengths.all():
        raise InputError(f"packed program {lengths.argmin()} is empty")
    if is_numeric != bool(constants.shape[1]):
        raise InputError("these programs were packed for another kind of problem; pack them again")
    refuse_row(_first_out_of_bounds(programs, Bounds.of(programs, leaves, outputs)))
    return programs


class Bounds(NamedTuple):
    """What would make a backend read or write outside its buffers.

    Adding `leaves` or `constants` to an entry sets the top bit of each operand past the end.
    """

    opcodes: int
    leaves: int
    constants: int
    outputs: int

    @classmethod
    def of(cls, programs: Programs, leaves: int, outputs: int) -> "Bounds":
        constants = min(programs.constants.shape[1], MOST_CONSTANTS)
        opcodes = NUMERIC_OPCODES if constants else BOOLEAN_OPCODES
        leaves, constants = (_EACH * (FIRST_CONSTANT - x) for x in (FIRST_LEAF + leaves, constants))
        return cls(opcodes, leaves, constants, outputs)


def refuse_row(row: int) -> None:
    if row >= 0:
        raise InputError(f"packed program {row} does not fit this problem; pack it again")


@compiled
def _first_out_of_bounds(programs: Programs, bounds: Bounds) -> int:
    for row in range(len(programs.lengths)):
        if survey(programs, row, bounds)[0] < 0:
            return row
    return -1


@inlined
def survey(programs: Programs, row: int, bounds: Bounds) -> tuple[int, int]:
    """A bit for each opcode in a row, or -1 if it is out of bounds; and constants enough for it.

    All three operands are tested at once, with no branch.
    """
    length, entries = programs.lengths[row], programs.entries[row]
    if not (0 <= length <= len(entries) and 0 <= programs.targets[row] < bounds.outputs):
        return -1, 0
    prefetch(programs.entries[min(row + 2, len(programs.lengths) - 1)], False)
    strays = opcodes = heads = indices = 0
    for at in range(np.uintp(length)):
        entry = entries[at]
        operands = entry >> A
        low = operands & _EACH * (FIRST_CONSTANT - 1)
        past_slots = low + _EACH * (FIRST_CONSTANT - SLOTS)
        in_gap = past_slots & ~(low + _EACH * (FIRST_CONSTANT - FIRST_LEAF))
        strays |= (low + bounds.leaves | in_gap) & ~operands | low + bounds.constants & operands
        tops = operands & _EACH * FIRST_CONSTANT
        indices |= low & tops - (tops >> 15)
        heads |= entry
        opcodes |= 1 << (entry & 63)
    if strays & _EACH * FIRST_CONSTANT or heads & _BAD_HEAD or opcodes & ~bounds.opcodes:
        return -1, 0
    highest = (indices | indices >> 16 | indices >> 32) & 0xFFFF
    return opcodes, min(highest + 1, programs.constants.shape[1])


MOST_COLUMNS = 48
# A constant's relative change for a slope, by the bytes in a number.
DIFFERENCE_STEPS = {4: 2.0**-11, 8: 2.0**-24}
LEAST_PERTURBED = 1e-300


class PackedSums(NamedTuple):
    """Sum s is `weights[s, 0]`, plus each term j times `weights[s, j + 1]`.

    Its columns are 1; then for each term its output and, for each of its free constants, the
    change in that output when the constant is perturbed; then the loss's residual.
    """

    terms: Programs  # term j of sum s is row s * stride + j
    free: NDArray[np.int32]  # (sums, stride): how many of a term's first constants are fitted
    counts: NDArray[np.int32]  # (sums,): terms
    columns: NDArray[np.int32]  # (sums,): at most MOST_COLUMNS
    weights: NDArray[np.float64]  # (sums, stride + 1)

    def frozen(self) -> "PackedSums":
        """Return the same sums with only their weights to fit."""
        return self._replace(free=np.zeros_like(self.free), columns=self.counts + 2)


class NormalEquations(NamedTuple):
    """For each of some sums, a block of n rows and n + 1 columns, where n is its `columns`.

    The lower triangle holds the products of its columns, weighted as the loss says and summed over
    the rows. Terms and slopes are first shifted by their value on some row, which keeps the sums
    accurate. The last column holds those shifts, below the loss.
    """

    values: NDArray[np.float64]
    starts: NDArray[np.int64]  # (chosen sums + 1,)


def block_starts(sums: PackedSums, chosen: NDArray[np.intp]) -> NDArray[np.int64]:
    columns, starts = sums.columns[chosen], np.zeros(len(chosen) + 1, np.int64)
    np.cumsum(columns * (columns + 1), out=starts[1:])
    return starts


@inlined
def difference_step_of(constant: float, difference_step: float) -> float:
    return difference_step * (abs(constant) if abs(constant) > LEAST_PERTURBED else 1.0)
