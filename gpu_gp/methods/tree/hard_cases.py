"""Mistakes too rare for a random sample to show, kept so that every probe holds them."""

from typing import NamedTuple

import numpy as np

from gpu_gp.backends.base import Backend
from gpu_gp.problems.cases import Cases, Words, to_bits
from gpu_gp.programs.pack import pack
from gpu_gp.programs.tokens import stack_trees
from gpu_gp.programs.tree import Tree
from gpu_gp.storable import storable

MOST_WORDS = 16


@storable("hard cases")
class HardCases(NamedTuple):
    cases: Cases  # each word is drawn, with replacement, from one tree's mistakes
    missed: Words  # (words,): those that the leader gets wrong


def refreshed(
    hard: HardCases | None,
    leader: Tree,
    mender: Tree | None,
    reference: Cases,
    backend: Backend,
    rng: np.random.Generator,
) -> HardCases:
    """Adds a word for each of the two trees that has none of its own mistakes there yet."""

    pair = pack(stack_trees([leader.tokens, (mender or leader).tokens]))

    def missed_and_broken(cases: Cases) -> tuple[Words, Words]:
        """The leader's mistakes, and those that only the mender makes."""
        missed, also = cases.wrong(backend.outputs(pair, cases))
        return missed, also & ~missed

    def extended(cases: Cases | None, mistakes: Words) -> Cases:
        word = reference.take(rng.choice(to_bits(mistakes, reference.size).nonzero()[0], 64))
        cases = cases.joined(word) if cases else word
        return cases.take_words(np.arange(cases.words)[-MOST_WORDS:])

    cases = hard.cases if hard else None
    if cases and mender and not missed_and_broken(cases)[1].any():
        _, broken = missed_and_broken(reference)
        cases = extended(cases, broken) if broken.any() else cases
    if not cases or not missed_and_broken(cases)[0].any():
        cases = extended(cases, missed_and_broken(reference)[0])
    return HardCases(cases, missed_and_broken(cases)[0])
