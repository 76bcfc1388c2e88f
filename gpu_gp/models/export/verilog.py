"""A Verilog module of continuous assignments."""

import re
from functools import cache

from gpu_gp.models.export._gates import caption, port_names, wire
from gpu_gp.models.model import BooleanModel

_BIT = re.compile(r"([^\[\]]+)\[(0|[1-9]\d{0,8})\]")

IS_NETLIST = True


def render(model: BooleanModel, module: str = "model") -> list[str]:
    ins, outs, prefix = port_names(model.forest)
    signals, ports = dict[str, str](), dict[str, str]()
    for direction, names, others in ("input", ins, outs), ("output", outs, ins):
        buses = _buses(names, others)
        for name in names:
            bus, _, bit = name.rpartition("[")
            if bus in buses:
                left, right = sorted(buses[bus], reverse=bus not in model.rising_buses)
                ports[_identifier(bus)] = f"{direction} [{left}:{right}]"
            else:
                ports[_identifier(name)] = direction
            signals[name] = f"{_identifier(bus)}[{bit}" if bus in buses else _identifier(name)
    inputs, outputs = ([signals[name] for name in names] for names in (ins, outs))
    gates, roots = wire(model.forest, ["1'b0", "1'b1", *inputs], prefix)
    return [
        f"// {caption(model)}",
        f"module {_identifier(module)}({', '.join(ports)});",
        *(f"  {kind} {name};" for name, kind in ports.items()),
        *(f"  wire {gate.name};" for gate in gates),
        *(f"  assign {gate.name} = {gate.formula};" for gate in gates),
        *(f"  assign {name} = {root};" for name, root in zip(outputs, roots, strict=True)),
        "endmodule",
    ]


def _buses(names: list[str], others: list[str]) -> dict[str, tuple[int, int]]:
    """Find the ports such as a[0] to a[3] that make up a whole bus, and give each bus's ends."""
    bits: dict[str, list[int]] = {}
    for found in filter(None, map(_BIT.fullmatch, names)):
        bits.setdefault(found[1], []).append(int(found[2]))
    taken = {*names, *(name.partition("[")[0] for name in others)}
    whole = (bus for bus, x in bits.items() if bus not in taken and max(x) - min(x) == len(x) - 1)
    return {bus: (min(bits[bus]), max(bits[bus])) for bus in whole}


@cache
def _identifier(name: str) -> str:
    """Escape a name that is a keyword or no identifier. It still names the same signal."""
    from pyslang.syntax import SyntaxTree

    is_word = re.fullmatch(r"[A-Za-z_]\w*", name)
    is_plain = is_word and not len(SyntaxTree.fromText(f"module {name}; endmodule").diagnostics)
    return name if is_plain else f"\\{name} "
