"""A Verilog module of continuous assignments."""

import re

from gpu_gp.models.export._gates import port_names, wire
from gpu_gp.models.model import BooleanModel

# Every keyword of Verilog and SystemVerilog is in lower case, with no digit in second place.
_SURELY_FREE = re.compile(r"(?![a-z][a-z_][a-z0-9_]*$)[A-Za-z_]\w*")

IS_NETLIST = True


def render(model: BooleanModel) -> list[str]:
    input_names, output_names, prefix = port_names(model.forest)
    inputs, outputs = (list(map(_identifier, names)) for names in (input_names, output_names))
    gates, roots = wire(model.forest, ["1'b0", "1'b1", *inputs], prefix)
    return [
        "// A Boolean model, exported by gpu-gp.",
        f"module model({', '.join(inputs + outputs)});",
        *(f"  input {name};" for name in inputs),
        *(f"  output {name};" for name in outputs),
        *(f"  wire {gate.name};" for gate in gates),
        *(f"  assign {gate.name} = {gate.formula};" for gate in gates),
        *(f"  assign {name} = {root};" for name, root in zip(outputs, roots, strict=True)),
        "endmodule",
    ]


def _identifier(name: str) -> str:
    """Escape a name that might be a keyword. It still names the same signal."""
    return name if _SURELY_FREE.fullmatch(name) else f"\\{name} "
