"""Which rows a few chosen rules match, and sums over those rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.rules.conditions import UNUSED, Genomes
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.problems.cases import Words
from gpu_gp.problems.features import Numbers

NANOSECONDS_PER_WORD = 2
MOST_PARTS = 8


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
    others, parts = these if those is None else those, min(MOST_PARTS, these.shape[1] // 16 + 1)
    sums = np.zeros((parts, len(others), len(these)))  # by fixed parts, whatever the threads

    def job(tickets: Tickets) -> None:
        scratch = np.empty(len(these), np.uint64), np.empty((8, 256))
        _overlaps(tickets, these, others, those is None, values, sums, *scratch)

    share(job, threads, these.size * len(others) * NANOSECONDS_PER_WORD)
    total = sums.sum(axis=0)
    return np.asarray(total + np.tril(total, -1).T if those is None else total.T)


@compiled
def _overlaps(
    tickets: Tickets,
    these: Words,
    those: Words,
    is_square: bool,
    values: Numbers,
    sums: Numbers,
    column: Words,
    table: Numbers,
) -> None:
    words, parts = these.shape[1], len(sums)
    for part in claimed(tickets, parts, 1):
        for word in range(words * part // parts, words * (part + 1) // parts):
            _tabulate(values[64 * word :], table)
            for rule in range(len(these)):
                column[rule] = these[rule, word]
            for other in range(len(those)):
                theirs, row = those[other, word], sums[part, other]
                for rule in range(np.uintp((other + 1 if is_square else len(row)) * (theirs != 0))):
                    both, total = column[rule] & theirs, 0.0
                    for byte in range(8):
                        total += table[byte, both >> np.uint64(8 * byte) & np.uint64(255)]
                    row[rule] += total


@inlined
def _tabulate(values: Numbers, table: Numbers) -> None:
    """For each byte of a word's rows, the sum over every subset of them."""
    for byte in range(8):
        table[byte, 0] = 0
        for bit in range(8):
            without, value = table[byte][: 1 << bit], values[8 * byte + bit]
            having = table[byte][1 << bit :]
            for subset in range(np.uintp(len(without))):
                having[subset] = without[subset] + value
