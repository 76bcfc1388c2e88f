"""The first generation: half full and half grown trees, over a range of depths."""

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.tree.grammar import SPARE, Grammar, Stack, grow
from gpu_gp.methods.tree.settings import TreeSettings
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.intrinsics import move
from gpu_gp.native.streams import Stream, draw_key, mix, new_stream, restart
from gpu_gp.programs.tokens import Tokens, Trees, empty_trees

REDRAWS = 100


def half_and_half(
    grammar: Grammar, settings: TreeSettings, count: int, rng: np.random.Generator
) -> Trees:
    deepest = min(settings.max_initial_depth, settings.max_depth)
    shallowest = min(settings.min_initial_depth, deepest)
    longest = grammar.largest_tree(deepest)
    trees = empty_trees(count, longest)
    seen = np.zeros(2 << count.bit_length(), np.uint64)
    scratch = new_stream(), np.empty(longest, np.uint16), np.empty(longest + SPARE, np.int32)
    is_ramped = settings.initial_trees == "ramped"
    kinds = 2 * (deepest - shallowest + 1)
    kind = np.arange(count) % kinds if is_ramped else rng.integers(kinds, size=count)
    depths = shallowest + kind // 2
    full_depths = np.where(kind % 2, 1 if is_ramped else shallowest, depths)
    _fill(trees, draw_key(rng), grammar, full_depths, depths, REDRAWS * is_ramped, seen, *scratch)
    return trees


@compiled
def _fill(
    trees: Trees,
    key: int,
    grammar: Grammar,
    full_depths: NDArray[np.int64],
    depths: NDArray[np.int64],
    redraws: int,
    seen: NDArray[np.uint64],
    stream: Stream,
    room: Tokens,
    stack: Stack,
) -> None:
    for row in range(len(trees.sizes)):
        restart(stream, key, row)
        for _ in range(1 + redraws):
            tree = room[: grow(stream, grammar, full_depths[row], depths[row], room, stack)]
            if _add(seen, tree):
                break
        move(trees.tokens[row], 0, tree, 0, len(tree))
        trees.sizes[row] = len(tree)


@inlined
def _add(seen: NDArray[np.uint64], tree: Tokens) -> bool:
    """Put a tree's hash into an open-addressed set; false if it was there."""
    digest = np.uint64(1)
    for token in tree:
        digest = (digest + token) * np.uint64(0x100000001B3)
    digest = mix(digest)
    at = np.intp(digest) & len(seen) - 1
    while seen[at] and seen[at] != digest:
        at = at + 1 & len(seen) - 1
    is_new: bool = seen[at] == 0
    seen[at] = digest
    return is_new
