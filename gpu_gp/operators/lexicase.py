"""Lexicase selection (Helmuth, Spector and Matheson, 2015) on bitsets.

Each case is a bitset of the candidates that get it right, so one filtering step is an AND.
"""

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.intrinsics import count_bits
from gpu_gp.native.streams import Stream, below, draw_key, new_stream, restart
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.operators.tournament import Indices
from gpu_gp.problems.cases import ALL_ONES, Words, word_count

PICKS_PER_TICKET = 64
NANOSECONDS_PER_STEP = 3


def lexicase(
    wrong: Words,
    sizes: NDArray[np.int32],
    count: int,
    steps: int,
    rng: np.random.Generator,
    threads: int,
) -> Indices:
    """Filter on `steps` random cases, then take the smallest survivor.

    `wrong` is (candidates, words). Cases that tell no candidates apart use up no step.
    """
    by_size = np.argsort(sizes.astype(np.int64) << 32 | rng.permutation(len(sizes)))
    padded = np.full((word_count(len(sizes)) * 64, wrong.shape[1]), ALL_ONES)
    padded[: len(sizes)] = wrong[by_size]
    right = np.empty((wrong.shape[1] * 64, len(padded) // 64), np.uint64)
    _transpose_inverted(padded, right, np.empty(64, np.uint64))
    passes = np.bitwise_count(right).sum(axis=1)
    right = right[(passes > 0) & (passes < len(sizes))]
    picked, key = np.zeros(count, np.intp), draw_key(rng)

    def pick(tickets: Tickets) -> None:
        alive, places = np.empty((2, right.shape[1] + 16), np.uint64)
        _pick(tickets, right, steps, picked, key, new_stream(), alive, places)

    if len(right):
        share(pick, threads, count * steps * NANOSECONDS_PER_STEP)
    chosen: Indices = by_size[picked]
    return chosen


@compiled
def _transpose_inverted(source: Words, target: Words, block: Words) -> None:
    """Transpose and invert bits, 64 by 64, by swapping ever smaller off-diagonal quarters."""
    for row in range(target.shape[1]):
        for column in range(source.shape[1]):
            for i in range(64):
                block[i] = ~source[64 * row + i, column]
            mask = np.uint64(0xFFFF_FFFF)
            for level in range(5, -1, -1):
                step = np.uint64(1 << level)
                for pair in range(32):
                    low = np.uint64((pair >> level << level) + pair)
                    swapped = (block[low] >> step ^ block[low + step]) & mask
                    block[low] ^= swapped << step
                    block[low + step] ^= swapped
                mask ^= mask << (step >> np.uint64(1))
            for i in range(64):
                target[64 * column + i, row] = block[i]


@compiled
def _pick(
    tickets: Tickets,
    right: Words,
    steps: int,
    picked: Indices,
    key: int,
    stream: Stream,
    alive: Words,
    places: Words,
) -> None:
    """Make the picks that the tickets claim.

    `alive` holds the words that still have a candidate, and `places` says which they are.
    """
    for at in claimed(tickets, len(picked), PICKS_PER_TICKET):
        restart(stream, key, at)
        words = right.shape[1]
        for place in range(words):
            alive[place], places[place] = ALL_ONES, place
        for _ in range(steps):
            words = _filter(right[np.uintp(below(stream, len(right)))], alive, places, words)
            if words == 1 and count_bits(alive[0]) == 1:
                break
        picked[at] = 64 * np.intp(places[0]) + count_bits(~alive[0] & alive[0] - np.uint64(1))


@inlined
def _filter(case: Words, alive: Words, places: Words, words: int) -> int:
    """Keep the candidates that get the case right, unless none does. Return the words left."""
    kept = 0
    for at in range(words):
        place = places[at]
        survivors = alive[at] & case[place]
        if survivors:
            alive[np.uintp(kept)], places[np.uintp(kept)] = survivors, place
            kept += 1
    return kept or words
