"""Breeding sums. A child is its parent with one new term, and perhaps without some old ones.

The fit then drops whichever terms do not pay, so adding a term is also a way to swap one.
"""

import numpy as np
from numpy.typing import NDArray

from gpu_gp.fitting.sums import Sums, append_term
from gpu_gp.methods.formula.edits import (
    ADDED_NODES,
    OperatorSet,
    Scratch,
    extend,
    joining,
    perturb,
    pick,
    product,
    with_number,
)
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.intrinsics import move
from gpu_gp.native.streams import Stream, below, new_stream, restart, uniform, weighted
from gpu_gp.native.threads import Tickets, claimed, share
from gpu_gp.operators.grammar import SPARE
from gpu_gp.operators.mutation import mutate, splice
from gpu_gp.operators.types import repair_tree
from gpu_gp.primitives import ADD, MUL
from gpu_gp.programs.tokens import Tokens, subtree_start

# Where the new term comes from.
FRESH, BORROWED, REVISED, COPIED, PART, MERGED = range(6)
SOURCE_SHARES = np.array([0.17, 0.06, 0.42, 0.17, 0.06, 0.12])
EXTEND, MUTATE, GRAFT, PERTURB = range(4)
EDIT_SHARES = np.array([0.52, 0.33, 0.1, 0.05])
FURTHER_EDIT_RATE, DROP_RATE, REWRAP_RATE = 0.3, 0.12, 0.15
LONGEST_TERM = 64
CHILDREN_PER_TICKET = 32
NANOSECONDS_PER_CHILD = 400


def breed(
    pool: Sums, parents: NDArray[np.intp], operator_set: OperatorSet, key: int, threads: int
) -> Sums:
    """Breed child i from parent i. It may get parts from parent i + 1."""
    longest = int(pool.lengths.max())
    children = Sums.empty(len(parents), longest + LONGEST_TERM + 1)

    def job(tickets: Tickets) -> None:
        size = 4 * (max(longest, LONGEST_TERM) + ADDED_NODES)
        term, buffer = np.empty((2, size), np.uint64)
        scratch = Scratch(
            new_stream(), term, buffer, np.empty(size + SPARE, np.int32), np.zeros(size)
        )
        _breed(tickets, pool, parents, children, operator_set, key, scratch)

    share(job, threads, len(parents) * NANOSECONDS_PER_CHILD)
    return children


@compiled
def _breed(
    tickets: Tickets,
    pool: Sums,
    parents: NDArray[np.intp],
    children: Sums,
    operator_set: OperatorSet,
    key: int,
    scratch: Scratch,
) -> None:
    stream, term = scratch.stream, scratch.term
    for child in claimed(tickets, len(parents), CHILDREN_PER_TICKET):
        restart(stream, key, child)
        parent, other = parents[child], parents[(child + 1) % len(parents)]
        source = weighted(stream, SOURCE_SHARES, -1) if pool.counts[parent] else FRESH
        size, dropped, is_wrapped = _first_draft(source, pool, parent, other, operator_set, scratch)
        must_change = source in (REVISED, COPIED, MERGED)
        while size <= LONGEST_TERM and (must_change or uniform(stream) < FURTHER_EDIT_RATE):
            donor_sum = parent if uniform(stream) < 0.6 else other
            start, stop = _random_subtree(stream, pool, donor_sum, operator_set.wrapper)
            at_root = source == MERGED and must_change and uniform(stream) < 0.8
            size = _edit(operator_set, scratch, size, pool.tokens[donor_sum][start:stop], at_root)
            must_change = False
        size = repair_tree(
            stream, operator_set.grammar, operator_set.types, term, size, scratch.stack
        )
        if operator_set.wrapper >= 0 and is_wrapped != (uniform(stream) < REWRAP_RATE):
            term[size] = operator_set.wrapper
            size += 1

        if uniform(stream) < DROP_RATE:
            dropped |= 1 << below(stream, pool.counts[parent])
        children.weights[child, 0] = pool.weights[parent, 0]
        for old in range(pool.counts[parent]):
            if not dropped >> old & 1:
                tree = pool.tokens[parent][pool.ends[parent, old] : pool.ends[parent, old + 1]]
                append_term(children, child, tree, pool.weights[parent, old + 1])
        if size <= LONGEST_TERM:
            append_term(children, child, term[:size], 0.0)


@inlined
def _first_draft(
    source: int, pool: Sums, parent: int, other: int, operator_set: OperatorSet, scratch: Scratch
) -> tuple[int, int, bool]:
    """Write a term. Return its size, a bit for each that it replaces, and if it had the wrapper."""
    stream, term = scratch.stream, scratch.term
    donor_sum = other if source == BORROWED and pool.counts[other] else parent
    if source == FRESH:
        return product(stream, operator_set, term, 0.4), 0, True
    if source == MERGED:
        size, merged = _merge(stream, pool, parent, operator_set, term)
        return size, merged, uniform(stream) < 0.7
    old = below(stream, pool.counts[donor_sum])
    start, stop = _bare_term(pool, donor_sum, old, operator_set.wrapper)
    is_wrapped = stop < pool.ends[donor_sum, old + 1]
    if source == PART:
        start, stop = _random_subtree(stream, pool, donor_sum, operator_set.wrapper)
    move(term, 0, pool.tokens[donor_sum], start, stop - start)
    return stop - start, (source == REVISED) << old, is_wrapped


@inlined
def _bare_term(pool: Sums, at: int, term: int, wrapper: int) -> tuple[int, int]:
    stop = np.intp(pool.ends[at, term + 1])
    return int(np.intp(pool.ends[at, term])), stop - (np.intp(pool.tokens[at, stop - 1]) == wrapper)


@inlined
def _random_subtree(stream: Stream, pool: Sums, at: int, wrapper: int) -> tuple[int, int]:
    """Return a subtree's start and stop; an empty one if the sum has no terms."""
    if pool.counts[at] == 0:
        return 0, 0
    start, stop = _bare_term(pool, at, below(stream, pool.counts[at]), wrapper)
    root = stop - 1 if uniform(stream) < 0.2 else start + below(stream, stop - start)
    return subtree_start(pool.tokens[at], root), root + 1


@inlined
def _merge(
    stream: Stream, pool: Sums, at: int, operator_set: OperatorSet, term: Tokens
) -> tuple[int, int]:
    """Write some of a sum's terms as one, and return its size and a bit for each."""
    count, size, merged, first_weight = pool.counts[at], 0, 0, 1.0
    first, rate = below(stream, count), 1.0 if uniform(stream) < 0.2 else 1.5 / count
    for turn in range(count):
        old = (first + turn) % count
        start, stop = _bare_term(pool, at, old, operator_set.wrapper)
        if turn and (uniform(stream) > rate or size + stop - start > LONGEST_TERM):
            continue
        move(term, size, pool.tokens[at], start, stop - start)
        size, merged, weight = size + stop - start, merged | 1 << old, pool.weights[at, old + 1]
        if turn == 0:
            first_weight = weight
            continue
        if operator_set.wrapper >= 0:
            term[size] = joining(weight / first_weight, operator_set)
        elif uniform(stream) < 0.15:
            term[size] = pick(stream, operator_set.products)
        else:
            size = with_number(term, size, weight / first_weight, MUL)
            term[size] = ADD
        size += 1
    if operator_set.wrapper < 0 and uniform(stream) < 0.3:
        size = with_number(term, size, pool.weights[at, 0] / first_weight, ADD)
    return size, merged


@inlined
def _edit(
    operator_set: OperatorSet, scratch: Scratch, size: int, donor: Tokens, at_root: bool
) -> int:
    stream, term = scratch.stream, scratch.term
    kind = EXTEND if at_root else weighted(stream, EDIT_SHARES, -1)
    node = size - 1 if at_root or uniform(stream) < 0.2 else below(stream, size)
    if kind == EXTEND:
        return extend(operator_set, scratch, size, node, donor)
    if kind == GRAFT and len(donor):
        return splice(term, term[:size], (subtree_start(term, node), node + 1), donor)
    if kind == PERTURB:
        perturb(stream, term[:size])
        return size
    size = mutate(
        stream,
        operator_set.grammar,
        operator_set.mutation_weights,
        term,
        size,
        scratch.buffer,
        scratch.stack,
    )
    return repair_tree(stream, operator_set.grammar, operator_set.types, term, size, scratch.stack)
