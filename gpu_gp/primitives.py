"""Each operation, defined once. Every backend renders its code from these formulas."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

OPERANDS = ("a", "b", "c")


@dataclass(frozen=True)
class Operation:
    name: str
    arity: int
    formula: str  # bitwise, over a, b and c, in the syntax that Python and C share

    @cached_property
    def apply(self) -> Callable[..., Any]:
        """The formula as a function of anything with bitwise operators."""
        function: Callable[..., Any] = eval(
            f"lambda {', '.join(OPERANDS[: self.arity])}: {self.formula}"
        )
        return function


# An operation's opcode is its position. Sorted by arity, so that the kernel tests ranges.
OPERATIONS = (
    Operation("not", 1, "~a"),
    Operation("copy", 1, "a"),  # only in packed programs, for a tree that is a lone leaf
    Operation("and", 2, "a & b"),
    Operation("or", 2, "a | b"),
    Operation("xor", 2, "a ^ b"),
    Operation("nand", 2, "~(a & b)"),
    Operation("nor", 2, "~(a | b)"),
    Operation("if", 3, "(a & b) | (~a & c)"),
)
OPCODES = {operation.name: opcode for opcode, operation in enumerate(OPERATIONS)}
COPY = OPCODES["copy"]
FUNCTIONS = {name: opcode for name, opcode in OPCODES.items() if opcode != COPY}
CONSTANTS = ("false", "true")
