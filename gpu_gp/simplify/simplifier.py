"""A smaller tree with the same answer on every case that the problem cares about."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from gpu_gp.native.compiler import clock
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.definition import Definition
from gpu_gp.programs.circuit import Circuit
from gpu_gp.programs.diagrams import OverBudget, diagram_leaves
from gpu_gp.programs.tokens import FIRST_INPUT, PRIMITIVE_TOKENS
from gpu_gp.programs.tree import Tree
from gpu_gp.simplify.budget import Budget
from gpu_gp.simplify.expansion import Expander
from gpu_gp.simplify.nodes import Builder
from gpu_gp.simplify.pruning import Pruner

MOST_NODES = 20_000
MOST_WORDS_HELD = 2**26
MOST_INPUTS_AS_INTEGERS = 16
PRUNING_BUDGET = 2_000_000  # candidates, on a table of one word
WORDS_A_STEP = 32  # a longer table makes each candidate count for more
STEPS_A_DIAGRAM = 8
EXPANSION_BUDGET = 20_000
DIAGRAM_NODES = 2**20


def simplify(
    circuit: Circuit,
    problem: BooleanProblem,
    functions: Iterable[str],
    max_depth: int | None = None,
    seconds: float = math.inf,
) -> Circuit:
    allowed = {PRIMITIVE_TOKENS[name] for name in functions}
    trees = []
    for output, tree in enumerate(circuit.trees):
        best, deadline = tree, clock() + seconds / len(circuit.trees)
        with suppress(OverBudget):
            for smaller in _ever_smaller(tree, problem, output, allowed, deadline):
                if len(smaller) < len(best) and (max_depth is None or smaller.depth <= max_depth):
                    best = smaller
        trees.append(best)
    return Circuit(circuit.outputs, tuple(trees))


def _ever_smaller(
    tree: Tree, problem: BooleanProblem, output: int, allowed: Collection[int], deadline: float
) -> Iterable[Tree]:
    """Prune, expand, and prune again. Each result is checked against the original."""
    if len(tree) > MOST_NODES or len(tree) * problem.cases.words > MOST_WORDS_HELD:
        return
    leaves, care, steps = _domain(problem, output)
    builder, answers = Builder(leaves), tree.value(leaves) & care
    for expands in False, True:
        if clock() > deadline:
            return
        tokens = (
            _expanded(tree, allowed, Budget(EXPANSION_BUDGET, deadline)) if expands else tree.tokens
        )
        pruner = Pruner(builder, allowed, care, Budget(PRUNING_BUDGET // steps, deadline))
        tree = replace(tree, tokens=pruner.prune(builder.build(tokens)).tokens())
        if tree.value(leaves) & care == answers:
            yield tree


def _domain(problem: BooleanProblem, output: int) -> tuple[list[Any], Any, int]:
    """The leaves and the care set, in whichever form is quicker, and the steps of one operation."""
    source = problem.source
    if isinstance(source, Definition) and source.inputs > MOST_INPUTS_AS_INTEGERS:
        leaves = diagram_leaves(source.order(output), DIAGRAM_NODES)
        return leaves, source.target_and_care(leaves, output)[1], STEPS_A_DIAGRAM
    cases = problem.cases
    *columns, care = (
        int.from_bytes(column.tobytes(), "little") & (1 << cases.size) - 1
        for column in (*cases.leaves, cases.care[output])
    )
    return columns, care, 1 + cases.words // WORDS_A_STEP


def _expanded(tree: Tree, allowed: Collection[int], budget: Budget) -> tuple[int, ...]:
    """The inputs that the tree uses most go to the top of its diagrams."""
    uses = Counter(token - FIRST_INPUT for token in tree.tokens if token >= FIRST_INPUT)
    order = [index for index, _ in uses.most_common()]
    order += [index for index in range(len(tree.inputs)) if index not in uses]
    builder = Builder(diagram_leaves(order, DIAGRAM_NODES))
    return Expander(builder, allowed, budget).rebuild(builder.build(tree.tokens)).tokens()
