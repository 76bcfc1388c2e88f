"""The packed form that every backend runs: one entry per function node, in postfix order."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.errors import InputError
from gpu_gp.native.compiler import compiled
from gpu_gp.primitives import OPERATIONS
from gpu_gp.programs.tokens import FIRST_LEAF, padded_width

# An entry is four 16-bit fields, lowest first: opcode | destination << 8, then operands a, b, c.
# A destination is a slot. An operand is a slot or a leaf's token; unused operands repeat the last.
# Slot 0 is the running value, which only the very next entry may read.
RUNNING = 0
SLOTS = 32
DESTINATION, A, B, C = 8, 16, 32, 48  # where each field starts
OPCODE_COUNT = len(OPERATIONS)

Entries = NDArray[np.int64]  # one program; its last entry leaves the result as the running value


class Programs(NamedTuple):
    entries: NDArray[np.int64]  # (programs, at least the longest), padded
    lengths: NDArray[np.int32]  # (programs,); a row of length 0 is skipped, and scores 0
    targets: NDArray[np.int32]  # (programs,): the output that each is scored against

    def only(self, rows: NDArray[np.intp]) -> "Programs":
        """These rows, in this order."""
        lengths = self.lengths[rows]
        entries = np.ascontiguousarray(self.entries[rows, : lengths.max(initial=1)])
        return Programs(entries, lengths, self.targets[rows])


def empty_programs(count: int, longest: int) -> Programs:
    entries = np.empty((count, padded_width(4 * longest) // 4), np.int64)
    return Programs(entries, np.zeros(count, np.int32), np.zeros(count, np.int32))


def unpack(entry: int) -> tuple[int, int, int, int, int]:
    """Opcode, destination and the three operands."""
    return (
        entry & 0xFF,
        entry >> DESTINATION & 0xFF,
        entry >> A & 0xFFFF,
        entry >> B & 0xFFFF,
        entry >> C & 0xFFFF,
    )


def checked(programs: Programs, leaves: int, outputs: int) -> Programs:
    """A user's programs, as the arrays that backends expect."""
    entries, lengths, targets = (
        np.require(array, kind, ["C", "W"])
        for array, kind in zip(programs, (np.int64, np.int32, np.int32), strict=True)
    )
    if entries.ndim != 2 or not entries.shape[:1] == lengths.shape == targets.shape:
        raise InputError("packed programs need one length and one target for each row of entries")
    if not lengths.all():
        raise InputError(f"packed program {lengths.argmin()} is empty")
    programs = Programs(entries, lengths, targets)
    check_bounds(programs, leaves, outputs)
    return programs


def check_bounds(programs: Programs, leaves: int, outputs: int) -> None:
    """Refuse what would make a backend read or write outside its buffers."""
    if (row := _first_out_of_bounds(programs, FIRST_LEAF + leaves, outputs)) >= 0:
        raise InputError(f"packed program {row} does not fit this problem; pack it again")


@compiled
def _first_out_of_bounds(programs: Programs, operands: int, outputs: int) -> int:
    for row in range(len(programs.lengths)):
        length = programs.lengths[row]
        if not (0 <= length <= programs.entries.shape[1] and 0 <= programs.targets[row] < outputs):
            return row
        bad = False
        for at in range(length):
            entry = programs.entries[row, at]
            bad |= (entry & 0xFF >= OPCODE_COUNT) | (entry >> DESTINATION & 0xFF >= SLOTS)
            for field in (A, B, C):
                operand = entry >> field & 0xFFFF
                bad |= (operand >= operands) | ((operand >= SLOTS) & (operand < FIRST_LEAF))
        if bad:
            return row
    return -1
