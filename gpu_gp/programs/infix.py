"""A numeric tree as people write formulas. It parses back to a tree that computes the same."""

from collections.abc import Sequence
from typing import NamedTuple

from gpu_gp.programs.parsing import ATOM, COMPARISON, OPERATORS, POWER, PRODUCT, SIGN, SUM
from gpu_gp.programs.tokens import FIRST_INPUT, FIRST_NUMBER, token_number
from gpu_gp.programs.tree import Tree, fold
from gpu_gp.programs.vocabulary import quote, spell

SIGNS = {name: (sign, binding) for sign, (name, binding) in OPERATORS.items()}


class Phrase(NamedTuple):
    text: str
    binding: int = ATOM

    def within(self, binding: int, brackets: str = "({})") -> str:
        """As the operand of something that binds this tightly."""
        return self.text if self.binding >= binding else brackets.format(self.text)


def number_text(value: float) -> str:
    return repr(value).removesuffix(".0")


def infix(tree: Tree) -> str:
    vocabulary = tree.vocabulary

    def leaf(token: int) -> Phrase:
        if token >= FIRST_NUMBER:
            text = number_text(token_number(token))
            return Phrase(text, SIGN if text[0] == "-" else ATOM)
        if token >= FIRST_INPUT and (each := vocabulary.features[token - FIRST_INPUT]).test == "is":
            name = spell(vocabulary.inputs[each.input])
            return Phrase(f"({name} == {quote(vocabulary.category(each))})")
        return Phrase(vocabulary.spelling(token))

    def node(opcode: int, operands: Sequence[Phrase]) -> Phrase:
        name, first, last = vocabulary.spelling(opcode), operands[0], operands[-1]
        if name == "neg" or (name == "mul" and first.text == "-1"):
            return Phrase(f"-{last.within(POWER)}", SIGN)
        if name == "square":
            return Phrase(f"{first.within(ATOM)}^2", POWER)
        if name not in SIGNS:
            return Phrase(f"{name}({', '.join(each.text for each in operands)})")
        sign, binding = SIGNS[name]
        left = first.within(binding + (binding in (POWER, COMPARISON)))
        right = last.within(binding + 1)
        if binding in (SUM, PRODUCT) and right[0] == "-":
            right = f"({right})"
        space = " " * (binding < PRODUCT)
        return Phrase(f"{left}{space}{sign}{space}{right}", binding)

    return fold(tree.tokens, leaf, node).text
