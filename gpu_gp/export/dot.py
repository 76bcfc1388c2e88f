"""A Graphviz drawing, with the outputs on top. Gates are shared; a leaf is drawn at each use."""

from gpu_gp.export.signals import wire
from gpu_gp.export.stored import StoredModel
from gpu_gp.names import printable
from gpu_gp.primitives import CONSTANTS

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
_ROLES = {3: ["if", "then", "else"]}


def render(model: StoredModel) -> list[str]:
    circuit = model.circuit
    leaves = {f"leaf{i}": name for i, name in enumerate([*CONSTANTS, *circuit.inputs])}
    gates, roots = wire(circuit, list(leaves))
    lines = ["digraph model {", "  ordering=out;", "  edge [dir=back, fontsize=10];"]

    def connect(reader: str, signal: str, role: str = "") -> None:
        if signal in leaves:
            label, signal = _quoted(leaves[signal]), f"leaf{len(lines)}"
            lines.append(f"  {signal} [label={label}, shape=plaintext];")
        lines.append(f"  {reader} -> {signal}{f' [label={_quoted(role)}]' if role else ''};")

    for number, (name, root) in enumerate(zip(circuit.outputs, roots, strict=True)):
        lines.append(f"  output{number} [label={_quoted(name)}, shape=box, style=bold];")
        connect(f"output{number}", root)
    for gate in reversed(gates):
        lines.append(f"  {gate.name} [label={_quoted(gate.operation.name)}];")
        for operand, role in zip(
            gate.operands, _ROLES.get(len(gate.operands), ["", ""]), strict=False
        ):
            connect(gate.name, operand, role)
    return [*lines, "}"]


def _quoted(text: str) -> str:
    return f'"{printable(text).translate(_ESCAPES)}"'
