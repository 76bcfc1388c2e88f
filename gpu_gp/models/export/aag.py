"""An and-inverter graph in the AIGER format, as text."""

from dataclasses import dataclass

from gpu_gp.models.export._gates import caption, port_names
from gpu_gp.models.model import BooleanModel
from gpu_gp.programs.netlist import Netlist

IS_NETLIST = True


@dataclass(frozen=True)
class _Literal:
    number: int
    ands: dict[tuple[int, int], int]  # the graph: each gate's literal, by its operands
    first: int  # the first gate's literal

    def __invert__(self) -> "_Literal":
        return _Literal(self.number ^ 1, self.ands, self.first)

    def __and__(self, other: "_Literal") -> "_Literal":
        operands = max(self.number, other.number), min(self.number, other.number)
        if operands[0] == operands[1]:
            return self
        number = self.ands.setdefault(operands, self.first + 2 * len(self.ands))
        return _Literal(number, self.ands, self.first)

    def __or__(self, other: "_Literal") -> "_Literal":
        return ~(~self & ~other)

    def __xor__(self, other: "_Literal") -> "_Literal":
        return ~(self & other) & (self | other)


def parts(model: BooleanModel) -> tuple[str, list[str], list[tuple[int, int, int]], list[str]]:
    """Return the header's counts, the outputs' lines, the gates, and the lines of names."""
    netlist, ands = Netlist.of(model.forest), dict[tuple[int, int], int]()
    inputs, outputs, _ = port_names(netlist)
    first = 2 * len(inputs) + 2
    leaves = [_Literal(each, ands, first) for each in (0, 1, *range(2, first, 2))]
    roots = [str(each.number) for each in netlist.values(leaves, range(len(outputs)))]
    counts = f"{len(inputs) + len(ands)} {len(inputs)} 0 {len(outputs)} {len(ands)}"
    names = [f"i{at} {name}" for at, name in enumerate(inputs)]
    names += [f"o{at} {name}" for at, name in enumerate(outputs)]
    return counts, roots, [(x, a, b) for (a, b), x in ands.items()], [*names, "c", caption(model)]


def render(model: BooleanModel) -> list[str]:
    counts, roots, gates, names = parts(model)
    inputs = (str(2 * at + 2) for at in range(len(model.inputs)))
    return [f"aag {counts}", *inputs, *roots, *(f"{x} {a} {b}" for x, a, b in gates), *names]
