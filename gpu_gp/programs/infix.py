"""Write a numeric tree in infix, so that it parses back to a tree that computes the same."""

import math
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from gpu_gp.primitives import ADD, FUNCTIONS, MUL, POW, SQUARE, SUB
from gpu_gp.programs.parsing import ATOM, COMPARISON, OPERATORS, POWER, PRODUCT, SIGN, SUM
from gpu_gp.programs.tokens import ARITIES, FIRST_LEAF, FIRST_NUMBER, number_token, token_number
from gpu_gp.programs.tree import Tree, fold
from gpu_gp.programs.vocabulary import quote, spell

MOST_COPIED = 1000  # characters
type Text = str | Rope


class Rope:
    """Long text, kept in parts so that no ancestor in a deep tree copies it."""

    __slots__ = "_length", "_parts", "_start"

    def __init__(self, parts: Sequence[Text]) -> None:
        self._parts, self._length, first = parts, sum(map(len, parts)), next(filter(None, parts))
        self._start: str = first if isinstance(first, str) else first._start

    def __len__(self) -> int:
        return self._length

    def __str__(self) -> str:
        pieces, waiting = [], list(self._parts)
        while waiting:
            if isinstance(last := waiting.pop(), str):
                pieces.append(last)
            else:
                waiting += last._parts
        return "".join(reversed(pieces))

    def startswith(self, prefix: str) -> bool:
        """Say whether its first part starts with `prefix`."""
        return self._start.startswith(prefix)


def filled(template: str, *texts: Text) -> Text:
    """Put a text in place of each @ of a template."""
    first, *gaps = template.split("@")
    parts = [first, *chain.from_iterable(zip(texts, gaps, strict=True))]
    return Rope(parts) if sum(map(len, texts)) > MOST_COPIED else "".join(map(str, parts))


def call(name: str, *arguments: Text) -> Text:
    return filled(f"{name}({', '.join('@' * len(arguments))})", *arguments)


@dataclass(slots=True, eq=False)
class Phrase:
    """Part of a formula's text, with how tightly its outermost operator binds."""

    text: Text
    binding: int = ATOM

    def within(self, binding: int, brackets: str = "(@)") -> Text:
        """Return the text, in brackets if an operator that binds this tightly needs them."""
        return self.text if self.binding >= binding else filled(brackets, self.text)


SIGNS = {name: (sign, binding) for sign, (name, binding) in OPERATORS.items()}
_TIMES = 2, 3, 4, 8
_EXACT = {
    "pi": math.pi,
    "1/pi": 1 / math.pi,
    **{f"{x}*pi": x * math.pi for x in _TIMES},
    **{f"pi/{x}": math.pi / x for x in _TIMES},
    **{f"1/({x}*pi)": 1 / (x * math.pi) for x in _TIMES},
    **{f"{x}/3": x / 3 for x in (1, 2, 4)},
}
SPELLINGS = {number_token(x): text for text, x in _EXACT.items()}
SPELLINGS |= {number_token(-x): f"-{text}" for text, x in _EXACT.items()}


def number_text(value: float) -> str:
    return repr(value).removesuffix(".0")


def short_number(value: float) -> str:
    """Write a number as `number_text` does, but with an exponent in place of many zeros."""
    if not (text := number_text(value)).endswith("0" * 6):
        return text
    return np.format_float_scientific(value, trim="-", exp_digits=1).replace("+", "")


def infix(tree: Tree) -> str:
    """Write a tree as people write formulas, in time that grows with its length alone."""
    vocabulary = tree.vocabulary

    def leaf(token: int) -> Phrase:
        if token in SPELLINGS and "pi" not in vocabulary.inputs:
            text = SPELLINGS[token]
            return Phrase(text, {"pi": ATOM, "-pi": SIGN}.get(text, PRODUCT))
        if token >= FIRST_NUMBER:
            text = (number_text if vocabulary.is_integer else short_number)(token_number(token))
            return Phrase(text, SIGN if text[0] == "-" else ATOM)
        if (each := vocabulary.feature_of(token)) and each.test == "is":
            name = spell(vocabulary.inputs[each.input])
            return Phrase(f"({name} == {quote(vocabulary.category(each))})")
        return Phrase(vocabulary.spelling(token))

    def node(opcode: int, operands: Sequence[Phrase]) -> Phrase:
        name, first, last = vocabulary.spelling(opcode), operands[0], operands[-1]
        if name == "neg" or (name == "mul" and first.text == "-1"):
            return Phrase(filled("-@", last.within(POWER)), SIGN)
        if name == "square":
            return Phrase(filled("@^2", first.within(ATOM)), POWER)
        if name not in SIGNS:
            return Phrase(call(name, *(each.text for each in operands)))
        sign, binding = SIGNS[name]
        left = first.within(binding + (binding in (POWER, COMPARISON)))
        right = last.within(binding + 1)
        if name == "add" and isinstance(right, str) and right.startswith("-"):
            sign, right = "-", right[1:]
        if binding in (SUM, PRODUCT) and right.startswith("-"):
            right = filled("(@)", right)
        space = " " if binding < PRODUCT else ""
        return Phrase(filled(f"@{space}{sign}{space}@", left, right), binding)

    return str(fold(tree.tokens, leaf, node).text)


def respelled(tree: Tree, functions: Container[str]) -> Tree:
    """Write `-a`, `a - b` and `a^2` with `mul`, `add` and `pow`, if only that keeps to `functions`.

    Both forms are printed alike, and the parser takes them for `neg`, `sub` and `square`.
    """
    swaps = {} if "neg" in functions else {FUNCTIONS["neg"]: [MUL]}
    if "pow" in functions and "square" not in functions:
        swaps[SQUARE] = [number_token(2), POW]
    if "sub" not in functions:
        swaps[SUB] = [number_token(-1), MUL, ADD]
    starts: list[int] = []  # of the subtrees that wait for a parent
    minus_ones = Counter[int]()  # by the position that they go in front of
    for at, token in enumerate(tree.tokens):
        first = len(starts) - ARITIES[min(token, FIRST_LEAF)]
        starts[first:] = starts[first : first + 1] or [at]
        minus_ones[starts[-1]] += swaps.get(token) == [MUL]
    tokens: list[int] = []
    for at, token in enumerate(tree.tokens):
        tokens += [number_token(-1)] * minus_ones[at] + swaps.get(token, [token])
    return replace(tree, tokens=tuple(tokens))
