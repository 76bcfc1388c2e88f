"""Repair a numeric tree after variation: give its new numbers values, and its nodes right types.

A function takes Booleans or numbers where its signature says so. An input of 0s and 1s is both.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.intrinsics import move
from gpu_gp.native.streams import Stream, below, draw_key, new_stream, restart, uniform
from gpu_gp.operators.grammar import NEW_NUMBER, SPARE, Grammar, Stack, random_primitive
from gpu_gp.operators.typed import type_fault
from gpu_gp.primitives import ADD, MUL, OPERATIONS
from gpu_gp.programs.tokens import (
    FIRST_INPUT,
    FIRST_LEAF,
    FIRST_NUMBER,
    Tokens,
    Trees,
    arity,
    subtree_start,
    to_token,
)
from gpu_gp.programs.tree import Tree, fold

ATTEMPTS = 32
NUMBER = -1  # as a wanted type; a Boolean is wanted by the `if` at that position
_GIVES_BOOLEAN = np.zeros(FIRST_LEAF + 1, np.bool_)
_GIVES_BOOLEAN[: len(OPERATIONS)] = [each.gives == "b" for each in OPERATIONS]
_BOOLEANS_TAKEN = np.zeros(FIRST_LEAF + 1, np.uint8)  # they come first among the operands
_BOOLEANS_TAKEN[: len(OPERATIONS)] = [each.takes.count("b") for each in OPERATIONS]


class Types(NamedTuple):
    is_needed: bool  # false if the grammar has numbers alone
    booleans: NDArray[np.uint16]  # the leaves that are Boolean

    @classmethod
    def of(cls, grammar: Grammar) -> "Types":
        tokens = grammar.primitives.tolist()
        is_needed = not grammar.has_own_types and any(_is_logic(token) for token in tokens)
        truths = [token for token in tokens if FIRST_LEAF <= token < FIRST_INPUT]
        return cls(is_needed, np.array([*truths, *grammar.flags], np.uint16))


def fault_in(tree: Tree, grammar: Grammar) -> str | None:
    """Say what is wrong with the primitives or the types of a user's tree, if anything."""
    known, faults = tree.vocabulary, []
    scaling = [ADD, MUL] if known.is_numeric else []
    used = {token for token in tree.tokens if token < FIRST_NUMBER}
    if foreign := used.difference(grammar.primitives.tolist(), scaling):
        return f"uses {known.spelling(min(foreign))!r}; add it to functions"

    if known.signatures:
        return type_fault(tree, known.signatures)

    def is_boolean(opcode: int, operands: Sequence[bool]) -> bool:
        if not all(operands[: _BOOLEANS_TAKEN[opcode]]):
            faults.append(f"gives {known.spelling(opcode)!r} a number where it takes a Boolean")
        return bool(_GIVES_BOOLEAN[opcode])

    if known.is_numeric:
        fold(tree.tokens, Types.of(grammar).booleans.tolist().__contains__, is_boolean)
    return next(iter(faults), None)


def _is_logic(token: int) -> bool:
    if token >= FIRST_LEAF:
        return token < FIRST_INPUT
    return bool(_GIVES_BOOLEAN[token] or _BOOLEANS_TAKEN[token])


def repair_trees(trees: Trees, grammar: Grammar, rng: np.random.Generator) -> None:
    """Repair every tree in place."""
    stack = np.empty(trees.tokens.shape[1] + SPARE, np.int32)
    _repair_rows(trees, grammar, Types.of(grammar), draw_key(rng), new_stream(), stack)


@compiled
def _repair_rows(
    trees: Trees, grammar: Grammar, types: Types, key: int, stream: Stream, stack: Stack
) -> None:
    for row in range(len(trees.sizes)):
        restart(stream, key, row)
        tokens, size = trees.tokens[row], trees.sizes[row]
        trees.sizes[row] = repair_tree(stream, grammar, types, tokens, size, stack)


@inlined
def repair_tree(
    stream: Stream, grammar: Grammar, types: Types, row: Tokens, size: int, stack: Stack
) -> int:
    """Repair `row[:size]` in place, and return its size, which can only fall."""
    while types.is_needed:
        unmet = _retype(stream, grammar, types, row[:size], stack)
        if unmet == NUMBER:
            break
        start, last = subtree_start(row, unmet), subtree_start(row, unmet - 1)
        move(row, start, row, last, unmet - last)  # its last operand takes its place
        move(row, start + unmet - last, row, unmet + 1, size - unmet - 1)
        size -= 1 + last - start
    for at in range(size):
        if row[at] == NEW_NUMBER:
            numbers, share = grammar.numbers, uniform(stream)
            between = numbers[0] + share * (numbers[-1] - numbers[0])
            row[at] = to_token(between if grammar.is_range else numbers[int(share * len(numbers))])
    return size


@inlined
def _retype(stream: Stream, grammar: Grammar, types: Types, tree: Tokens, wanted: Stack) -> int:
    """Swap nodes of the wrong type, from the root down. Return a function that cannot stay."""
    waiting, wanted[0] = 1, NUMBER
    for at in range(len(tree) - 1, -1, -1):
        waiting -= 1
        asker, token = wanted[waiting], int(np.intp(min(tree[at], np.uint64(FIRST_NUMBER))))
        count, attempts = arity(token), 0
        while arity(token) != count or not _suits(types, token, asker != NUMBER):
            attempts += 1
            if attempts > ATTEMPTS and (count or asker != NUMBER):
                return at if asker == NUMBER else int(asker)
            if count == 0 and asker != NUMBER and len(types.booleans):
                token = int(np.intp(types.booleans[below(stream, len(types.booleans))]))
            else:
                token = random_primitive(stream, grammar, 0, len(grammar.primitives))
            tree[at] = tree[at] if arity(token) != count else np.uint64(token)
        for operand in range(count):
            is_boolean = operand < _BOOLEANS_TAKEN[token]
            wanted[waiting + operand] = NUMBER if not is_boolean else max(at, asker)
        waiting += count
    return NUMBER


@inlined
def _suits(types: Types, token: int, is_boolean: bool) -> bool:
    if token < FIRST_LEAF:
        return bool(_GIVES_BOOLEAN[token]) == is_boolean
    if not is_boolean:
        return token >= FIRST_INPUT
    found = False
    for each in types.booleans:
        found |= each == token
    return found
