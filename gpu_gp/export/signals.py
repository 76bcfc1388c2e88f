"""What the exporters share: a circuit's gates, over the names that a language can take."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gpu_gp.primitives import OPERANDS, OPERATIONS, Operation
from gpu_gp.programs.circuit import Circuit

_OPERAND = re.compile(rf"\b[{''.join(OPERANDS)}]\b")


class Gate(NamedTuple):
    name: str
    operation: Operation
    operands: list[str]

    @property
    def formula(self) -> str:
        return _OPERAND.sub(lambda x: self.operands[OPERANDS.index(x[0])], self.operation.formula)


def wire(
    circuit: Circuit, leaves: Sequence[str], prefix: str = "t"
) -> tuple[list[Gate], list[str]]:
    """The shared gates and each output's signal, given names for false, true and the inputs."""
    gates, roots = circuit.netlist()
    names = [*leaves, *(f"{prefix}{number}" for number in range(len(gates)))]
    wired = [
        Gate(name, OPERATIONS[opcode], [names[operand] for operand in operands])
        for name, (opcode, operands) in zip(names[len(leaves) :], gates, strict=True)
    ]
    return wired, [names[root] for root in roots]


def port_names(circuit: Circuit) -> tuple[list[str], list[str], str]:
    """Distinct names for the inputs and the outputs, and a prefix that none of them starts with.

    A name is kept if netlist tools can read it; otherwise it gets `_` for each odd character.
    """
    given = [*circuit.inputs, *circuit.outputs]
    cleaned = [re.sub(r"[^\w$<>\[\].:+-]|^[.$]|^$", "_", name, flags=re.ASCII) for name in given]
    reserved, ports = set(given), dict[str, None]()
    for original, name in zip(given, cleaned, strict=True):
        while name in ports or (name != original and name in reserved):
            name += "_"
        ports[name] = None
    names = list(ports)
    return names[: len(circuit.inputs)], names[len(circuit.inputs) :], _free_prefix(names)


def _free_prefix(names: Iterable[str]) -> str:
    return "n" + "_" * max(len(name) * name.startswith("n_") for name in names) + "_"
