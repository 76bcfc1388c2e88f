"""What a verdict on bits and a fit on numbers share."""

from dataclasses import dataclass

from gpu_gp.programs.circuit import Circuit
from gpu_gp.programs.tree import Tree


@dataclass(frozen=True)
class Judged:
    """The keys of `--json` are its attributes."""

    problem: str
    backend: str
    circuit: Circuit

    @property
    def tree(self) -> Tree:
        """Of the first output."""
        return self.circuit.trees[0]

    @property
    def program(self) -> str:
        return str(self.circuit)

    @property
    def size(self) -> int:
        return self.circuit.size

    @property
    def depth(self) -> int:
        return self.circuit.depth
