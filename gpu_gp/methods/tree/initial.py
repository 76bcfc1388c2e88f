"""The first generation: half full and half grown trees, over a range of depths."""

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.tree.settings import TreeSettings
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.intrinsics import move
from gpu_gp.native.streams import Stream, draw_key, mix, new_stream, restart
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.operators.grammar import SPARE, Grammar, Stack, grow
from gpu_gp.programs.tokens import Tokens, Trees, empty_trees

REDRAWS = 100
ROWS_PER_TICKET = 64
NANOSECONDS_PER_TREE = 250
Digests = NDArray[np.uint64]


def half_and_half(
    grammar: Grammar, settings: TreeSettings, count: int, rng: np.random.Generator, threads: int
) -> Trees:
    """All threads draw the trees. Then one goes through them in order, and redraws any repeat."""
    deepest = min(settings.max_initial_depth, settings.max_depth)
    shallowest = min(settings.min_initial_depth, deepest)
    longest, is_ramped = grammar.largest_tree(deepest), settings.initial_trees == "ramped"
    kinds = 2 * (deepest - shallowest + 1)
    kind = np.arange(count) % kinds if is_ramped else rng.integers(kinds, size=count)
    depths = shallowest + kind // 2
    full_depths = np.where(kind % 2, 1 if is_ramped else shallowest, depths)
    trees, digests = empty_trees(count, longest), np.empty(count, np.uint64)
    plan = trees, draw_key(rng), grammar, full_depths, depths, digests

    def job(tickets: Tickets, seen: Digests = digests[:0]) -> None:
        scratch = np.empty(longest, np.uint16), np.empty(longest + SPARE, np.int32)
        _fill(tickets, *plan, seen, new_stream(), *scratch)

    share(job, threads, count * NANOSECONDS_PER_TREE)
    if is_ramped:
        share(lambda tickets: job(tickets, np.zeros(2 << count.bit_length(), np.uint64)), 1, 0)
    return trees


@compiled
def _fill(
    tickets: Tickets,
    trees: Trees,
    key: int,
    grammar: Grammar,
    full_depths: NDArray[np.int64],
    depths: NDArray[np.int64],
    digests: Digests,
    seen: Digests,
    stream: Stream,
    buffer: Tokens,
    stack: Stack,
) -> None:
    """With no room in `seen`, each row's first draw."""
    for row in claimed(tickets, len(trees.sizes), ROWS_PER_TICKET):
        if len(seen) and _add(seen, digests[row]):
            continue
        restart(stream, key, row)
        for _ in range(1 + REDRAWS):
            tree = buffer[: grow(stream, grammar, full_depths[row], depths[row], buffer, stack)]
            digests[row] = _digest(tree)
            if not len(seen) or _add(seen, digests[row]):
                break
        move(trees.tokens[row], 0, tree, 0, len(tree))
        trees.sizes[row] = len(tree)


@inlined
def _digest(tree: Tokens) -> np.uint64:
    digest = np.uint64(1)
    for token in tree:
        digest = (digest + token) * np.uint64(0x100000001B3)
    return mix(digest)


@inlined
def _add(seen: Digests, digest: np.uint64) -> bool:
    """To an open-addressed set; false if it was there."""
    at = np.intp(digest) & len(seen) - 1
    while seen[at] and seen[at] != digest:
        at = at + 1 & len(seen) - 1
    is_new: bool = seen[at] == 0
    seen[at] = digest
    return is_new
