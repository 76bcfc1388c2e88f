"""One tree as an immutable Python value, for results and for users' own operators."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from gpu_gp.primitives import OPERATIONS
from gpu_gp.programs.parsing import parse
from gpu_gp.programs.tokens import ARITIES, FIRST_INPUT, FIRST_LEAF, FIRST_NUMBER, span
from gpu_gp.programs.vocabulary import Vocabulary
from gpu_gp.storable import storable


def fold[Value](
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
            first = len(stack) - ARITIES[token]
            stack[first:] = [node(token, stack[first:])]
    return stack[0]


@storable("tree")
@dataclass(frozen=True, repr=False, eq=False)
class Tree:
    """Nodes are numbered in postfix order: children before their parent, the root last."""

    tokens: tuple[int, ...]
    vocabulary: Vocabulary

    @staticmethod
    def read(text: str, vocabulary: Vocabulary) -> "Tree":
        return Tree(tuple(parse(text, vocabulary)), vocabulary)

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
        # Backwards, a postfix tree is its text from right to left.
        spelling, pieces = self.vocabulary.spelling, list[str]()
        calls: list[list[int]] = []  # the opcode, and the arguments still to write
        for token in reversed(self.tokens):
            if token < FIRST_LEAF:
                pieces.append(")")
                calls.append([token, ARITIES[token]])
                continue
            pieces.append(spelling(token))
            while calls and calls[-1][1] == 1:
                pieces.append(spelling(calls.pop()[0]) + "(")
            if calls:
                calls[-1][1] -= 1
                pieces.append(", ")
        return "".join(reversed(pieces))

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

    def value[Value](self, leaves: Sequence[Value]) -> Value:
        """Run on false, true and the inputs, as anything that has bitwise operators."""
        return fold(
            self.tokens,
            lambda token: leaves[token - FIRST_LEAF],
            lambda opcode, operands: OPERATIONS[opcode].apply(*operands),
        )

    def expand[Value](
        self, leaf: Callable[[int], Value], node: Callable[[int, Sequence[Value]], Value]
    ) -> Value:
        """`fold`, in which a user's primitive is the built-in ones that it stands for."""

        def call(token: int, values: Sequence[Value]) -> Value:
            if (macro := self.vocabulary.macro_of.get(token)) is None:
                return node(token, values)
            return fold(
                macro.body,
                lambda x: values[x - FIRST_INPUT] if FIRST_INPUT <= x < FIRST_NUMBER else leaf(x),
                node,
            )

        return fold(self.tokens, leaf, call)

    def subtree(self, node: int) -> Self:
        return replace(self, tokens=self.tokens[span(self.tokens, node)])

    def replace(self, node: int, subtree: "Tree | str") -> Self:
        """A copy in which `subtree`, a tree or its text, stands in place of the one at `node`."""
        tokens = list(self.tokens)
        tokens[span(tokens, node)] = self.adopt(subtree).tokens
        return replace(self, tokens=tuple(tokens))

    def adopt(self, other: "Tree | str") -> Self:
        """`other` as a tree over this tree's inputs, matched by name."""
        if isinstance(other, Tree) and other.vocabulary == self.vocabulary:
            return replace(self, tokens=other.tokens)
        return replace(self, tokens=self.read(str(other), self.vocabulary).tokens)
