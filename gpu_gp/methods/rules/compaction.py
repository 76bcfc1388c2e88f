"""From the niches' many rules to the few that describe an output in the fewest nats."""

import numpy as np

from gpu_gp.methods.each_output import is_late
from gpu_gp.methods.rules.coding import UNUSED, Genomes, padded, price_list
from gpu_gp.methods.rules.goal import Goal, RuleSet
from gpu_gp.methods.rules.niches import STRICT, Niches, Pool, Tastes
from gpu_gp.methods.rules.ordering import PROMISE, best_list
from gpu_gp.methods.rules.voting import Election

LEAST_CANDIDATES, MOST_CANDIDATES, AMPLE_WORDS = 2**11, 2**14, 2**23
SINGLES_AN_ATTRIBUTE = 40
ROUNDING = 1e-7


def no_rules(goal: Goal) -> RuleSet:
    """The default alone."""
    if goal.examples.is_vote:
        election = Election(goal)
        return election.prior_vote() if is_late(goal.output) else election.fitted([()], np.zeros(1))
    nobody = Pool(padded([], goal.width), np.empty(0, np.uint8), np.empty((0, 2), np.int64))
    return best_list(goal, nobody, np.empty(0))


def compacted(
    goal: Goal, best: RuleSet, niches: Niches, tastes: Tastes, rng: np.random.Generator
) -> RuleSet:
    """`best` itself, unless a better set is found."""
    pool = _candidates(goal, best, niches, tastes)
    if not goal.examples.is_vote:
        return _better(best, best_list(goal, pool, tastes.prices))
    # Rules with no threshold to misplace may be the whole truth, and a list finds few of those.
    election, menu = Election(goal), goal.examples.menu
    is_discrete = np.append(menu.is_discrete[menu.attribute_of], True)[pool.genomes].all(axis=1)
    listed = best_list(goal, pool.only(np.flatnonzero(is_discrete)), tastes.prices)
    if listed.loss == 0 or listed.cost < best.loss * goal.examples.cases.size:
        vote = election.fitted(listed.genomes, np.zeros(len(listed.genomes)))
        is_exact = listed.loss == 0 and election.is_right(vote)
        best = _better(best, vote._replace(cost=listed.cost, is_exact=True) if is_exact else vote)
    if best.is_exact:
        return best
    return election.improved(best, np.vstack([pool.genomes, _singles(goal, rng)]), rng)


def _better(old: RuleSet, new: RuleSet) -> RuleSet:
    is_better = new.is_exact if new.is_exact != old.is_exact else new.cost < old.cost - ROUNDING
    return new if is_better else old


def _singles(goal: Goal, rng: np.random.Generator) -> Genomes:
    """Rules of one condition. In a vote a weak one can count, though it wins no niche."""
    menu = goal.examples.menu
    sizes = np.diff(menu.starts)[menu.attribute_of]
    conditions = np.flatnonzero(rng.random(len(sizes)) * sizes < SINGLES_AN_ATTRIBUTE)
    genomes = np.full((len(conditions), goal.width), UNUSED, np.int32)
    genomes[:, 0] = conditions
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
