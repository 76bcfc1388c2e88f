"""Which rows a few chosen rules match, and sums over those rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.rules.coding import UNUSED, Genomes
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.intrinsics import masked_sum
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.problems.cases import Words
from gpu_gp.problems.rows import Numbers

NANOSECONDS_A_WORD = 1
RULES_A_TICKET, WORDS_IN_CACHE = 16, 48


@inlined
def match(genome: NDArray[Any], leaves: Words, within: Words, first: int, into: Words) -> None:
    """For as many words as `into` has, from `first` on."""
    stop = first + len(into)
    wanted = within[first:stop]
    for at in range(np.uintp(len(into))):
        into[at] = wanted[at]
    for condition in genome:
        if condition != UNUSED:
            holds = leaves[2 + condition][first:stop]
            for at in range(np.uintp(len(into))):
                into[at] &= holds[at]


def match_bits(genomes: Genomes, leaves: Words, care: Words) -> Words:
    """(rules, words)"""
    bits = np.empty((len(genomes), len(care)), np.uint64)
    _match_all(genomes, leaves, care, bits)
    return bits


@compiled
def _match_all(genomes: Genomes, leaves: Words, care: Words, bits: Words) -> None:
    for rule in range(len(genomes)):
        match(genomes[rule], leaves, care, 0, bits[rule])


def overlaps(these: Words, those: Words | None, values: Numbers, threads: int) -> Numbers:
    """(these, those): sums of `values`, 64 for each word, over the rows that both match.

    With None for `those`, it is `these` against themselves.
    """
    others = these if those is None else those
    sums = np.zeros((len(these), len(others)))
    share(
        lambda tickets: _overlaps(tickets, these, others, those is None, values, sums),
        threads,
        these.size * len(others) * NANOSECONDS_A_WORD,
    )
    return sums + np.tril(sums, -1).T if those is None else sums


@compiled
def _overlaps(
    tickets: Tickets, these: Words, those: Words, is_square: bool, values: Numbers, sums: Numbers
) -> None:
    for ticket in claimed(tickets, -(-len(these) // RULES_A_TICKET), 1):
        rules = range(ticket * RULES_A_TICKET, min((ticket + 1) * RULES_A_TICKET, len(these)))
        for first in range(0, these.shape[1], WORDS_IN_CACHE):
            near, stop = values[64 * first :], first + WORDS_IN_CACHE
            for i in rules:
                for j in range(i + 1 if is_square else len(those)):
                    sums[i, j] += masked_sum(near, these[i][first:stop], those[j][first:stop])
