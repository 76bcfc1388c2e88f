"""Compacting rules into a vote, in which each that matches adds its weight to the log-odds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gpu_gp.engine.deadline import is_overdue
from gpu_gp.methods.rules.conditions import (
    UNUSED,
    Genome,
    Genomes,
    as_array,
    as_tuples,
    description_length,
    penalties_given,
    penalty_list,
)
from gpu_gp.methods.rules.goal import Goal, RuleSet
from gpu_gp.methods.rules.logistic import Logistic, best_move
from gpu_gp.problems.cases import to_bits
from gpu_gp.problems.features import Numbers

FEW_ATTRIBUTES = 50
SHORTLIST, NEIGHBOURS = 24, 48
STILL_HOPEFUL, LEAST_HOPEFULS = 0.7, 256  # the candidates that are kept after each change
SHIFTS = (0, 0, 0, 0, 0, 0, -1, 1, -1, 1, -2, 2, -4, 4, -8, 8, -16, 16, -32, 32)  # 0 drops it
MOST_ROUNDS, MOST_MOVES, MOST_FAILURES = 24, 16, 4
LEAST_GAIN, TRIFLE = 0.01, 2e-4  # in nats, and as a share of the cost


class StepwiseRegression:
    """Finds the vote of least cost."""

    def __init__(self, goal: Goal) -> None:
        self.goal, self.logistic = goal, Logistic(goal)
        self._signs_by_rule: dict[Genome, float] = {}
        condition_table = goal.training.condition_table
        # Among many attributes some help by luck, so a new one is made dearer than its name.
        rarity = min(1, FEW_ATTRIBUTES / max(1, len(condition_table.priors))) ** 2
        self.condition_table = replace(condition_table, priors=condition_table.priors * rarity)
        self.prior = self.logistic.prior

    def fitted(
        self, rules: Sequence[Genome], weights: Numbers, curvature: Numbers | None = None
    ) -> RuleSet:
        """Fit a vote, starting from these weights. Rules that end up with the wrong sign go."""
        genomes, signs = as_array(rules, self.goal.width), self._signs(rules)
        kept, weights = np.append(0, np.flatnonzero(signs)), weights.copy()
        while True:
            nearby = None if curvature is None else curvature[np.ix_(kept, kept)]
            weights[kept], nll = self.logistic.fit(
                genomes[kept], signs[kept], weights[kept], nearby
            )
            if not (is_wrong := weights[kept] * signs[kept] < 0).any():
                break
            kept = kept[~is_wrong]
        rules, weights = [rules[at] for at in kept], weights[kept]
        further = sum(len(rule) - 1 for rule in rules[1:])
        description = self.prior.description * description_length(rules[1:], self.condition_table)
        description += self.prior.further_condition * further
        cost = self.logistic.cost(nll, signs[kept], weights) + self.goal.pruning * description
        return RuleSet(rules, weights, nll / self.logistic.total, cost)

    def prior_vote(self) -> RuleSet:
        """Give the default the log-odds of the class's share, which takes no fit."""
        total, nll = self.logistic.total, self.logistic.entropy
        members = self.logistic.share * total
        weights = np.log([(members + 0.5) / (total - members + 0.5)])
        return RuleSet([()], weights, nll / total, self.logistic.cost(nll, np.zeros(1), weights))

    def is_right(self, vote: RuleSet) -> bool:
        goal, cases = self.goal, self.goal.training.cases
        bits = goal.backend.outputs(goal.packed(as_array(vote.genomes, goal.width)), cases)
        pairs = zip(vote.weights, bits, strict=True)
        is_true = sum(weight * to_bits(words, cases.size) for weight, words in pairs) > 0
        return np.array_equal(is_true, to_bits(cases.targets[goal.output], cases.size))

    def improved(self, vote: RuleSet, candidates: Genomes, rng: np.random.Generator) -> RuleSet:
        """Improve a vote. A quadratic model proposes a few changes, and a fit confirms them."""
        if self.goal.training.is_thinned:  # try on all rows only those that do well on the niches'
            rough = Logistic(self.goal.thinned)
            ranked = self._ranked(rough, vote, candidates, rough.signs(candidates))
            candidates = candidates[ranked[:LEAST_HOPEFULS]]
        signs, barred = self.logistic.signs(candidates), set[Genome]()
        moves, failures, latest = 2, 0, None
        for _ in range(MOST_ROUNDS):
            if failures >= MOST_FAILURES or is_overdue():
                break
            if vote is not latest:
                latest, ranked = vote, self._ranked(self.logistic, vote, candidates, signs)
                kept = ranked[: max(int(len(ranked) * STILL_HOPEFUL), LEAST_HOPEFULS)]
                candidates, signs = candidates[kept], signs[kept]
            drawn = candidates[rng.integers(len(candidates), size=SHORTLIST)]
            entrants = as_tuples(np.vstack([candidates[:SHORTLIST], drawn]))
            terms = list(dict.fromkeys([*vote.genomes, *entrants, *self._neighbours(vote, rng)]))
            rules, *start = self._proposal(vote, terms, barred, moves)
            changed = set(rules) ^ set(vote.genomes)
            if changed and (trial := self.fitted(rules, *start)).cost < vote.cost - LEAST_GAIN:
                failures = failures + 1 if trial.cost > (1 - TRIFLE) * vote.cost else 0
                vote, moves = trial, min(2 * moves, MOST_MOVES)
            elif changed and moves > 1:
                moves = 1
            else:
                barred |= changed
                failures += 1
        return vote

    def _ranked(
        self, logistic: Logistic, vote: RuleSet, candidates: Genomes, signs: Numbers
    ) -> NDArray[np.intp]:
        """Order further rules by what each would save, less its penalty."""
        rules = np.vstack([as_array(vote.genomes, self.goal.width), candidates])
        gains = logistic.gains(rules, signs, vote.weights)
        return np.argsort(self._penalties(candidates, vote) - gains, kind="stable")

    def _signs(self, rules: Sequence[Genome]) -> Numbers:
        known = self._signs_by_rule
        if new := [rule for rule in rules if rule not in known]:
            signs = self.logistic.signs(as_array(new, self.goal.width))
            known |= zip(new, signs.tolist(), strict=True)
        return np.array([known[rule] for rule in rules])

    def _nll(self, vote: RuleSet) -> float:
        return vote.loss * self.logistic.total

    def _penalties(self, genomes: Genomes, vote: RuleSet) -> Numbers:
        """Return each rule's penalty, in nats of log loss."""
        penalties = self.prior.description * penalty_list(
            genomes, penalties_given(vote.genomes, self.condition_table)
        )
        penalties += self.prior.further_condition * (genomes[:, 1:] != UNUSED).sum(axis=1)
        return penalties * self.goal.pruning * self.logistic.rate(self._nll(vote))

    def _neighbours(self, vote: RuleSet, rng: np.random.Generator) -> list[Genome]:
        """Return rules of the vote, with one condition dropped or shifted."""
        found, rules, attribute_of = [], vote.genomes[1:], self.condition_table.attribute_of
        for which, place, shift in rng.integers(
            2**30, size=(NEIGHBOURS if rules else 0, 3)
        ).tolist():
            rule = list(rules[which % len(rules)])
            old = rule.pop(place % len(rule))
            new = min(max(old + SHIFTS[shift % len(SHIFTS)], 0), len(attribute_of) - 1)
            if new != old and attribute_of[new] == attribute_of[old]:
                rule.append(new)
            found.append(tuple(sorted(set(rule))))
        return found

    def _proposal(
        self, vote: RuleSet, terms: list[Genome], barred: set[Genome], moves: int
    ) -> tuple[list[Genome], Numbers, Numbers]:
        """Choose among `terms`, which start with the vote's own. With weights and curvature."""
        genomes, signs = as_array(terms, self.goal.width), self._signs(terms)
        near = self.logistic.sums(genomes, vote.weights, is_paired=True)
        tableau = self.logistic.tableau(near, signs, vote.weights)
        penalties = self._penalties(genomes, vote)
        signs *= [term not in barred for term in terms]
        for _ in range(moves):
            if not best_move(tableau, penalties, signs):
                break
        chosen = np.flatnonzero(tableau.diagonal()[:-1] < 0)
        return (
            [terms[at] for at in chosen],
            tableau[chosen, -1],
            near.curvatures[np.ix_(chosen, chosen)],
        )
