"""The conditions that rules may use, and what rules cost to describe, in nats.

An attribute gets cheaper each time that it is used, as in a Polya urn. So rules that share their
attributes are preferred to ones that each bring their own, as lucky ones do.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
from numpy.typing import NDArray

from gpu_gp.errors import InputError
from gpu_gp.methods.rules.settings import MOST_CONDITIONS
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.problems.features import Cells, Numbers
from gpu_gp.programs.rules import Condition
from gpu_gp.programs.tokens import MOST_INPUTS

MOST_THRESHOLDS = 1023  # on one input
AMPLE_CONDITIONS, AMPLE_BITS = 2**13, 2**30  # in all; thresholds thin out to keep within these
FEW_VALUES = 10  # such numbers may be codes, so each is tested for equality too
DISTINCT_THRESHOLDS = 64  # neighbouring ones are so alike that more add no room for luck
LEAST_PRIOR, MOST_DRAWS = 1e-12, 256
OPPOSITES = {">": "<=", "=": "!=", "is empty": "is not empty"}


@dataclass(frozen=True)
class ConditionTable:
    """An attribute's conditions lie together, and mirrored: the last is the first's opposite."""

    conditions: list[Condition]
    starts: NDArray[np.intp]  # (attributes + 1,)
    attribute_of: NDArray[np.intp]  # (conditions,)
    priors: Numbers  # (attributes,), summing to 1
    choices: Numbers  # (attributes,): how many really different conditions each has
    is_discrete: NDArray[np.bool_]  # (attributes,): it has categories, or few values

    @classmethod
    def of(cls, offered: list[list[Condition]], priors: Numbers) -> "ConditionTable":
        """An input that offers nothing is no attribute."""
        priors, offered = priors[[bool(each) for each in offered]], list(filter(None, offered))
        sizes = np.array([len(each) for each in offered], np.intp)
        if sizes.sum() > MOST_INPUTS:
            raise InputError(
                f"rules can choose among at most {MOST_INPUTS:,} conditions, and these inputs "
                f"and categories make {sizes.sum():,}; leave some out"
            )
        thresholds = np.array([sum(each.test == ">" for each in some) for some in offered])
        return cls(
            [each for some in offered for each in some],
            np.append(0, sizes.cumsum()),
            np.arange(len(sizes)).repeat(sizes),
            np.maximum(priors / priors.sum(), LEAST_PRIOR),
            sizes - 2.0 * np.maximum(thresholds - DISTINCT_THRESHOLDS, 0),
            thresholds < FEW_VALUES,
        )

    @cached_property
    def attribute_draws(self) -> NDArray[np.int32]:
        """The attributes, each at least once, and as often as its prior says."""
        draws = np.ceil(self.priors / self.priors.max() * MOST_DRAWS).astype(np.intp)
        return np.arange(len(draws), dtype=np.int32).repeat(draws // np.gcd.reduce(draws))


def conditions_on_bits(at: int) -> list[Condition]:
    return [Condition(at, "=", 1.0), Condition(at, "=", 0.0)]


def conditions_on_cells(at: int, cells: Cells, inputs: int) -> list[Condition]:
    is_empty = np.isnan(cells.values)
    values, counts = np.unique(cells.values[~is_empty], return_counts=True)
    gaps = [Condition(at, "is empty")] if is_empty.any() and len(values) else []
    room = min(AMPLE_CONDITIONS, AMPLE_BITS // len(is_empty)) // inputs // 2
    if values.tolist() == [0, 1] or (len(values) == 2 and cells.categories):
        low, high = (Condition(at, "=", value) for value in values.tolist())
        return [*gaps, high, low, *_opposites(gaps)]
    if cells.categories is not None:
        tests = [Condition(at, "=", value) for value in values.tolist() if len(values) > 1]
    else:
        is_few = len(values) <= min(FEW_VALUES, room / 2 + 2) and len(values) < counts.sum() / 4
        tests = [Condition(at, "=", value) for value in values[1:-1].tolist()] if is_few else []
        most = min(max(room, 2), MOST_THRESHOLDS)
        tests += [Condition(at, ">", x) for x in _thresholds(values, counts, most)[::-1]]
    return [*gaps, *tests, *_opposites(gaps + tests)]


def _opposites(conditions: list[Condition]) -> list[Condition]:
    return [each._replace(test=OPPOSITES[each.test]) for each in reversed(conditions)]


def _thresholds(values: Numbers, counts: NDArray[np.intp], most: int) -> list[float]:
    """Cut between all the values if they are few, or at quantiles that crowd at both ends."""
    places = np.arange(len(values) - 1)
    if len(places) > most:
        shares = np.linspace(0, 1, most + 2)[1:-1]
        shares = (shares + (1 - np.cos(np.pi * shares)) / 2) / 2
        places = counts.cumsum().searchsorted(shares * counts.sum())
        places = np.unique(np.minimum(places, len(values) - 2))
    return list(map(round_number, values[places].tolist(), values[places + 1].tolist()))


def round_number(low: float, high: float) -> float:
    """Return a number with few digits near the middle, at least `low` and below `high`."""
    if low % 1 == 0 and high == low + 1:
        return low
    middle, half = low / 2 + high / 2, high / 2 - low / 2
    if not (low < middle < high and half > 0):
        return low
    rounded = (round(middle, digits) for digits in count(-math.ceil(math.log10(half))))
    return next(x for x in rounded if abs(x - middle) <= half / 2 and x < high) + 0.0


Genome = tuple[int, ...]  # a rule's conditions, as rising positions in the condition table
Genomes = NDArray[np.int32]  # (rules, most conditions), each padded with UNUSED
UNUSED = -1
RULE_PENALTY = 1.0
NOVELTY = 8.0  # uses after which a new attribute is as likely as an old one
LEAST_PER_CONDITION = 0.5
_LOGS = np.log(np.arange(1, MOST_CONDITIONS + 1))


Penalties = Numbers  # (conditions,)


def penalties_given(model: Sequence[Genome], condition_table: ConditionTable) -> Penalties:
    """Return what each condition costs in one more rule. An attribute's first use is no help."""
    uses = np.maximum(_uses(model, condition_table) - 1, 0)
    chances = (uses + NOVELTY * condition_table.priors) / (uses.sum() + NOVELTY)
    return np.asarray(np.log(condition_table.choices / chances)[condition_table.attribute_of])


@inlined
def penalty(genome: NDArray[np.int32], penalties: Penalties) -> float:
    nats, length = 0.0, 0
    while length < len(genome) and genome[length] != UNUSED:
        nats += penalties[genome[length]] - _LOGS[length]  # their order does not matter
        length += 1
    return RULE_PENALTY + max(nats, LEAST_PER_CONDITION * length) if length else 0.0


def penalty_list(genomes: Genomes, penalties: Penalties) -> Numbers:
    nats = np.empty(len(genomes))
    _penalty_all(genomes, penalties, nats)
    return nats


@compiled
def _penalty_all(genomes: Genomes, penalties: Penalties, nats: Numbers) -> None:
    for rule in range(len(genomes)):
        nats[rule] = penalty(genomes[rule], penalties)


def description_length(model: Sequence[Genome], condition_table: ConditionTable) -> float:
    uses = _uses(model, condition_table)
    used, total = np.flatnonzero(uses), int(uses.sum())
    nats = math.lgamma(NOVELTY + total) - math.lgamma(NOVELTY)
    for times, seeds in zip(
        uses[used].tolist(), NOVELTY * condition_table.priors[used], strict=True
    ):
        nats -= math.lgamma(seeds + times) - math.lgamma(seeds)
    nats += float((uses[used] * np.log(condition_table.choices[used])).sum())
    nats -= sum(math.lgamma(len(rule) + 1) for rule in model)
    return RULE_PENALTY * len(model) + max(nats, LEAST_PER_CONDITION * total)


def _uses(model: Sequence[Genome], condition_table: ConditionTable) -> NDArray[np.intp]:
    conditions = np.array([at for rule in model for at in rule], np.intp)
    return np.bincount(
        condition_table.attribute_of[conditions], minlength=len(condition_table.priors)
    )


def as_array(rules: Sequence[Genome], width: int) -> Genomes:
    rows = [(*rule, *[UNUSED] * (width - len(rule))) for rule in rules]
    return np.array(rows, np.int32).reshape(-1, width)


def as_tuples(genomes: Genomes) -> list[Genome]:
    return [tuple(at for at in row if at != UNUSED) for row in genomes.tolist()]
