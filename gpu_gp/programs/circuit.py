"""A tree for each of a problem's outputs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gpu_gp.errors import InputError
from gpu_gp.names import match_names, repeated
from gpu_gp.primitives import GATES
from gpu_gp.programs.tokens import FIRST_LEAF, FIRST_NUMBER
from gpu_gp.programs.tree import Tree
from gpu_gp.programs.vocabulary import QUOTED, Vocabulary, spell, unspell
from gpu_gp.storable import storable

_OUTPUT_NAME = re.compile(rf"^[ \t]*(\w+|{QUOTED})[ \t]*=(?!=)", re.MULTILINE)

Gate = tuple[int, tuple[int, ...]]  # an opcode, and the signals that it reads


@storable("circuit")
@dataclass(frozen=True, repr=False)
class Circuit:
    outputs: tuple[str, ...]
    trees: tuple[Tree, ...]

    @classmethod
    def read(cls, text: str, vocabulary: Vocabulary, outputs: Sequence[str]) -> "Circuit":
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
            is_commutative = len(operands) == 2 and opcode in GATES.values()
            key = opcode, tuple(sorted(operands) if is_commutative else operands)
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
