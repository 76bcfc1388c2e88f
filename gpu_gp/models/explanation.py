"""Which inputs a set of rules relies on: overall, and for each row."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.streams import generator
from gpu_gp.problems.cases import Bits, to_bits
from gpu_gp.problems.features import Numbers
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.rules import Rule, Rulebook, Rules, Subgroup, inputs_of

MOST_ROWS = 2**15  # that importance and subgroups are worked out on
LEAST_SUBGROUP = 0.05
Columns = Mapping[int, NDArray[Any]] | Sequence[NDArray[Any]]  # cells, by input


class Hinge(NamedTuple):
    """The rows on which one input alone decides whether a rule matches."""

    output: int
    rule: Rule
    input: int
    rows: NDArray[np.intp]
    holds: Bits  # on those rows

    def helps(self, truth: Numbers) -> Bits:
        """Mark the rows where it lets in a rule that is right, or keeps out one that is wrong."""
        return np.asarray(truth[self.output, self.rows] == (self.holds == (self.rule.weight > 0)))


def _hinges(by_output: Sequence[Rules], columns: Columns) -> Iterator[Hinge]:
    for output, rules in enumerate(by_output):
        for rule in rules[:-1]:
            by_input: dict[int, Bits] = {}
            for each in rule.conditions:
                holds = each.holds(columns[each.input])
                by_input[each.input] = holds & by_input.get(each.input, True)
            holding = np.array(list(by_input.values()))
            failures = (~holding).sum(axis=0, dtype=np.int32)
            near = np.flatnonzero(failures <= 1)
            for at, holds in zip(by_input, holding[:, near], strict=True):
                decides = ~holds | (failures[near] == 0)
                yield Hinge(output, rule, at, near[decides], holds[decides])


def tracking(by_output: Sequence[Rules], columns: Columns, truth: Numbers) -> Numbers:
    """Return each used input's share in explaining each row, as (rows, `inputs_of` the rules).

    `truth` is (outputs, rows): 0, 1, or NaN where it does not count.
    """
    places = {at: place for place, at in enumerate(inputs_of(by_output))}
    credit = np.zeros((len(places), truth.shape[1]))
    for hinge in _hinges(by_output, columns):
        credit[places[hinge.input], hinge.rows[hinge.helps(truth)]] += abs(hinge.rule.weight)
    return np.asarray((credit / np.maximum(credit.sum(axis=0), 1e-300)).T)


def tracking_of_sample(
    by_output: Sequence[Rules], problem: AnyProblem, most: int
) -> dict[str, Any]:
    """Return the attribute tracking of at most `most` rows, for the report."""
    columns, truth, _ = _rows(problem, inputs := inputs_of(by_output), most)
    return {"tracked": inputs, "tracking": tracking(by_output, columns, truth).astype(np.float32)}


def explained(by_output: tuple[Rules, ...], problem: AnyProblem) -> Rulebook:
    """Complete a rule set with its inputs' importance and its subgroups of rows."""
    columns, truth, weights = _rows(problem, inputs_of(by_output), MOST_ROWS)
    importance = np.zeros(len(problem.inputs))
    for output, rule, at, rows, holds in _hinges(by_output, columns):
        counts = ~np.isnan(truth[output, rows])
        rows, holds = rows[counts], holds[counts]
        if len(rows):  # the covariance of the input's part of the log-odds with the class
            centred = holds - np.average(holds, weights=weights[rows])
            importance[at] += rule.weight * (centred * truth[output, rows] * weights[rows]).sum()
    importance = np.maximum(importance, 0)
    shares = (importance / (importance.sum() or 1)).round(6).tolist()
    subgroups = _subgroups(by_output, columns, truth, weights)
    if isinstance(problem, NumericProblem):
        totals = [sum(rules[-1].matched) for rules in by_output]
    else:
        totals = [problem.cases.of_output(at).cared for at in range(len(by_output))]
    return Rulebook(by_output, tuple(totals), tuple(shares), subgroups)


def _rows(problem: AnyProblem, inputs: list[int], most: int) -> tuple[Columns, Numbers, Numbers]:
    """Return the cells of these inputs, the targets and the weights, of at most `most` rows."""
    rows = np.sort(generator(0).choice(problem.size, min(problem.size, most), replace=False))
    if isinstance(problem, NumericProblem):
        cells = {at: problem.features.inputs[at].values[rows] for at in inputs}
        truth = [problem.targets(output)[rows] for output in range(len(problem.outputs))]
        return cells, np.array(truth), problem.shares[rows] + 1e-300
    leaves, targets, care = (to_bits(each, len(rows)) for each in problem.cases.take(rows)[:3])
    return list(leaves[2:].view(np.uint8)), np.where(care, targets, np.nan), np.ones(len(rows))


def _subgroups(
    by_output: Sequence[Rules], columns: Columns, truth: Numbers, weights: Numbers
) -> tuple[Subgroup, ...]:
    """Group the rows by the inputs of the strongest rule that explains them, largest first.

    A rule that matches a row explains it better than any that is kept out.
    """
    groups: dict[tuple[int, ...], int] = {(): 0}
    strongest, members = np.zeros(len(weights)), np.zeros(len(weights), np.intp)
    for hinge in _hinges(by_output, columns):
        strength = np.tanh(abs(hinge.rule.weight) / 100) + hinge.holds
        wins = hinge.helps(truth) & (strength > strongest[hinge.rows])
        inputs = tuple(sorted({each.input for each in hinge.rule.conditions}))
        strongest[hinge.rows[wins]] = strength[wins]
        members[hinge.rows[wins]] = groups.setdefault(inputs, len(groups))
    shares = (np.bincount(members, weights, len(groups)) / weights.sum()).round(6).tolist()
    found = (x for x in map(Subgroup, groups, shares) if x.inputs and x.share >= LEAST_SUBGROUP)
    return tuple(sorted(found, key=lambda each: -each.share))
