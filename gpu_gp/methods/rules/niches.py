"""Each row is a niche, which keeps the best rule that matches it and predicts its class.

It keeps one for each of three criteria: a lenient one, whose rules are stepping stones; a strict
one, which wants every condition to pay its full penalty; and one for the fewest errors. Under each,
a rule that is as right with fewer conditions subsumes the longer one.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.rules.conditions import UNUSED, Genomes, Penalties, penalty
from gpu_gp.methods.rules.matching import Columns, match
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.intrinsics import lowest_bit
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.problems.cases import Words, distinct_rows
from gpu_gp.problems.features import Numbers

LENIENT, STRICT, CAREFUL = range(CRITERIA := 3)
LENIENCY = 0.15  # the part of a rule's penalty that the lenient criterion charges
CAUTION = 0.25  # errors that a rule is suspected of, for each nat of its penalty
WORDS_PER_TICKET = 64
NANOSECONDS_PER_RULE, NANOSECONDS_PER_WORD = 40, 10
Counts = NDArray[np.int64]  # (rules, 2): the matched rows where the output is false, and true


class RulePool(NamedTuple):
    genomes: Genomes
    says: NDArray[np.uint8]  # (rules,): the class that each predicts
    counts: Counts

    def only(self, rules: NDArray[np.intp]) -> "RulePool":
        return RulePool(self.genomes[rules], self.says[rules], self.counts[rules])

    def joined(self, more: "RulePool") -> "RulePool":
        pairs: Any = zip(self, more, strict=True)
        return RulePool(*map(np.concatenate, pairs))

    def distinct(self) -> NDArray[np.intp]:
        whole = np.column_stack([self.genomes, self.says])
        return np.sort(distinct_rows(whole.view(np.uint8))[0])


class Criteria(NamedTuple):
    penalties: Penalties
    shares: Numbers  # of false and true among all rows
    caution: float

    def merits(self, pool: RulePool, threads: int) -> Numbers:
        """Return (rules, criteria); higher is better."""
        merits = np.empty((len(pool.says), CRITERIA))
        share(
            lambda tickets: _merits(tickets, pool, self, merits),
            threads,
            len(merits) * NANOSECONDS_PER_RULE,
        )
        return merits


@inlined
def evidence(hits: int, misses: int, expected: float) -> float:
    """Return the log-likelihood ratio of a rule's accuracy, negated if below the `expected`."""
    matches = hits + misses
    nats = hits * math.log(max(hits, 1) / (matches * expected))
    nats += misses * math.log(max(misses, 1) / (matches * (1 - expected)))
    return nats if hits > matches * expected else -nats


@compiled
def _merits(tickets: Tickets, pool: RulePool, criteria: Criteria, merits: Numbers) -> None:
    for rule in claimed(tickets, len(merits), 256):
        says, cost = pool.says[rule], penalty(pool.genomes[rule], criteria.penalties)
        hits, misses = pool.counts[rule, says], pool.counts[rule, 1 - says]
        nats = evidence(hits, misses, criteria.shares[says])
        merits[rule, LENIENT] = nats - LENIENCY * cost if cost else -math.inf
        merits[rule, STRICT] = nats - cost
        merits[rule, CAREFUL] = -(misses + criteria.caution * cost) / (hits + misses)


class Niches(NamedTuple):
    pool: RulePool  # those that own a row; the first two, one for each class, have no conditions
    owners: NDArray[np.int32]  # (criteria, rows), in the pool

    @classmethod
    def empty(cls, truth: NDArray[np.uint8], totals: Counts, width: int) -> "Niches":
        genomes = np.full((2, width), UNUSED, np.int32)
        pool = RulePool(genomes, np.arange(2, dtype=np.uint8), np.array([totals, totals]))
        return cls(pool, np.tile(truth.astype(np.int32), (CRITERIA, 1)))

    def one_row_per_rule(self, rows: NDArray[np.intp], first: int) -> NDArray[np.intp]:
        """Pick one of `rows` for each rule that owns any. Which one depends on `first`."""
        found = np.full(len(self.pool.says), -1, np.intp)
        _last_owned(self.owners, rows[first:], found)
        _last_owned(self.owners, rows[:first], found)
        return found[found >= 0]

    def challenged(
        self, children: RulePool, rows: NDArray[np.intp], criteria: Criteria, threads: int
    ) -> tuple[Numbers, Numbers, NDArray[np.intp]]:
        """Return the pool's merits, the children's where they win their rows, and those that do."""
        held, offered = criteria.merits(self.pool, threads), criteria.merits(children, threads)
        _drop_losers(offered, rows, held, self.owners)
        best = np.fmax(np.fmax(offered[:, 0], offered[:, 1]), offered[:, 2])
        return held, offered, np.flatnonzero(best > -np.inf)

    def contested(
        self,
        children: RulePool,
        rows: NDArray[np.intp],
        criteria: Criteria,
        columns: Columns,
        classes: Words,
        threads: int,
    ) -> "Niches":
        """Let each child that wins the row it was bred for challenge all that it gets right.

        `classes` are the rows where the output is false, and true.
        """
        held, offered, winners = self.challenged(children, rows, criteria, threads)
        if not len(winners):
            return self
        winners = winners[children.only(winners).distinct()]
        newcomers, owners = children.only(winners), self.owners.copy()
        merits = np.concatenate([held, offered[winners]])

        def job(tickets: Tickets) -> None:
            buffer = np.empty(WORDS_PER_TICKET, np.uint64)
            _claim(tickets, newcomers, merits, columns, classes, buffer, owners)

        share(job, threads, len(winners) * classes.shape[1] * NANOSECONDS_PER_WORD)
        is_kept = np.bincount(owners.ravel(), minlength=len(merits)) > 0
        is_kept[:2] = True
        places = is_kept.cumsum(dtype=np.int32) - 1
        return Niches(
            self.pool.joined(newcomers).only(np.flatnonzero(is_kept)), places.take(owners)
        )


@compiled
def _last_owned(owners: NDArray[np.int32], rows: NDArray[np.intp], found: NDArray[np.intp]) -> None:
    for row in rows:
        for criterion in range(CRITERIA):
            found[np.uint32(owners[criterion, np.uintp(row)])] = row


@compiled
def _drop_losers(
    offered: Numbers, rows: NDArray[np.intp], held: Numbers, owners: NDArray[np.int32]
) -> None:
    for child, row in enumerate(rows):
        for criterion in range(CRITERIA):
            if offered[child, criterion] <= held[owners[criterion, row], criterion]:
                offered[child, criterion] = -math.inf


@compiled
def _claim(
    tickets: Tickets,
    newcomers: RulePool,
    merits: Numbers,
    columns: Columns,
    classes: Words,
    buffer: Words,
    owners: NDArray[np.int32],
) -> None:
    words, first_newcomer = classes.shape[1], len(merits) - len(newcomers.says)
    for ticket in claimed(tickets, -(-words // WORDS_PER_TICKET), 1):
        first = ticket * WORDS_PER_TICKET
        hits = buffer[: words - first]
        for at in range(len(newcomers.says)):
            match(newcomers.genomes[at], columns, classes[newcomers.says[at]], first, hits)
            for criterion in range(CRITERIA):
                if merits[first_newcomer + at, criterion] > -math.inf:
                    own = owners[criterion, 64 * first :]
                    _take_over(first_newcomer + at, hits, merits[:, criterion], own)


@inlined
def _take_over(rule: int, hits: Words, merits: Numbers, owners: NDArray[np.int32]) -> None:
    merit = merits[rule]
    for at in range(len(hits)):
        word = hits[at]
        while word:
            row = np.uintp(64 * at + lowest_bit(word))
            owners[row] = rule if merit > merits[np.uint32(owners[row])] else owners[row]
            word &= word - np.uint64(1)
