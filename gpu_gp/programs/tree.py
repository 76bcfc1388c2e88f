"""One tree as an immutable Python value, for results and for users' own operators."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

from gpu_gp.primitives import OPERATIONS
from gpu_gp.programs.text import Vocabulary
from gpu_gp.programs.tokens import FIRST_LEAF

Value = TypeVar("Value")


def fold(
    tokens: Iterable[int],
    leaf: Callable[[int], Value],
    node: Callable[[int, Sequence[Value]], Value],
) -> Value:
    """Reduce a postfix tree from the leaves up, without recursion."""
    stack: list[Value] = []
    for token in tokens:
        if token >= FIRST_LEAF:
            stack.append(leaf(token))
        else:
            first = len(stack) - OPERATIONS[token].arity
            stack[first:] = [node(token, stack[first:])]
    return stack[0]


@dataclass(frozen=True, repr=False, eq=False)
class Tree:
    """Nodes are numbered in postfix order: children before their parent, the root last."""

    tokens: tuple[int, ...]
    vocabulary: Vocabulary

    def __eq__(self, other: object) -> bool:
        """Also across subclasses, which a dataclass's own would tell apart."""
        return isinstance(other, Tree) and (self.tokens, self.inputs) == (
            other.tokens,
            other.inputs,
        )

    def __hash__(self) -> int:
        return hash(self.tokens)

    def __len__(self) -> int:
        return len(self.tokens)

    def __str__(self) -> str:
        return self.vocabulary.write(self.tokens)

    def __repr__(self) -> str:
        return f"Tree({str(self)!r})"

    @property
    def depth(self) -> int:
        return fold(self.tokens, lambda _: 0, lambda _, children: 1 + max(children))

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of all the problem's inputs."""
        return self.vocabulary.inputs

    @property
    def nodes(self) -> list[str]:
        """Each node's name, as program text spells it."""
        return [self.vocabulary.spelling(token) for token in self.tokens]

    def value(self, leaves: Sequence[Value]) -> Value:
        """Run on false, true and the inputs, as anything that has bitwise operators."""
        return fold(
            self.tokens,
            lambda token: leaves[token - FIRST_LEAF],
            lambda opcode, operands: OPERATIONS[opcode].apply(*operands),
        )

    def subtree(self, node: int) -> Self:
        return replace(self, tokens=self.tokens[self._span(node)])

    def replace(self, node: int, subtree: "Tree | str") -> Self:
        """A copy in which `subtree`, a tree or its text, stands in place of the one at `node`."""
        tokens = list(self.tokens)
        tokens[self._span(node)] = self.adopt(subtree).tokens
        return replace(self, tokens=tuple(tokens))

    def adopt(self, other: "Tree | str") -> Self:
        """`other` as a tree over this tree's inputs, matched by name."""
        if isinstance(other, Tree) and other.vocabulary == self.vocabulary:
            return replace(self, tokens=other.tokens)
        return replace(self, tokens=tuple(self.vocabulary.read(str(other))))

    def _span(self, node: int) -> slice:
        start = stop = range(len(self))[node] + 1
        missing = 1
        while missing:
            start -= 1
            token = self.tokens[start]
            missing += OPERATIONS[token].arity - 1 if token < FIRST_LEAF else -1
        return slice(start, stop)
