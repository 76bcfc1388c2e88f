"""A C function with no dependencies."""

from collections.abc import Sequence

from gpu_gp.export.signals import wire
from gpu_gp.export.stored import StoredModel


def render(model: StoredModel) -> list[str]:
    circuit = model.circuit
    gates, roots = wire(circuit, ["0", "1", *(f"inputs[{i}]" for i in range(len(circuit.inputs)))])
    return [
        "/* A Boolean model, exported by gpu-gp. */",
        "",
        _names("input_names", circuit.inputs),
        _names("output_names", circuit.outputs),
        "",
        "/* One case: a 0 or 1 for each of input_names in, and for each of output_names out. */",
        "void predict(const int *inputs, int *outputs)",
        "{",
        "    (void)inputs;",
        *(f"    const int {gate.name} = {gate.formula};" for gate in gates),
        *(f"    outputs[{i}] = {root} & 1;" for i, root in enumerate(roots)),
        "}",
    ]


def _names(array: str, names: Sequence[str]) -> str:
    return f"const char *const {array}[{len(names)}] = {{{', '.join(map(_literal, names))}}};"


def _literal(text: str) -> str:
    """A question mark is escaped too, since it could start a trigraph."""
    escaped = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )
    return f'"{"".join(escaped)}"'
