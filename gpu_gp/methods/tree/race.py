"""Finding a generation's best trees on few cases: most drop out before the samples get large.

Mistakes too rare for a random sample to show, kept so that every probe holds them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.base import Backend
from gpu_gp.native.compiler import compiled
from gpu_gp.native.intrinsics import count_bits
from gpu_gp.native.streams import mix
from gpu_gp.operators.tournament import Indices
from gpu_gp.problems.cases import Cases, Words, to_bits
from gpu_gp.programs.pack import pack
from gpu_gp.programs.packed import Programs
from gpu_gp.programs.tokens import stack_trees
from gpu_gp.programs.tree import Tree

MOST_WORDS = 16


class HardCases(NamedTuple):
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
    """Adds a word for each of the two trees that has none of its own mistakes there yet."""

    pair = pack(stack_trees([leader.tokens, (repair or leader).tokens]))

    def missed_and_broken(cases: Cases) -> tuple[Words, Words]:
        """The leader's mistakes, and those that only the mender makes."""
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
    rows: Indices  # the best first, nodes paid for
    errors: NDArray[np.int64]  # (finalists,), over the probe and all rounds
    cases: int  # how many those were
    wrong: Words  # (finalists, words), on the probe and the hard cases
    repair: int | None  # the first finalist that is right on a hard case which the leader missed


def round_sizes(last: int) -> list[int]:
    sizes = (last // ROUND_RATIO**earlier for earlier in range(MOST_ROUNDS - 1, 0, -1))
    return [size for size in sizes if size >= LEAST_ROUND] + [last]


def race(
    backend: Backend,
    programs: Programs,
    sizes: NDArray[np.int32],
    probe: Cases,
    hard: HardCases | None,
    rounds: list[Cases],
    places: int,
    penalty: float,
    pins_first: bool,
) -> Finalists:
    """Of trees that answer the probe alike only the smallest runs: clones would fill every place.

    Each round cuts the field by the same factor, down to `places`. Half as many again may stay
    for mending hard cases at little cost, since the way to a rare case leads through more errors.
    With `pins_first`, the tree in row 0 stays in any case.
    """
    whole = probe.joined(hard.cases) if hard else probe
    wrong = whole.wrong(backend.outputs(programs, whole))
    errors, digests = np.empty(len(sizes), np.int64), np.empty(len(sizes), np.uint64)
    _summarise(wrong, probe.words, errors, digests)
    hard_errors = mended = np.zeros(len(sizes))
    if hard:  # a word of them weighs as much as one case
        hard_errors = np.bitwise_count(wrong[:, probe.words :]).sum(axis=1) / 64
        mended = np.bitwise_count(~wrong[:, probe.words :] & hard.missed).sum(axis=1)
    rows = programs.lengths.nonzero()[0]
    rows = rows[np.argsort(sizes[rows], kind="stable")]
    # In the order of their digests, which breaks later ties at random.
    rows = rows[np.unique(digests[rows], return_index=True)[1]]
    seen = probe.cared
    for done, cases in enumerate([None, *rounds]):
        if cases:
            lengths = np.zeros_like(programs.lengths)
            lengths[rows] = programs.lengths[rows]
            errors += backend.errors(programs._replace(lengths=lengths), cases)
            seen += cases.cared
        staying = round(len(rows) * min(1, places / len(rows)) ** (1 / (len(rounds) + 1 - done)))
        costs = errors + hard_errors + sizes * (penalty * seen)
        rows = rows[np.argsort(costs[rows], kind="stable")]
        repairs = rows[staying:][mended[rows[staying:]] > 0]
        harm = (costs[repairs] - costs[rows[0]] + 1) / mended[repairs]
        rows = np.concatenate(
            [rows[:staying], repairs[np.argsort(harm, kind="stable")[: staying // 2]]]
        )
        if pins_first and 0 not in rows:
            rows = np.append(rows, 0)
    repair = next(iter(mended[rows].nonzero()[0].tolist()), None)
    return Finalists(rows, errors[rows], seen, wrong[rows], repair)


@compiled
def _summarise(
    wrong: Words, counted: int, errors: NDArray[np.int64], digests: NDArray[np.uint64]
) -> None:
    """Errors in each row's first `counted` words, and a hash of the whole row."""
    for row in range(len(wrong)):
        count, digest = 0, np.uint64(0)
        for at in range(wrong.shape[1]):
            count += count_bits(wrong[row, at]) * (at < counted)
            digest += mix(wrong[row, at] + mix(np.uint64(at + 1)))
        errors[row], digests[row] = count, digest
