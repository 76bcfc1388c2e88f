"""From the niches' many rules to the few that describe an output in the fewest nats."""

import numpy as np

from gpu_gp.methods.rules.coding import UNUSED, Genomes, padded, price_list
from gpu_gp.methods.rules.goal import Goal, RuleSet
from gpu_gp.methods.rules.niches import STRICT, Niches, Pool, Tastes
from gpu_gp.methods.rules.ordering import PROMISE, best_list
from gpu_gp.methods.rules.voting import Election

LEAST_CANDIDATES, MOST_CANDIDATES, AMPLE_WORDS = 2**11, 2**14, 2**23
ROUNDING = 1e-7


def no_rules(goal: Goal) -> RuleSet:
    """The default alone."""
    if goal.is_vote:
        return Election(goal).fitted([()], np.zeros(1))
    nobody = Pool(padded([], goal.width), np.empty(0, np.uint8), np.empty((0, 2), np.int64))
    return best_list(goal, nobody, np.empty(0))


def compacted(
    goal: Goal, best: RuleSet, niches: Niches, tastes: Tastes, rng: np.random.Generator
) -> RuleSet:
    """`best` itself, unless a better set is found. A list is also a vote's fresh start."""
    pool = _candidates(goal, best, niches, tastes)
    found = listed = best_list(goal, pool, tastes.prices)
    if goal.is_vote:
        election = Election(goal)
        found = election.fitted(listed.genomes, listed.weights * 0)
        if listed.loss == 0 and _is_discrete(goal, found) and election.is_right(found):
            found = found._replace(cost=listed.cost, is_exact=True)
        elif not best.is_exact:
            start = found if _is_better(found, best) else best
            found = election.improved(start, np.vstack([pool.genomes, _singles(goal)]), rng)
    return found if _is_better(found, best) else best


def _is_better(this: RuleSet, that: RuleSet) -> bool:
    return this.is_exact if this.is_exact != that.is_exact else this.cost < that.cost - ROUNDING


def _is_discrete(goal: Goal, found: RuleSet) -> bool:
    menu = goal.examples.menu
    return all(menu.is_discrete[menu.attribute_of[at]] for rule in found.genomes for at in rule)


def _singles(goal: Goal) -> Genomes:
    """A rule for each condition; in a vote a weak one can count, though it wins no niche."""
    genomes = np.full((len(goal.examples.menu.conditions), goal.width), UNUSED, np.int32)
    genomes[:, 0] = np.arange(len(genomes))
    return genomes


def _candidates(goal: Goal, best: RuleSet, niches: Niches, tastes: Tastes) -> Pool:
    """The best set's rules, and those of the niches that could pay their way."""
    genomes, pool = padded(best.genomes[1:], goal.width), niches.pool
    kept = Pool(genomes, (best.weights[1:] > 0).view(np.uint8), goal.counts(goal.bits(genomes)))
    prices = price_list(pool.genomes, tastes.prices)
    evidence = tastes.merits(pool, goal.threads)[:, STRICT] + prices
    needed = PROMISE * goal.list_pruning * prices
    chosen = np.flatnonzero(((evidence > needed) | goal.examples.is_complete) & (prices > 0))
    owned = np.bincount(niches.owners.ravel(), minlength=len(prices))
    most = min(max(AMPLE_WORDS // len(goal.care), LEAST_CANDIDATES), MOST_CANDIDATES)
    pool = kept.joined(pool.only(chosen[np.argsort(-owned[chosen], kind="stable")[:most]]))
    return pool.only(pool.distinct())
