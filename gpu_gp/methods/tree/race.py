"""Finding a generation's best trees on few cases: most drop out before the samples get large."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.base import Backend
from gpu_gp.native.compiler import compiled
from gpu_gp.native.intrinsics import count_bits
from gpu_gp.native.streams import mix
from gpu_gp.operators.tournament import Indices
from gpu_gp.problems.cases import Cases, Window, Words, to_bits
from gpu_gp.programs.pack import pack
from gpu_gp.programs.packed import Programs
from gpu_gp.programs.tokens import stack_trees
from gpu_gp.programs.tree import Tree

MOST_WORDS = 16
Counts = NDArray[np.int64]


class HardCases(NamedTuple):
    """Mistakes too rare for a random sample to show, kept so that every probe holds them."""

    cases: Cases  # each word is drawn, with replacement, from one tree's mistakes
    missed: Words  # (words,): those that the leader gets wrong


def refreshed(
    hard: HardCases | None,
    leader: Tree,
    repair: Tree | None,
    reference: Cases,
    backend: Backend,
    rng: np.random.Generator,
) -> HardCases:
    """Add a word for each of the two trees that has none of its own mistakes there yet."""
    pair = pack(stack_trees([leader.tokens, (repair or leader).tokens]))

    def missed_and_broken(cases: Cases) -> tuple[Words, Words]:
        """Return the leader's mistakes, and those that only the repair makes."""
        missed, also = cases.wrong(backend.outputs(pair, cases))
        return missed, also & ~missed

    def extended(cases: Cases | None, mistakes: Words) -> Cases:
        word = reference.take(rng.choice(to_bits(mistakes, reference.size).nonzero()[0], 64))
        cases = cases.joined(word) if cases else word
        return cases.take_words(np.arange(cases.words)[-MOST_WORDS:])

    cases = hard.cases if hard else None
    if cases and repair and not missed_and_broken(cases)[1].any():
        _, broken = missed_and_broken(reference)
        cases = extended(cases, broken) if broken.any() else cases
    if not cases or not missed_and_broken(cases)[0].any():
        cases = extended(cases, missed_and_broken(reference)[0])
    return HardCases(cases, missed_and_broken(cases)[0])


ROUND_RATIO = 4
LEAST_ROUND = 4096
MOST_ROUNDS = 3


class Finalists(NamedTuple):
    rows: Indices  # the best first, with the penalty for nodes
    errors: NDArray[np.int64]  # (finalists,), over the probe and all rounds
    cases: int  # how many those were
    wrong: Words  # (finalists, words), on the probe and the hard cases
    repair: int | None  # the first finalist that is right on a hard case which the leader missed


def round_sizes(last: int) -> list[int]:
    sizes = (last // ROUND_RATIO**earlier for earlier in range(MOST_ROUNDS - 1, 0, -1))
    return [size for size in sizes if size >= LEAST_ROUND] + [last]


class Field(NamedTuple):
    """The trees in a race."""

    programs: Programs  # one of length 0 sits out
    sizes: NDArray[np.int32]
    byes: int  # so many of the first go straight to the last round
    pins_first: bool  # the first stays even after that


def race(
    backend: Backend,
    field: Field,
    probe: Window,
    hard: HardCases | None,
    rounds: list[Window],
    places: int,
    penalty: float,
) -> Finalists:
    """Run the probe and then the rounds, each cutting the field by one factor, down to `places`.

    Of trees that answer the probe alike only the smallest runs, as clones would fill every place.
    Half as many again may stay for mending hard cases at little cost, since the way to a rare case
    leads through more errors.
    """
    programs, sizes, byes, pins_first = field
    wrong, missed = backend.outputs(programs, probe), np.empty(0, np.uint64)
    targets, care = probe.targets[0], probe.care[0]
    if hard:
        wrong, missed = np.hstack([wrong, backend.outputs(programs, hard.cases)]), hard.missed
        targets, care = np.append(targets, hard.cases.targets), np.append(care, hard.cases.care)
    errors, hard_errors, mended, digests = np.empty((4, len(sizes)), np.int64)
    _summarise(wrong, targets, care, missed, errors, hard_errors, mended, digests)
    rows = np.full(2 << len(sizes).bit_length(), -1)
    _smallest_by_digest(programs.lengths, sizes, digests, rows)
    rows, seen = rows[rows >= 0], probe.cared  # in an order that breaks later ties at random
    for done, cases in enumerate([None, *rounds]):
        if cases:
            lengths = np.zeros_like(programs.lengths)
            lengths[rows] = programs.lengths[rows]
            errors += backend.errors(programs._replace(lengths=lengths), cases)
            seen += cases.cared
        staying = round(len(rows) * min(1, places / len(rows)) ** (1 / (len(rounds) + 1 - done)))
        # A word of hard cases weighs as much as one case.
        costs = errors + hard_errors / 64 + sizes * (penalty * seen)
        rows = rows[np.argsort(costs[rows], kind="stable")]
        rows, repairs = rows[:staying], rows[staying:][mended[rows[staying:]] > 0]
        if len(repairs):
            harm = (costs[repairs] - costs[rows[0]] + 1) / mended[repairs]
            rows = np.append(rows, repairs[np.argsort(harm, kind="stable")[: staying // 2]])
        is_absent = np.ones(max(int(pins_first), byes if done < len(rounds) else 0), np.bool_)
        is_absent[rows[rows < len(is_absent)]] = False
        rows = np.append(rows, np.flatnonzero(is_absent & (programs.lengths[: len(is_absent)] > 0)))
    repair = next(iter(mended[rows].nonzero()[0].tolist()), None)
    return Finalists(rows, errors[rows], seen, wrong[rows], repair)


@compiled
def _summarise(
    outputs: Words,
    targets: Words,
    care: Words,
    missed: Words,
    errors: Counts,
    hard_errors: Counts,
    mended: Counts,
    digests: Counts,
) -> None:
    """Turn outputs into mistakes, and count and hash each row's. The hard cases come last."""
    first_hard = len(targets) - len(missed)
    for row in range(len(outputs)):
        wrong, count, digest = outputs[row], 0, np.uint64(0)
        for at in range(np.uintp(len(targets))):
            wrong[at] = (wrong[at] ^ targets[at]) & care[at]
            count += count_bits(wrong[at])
            digest += mix(wrong[at] + np.uint64(at + 1) * np.uint64(0x9E3779B97F4A7C15))
        hard_errors[row] = mended[row] = 0
        for at in range(len(missed)):
            hard_errors[row] += count_bits(wrong[first_hard + at])
            mended[row] += count_bits(~wrong[first_hard + at] & missed[at])
        errors[row], digests[row] = count - hard_errors[row], digest


@compiled
def _smallest_by_digest(
    lengths: NDArray[np.int32], sizes: NDArray[np.int32], digests: Counts, table: Counts
) -> None:
    """Fill an open-addressed table, which starts as -1, with the smallest row for each digest."""
    for row in range(len(sizes)):
        at = digests[row] & len(table) - 1
        while table[at] >= 0 and digests[table[at]] != digests[row]:
            at = at + 1 & len(table) - 1
        if lengths[row] and (table[at] < 0 or sizes[row] < sizes[table[at]]):
            table[at] = row
