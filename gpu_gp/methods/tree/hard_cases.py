"""Mistakes too rare for a random sample to show, kept so that every probe holds them."""

from typing import NamedTuple

import numpy as np

from gpu_gp.backends.base import Backend
from gpu_gp.problems.cases import Cases, Words, to_bits
from gpu_gp.programs.pack import pack
from gpu_gp.programs.tokens import stack_trees
from gpu_gp.programs.tree import Tree

MOST_WORDS = 16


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

    def wrong(tree: Tree, cases: Cases) -> Words:
        return cases.wrong(backend.outputs(pack(stack_trees([tree.tokens])), cases))

    def extended(cases: Cases | None, mistakes: Words) -> Cases:
        word = reference.take(rng.choice(to_bits(mistakes, reference.size).nonzero()[1], 64))
        cases = cases.joined(word) if cases else word
        return cases.take_words(np.arange(cases.words)[-MOST_WORDS:])

    cases = hard.cases if hard else None
    if cases and mender and not (wrong(mender, cases) & ~wrong(leader, cases)).any():
        broken = wrong(mender, reference) & ~wrong(leader, reference)
        cases = extended(cases, broken) if broken.any() else cases
    if not cases or not wrong(leader, cases).any():
        cases = extended(cases, wrong(leader, reference))
    return HardCases(cases, wrong(leader, cases)[0])
