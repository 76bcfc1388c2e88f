"""Binary decision diagrams, from OxiDD, as values that programs and definitions can run on.

OxiDD collects dead nodes on a thread of its own once its store is 95% full, so whether an operation
then finds room is a race. We collect earlier, between operations, and give up on a computation
that comes near that mark. So the same operations always meet the same fate.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from oxidd.bcdd import BCDDFunction, BCDDManager
from oxidd.util import BooleanOperator
from oxidd.util import DDMemoryError as OverBudget

__all__ = ["Diagram", "OverBudget", "diagram_leaves"]

NODES_PER_CACHED_OPERATION = 32
COLLECTING, GIVING_UP, CAPACITY = 1.25, 1.8, 2  # nodes, live or dead, as multiples of the budget


class _Store:
    def __init__(self, most_nodes: int) -> None:
        self.manager = BCDDManager(
            CAPACITY * most_nodes, most_nodes // NODES_PER_CACHED_OPERATION, 1
        )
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
    """False, true and the inputs. Variable i, counted from the top, is input `order[i]`.

    An operation on them may raise OverBudget once the diagrams need more than `most_nodes`.
    """
    store = _Store(most_nodes)
    manager = store.manager
    variables = dict(zip(order, manager.add_vars(len(order)), strict=True))
    inputs = (manager.var(variables[i]) for i in sorted(order))
    return [store.admit(each) for each in (manager.false(), manager.true(), *inputs)]
