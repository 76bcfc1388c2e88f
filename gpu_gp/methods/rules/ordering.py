"""Compacting rules into a list, in which the first that matches a row decides it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.rules.conditions import Penalties, as_tuples, description_length, penalty_list
from gpu_gp.methods.rules.goal import Goal, RuleSet
from gpu_gp.methods.rules.niches import CAUTION, Counts, RulePool, evidence
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.intrinsics import count_bits
from gpu_gp.problems.cases import Words
from gpu_gp.problems.features import Numbers

PROMISE = 0.5  # the part of its penalty that a rule must earn to enter the list, before pruning
LOG_PI = math.log(math.pi)


class ListCandidates(NamedTuple):
    bits: Words  # (words, rules)
    says: NDArray[np.uint8]
    penalties: Numbers
    left: Counts  # (2, rules): the false and true rows that each matches, and no chosen rule does


class DecisionList(NamedTuple):
    """A list that is being pruned. Its last rule is the default."""

    bits: Words  # (words, rules)
    classes: Words  # the rows where the output is false, and true
    is_kept: NDArray[np.bool_]
    own: Words  # (rules, words): the rows that each is the first to match
    decided: Counts  # (rules, 2): how many those are
    gained: Counts  # (rules, 2): how many more they would be without some rule


def best_list(goal: Goal, pool: RulePool, penalties: Penalties) -> RuleSet:
    """Cover greedily, and prune twice: with each class in turn left to the default."""
    nat, is_complete = goal.nat * goal.list_pruning, goal.training.is_complete
    bits, order = goal.bits(pool.genomes), np.empty(len(pool.says), np.intp)
    costs = goal.nat * penalty_list(pool.genomes, penalties)
    left = np.array([np.bitwise_count(bits & each).sum(axis=1, dtype=int) for each in goal.classes])
    candidates = ListCandidates(np.ascontiguousarray(bits.T), pool.says, costs, left)
    needs = PROMISE * goal.list_pruning
    order = order[: _cover(candidates, goal.classes.copy(), goal.shares, needs, is_complete, order)]
    bits, lists = np.vstack([bits[order], goal.care]), []
    by_word = np.ascontiguousarray(bits.T)
    for default in 0, 1:
        counts = np.zeros((2, len(bits), 2), np.int64)
        rules = DecisionList(
            by_word, goal.classes, np.ones(len(bits), np.bool_), np.zeros_like(bits), *counts
        )
        nll = _prune(
            rules, goal.list_pruning * costs[order], pool.says[order] == default, is_complete
        )
        genomes = as_tuples(pool.genomes[order[rules.is_kept[:-1]]])
        decided = np.roll(rules.decided[rules.is_kept], 1, axis=0)
        cost = nll + nat * description_length(genomes, goal.training.condition_table)
        weights, errors = np.diff(np.log(decided + 0.5))[:, 0], int(decided.min(axis=1).sum())
        lists.append(RuleSet([(), *genomes], weights, errors, cost))
    return min(lists, key=lambda each: each.cost)


@compiled
def _cover(
    candidates: ListCandidates,
    unmatched: Words,
    shares: Numbers,
    needs: float,
    is_complete: bool,
    order: NDArray[np.intp],
) -> int:
    """Pick again and again the rule with the fewest suspected errors on the rows left."""
    for length in range(len(order)):
        best, least = -1, math.inf
        for rule in range(len(order)):
            says, cost = candidates.says[rule], candidates.penalties[rule]
            hits, misses = candidates.left[says, rule], candidates.left[1 - says, rule]
            if misses + CAUTION * cost < least * (hits + misses) and (
                hits > misses
                if is_complete
                else evidence(hits, misses, shares[says]) > needs * cost
            ):
                best, least = rule, (misses + CAUTION * cost) / (hits + misses)
        if best < 0:
            return length
        order[length] = best
        for word in range(len(candidates.bits)):
            matched = candidates.bits[word]
            for truth in range(2):
                taken, left = matched[best] & unmatched[truth, word], candidates.left[truth]
                if taken:
                    unmatched[truth, word] ^= taken
                    for other in range(np.uintp(len(left))):
                        left[other] -= count_bits(matched[other] & taken)
    return len(order)


@inlined
def _nll(false: int, true: int, is_complete: bool) -> float:
    """Return the nats that tell the rows apart (Krichevsky and Trofimov), or just the errors."""
    if is_complete:
        return min(false, true)
    return (
        math.lgamma(false + true + 1) - math.lgamma(false + 0.5) - math.lgamma(true + 0.5) + LOG_PI
    )


@compiled
def _prune(
    rules: DecisionList, penalties: Numbers, tried_first: NDArray[np.bool_], is_complete: bool
) -> float:
    """Drop each rule that saves less than its penalty, from the last up. Returns the nats left."""
    for word in range(len(rules.bits)):
        _hand_down(rules, 0, word, rules.bits[word, -1], rules.decided, True)
    passes, has_dropped = 0, True
    while has_dropped or passes < 2:
        has_dropped = False
        for rule in range(len(penalties) - 1, -1, -1):
            is_tried = rules.is_kept[rule] and (passes > 0 or tried_first[rule])
            if is_tried and _saving(rules, rule, is_complete) <= penalties[rule]:
                for word in range(len(rules.bits)):
                    _hand_down(rules, rule + 1, word, rules.own[rule, word], rules.decided, True)
                rules.is_kept[rule], has_dropped = False, True
        passes += 1
    nll = 0.0
    for rule in range(len(rules.own)):
        if rules.is_kept[rule]:
            nll += _nll(rules.decided[rule, 0], rules.decided[rule, 1], is_complete)
    return nll


@inlined
def _hand_down(
    rules: DecisionList, heir: int, word: int, rows: Any, counts: Counts, for_good: bool
) -> None:
    """Add one word's rows to the counts of the first rules, from `heir` on, that match them."""
    while rows:
        taken = rows & rules.bits[word, heir]
        if taken and rules.is_kept[heir]:
            rows ^= taken
            for truth in range(2):
                counts[heir, truth] += count_bits(taken & rules.classes[truth, word])
            if for_good:
                rules.own[heir, word] |= taken
        heir += 1


@inlined
def _saving(rules: DecisionList, rule: int, is_complete: bool) -> float:
    """Return how much the negative log-likelihood would grow without a rule."""
    decided, gained = rules.decided, rules.gained
    for word in range(len(rules.bits)):
        _hand_down(rules, rule + 1, word, rules.own[rule, word], gained, False)
    growth = -_nll(decided[rule, 0], decided[rule, 1], is_complete)
    for heir in range(rule + 1, len(decided)):
        if gained[heir, 0] or gained[heir, 1]:
            false, true = decided[heir, 0], decided[heir, 1]
            growth += _nll(false + gained[heir, 0], true + gained[heir, 1], is_complete)
            growth -= _nll(false, true, is_complete)
            gained[heir, 0] = gained[heir, 1] = 0
    return growth
