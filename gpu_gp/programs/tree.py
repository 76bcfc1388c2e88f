"""Trees as immutable Python values: one tree, and a forest with a tree for each output."""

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
    """An immutable program tree, as results hold it and your own operators receive it.

    `str(tree)` is its program text, and `len(tree)` its number of nodes. Nodes are numbered in
    postfix order: children come before their parent, and the root is last.

    Attributes:
        tokens: The number that stands for each node.
        vocabulary: The names of the problem's functions and inputs, by token.
    """

    tokens: tuple[int, ...]
    vocabulary: Vocabulary

    @staticmethod
    def read(text: str, vocabulary: Vocabulary) -> "Tree":
        """Parse program text over a problem's names, or raise `InputError`."""
        return Tree(tuple(parse(text, vocabulary)), vocabulary)

    def __eq__(self, other: object) -> bool:
        """Compare across subclasses too, which a dataclass's own method would tell apart."""
        if not isinstance(other, Tree):
            return False
        return self.tokens == other.tokens and self.inputs == other.inputs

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
        """The number of edges from the root to the deepest leaf. A lone leaf has depth 0."""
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
        """Run a Boolean tree on false, true and the inputs, of any type with bitwise operators."""
        return fold(
            self.tokens,
            lambda token: leaves[token - FIRST_LEAF],
            lambda opcode, operands: OPERATIONS[opcode].apply(*operands),
        )

    def expand[Value](
        self, leaf: Callable[[int], Value], node: Callable[[int, Sequence[Value]], Value]
    ) -> Value:
        """Reduce the tree like `fold`, with a user's primitives replaced by their formulas."""

        def call(token: int, values: Sequence[Value]) -> Value:
            if (macro := self.vocabulary.macro_of.get(token)) is None:
                return node(token, values)
            if not macro.body:
                raise InputError(f"{macro.name} is a Python function; call problem.program(text)")
            return fold(
                macro.body,
                lambda x: values[x - FIRST_INPUT] if FIRST_INPUT <= x < FIRST_NUMBER else leaf(x),
                call,
            )

        return fold(self.tokens, leaf, call)

    def expanded_tokens(self) -> tuple[int, ...]:
        """Return the tokens, with a user's primitives replaced by their formulas."""
        return self.expand(lambda token: (token,), lambda token, parts: (*sum(parts, ()), token))

    def subtree(self, node: int) -> Self:
        """Return the subtree whose root is a given node.

        Args:
            node: A position in postfix order. A negative one counts from the end, so -1 is the
                root.

        Raises:
            IndexError: The tree has no such node.
        """
        return replace(self, tokens=self.tokens[span(self.tokens, node)])

    def replace(self, node: int, subtree: "Tree | str") -> Self:
        """Return a copy of the tree with one subtree replaced.

        Args:
            node: The root of the subtree to replace, as a position in postfix order.
            subtree: The tree to put in its place, or the text of one.

        Raises:
            IndexError: The tree has no such node.
            InputError: `subtree` is malformed, or uses a name that the problem lacks.
        """
        tokens = list(self.tokens)
        tokens[span(tokens, node)] = self.adopt(subtree).tokens
        return replace(self, tokens=tuple(tokens))

    def adopt(self, other: "Tree | str") -> Self:
        """Return `other` as a tree over this tree's inputs, which are matched by name."""
        if isinstance(other, Tree) and other.vocabulary == self.vocabulary:
            return replace(self, tokens=other.tokens)
        return replace(self, tokens=self.read(str(other), self.vocabulary).tokens)


_OUTPUT_NAME = re.compile(rf"^[ \t]*(\w+|{QUOTED})[ \t]*=(?!=)", re.MULTILINE)

Gate = tuple[int, tuple[int, ...]]  # an opcode, and the signals that it reads


@dataclass(frozen=True, repr=False)
class Forest:
    """A tree for each of a problem's outputs."""

    outputs: tuple[str, ...]
    trees: tuple[Tree, ...]

    @classmethod
    def read(cls, text: str, vocabulary: Vocabulary, outputs: Sequence[str]) -> "Forest":
        trees = (Tree.read(each, vocabulary) for each in by_output(text, outputs))
        return cls(tuple(outputs), tuple(trees))

    def __str__(self) -> str:
        return labelled(self.outputs, list(map(str, self.trees)))

    def __repr__(self) -> str:
        return f"Forest({str(self)!r})"

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.vocabulary.inputs

    @property
    def vocabulary(self) -> Vocabulary:
        return self.trees[0].vocabulary

    @property
    def size(self) -> int:
        return sum(map(len, self.trees))

    @property
    def depth(self) -> int:
        return max(tree.depth for tree in self.trees)

    @property
    def gate_count(self) -> int:
        return len(self.netlist()[0])

    def tree(self, output: int) -> Tree:
        return self.trees[output]

    def of_output(self, output: int) -> "Forest":
        return Forest((self.outputs[output],), (self.trees[output],))

    def values[Value](self, leaves: Sequence[Value], outputs: Sequence[int]) -> list[Value]:
        """Compute some Boolean outputs from false, true and the inputs, as `Tree.value` does."""
        return [self.trees[each].value(leaves) for each in outputs]

    def netlist(self) -> tuple[list[Gate], list[int]]:
        """Return the distinct gates in an order that can run, and the signal of each output.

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


def with_name(text: str) -> tuple[str | None, str]:
    """Split `name = program` in two. A bare program has no name."""
    found = _OUTPUT_NAME.match(text := text.strip())
    return (unspell(found[1]), text[found.end() :].strip()) if found else (None, text)


def assignments(text: str) -> tuple[str, list[str], list[str]]:
    """Return what precedes a text's `name = program` lines, their names and their programs."""
    before, *parts = _OUTPUT_NAME.split(text)
    return before, [unspell(name) for name in parts[::2]], parts[1::2]


def by_output(text: str, outputs: Sequence[str]) -> list[str]:
    """Split text into each output's program. Several are `name = program` lines, in any order."""
    before, names, programs = assignments(text)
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
    """Join each output's program into the text that `by_output` reads."""
    lines = map("{} = {}".format, map(spell, outputs), texts)
    return texts[0] if len(texts) == 1 else "\n".join(lines)
