"""Binary decision diagrams, from OxiDD, as values that programs and definitions can run on."""

from collections.abc import Sequence

from oxidd.bcdd import BCDDFunction as Diagram
from oxidd.bcdd import BCDDManager
from oxidd.util import DDMemoryError as OverBudget

__all__ = ["Diagram", "OverBudget", "diagram_leaves"]

NODES_A_CACHED_OPERATION = 32


def diagram_leaves(order: Sequence[int], most_nodes: int) -> list[Diagram]:
    """False, true and the inputs. Variable i, counted from the top, is input `order[i]`.

    Any operation on them raises OverBudget once the diagrams hold `most_nodes`.
    """
    manager = BCDDManager(most_nodes, most_nodes // NODES_A_CACHED_OPERATION, 1)
    variables = dict(zip(order, manager.add_vars(len(order)), strict=True))
    return [manager.false(), manager.true(), *(manager.var(variables[i]) for i in sorted(order))]
