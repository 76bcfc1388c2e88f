"""Trees as linked nodes that carry their value, and walking them without recursion.

A value is a decision diagram, or a Python integer with a bit for each case.

A limit on the work of simplifying.
"""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from gpu_gp.native.compiler import clock
from gpu_gp.primitives import OPERATIONS
from gpu_gp.programs.tokens import FIRST_LEAF
from gpu_gp.programs.tree import fold


@dataclass
class Budget:
    """It counts steps, so that results repeat. A deadline is for runs that the clock stopped."""

    steps: int
    deadline: float

    def __bool__(self) -> bool:
        return self.steps > 0 and clock() < self.deadline


# A task yields the tasks that it would call, and is sent their results.
type Task[Result] = Generator[Any, Any, Result]


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    token: int
    children: Sequence["Node"]
    size: int
    value: Any

    def walk(self) -> Iterator["Node"]:
        """Postfix order, backwards."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += node.children

    def tokens(self) -> tuple[int, ...]:
        return tuple(node.token for node in self.walk())[::-1]


class Builder:
    def __init__(self, leaves: Sequence[Any]) -> None:
        self.false, self.true = leaves[:2]
        self.leaves = [Node(FIRST_LEAF + at, (), 1, value) for at, value in enumerate(leaves)]

    def apply(self, opcode: int, values: Sequence[Any]) -> Any:
        return OPERATIONS[opcode].apply(*values) & self.true  # `~` makes an integer negative

    def call(self, opcode: int, children: Sequence[Node]) -> Node:
        value = self.apply(opcode, [child.value for child in children])
        return Node(opcode, children, 1 + sum(child.size for child in children), value)

    def build(self, tokens: Sequence[int]) -> Node:
        return fold(tokens, lambda token: self.leaves[token - FIRST_LEAF], self.call)


def finish[Result](task: Task[Result]) -> Result:
    calls: list[Task[Any]] = [task]
    result: Any = None
    while calls:
        try:
            calls.append(calls[-1].send(result))
            result = None
        except StopIteration as done:
            calls.pop()
            result = done.value
    finished: Result = result
    return finished
