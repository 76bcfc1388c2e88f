"""Parse program text, and the formulas of users' own primitives.

Text has calls such as `if(a0, d1, d0)` and, among numbers, infix as well. The parser is Dijkstra's
shunting yard, so no depth of nesting makes it recurse.
"""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from gpu_gp.errors import InputError, brief, unknown
from gpu_gp.primitives import FIRST_OPERATIONS, FUNCTIONS, IF, OPERANDS, SQUARE
from gpu_gp.programs.tokens import (
    ARITIES,
    FIRST_INPUT,
    FIRST_LEAF,
    FIRST_NUMBER,
    MOST_NODES,
    number_token,
    span,
    token_number,
)
from gpu_gp.programs.vocabulary import (
    PLAIN_NAME,
    QUOTED,
    RESERVED,
    Encoding,
    Macro,
    Vocabulary,
    quote,
    spell,
    unspell,
)
from gpu_gp.wording import counted

NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
WORD = re.compile(rf'(?>{NUMBER.pattern})(?!\w)|\w+|{QUOTED}|".*|\*\*|[<>=]=|\S')
MOST_WORDS = 6 * MOST_NODES  # a test of a category takes six
TOO_LONG = f"a program can have at most {MOST_NODES:,} nodes"

CHOICE, EITHER, BOTH, COMPARISON, SUM, PRODUCT, SIGN, POWER, ATOM = range(1, 10)  # how they bind
OPERATORS = {
    "or": ("or", EITHER),
    "and": ("and", BOTH),
    ">": ("gt", COMPARISON),
    "<": ("lt", COMPARISON),
    ">=": ("ge", COMPARISON),
    "<=": ("le", COMPARISON),
    "+": ("add", SUM),
    "-": ("sub", SUM),
    "*": ("mul", PRODUCT),
    "/": ("div", PRODUCT),
    "**": ("pow", POWER),
    "^": ("pow", POWER),
}
_BRACKET, _CONDITION = -1, -2  # in place of an opcode
MOST_BODY_NODES = 100
_LATER = FUNCTIONS.keys() - FIRST_OPERATIONS  # a new built-in may not take a name from a user
ARGUMENTS = Vocabulary(OPERANDS, (Encoding(),) * len(OPERANDS))


@dataclass(slots=True)
class _Waiting:
    """An operator, or an opening that is yet to close."""

    opcode: int
    binding: int = 0  # 0 for an opening
    commas: int = 0  # still to come


def parse(text: str, vocabulary: Vocabulary) -> list[int]:
    """Return the postfix tokens of a program's text."""
    return _Parser(text, vocabulary).parse()


def words_of(text: str) -> list[str]:
    """Split text into words. Text that is far too long is refused before it fills the memory."""
    if len(text) > MOST_WORDS and next(islice(WORD.finditer(text), MOST_WORDS, None), None):
        raise InputError(TOO_LONG)
    return WORD.findall(text)


class _Parser:
    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.text, self.vocabulary, self.has_infix = text, vocabulary, vocabulary.is_numeric
        self.words, self.at = [*words_of(text), *[""] * 6], 0
        self.tokens: list[int] = []
        self.waiting: list[_Waiting] = []

    def parse(self) -> list[int]:
        goes_on = True
        while goes_on:
            self._operand()
            goes_on = self._what_follows()
            if len(self.tokens) > MOST_NODES:
                raise InputError(TOO_LONG)
        return self.tokens

    def _operand(self) -> None:
        """Read any opening brackets and signs, and then a leaf."""
        words, functions = self.words, self.vocabulary.functions
        while True:
            if len(self.waiting) >= MOST_NODES:
                raise InputError(TOO_LONG)
            word = words[self.at]
            opcode = functions.get(word, FIRST_LEAF)
            if opcode < FIRST_LEAF and words[self.at + 1] == "(":
                self.waiting.append(_Waiting(opcode, 0, ARITIES[opcode] - 1))
                self.at += 1
            elif word == "(" and self.has_infix:
                self.waiting.append(_Waiting(_BRACKET))
            elif word == "-" and self.has_infix:
                self.waiting.append(_Waiting(FUNCTIONS["neg"], SIGN))
            elif not (word == "+" and self.has_infix):
                self.tokens.append(self._leaf(word))
                self.at += 1
                return
            self.at += 1

    def _what_follows(self) -> bool:
        """Read any closing brackets and an operator or a comma. Return False at the end."""
        while True:
            word = self.words[self.at]
            if self.has_infix and (word in OPERATORS or word == "if"):
                self._operator(word)
                break
            self._reduce(CHOICE)
            if not self.waiting:
                if word:
                    raise self._error("the end")
                return False
            opening = self.waiting[-1]
            due = "else" if opening.opcode == _CONDITION else "," if opening.commas else ")"
            if word != due:
                raise self._error(repr(due) + self._arity_of(opening.opcode))
            if due == "else":
                self._condition_first()
                self.waiting[-1] = _Waiting(IF, CHOICE)
            if due != ")":
                opening.commas -= 1
                break
            if self.waiting.pop().opcode != _BRACKET:
                self.tokens.append(opening.opcode)
            self.at += 1
        self.at += 1
        return True

    def _operator(self, word: str) -> None:
        if word == "if":
            self._reduce(CHOICE + 1)
            self.waiting.append(_Waiting(_CONDITION))
            return
        name, binding = OPERATORS[word]
        self._reduce(binding + (binding in (POWER, COMPARISON)))
        if binding == COMPARISON and self.waiting and self.waiting[-1].binding == COMPARISON:
            raise self._error("'and' between two comparisons")
        self.waiting.append(_Waiting(FUNCTIONS[name], binding))

    def _reduce(self, loosest: int) -> None:
        tokens = self.tokens
        while self.waiting and self.waiting[-1].binding >= loosest:
            operator = self.waiting.pop()
            if operator.binding == SIGN and tokens[-1] >= FIRST_NUMBER:
                tokens[-1] = number_token(-token_number(tokens[-1]))
            elif operator.binding == POWER and tokens[-1] == number_token(2):
                tokens[-1] = SQUARE
            else:
                tokens.append(operator.opcode)

    def _condition_first(self) -> None:
        condition = span(self.tokens, -1)
        value = span(self.tokens, condition.start - 1)
        self.tokens[value.start :] = self.tokens[condition] + self.tokens[value]

    def _leaf(self, word: str) -> int:
        vocabulary, ahead = self.vocabulary, self.words[self.at + 1 : self.at + 6]
        if self.has_infix:
            if NUMBER.fullmatch(word):
                if math.isinf(float(word)):
                    raise self._error("a finite number")
                return number_token(float(word))
            if ahead[0] == "==":
                return self._test("is", word, ahead[1], 2)
            if word == "is" and ahead[::2] == ["(", ",", ")"]:
                return self._test("is", ahead[1], ahead[3], 5)
            if word == "missing" and ahead[:3:2] == ["(", ")"]:
                return self._test("missing", ahead[1], "", 3)
        if (token := vocabulary.tokens.get(word, 0)) >= FIRST_LEAF:
            return token
        if not re.match(r'\w|".', word):
            raise self._error("a name")
        name = unspell(word)
        if name in vocabulary.inputs:
            if (spelling := self._spelling(word)) not in vocabulary.leaves:
                raise InputError(f'{spelling} holds categories; test one, as in {spelling} == "a"')
            return vocabulary.leaves[spelling]
        if name == "pi" and self.has_infix:
            return number_token(math.pi)
        if word in vocabulary.functions:
            self.at += 1
            raise self._error(f"'(' after {word}")
        if ahead[0] == "(":
            raise unknown("function", name, vocabulary.functions)
        raise unknown("input", name, vocabulary.inputs)

    def _test(self, test: str, word: str, category: str, further_words: int) -> int:
        if (name := unspell(word)) not in self.vocabulary.inputs:
            raise unknown("input", name, self.vocabulary.inputs)
        arguments = [self._spelling(word), *([quote(unspell(category))] if category else [])]
        if token := self.vocabulary.leaves.get(f"{test}({', '.join(arguments)})"):
            self.at += further_words
            return token
        if test == "missing":
            raise InputError(f"{brief(name)} has no empty cells to test for")
        known = self.vocabulary.encodings[self.vocabulary.inputs.index(name)].categories
        if known is None:
            raise InputError(f"== tests a category, but {brief(name)} holds numbers")
        raise unknown(f"category of {brief(name)},", category and unspell(category), known)

    def _spelling(self, word: str) -> str:
        name = unspell(word)
        return quote(name) if name in self.vocabulary.functions else spell(name)

    def _arity_of(self, opcode: int) -> str:
        if opcode < 0:
            return ""
        return f" ({self.vocabulary.spelling(opcode)} takes {counted(ARITIES[opcode], 'argument')})"

    def _error(self, expected: str) -> InputError:
        word = next(islice(WORD.finditer(self.text), self.at, None), None)
        found = f"{brief(word[0])} at character {word.start() + 1}" if word else "its end"
        return InputError(f"program {brief(self.text)}: expected {expected}, found {found}")


@dataclass(frozen=True)
class Primitive:
    """A function of your own, which programs on numbers can call if `functions` lists it.

    Args:
        name: What programs call it: letters, digits and underscores, and no built-in name.
        formula: Its value in terms of its arguments a, b and c and the built-in functions. The last
            of those letters that it uses sets its arity.

    Raises:
        InputError: The name is taken, or the formula is malformed or uses no argument.

    Example:
        >>> softsign = gpu_gp.Primitive("softsign", "a / (1 + abs(a))")
        >>> result = gpu_gp.run("table.csv", functions=["add", "mul", softsign])
    """

    name: str
    formula: str

    def __post_init__(self) -> None:
        _ = self.macro

    def __str__(self) -> str:
        """Return `name=formula`, as the `functions` option takes it."""
        return f"{self.name}={self.formula}"

    @cached_property
    def macro(self) -> Macro:
        """The primitive with its formula parsed."""
        if not (isinstance(self.name, str) and isinstance(self.formula, str)):
            raise InputError("a primitive's name and formula are text")
        if not PLAIN_NAME.fullmatch(self.name) or self.name in RESERVED - _LATER:
            raise InputError(f"a primitive needs a plain name of its own, not {brief(self.name)}")
        try:
            body = parse(self.formula, ARGUMENTS)
        except InputError as failure:
            raise InputError(f"primitive {self.name}: {failure}") from None
        used = [token - FIRST_INPUT for token in body if FIRST_INPUT <= token < FIRST_NUMBER]
        if not used or len(body) > MOST_BODY_NODES:
            raise InputError(
                f"primitive {self.name} must use a, b or c, in at most {MOST_BODY_NODES} nodes"
            )
        return Macro(self.name, self.formula, max(used) + 1, tuple(body))


def macros_among(functions: tuple[str, ...]) -> tuple[Macro, ...]:
    """Return the user's own primitives: the entries of `functions` that are `name=formula`."""
    own = (each.split("=", 1) for each in functions if "=" in each)
    return tuple(Primitive(name.strip(), formula.strip()).macro for name, formula in own)
