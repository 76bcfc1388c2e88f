"""A tree for each of a problem's outputs.

One tree as an immutable Python value, for results and for users' own operators.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from gpu_gp.errors import InputError
from gpu_gp.names import match_names, repeated
from gpu_gp.primitives import OPERATIONS
from gpu_gp.programs.parsing import parse
from gpu_gp.programs.tokens import ARITIES, FIRST_INPUT, FIRST_LEAF, FIRST_MACRO, FIRST_NUMBER, span
from gpu_gp.programs.vocabulary import QUOTED, Vocabulary, spell, unspell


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

    def check_names_in(self, other: Vocabulary) -> None:
        """Refuse a vocabulary that would read one of the user's own primitives as a built-in."""
        for token, macro in self.vocabulary.macro_of.items():
            if token in self.tokens and other.functions.get(macro.name, FIRST_MACRO) < FIRST_MACRO:
                raise InputError(
                    f"the program has its own {macro.name}; "
                    f"add {macro.name}={macro.formula} to functions"
                )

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


_OUTPUT_NAME = re.compile(rf"^[ \t]*(\w+|{QUOTED})[ \t]*=(?!=)", re.MULTILINE)

Gate = tuple[int, tuple[int, ...]]  # an opcode, and the signals that it reads


@dataclass(frozen=True, repr=False)
class Forest:
    outputs: tuple[str, ...]
    trees: tuple[Tree, ...]

    @classmethod
    def read(cls, text: str, vocabulary: Vocabulary, outputs: Sequence[str]) -> "Forest":
        trees = (Tree.read(each, vocabulary) for each in by_output(text, outputs))
        return cls(tuple(outputs), tuple(trees))

    def __str__(self) -> str:
        return labelled(self.outputs, list(map(str, self.trees)))

    def __repr__(self) -> str:
        return f"Circuit({str(self)!r})"

    def lines(self) -> list[str]:
        pairs = zip(self.outputs, self.trees, strict=True)
        return [f"{spell(name)} = {tree}" for name, tree in pairs]

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.trees[0].inputs

    @property
    def vocabulary(self) -> Vocabulary:
        return self.trees[0].vocabulary

    @property
    def size(self) -> int:
        return sum(map(len, self.trees))

    @property
    def depth(self) -> int:
        return max(tree.depth for tree in self.trees)

    def netlist(self) -> tuple[list[Gate], list[int]]:
        """The distinct gates in an order that can run, and the signal of each output.

        Signals count the leaves (false, true, the features), then the gates. A number's signal is
        minus its token.
        """
        first_gate = 2 + len(self.vocabulary.features)
        signals: dict[Gate, int] = {}

        def gate(opcode: int, operands: Sequence[int]) -> int:
            key = opcode, tuple(sorted(operands) if OPERATIONS[opcode].is_symmetric else operands)
            return signals.setdefault(key, first_gate + len(signals))

        def leaf(token: int) -> int:
            return -token if token >= FIRST_NUMBER else token - FIRST_LEAF

        roots = [tree.expand(leaf, gate) for tree in self.trees]
        return list(signals), roots


def by_output(text: str, outputs: Sequence[str]) -> list[str]:
    """One program, or `name = program` for each output, in any order."""
    before, *parts = _OUTPUT_NAME.split(text)
    names, programs = [unspell(name) for name in parts[::2]], parts[1::2]
    if len(outputs) == 1 and len(names) + bool(before.strip()) <= 1:
        programs = programs or [before]
    elif before.strip() or not names:
        raise InputError(f"give each output a line of its own: {spell(outputs[0])} = ...")
    elif (twice := repeated(names)) is not None:
        raise InputError(f"output {twice!r} has two programs")
    else:
        programs = [programs[at] for at in match_names(outputs, names, "program for output")]
    return [each.strip() for each in programs]


def labelled(outputs: Sequence[str], texts: Sequence[str]) -> str:
    """What `by_output` reads."""
    lines = map("{} = {}".format, map(spell, outputs), texts)
    return texts[0] if len(texts) == 1 else "\n".join(lines)
