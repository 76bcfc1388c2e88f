"""A Graphviz drawing with the outputs on top, shared gates, and a leaf drawn at each use."""

from gpu_gp.models.export._gates import wire
from gpu_gp.models.model import Model
from gpu_gp.names import printable
from gpu_gp.primitives import CONSTANTS

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
LEAF = "="  # in front of a signal that is its own label
_ROLES = {"if": ["if", "then", "else"]}


def render(model: Model) -> list[str]:
    forest = model.forest
    known = zip(forest.vocabulary.leaves, forest.vocabulary.features, strict=True)
    names = [text if feature.test else forest.inputs[feature.input] for text, feature in known]
    leaves = [LEAF + name for name in [*CONSTANTS, *names]]
    gates, roots = wire(forest, leaves, number=LEAF + "{!r}")
    lines = ["digraph model {", "  ordering=out;", "  edge [dir=back, fontsize=10];"]

    def connect(reader: str, signal: str, role: str = "") -> None:
        if signal.startswith(LEAF):
            label, signal = _quoted(signal.removeprefix(LEAF)), f"leaf{len(lines)}"
            lines.append(f"  {signal} [label={label}, shape=plaintext];")
        lines.append(f"  {reader} -> {signal}{f' [label={_quoted(role)}]' if role else ''};")

    for number, (name, root) in enumerate(zip(forest.outputs, roots, strict=True)):
        lines.append(f"  output{number} [label={_quoted(name)}, shape=box, style=bold];")
        connect(f"output{number}", root)
    for gate in reversed(gates):
        lines.append(f"  {gate.name} [label={_quoted(gate.operation.name)}];")
        roles = _ROLES.get(gate.operation.name, [""] * 3)
        for operand, role in zip(gate.operands, roles, strict=False):
            connect(gate.name, operand, role)
    return [*lines, "}"]


def _quoted(text: str) -> str:
    return f'"{printable(text).translate(_ESCAPES)}"'
