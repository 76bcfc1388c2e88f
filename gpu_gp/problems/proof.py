"""Prove a program right on every case of a wide problem, with binary decision diagrams from OxiDD.

OxiDD collects dead nodes on a thread of its own once its store is 95% full, so whether an operation
then finds free nodes is a race. We collect earlier, between operations, and give up on a
computation that comes near that mark. So the same operations always meet the same fate.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from oxidd.bcdd import BCDDFunction, BCDDManager
from oxidd.util import BooleanOperator, DDMemoryError

from gpu_gp.problems.cases import Bits, Cases, leaves_of
from gpu_gp.problems.definition import Definition
from gpu_gp.problems.distance import Tolerance, wrong_cases
from gpu_gp.programs.tree import Tree

OverBudget = DDMemoryError
MOST_DIAGRAM_NODES = 2**22
NODES_PER_CACHED_OPERATION = 32
COLLECTING, GIVING_UP, CAPACITY = 1.25, 1.8, 2  # nodes, live or dead, as multiples of the budget


class _Store:
    def __init__(self, most_nodes: int) -> None:
        cached = most_nodes // NODES_PER_CACHED_OPERATION
        self.manager = BCDDManager(CAPACITY * most_nodes, cached, 1)
        self._most_nodes, self._collections = most_nodes, 0

    def admit(self, function: BCDDFunction) -> "Diagram":
        """Wrap the result of an operation, unless it took the store over its budget."""
        manager, most = self.manager, self._most_nodes
        # In this order, a count that OxiDD's collector has lowered never passes for a true one.
        nodes, collections = manager.approx_num_inner_nodes(), manager.gc_count()
        if nodes > GIVING_UP * most or collections != self._collections:
            raise OverBudget
        if nodes > COLLECTING * most:
            manager.gc()
            self._collections += 1
            if manager.num_inner_nodes() > most:
                raise OverBudget
        return Diagram(function, self)


@dataclass(slots=True, unsafe_hash=True)
class Diagram:
    """A Boolean function. Two are equal if they agree on every case."""

    _function: BCDDFunction
    _store: _Store = field(compare=False)

    def __and__(self, other: "Diagram") -> "Diagram":
        return self._store.admit(self._function & other._function)

    def __or__(self, other: "Diagram") -> "Diagram":
        return self._store.admit(self._function | other._function)

    def __xor__(self, other: "Diagram") -> "Diagram":
        return self._store.admit(self._function ^ other._function)

    def __invert__(self) -> "Diagram":
        return Diagram(~self._function, self._store)  # a complemented edge needs no node

    def split(self, variable: "Diagram") -> tuple["Diagram", "Diagram"]:
        """Return the function with this variable set to true, and to false."""
        x = variable._function
        high, low = (
            self._store.admit(self._function.apply_exists(BooleanOperator.AND, literal, x))
            for literal in (x, ~x)
        )
        return high, low

    def cofactors(self) -> list["Diagram"]:
        """Return the top variable's true and false branches. A constant has none."""
        return [Diagram(each, self._store) for each in self._function.cofactors() or ()]

    def node_var(self) -> int | None:
        return self._function.node_var()

    def node_count(self) -> int:
        return self._function.node_count()

    def satisfiable(self) -> bool:
        return self._function.satisfiable()


def diagram_leaves(order: Sequence[int], most_nodes: int) -> list[Diagram]:
    """Return diagrams of false, true and the inputs. Variable i from the top is input `order[i]`.

    An operation on them may raise OverBudget once the diagrams need more than `most_nodes`.
    """
    store = _Store(most_nodes)
    manager = store.manager
    variables = dict(zip(order, manager.add_vars(len(order)), strict=True))
    inputs = (manager.var(variables[i]) for i in sorted(order))
    return [store.admit(each) for each in (manager.false(), manager.true(), *inputs)]


Values = Callable[[Sequence[Diagram], Sequence[int]], list[Diagram]]


class Proof(NamedTuple):
    """The outcome of a proof: neither proved nor refuted if the diagrams outgrew their budget."""

    proved: bool
    counterexamples: Cases | None = None


def prove(
    tree: Tree, definition: Definition, output: int, wanted: int, rng: np.random.Generator
) -> Proof:
    """Prove a tree right, or find `wanted` random cases that it gets wrong, which may repeat."""
    prover = Prover(definition, [output])
    return prover.check(lambda leaves, _: [tree.value(leaves)], wanted, rng)[0]


def provers(
    definition: Definition, outputs: int, tolerance: Tolerance | None, most_nodes: int | None = None
) -> "list[Prover]":
    """Share the outputs out, so that those with the same order of inputs have one prover."""
    if tolerance:
        return [Prover(definition, tolerance.bits, tolerance.max_error, most_nodes)]
    groups: dict[tuple[int, ...], list[int]] = {}
    for output in range(outputs):
        groups.setdefault(tuple(definition.order(output)), []).append(output)
    return [Prover(definition, each, None, most_nodes) for each in groups.values()]


@dataclass
class Prover:
    """Checks programs against some outputs of a definition, under one order of the inputs."""

    definition: Definition
    outputs: Sequence[int]
    max_error: int | None = None  # if given, the outputs are a number that may be off by this much
    most_nodes: int | None = None
    _known: tuple[list[Diagram], list[tuple[Diagram, Diagram]]] | None = None

    def check(self, values: Values, wanted: int, rng: np.random.Generator) -> list[Proof]:
        """Return a proof for each output, given a function such as `Forest.values`."""
        order = self.definition.order(self.outputs[-1])
        try:
            leaves, pairs = self.expected()
            regions = wrong_cases(values(leaves, self.outputs), pairs, self.max_error)
        except OverBudget:
            self._known = None
            return [Proof(proved=False)] * len(self.outputs)
        proofs = []
        for output, wrong in zip(self.outputs, regions, strict=True):
            if not wrong.satisfiable():
                proofs.append(Proof(proved=True))
                continue
            inputs = rng.random((wanted, len(order))) < 0.5
            for case in inputs:
                _steer_into(wrong, order, case)
            proofs.append(Proof(False, self.definition.answer(leaves_of(inputs), wanted, [output])))
        return proofs

    def expected(self) -> tuple[list[Diagram], list[tuple[Diagram, Diagram]]]:
        """Return diagrams of the leaves, and of each output's target and care set."""
        if self._known is None:
            order = self.definition.order(self.outputs[-1])
            leaves = diagram_leaves(order, self.most_nodes or MOST_DIAGRAM_NODES)
            self._known = leaves, self.definition.targets_and_cares(leaves, self.outputs)
        return self._known


def _steer_into(region: Diagram, order: Sequence[int], case: Bits) -> None:
    """Flip those of the case's inputs that would lead out of the region."""
    while (branches := region.cofactors()) and (variable := region.node_var()) is not None:
        low_and_high, at = branches[::-1], order[variable]
        case[at] ^= not low_and_high[int(case[at])].satisfiable()
        region = low_and_high[int(case[at])]
