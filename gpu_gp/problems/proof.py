"""Proving a tree right on every case of a wide problem, by a decision diagram."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from oxidd.util import DDMemoryError as OverBudget

from gpu_gp.problems.cases import Bits, Cases, leaves_of
from gpu_gp.problems.definition import Definition
from gpu_gp.programs.diagrams import Diagram, diagram_leaves
from gpu_gp.programs.tree import Tree

MOST_DIAGRAM_NODES = 2**22


class Proof(NamedTuple):
    """Neither proved nor refuted, if the diagrams outgrew their budget."""

    proved: bool
    counterexamples: Cases | None = None


def prove(
    tree: Tree, definition: Definition, output: int, wanted: int, rng: np.random.Generator
) -> Proof:
    """On failure, finds `wanted` random cases that the tree gets wrong; they may repeat."""
    order = definition.order(output)
    try:
        leaves = diagram_leaves(order, MOST_DIAGRAM_NODES)
        target, care = definition.target_and_care(leaves, output)
        wrong = (tree.value(leaves) ^ target) & care
    except OverBudget:
        return Proof(proved=False)
    if not wrong.satisfiable():
        return Proof(proved=True)
    inputs = rng.random((wanted, len(order))) < 0.5
    for case in inputs:
        _steer_into(wrong, order, case)
    return Proof(False, definition.answer(leaves_of(inputs), wanted, [output]))


def _steer_into(region: Diagram, order: Sequence[int], case: Bits) -> None:
    """Flip those of the case's inputs that would lead out of the region."""
    while (branches := region.cofactors()) and (variable := region.node_var()) is not None:
        low_and_high, at = branches[::-1], order[variable]
        case[at] ^= not low_and_high[int(case[at])].satisfiable()
        region = low_and_high[int(case[at])]
