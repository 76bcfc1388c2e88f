"""Compacting rules into a vote, in which each that matches adds its weight to the log-odds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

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
        self.goal, self.logistic, condition_table = (
            goal,
            Logistic(goal),
            goal.training.condition_table,
        )
        # Among many attributes some help by luck, so a new one is made dearer than its name.
        rarity = min(1, FEW_ATTRIBUTES / max(1, len(condition_table.priors))) ** 2
        self.condition_table = replace(condition_table, priors=condition_table.priors * rarity)
        self.prior = self.logistic.prior

    def fitted(self, rules: Sequence[Genome], weights: Numbers) -> RuleSet:
        """Starting from these weights. Rules that end up with the wrong sign go."""
        signs = self.logistic.signs(bits := self._bits(rules))
        kept, weights = np.append(0, np.flatnonzero(signs)), weights.copy()
        while True:
            weights[kept], nll = self.logistic.fit(bits[kept], signs[kept], weights[kept])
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
        is_true = self.logistic.scores(self._bits(vote.genomes), vote.weights) > 0
        return not self.goal.row_weights[is_true != self.goal.truth].any()

    def improved(self, vote: RuleSet, candidates: Genomes, rng: np.random.Generator) -> RuleSet:
        """A quadratic model proposes several changes at a time, and a fit confirms them."""
        bits, barred = self.goal.bits(candidates), set[Genome]()
        signs, moves, failures, latest = self.logistic.signs(bits), 2, 0, None
        for _ in range(MOST_ROUNDS):
            if failures >= MOST_FAILURES or is_overdue():
                break
            if vote is not latest:
                latest, scores = vote, self.logistic.scores(self._bits(vote.genomes), vote.weights)
                gains = self.logistic.gains(bits, signs, scores, self._nll(vote))
                ranked = np.argsort(self._penalties(candidates, vote) - gains, kind="stable")
                kept = ranked[: max(int(len(ranked) * STILL_HOPEFUL), LEAST_HOPEFULS)]
                candidates, bits, signs = candidates[kept], bits[kept], signs[kept]
            drawn = candidates[rng.integers(len(candidates), size=SHORTLIST)]
            entrants = as_tuples(np.vstack([candidates[:SHORTLIST], drawn]))
            terms = list(dict.fromkeys([*vote.genomes, *entrants, *self._neighbours(vote, rng)]))
            rules, weights = self._proposal(vote, terms, scores, barred, moves)
            changed = set(rules) ^ set(vote.genomes)
            if changed and (trial := self.fitted(rules, weights)).cost < vote.cost - LEAST_GAIN:
                failures = failures + 1 if trial.cost > (1 - TRIFLE) * vote.cost else 0
                vote, moves = trial, min(2 * moves, MOST_MOVES)
            elif changed and moves > 1:
                moves = 1
            else:
                barred |= changed
                failures += 1
        return vote

    def _bits(self, rules: Sequence[Genome]) -> np.ndarray:
        return self.goal.bits(as_array(rules, self.goal.width))

    def _nll(self, vote: RuleSet) -> float:
        return vote.loss * self.logistic.total

    def _penalties(self, genomes: Genomes, vote: RuleSet) -> Numbers:
        """In nats of misfit."""
        penalties = self.prior.description * penalty_list(
            genomes, penalties_given(vote.genomes, self.condition_table)
        )
        penalties += self.prior.further_condition * (genomes[:, 1:] != UNUSED).sum(axis=1)
        return penalties * self.goal.pruning * self.logistic.rate(self._nll(vote))

    def _neighbours(self, vote: RuleSet, rng: np.random.Generator) -> list[Genome]:
        """Rules of the vote, with one condition dropped or shifted."""
        found, rules, attribute_of = [], vote.genomes[1:], self.condition_table.attribute_of
        for which, place, shift in rng.integers(2**30, size=(NEIGHBOURS * bool(rules), 3)).tolist():
            rule = list(rules[which % len(rules)])
            old = rule.pop(place % len(rule))
            new = min(max(old + SHIFTS[shift % len(SHIFTS)], 0), len(attribute_of) - 1)
            if new != old and attribute_of[new] == attribute_of[old]:
                rule.append(new)
            found.append(tuple(sorted(set(rule))))
        return found

    def _proposal(
        self, vote: RuleSet, terms: list[Genome], scores: Numbers, barred: set[Genome], moves: int
    ) -> tuple[list[Genome], Numbers]:
        """`terms` start with the vote's own rules."""
        bits = self.goal.bits(genomes := as_array(terms, self.goal.width))
        signs, curvature = self.logistic.signs(bits), self.logistic.curvature(bits, scores)
        tableau = self.logistic.tableau(
            curvature, bits, signs, vote.weights, scores, self._nll(vote)
        )
        penalties = self._penalties(genomes, vote)
        signs *= [term not in barred for term in terms]
        for _ in range(moves):
            if not best_move(tableau, penalties, signs):
                break
        chosen = np.flatnonzero(tableau.diagonal()[:-1] < 0)
        return [terms[at] for at in chosen], tableau[chosen, -1]
