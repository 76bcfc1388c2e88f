"""From a set of genomes to rules for people."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.rules.conditions import as_array, description_length, round_number
from gpu_gp.methods.rules.goal import Goal, RuleSet
from gpu_gp.native.threads import in_parallel
from gpu_gp.problems.features import ROWS_PER_THREAD, Numbers
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.rules import Condition, Rule, Rules

DIGITS = 3  # of a weight, after the point


def is_luck(goal: Goal, found: RuleSet, default: RuleSet) -> bool:
    """Tell whether a list that leaves most errors would not pay for its whole description."""
    unpaid = goal.nat * (goal.pruning - goal.list_pruning)
    cost = found.cost + unpaid * description_length(
        found.genomes[1:], goal.training.condition_table
    )
    return found.loss > default.loss / 2 and cost > default.cost


def spelled_out(goal: Goal, found: RuleSet) -> Rules:
    """Turn genomes into conditions. In a vote, `polished` counts the rows that each matches."""
    conditions = goal.training.condition_table.conditions
    matched = [[0.0, 0.0]] * len(found.genomes)
    if not goal.training.is_vote:
        bits = goal.bits(as_array(found.genomes, goal.width))
        bits[0] &= ~np.bitwise_or.reduce(bits[1:])
        matched = np.bitwise_count(bits[:, None] & goal.classes).sum(axis=2, dtype=float).tolist()
    parts = zip(found.genomes, found.weights.tolist(), matched, strict=True)
    default, *rules = (
        Rule(tuple(conditions[at] for at in genome), weight, (false, true))
        for genome, weight, (false, true) in parts
    )
    return (*rules, default)


def polished(rules: Rules, problem: NumericProblem, output: int, threads: int) -> Rules:
    """Return a vote that scores the training rows alike, with the rules that count most first."""
    columns = [cells.values for cells in problem.features.inputs]
    truth, merged = problem.targets(output).astype(np.intp), dict[tuple[Condition, ...], Rule]()

    def counted(rule: Rule) -> tuple[tuple[Condition, ...], list[float]]:
        conditions, rows = _tidied(rule.conditions, columns)
        return conditions, np.bincount(truth[rows], problem.weights[rows], 2).tolist()

    tidy = in_parallel(counted, rules, min(threads, problem.size // ROWS_PER_THREAD))
    for rule, (conditions, (false, true)) in zip(rules, tidy, strict=True):
        weight = rule.weight + (merged[conditions].weight if conditions in merged else 0)
        merged[conditions] = Rule(conditions, round(weight, DIGITS) + 0.0, (false, true))
    kept = [rule for rule in merged.values() if rule.weight or not rule.conditions]
    kept.sort(key=lambda x: (not x.conditions, x.weight < 0, -abs(x.weight) * sum(x.matched)))
    return tuple(kept)


def _tidied(
    rule: Sequence[Condition], columns: Sequence[Numbers]
) -> tuple[tuple[Condition, ...], NDArray[np.intp]]:
    """Tidy a rule, and return it with the rows that it matches, which stay the same.

    A condition that alone rules out no row goes, and a threshold moves midway between the nearest
    rows that it tells apart.
    """
    holding, tidy = {each: each.holds(columns[each.input]) for each in rule}, []
    every = np.ones(len(columns[0]), np.bool_)
    for condition in rule:
        del holding[condition]
        others_hold = reduce(np.logical_and, holding.values(), every)
        values = columns[condition.input].compress(others_hold)  # quicker than indexing by a mask
        if not condition.holds(values).all():
            tidy.append(centred := _centred(condition, values))
            holding[centred] = centred.holds(columns[centred.input])
    return tuple(tidy), np.flatnonzero(reduce(np.logical_and, holding.values(), every))


def _centred(condition: Condition, values: Numbers) -> Condition:
    if condition.test in (">", "<="):
        below = values.compress(values <= condition.value).max(initial=-np.inf)
        above = values.compress(values > condition.value).min(initial=np.inf)
        if np.isfinite([below, above]).all():
            return condition._replace(value=round_number(float(below), float(above)))
    return condition
