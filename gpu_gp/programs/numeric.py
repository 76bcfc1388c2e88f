"""Pack trees that hold numbers and users' own primitives."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.errors import InputError
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.primitives import COPY
from gpu_gp.programs.pack import pack
from gpu_gp.programs.packed import (
    DESTINATION,
    FIRST_CONSTANT,
    MOST_CONSTANTS,
    RUNNING,
    SLOTS,
    A,
    B,
    C,
    Entries,
    Programs,
    empty_programs,
)
from gpu_gp.programs.tokens import (
    FIRST_INPUT,
    FIRST_LEAF,
    FIRST_MACRO,
    FIRST_NUMBER,
    Tokens,
    Trees,
    empty_trees,
    stack_trees,
    to_number,
)
from gpu_gp.programs.vocabulary import Macro, Vocabulary

MOST_INLINED_ENTRIES = 4096


def pack_numeric(trees: Trees, vocabulary: Vocabulary, threads: int = 1) -> Programs:
    """Pack each tree as a row, whose constants start with the tree's numbers in order."""
    count, longest = len(trees.sizes), int(trees.sizes.max(initial=1))
    plain = Trees(empty_trees(count, longest).tokens, trees.sizes)
    constants = np.empty((count, longest))
    most = max(1, _lift_rows(trees, plain, constants))
    if most > MOST_CONSTANTS:
        raise InputError(f"a program can have at most {MOST_CONSTANTS:,} numbers")
    programs = pack(plain, threads)._replace(constants=constants[:, :most].copy())
    return expand_macros(programs, vocabulary)


@compiled
def _lift_rows(trees: Trees, plain: Trees, constants: NDArray[np.float64]) -> int:
    most = 0
    for row in range(len(trees.sizes)):
        tree = trees.tokens[row][: trees.sizes[row]]
        most = max(most, lift_numbers(tree, plain.tokens[row], constants[row]))
    return most


@inlined
def lift_numbers(tree: Tokens, plain: Tokens, constants: NDArray[np.float64]) -> int:
    """Copy a tree to `plain` with operands in place of its numbers, and return their count."""
    count = 0
    for at in range(np.uintp(len(tree))):
        plain[at] = tree[at]
        if tree[at] >= np.uint64(FIRST_NUMBER):
            plain[at], constants[count] = FIRST_CONSTANT + count, to_number(tree[at])
            count += 1
    return count


class _Bodies(NamedTuple):
    programs: Programs  # by token less FIRST_MACRO
    offsets: NDArray[np.int64]  # where each one's constants start among `constants`
    constants: NDArray[np.float64]
    only: int = -1  # or the one token that is expanded, for which each row has a body of its own


def inline(programs: Programs, token: int, bodies: Programs) -> Programs:
    """Expand a call to each row's own body. A row that grows too long or too deep is skipped."""
    width = int(programs.lengths.max(initial=1))
    is_call = (programs.entries[:, :width] & 0xFF == token) & (
        np.arange(width) < programs.lengths[:, None]
    )
    needed = programs.lengths + is_call.sum(axis=1) * bodies.lengths
    programs = programs._replace(lengths=programs.lengths * (needed <= MOST_INLINED_ENTRIES))
    expanded = empty_programs(len(needed), int(min(needed.max(initial=1), MOST_INLINED_ENTRIES)))
    expanded = expanded._replace(targets=programs.targets, constants=programs.constants)
    _expand(
        programs, _Bodies(bodies, np.zeros(len(needed), np.int64), np.empty(0), token), expanded
    )
    return expanded


def expand_macros(programs: Programs, vocabulary: Vocabulary) -> Programs:
    """Put each macro's entries in its place. Arguments wait in slots, so none runs twice."""
    if not vocabulary.macros:
        return programs
    bodies, (count, own) = _bodies(tuple(vocabulary.macro_of.items())), programs.constants.shape
    if own + len(bodies.constants) > MOST_CONSTANTS:
        raise InputError(f"a program can have at most {MOST_CONSTANTS:,} numbers")
    growth = int(bodies.programs.lengths.max()) + 1
    expanded = empty_programs(count, int(programs.lengths.max(initial=1)) * growth)._replace(
        targets=programs.targets,
        constants=np.hstack([programs.constants, np.tile(bodies.constants, (count, 1))]),
    )
    if _expand(programs, bodies, expanded) >= SLOTS:
        raise InputError("a program nests your own primitive among too many waiting values")
    return expanded


@lru_cache(16)
def _bodies(macros: tuple[tuple[int, Macro], ...]) -> _Bodies:
    rows = [dict(macros).get(token) for token in range(FIRST_MACRO, FIRST_LEAF)]
    trees = stack_trees([macro.body if macro else () for macro in rows], np.uint64)
    programs = pack_numeric(trees, Vocabulary(()))
    counts = [np.count_nonzero(trees.row(row) >= FIRST_NUMBER) for row in range(len(rows))]
    parts = [row[:count] for row, count in zip(programs.constants, counts, strict=True)]
    return _Bodies(programs, np.cumsum([0, *counts]), np.concatenate(parts))


@compiled
def _expand(programs: Programs, bodies: _Bodies, expanded: Programs) -> int:
    """Write the programs with their macros expanded, and return the highest slot used."""
    highest = 0
    for row in range(len(programs.lengths)):
        entries, into = programs.entries[row, : programs.lengths[row]], expanded.entries[row]
        length, spare = 0, _highest_slot(entries) + 1
        for entry in entries:
            macro = (entry & 0xFF) - FIRST_MACRO
            if bodies.only >= 0:
                macro = row if entry & 0xFF == bodies.only else -1
            if macro < 0:
                into[length] = entry
                length += 1
                continue
            if RUNNING in (entry >> A & 0xFFFF, entry >> B & 0xFFFF, entry >> C & 0xFFFF):
                into[length] = COPY | spare << DESTINATION
                length += 1
            body = bodies.programs.entries[macro, : bodies.programs.lengths[macro]]
            first_constant = programs.constants.shape[1] + bodies.offsets[macro]
            for step in body:
                slot = step >> DESTINATION & 0xFF
                into[length] = step & 0xFF | (spare + slot if slot else RUNNING) << DESTINATION
                for field in (A, B, C):
                    operand = _moved(step >> field & 0xFFFF, entry, spare, first_constant)
                    into[length] |= operand << field
                length += 1
            into[length - 1] |= entry & 0xFF << DESTINATION
        slot = _highest_slot(into[:length])
        expanded.lengths[row], highest = length * (slot < SLOTS), max(highest, slot)
    return highest


@inlined
def _highest_slot(entries: Entries) -> int:
    highest = 0
    for entry in entries:
        highest = max(highest, entry >> DESTINATION & 0xFF)
    return highest


@inlined
def _moved(operand: int, call: int, spare: int, first_constant: int) -> int:
    """Translate an operand of a macro's body to the program that calls it."""
    if operand >= FIRST_CONSTANT:
        return operand + first_constant
    if operand >= FIRST_INPUT:
        argument = call >> A * (1 + operand - FIRST_INPUT) & 0xFFFF
        return spare if argument == RUNNING else argument
    return operand + spare if RUNNING < operand < FIRST_LEAF else operand
