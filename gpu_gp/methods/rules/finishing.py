"""From a set of genomes to rules for people."""

from collections.abc import Sequence

import numpy as np

from gpu_gp.methods.rules.coding import padded
from gpu_gp.methods.rules.conditions import round_number
from gpu_gp.methods.rules.goal import Goal, RuleSet
from gpu_gp.methods.rules.matching import overlaps
from gpu_gp.problems.features import Cells
from gpu_gp.programs.rules import Condition, Rule, Rules

DIGITS = 3  # of a weight, after the point


def spelled_out(goal: Goal, found: RuleSet) -> Rules:
    bits, conditions = goal.bits(padded(found.genomes, goal.width)), goal.examples.menu.conditions
    if not goal.is_vote:
        bits[0] &= ~np.bitwise_or.reduce(bits[1:])
    matched = overlaps(bits, goal.classes, goal.worth, goal.threads).tolist()
    parts = zip(found.genomes, found.weights.tolist(), matched, strict=True)
    default, *rules = (
        Rule(tuple(conditions[at] for at in genome), weight, (false, true))
        for genome, weight, (false, true) in parts
    )
    return (*rules, default)


def polished(rules: Rules, cells: Sequence[Cells]) -> Rules:
    """A vote that scores the training rows alike, with the rules that count most first."""
    merged: dict[tuple[Condition, ...], Rule] = {}
    for rule in rules:
        conditions = _centred(_without_idle(rule.conditions, cells), cells)
        weight = rule.weight + (merged[conditions].weight if conditions in merged else 0)
        merged[conditions] = Rule(conditions, weight, rule.matched)
    rounded = [rule._replace(weight=round(rule.weight, DIGITS) + 0.0) for rule in merged.values()]
    rounded.sort(key=lambda x: (not x.conditions, x.weight < 0, -abs(x.weight) * sum(x.matched)))
    return tuple(rule for rule in rounded if rule.weight or not rule.conditions)


def _without_idle(rule: Sequence[Condition], cells: Sequence[Cells]) -> list[Condition]:
    """Less the conditions that rule out no row."""
    kept = list(rule)
    for condition in rule:
        if condition.holds(_tested_by(condition, kept, cells)).all():
            kept.remove(condition)
    return kept


def _centred(rule: list[Condition], cells: Sequence[Cells]) -> tuple[Condition, ...]:
    """With each threshold midway between the nearest rows that it alone tells apart."""
    for place, condition in enumerate(rule):
        if condition.test in (">", "<="):
            values = _tested_by(condition, rule, cells)
            below, above = values[values <= condition.value], values[values > condition.value]
            if len(below) and len(above):
                middle = round_number(float(below.max()), float(above.min()))
                rule[place] = condition._replace(value=middle)
    return tuple(rule)


def _tested_by(
    condition: Condition, rule: Sequence[Condition], cells: Sequence[Cells]
) -> np.ndarray:
    """Its input's cells, in the rows that the rule's other conditions let through."""
    values = cells[condition.input].values
    passes = np.ones(len(values), np.bool_)
    for other in rule:
        if other != condition:
            passes &= other.holds(cells[other.input].values)
    return values[passes]
