"""The Berkeley Logic Interchange Format."""

from itertools import product

from gpu_gp.export.signals import Gate, port_names, wire
from gpu_gp.export.stored import StoredCircuit


def render(model: StoredCircuit) -> list[str]:
    inputs, outputs, prefix = port_names(model.circuit)
    false, true = f"{prefix}false", f"{prefix}true"
    gates, roots = wire(model.circuit, [false, true, *inputs], prefix)
    used = {*roots, *(operand for gate in gates for operand in gate.operands)}
    lines = ["# A Boolean model, exported by gpu-gp.", ".model model"]
    lines += [f".inputs {' '.join(inputs)}", f".outputs {' '.join(outputs)}"]
    lines += [f".names {false}"] * (false in used) + [f".names {true}", "1"] * (true in used)
    for gate in gates:
        lines += _table(gate)
    for name, root in zip(outputs, roots, strict=True):
        lines += [f".names {root} {name}", "1 1"]
    return [*lines, ".end"]


def _table(gate: Gate) -> list[str]:
    """The rows that give 1. A signal that is read twice gets one column."""
    signals = list(dict.fromkeys(gate.operands))
    rows = [
        f"{''.join(map(str, bits))} 1"
        for bits in product((0, 1), repeat=len(signals))
        if gate.operation.apply(*(bits[signals.index(each)] for each in gate.operands)) & 1
    ]
    return [f".names {' '.join(signals)} {gate.name}", *(rows or ["-" * len(signals) + " 0"])]
