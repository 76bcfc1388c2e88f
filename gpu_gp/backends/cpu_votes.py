"""The `cpu` backend's log loss of a vote, and its derivatives.

The Hessian takes a sum for every pair of terms. So each row's curvature is rounded at random to a
few binary digits, which turns those sums into counts of bits. More rows need fewer digits.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.base import Vote, VoteSums
from gpu_gp.backends.cpu_bits import leaves_in_use, load_leaves, run
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.elementary import exp, log
from gpu_gp.native.intrinsics import VECTOR_WORDS, aligned, count_ones, load, move, store, total
from gpu_gp.native.lanes import Lanes, Strip, loop_of
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.problems.cases import Bits, Cases, Words
from gpu_gp.problems.features import Numbers
from gpu_gp.programs.packed import RUNNING
from gpu_gp.programs.tokens import FIRST_LEAF

TILE_WORDS, MOST_PARTS = 2 * VECTOR_WORDS, 64
MOST_DIGITS = 12  # less one for each doubling of the rows past 256
UNIT = 2.0**-28  # of a heavy row; curvatures are whole units, whose sums threads cannot change
NANOSECONDS_PER_TERM, NANOSECONDS_PER_PAIR = 3, 0.05  # and word
_DITHER = np.random.default_rng(0).random(64 * TILE_WORDS, np.float32) * np.float32(0.999)


class Scratch(NamedTuple):
    tile: Words  # the interpreter's
    pulls: NDArray[np.float32]  # (rows of a tile,); until they are known, the scores
    curvatures: NDArray[np.float32]
    holds: Words  # TILE_WORDS for each term, if pairs are wanted
    digits: Words  # TILE_WORDS for each digit of the curvatures, from the highest down
    pairs: NDArray[np.int64]  # (terms, terms): this thread's part of the lower triangle, in units


def vote_sums(vote: Vote, cases: Cases, threads: int) -> VoteSums:
    count, tiles = len(vote.terms.lengths), -(-cases.words // TILE_WORDS)
    paired = count if vote.is_paired else 0
    digits = min(max(MOST_DIGITS + 3 - cases.words.bit_length(), 1), MOST_DIGITS)
    parts = np.zeros((min(tiles, MOST_PARTS), count + 1, 2))  # the last row is for the loss
    unit = UNIT * float(np.abs(vote.rows[::tiles]).max(initial=1e-30)) if paired else 0.0
    plan = vote, cases.leaves, leaves_in_use(vote.terms, len(cases.leaves)), _DITHER, unit, parts
    by_thread: list[NDArray[np.int64]] = []

    def job(tickets: Tickets) -> None:
        by_thread.append(pairs := np.zeros((paired, paired), np.int64))
        tile = aligned(((FIRST_LEAF + len(cases.leaves)) * TILE_WORDS,), np.uint64)
        pulls, curvatures = aligned((2, 64 * TILE_WORDS + 16), np.float32)
        bits = [aligned((each * TILE_WORDS,), np.uint64) for each in (paired, digits)]
        _vote(tickets, *plan, Scratch(tile, pulls, curvatures, bits[0], bits[1], pairs))

    work = (count + 20) * NANOSECONDS_PER_TERM + digits * paired**2 * NANOSECONDS_PER_PAIR
    share(job, min(threads, tiles), work * cases.words)
    sums = parts.sum(axis=0)
    pulls, curvatures = sums[:-1].T
    if paired:
        curvatures = _with_diagonal(sum(by_thread[1:], by_thread[0]), curvatures)
    return VoteSums(float(sums[-1, 0]), pulls, curvatures)


def _with_diagonal(lower: NDArray[np.int64], diagonal: Numbers) -> Numbers:
    """Scale an estimated Hessian so that its diagonal is exact, which keeps it semidefinite."""
    scales = np.sqrt(diagonal / np.maximum(lower.diagonal(), 1))
    hessian: Numbers = np.maximum(lower, lower.T) * scales * scales[:, None]
    np.fill_diagonal(hessian, diagonal)
    return hessian


def _fill(row: Strip, value: Lanes) -> None:
    row.store(value)


def _add_where(holds: Strip, weight: Lanes, scores: Strip) -> None:
    scores.store(holds.load().select(scores.load() + weight, scores.load()))


def _derive(rows: Strip, pulls: Strip, curvatures: Strip) -> list[tuple[Lanes, Lanes]]:
    """Turn scores into pulls and curvatures, and return the factors of each row's loss."""
    row, score = rows.load(), pulls.load()
    margin, weight = (row < 0).select(-score, score), row.call("fabs")
    odds = exp(-margin.call("fabs").call("minnum", 60))
    inverse = 1 / (1 + odds)
    pulls.store(row * (margin < 0).select(inverse, odds * inverse))
    curvatures.store(weight * odds * inverse * inverse)
    small = odds * (1 - odds * 0.5)  # where 1 + odds would lose the digits that count
    loss = (odds < 1e-3).select(small, log(1 + odds)) + (-margin).call("maxnum", 0)
    return [(weight.resized(64), loss.resized(64))]


def _sum_where(holds: Strip, *columns: Strip) -> list[tuple[Lanes, Lanes]]:
    mask, values = holds.load(), [column.load() for column in columns]
    return [(mask.select(each, each.like(0)), each.like(1)) for each in values]


def _scale(values: Strip, factor: Lanes, dither: Strip) -> None:
    values.store(values.load() * factor + dither.load())


def _take_digit(values: Strip, place: Lanes, digit: Strip) -> None:
    digit.store(is_set := values.load() >= place)
    values.store(is_set.select(values.load() - place, values.load()))


_fill_row, _add_vote = loop_of([_fill], lanes=64), loop_of([_add_where], lanes=64)
_derivatives, _sums_where = loop_of([_derive], sums=1), loop_of([_sum_where], 2, 64, bits=32)
_scale_row, _digit_of_row = loop_of([_scale]), loop_of([_take_digit])


@compiled
def _vote(
    tickets: Tickets,
    vote: Vote,
    leaves: Words,
    is_used: Bits,
    dither: NDArray[np.float32],
    unit: float,
    parts: Numbers,
    scratch: Scratch,
) -> None:
    """A ticket is some tiles, whose sums go to its own row of `parts`."""
    terms, tile, words = vote.terms, scratch.tile, leaves.shape[1]
    tiles, count = -(-words // TILE_WORDS), len(terms.lengths)
    for part in claimed(tickets, len(parts), 1):
        for number in range(tiles * part // len(parts), tiles * (part + 1) // len(parts)):
            first = number * TILE_WORDS
            present = min(TILE_WORDS, words - first)
            rows, width = 64 * present, -(-present // VECTOR_WORDS) * VECTOR_WORDS
            load_leaves(tile, width, leaves, is_used, first, present)
            _fill_row(0, rows, (scratch.pulls, np.float32(0)))
            for term in range(len(vote.weights)):
                run(terms.entries[term, : terms.lengths[term]], tile, width)
                _add_vote(0, rows, (tile, np.float32(vote.weights[term]), scratch.pulls))
            strips = vote.rows[64 * first :], scratch.pulls, scratch.curvatures
            parts[part, count, 0] += _derivatives(0, rows, strips)[0]
            for term in range(count):
                run(terms.entries[term, : terms.lengths[term]], tile, width)
                pull, curvature = _sums_where(0, rows, (tile, scratch.pulls, scratch.curvatures))
                parts[part, term, 0] += pull
                parts[part, term, 1] += curvature
                if vote.is_paired:
                    move(scratch.holds, term * TILE_WORDS, tile, RUNNING, width)
            if vote.is_paired:
                _count_pairs(scratch, _to_digits(scratch, present, dither, unit))


@inlined
def _to_digits(scratch: Scratch, present: int, dither: NDArray[np.float32], unit: float) -> int:
    """Round a tile's curvatures, and return the units that the last digit stands for."""
    rows, digits, highest = 64 * present, len(scratch.digits) // TILE_WORDS, np.int32(0)
    for bits in scratch.curvatures[:rows].view(np.int32):  # which are in the floats' order
        highest = max(highest, bits)
    step = math.ceil(np.int32(highest).view(np.float32) / unit / ((1 << digits) - 1)) + 1
    _scale_row(0, rows, (scratch.curvatures, np.float32(1 / (step * unit)), dither))
    for at in range(digits):
        place = np.float32(1 << digits - 1 - at)
        digit = scratch.digits[at * TILE_WORDS :]
        _digit_of_row(0, rows, (scratch.curvatures, place, digit))
        for word in range(present, TILE_WORDS):
            digit[word] = 0
    return int(step)


@inlined
def _count_pairs(scratch: Scratch, step: int) -> None:
    holds, digits, masked = scratch.holds, scratch.digits, scratch.tile
    for one in range(len(scratch.pairs)):
        for at in range(0, len(digits), VECTOR_WORDS):
            store(masked, at, load(digits, at) & load(holds, one * TILE_WORDS + at % TILE_WORDS))
        row = scratch.pairs[one]
        for other in range(np.uintp(one + 1)):
            first = np.intp(other) * TILE_WORDS
            low, high = load(holds, first), load(holds, first + VECTOR_WORDS)
            counts = count_ones(low & load(masked, 0))
            counts = counts + count_ones(high & load(masked, VECTOR_WORDS))
            for at in range(TILE_WORDS, len(digits), TILE_WORDS):
                counts = counts + counts + count_ones(low & load(masked, at))
                counts = counts + count_ones(high & load(masked, at + VECTOR_WORDS))
            row[other] += step * total(counts)
