"""What rules cost to describe, in nats. A rule earns its place by saving more on the rows.

An attribute gets cheaper each time that it is used, as in a Polya urn. So rules that share their
attributes are preferred to ones that each bring their own, as lucky ones do.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.rules.conditions import Menu
from gpu_gp.methods.rules.settings import MOST_CONDITIONS
from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.problems.rows import Numbers

Genome = tuple[int, ...]  # a rule's conditions, as rising positions in the menu
Genomes = NDArray[np.int32]  # (rules, most conditions), each padded with UNUSED
UNUSED = -1
A_RULE = 1.0
NOVELTY = 8.0  # uses after which a new attribute is as likely as an old one
LEAST_A_CONDITION = 0.5
_LOGS = np.log(np.arange(1, MOST_CONDITIONS + 1))


Prices = Numbers  # (conditions,)


def prices_given(model: Sequence[Genome], menu: Menu) -> Prices:
    """For one more rule. One use is left out, so that an attribute cannot make itself cheap."""
    uses = np.maximum(_uses(model, menu) - 1, 0)
    chances = (uses + NOVELTY * menu.priors) / (uses.sum() + NOVELTY)
    return np.asarray(np.log(menu.choices / chances)[menu.attribute_of])


@inlined
def price(genome: NDArray[np.int32], prices: Prices) -> float:
    nats, length = 0.0, 0
    while length < len(genome) and genome[length] != UNUSED:
        nats += prices[genome[length]] - _LOGS[length]  # their order does not matter
        length += 1
    return A_RULE + max(nats, LEAST_A_CONDITION * length) if length else 0.0


def price_list(genomes: Genomes, prices: Prices) -> Numbers:
    nats = np.empty(len(genomes))
    _price_all(genomes, prices, nats)
    return nats


@compiled
def _price_all(genomes: Genomes, prices: Prices, nats: Numbers) -> None:
    for rule in range(len(genomes)):
        nats[rule] = price(genomes[rule], prices)


def description_length(model: Sequence[Genome], menu: Menu) -> float:
    uses = _uses(model, menu)
    used, total = np.flatnonzero(uses), int(uses.sum())
    nats = math.lgamma(NOVELTY + total) - math.lgamma(NOVELTY)
    for count, seeds in zip(uses[used].tolist(), NOVELTY * menu.priors[used], strict=True):
        nats -= math.lgamma(seeds + count) - math.lgamma(seeds)
    nats += float((uses[used] * np.log(menu.choices[used])).sum())
    nats -= sum(math.lgamma(len(rule) + 1) for rule in model)
    return A_RULE * len(model) + max(nats, LEAST_A_CONDITION * total)


def _uses(model: Sequence[Genome], menu: Menu) -> NDArray[np.intp]:
    conditions = np.array([at for rule in model for at in rule], np.intp)
    return np.bincount(menu.attribute_of[conditions], minlength=len(menu.priors))


def padded(rules: Sequence[Genome], width: int) -> Genomes:
    rows = [(*rule, *[UNUSED] * (width - len(rule))) for rule in rules]
    return np.array(rows, np.int32).reshape(-1, width)


def unpadded(genomes: Genomes) -> list[Genome]:
    return [tuple(at for at in row if at != UNUSED) for row in genomes.tolist()]
