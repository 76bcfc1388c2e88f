"""Programs for a register machine: their text, and the formula that each computes."""

import math
import re
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from gpu_gp.errors import InputError, brief, unknown
from gpu_gp.primitives import ADD, DIV, FUNCTIONS, MUL, SUB
from gpu_gp.programs.computing import LARGEST_CELL
from gpu_gp.programs.infix import number_text
from gpu_gp.programs.tokens import FIRST_INPUT, MOST_NODES, TokenTuple, number_token
from gpu_gp.programs.tree import Tree
from gpu_gp.programs.vocabulary import Vocabulary

MOST_REGISTERS, MOST_INSTRUCTIONS = 512, 10_000
ZERO, ONE = -1, -2  # sources that are no operand
EXCHANGE, NOOP, RET = "exchange", "noop", "ret"


class InstructionForm(NamedTuple):
    """An instruction with so many operands. The first receives `operation` of the `sources`."""

    name: str
    operands: int
    operation: str | None = None
    sources: tuple[int, ...] = ()  # places among the operands


FORMS = (
    InstructionForm("inc", 1, "add", (0, ONE)),
    InstructionForm("dec", 1, "sub", (0, ONE)),
    InstructionForm("null", 1, "copy", (ZERO,)),
    InstructionForm("abs", 1, "abs", (0,)),
    InstructionForm("abs", 2, "abs", (1,)),
    *(InstructionForm(name, 2, name, (0, 1)) for name in ("add", "sub", "mul", "div")),
    *(InstructionForm(name, 3, name, (1, 2)) for name in ("add", "sub", "mul", "div")),
    InstructionForm("set", 2, "copy", (1,)),
    InstructionForm(EXCHANGE, 2),
    InstructionForm(NOOP, 0),
    InstructionForm(RET, 0),
)
FORM_NAMES = [f"{form.name} {form.operands}" for form in FORMS]  # as checkpoints name them
_PLACES = {form[:2]: at for at, form in enumerate(FORMS)}
_NAMES = list(dict.fromkeys(form.name for form in FORMS))
_START = re.compile(
    rf"\s*(#|({'|'.join(_NAMES)})(\s+[I\d-]|\s*(;|#|$)))", re.IGNORECASE | re.MULTILINE
)

Instruction = tuple[int, tuple[int, ...]]  # a place in FORMS, and the registers
Value = dict[TokenTuple, int]  # terms, each with a whole weight other than 0; the term () is 1


class Listing(NamedTuple):
    """A register machine's program.

    The first registers hold the inputs, and the next is the output. All but the inputs start at 0.
    """

    instructions: tuple[Instruction, ...]  # the last `ret` goes without saying
    scaling: tuple[float, float] | None = None  # a slope and an intercept for the output

    @property
    def size(self) -> int:
        return 1 + sum(1 + len(registers) for _, registers in self.instructions)

    def __str__(self) -> str:
        lines = [
            f"{FORMS[form].name} {','.join(f'I{each}' for each in registers)}".strip()
            for form, registers in self.instructions
        ]
        last = f"{RET} {','.join(map(number_text, self.scaling or ()))}".strip()
        return "; ".join([*lines, last])


def is_listing(text: str) -> bool:
    """Say whether text looks like a listing, if it is no ordinary program."""
    return bool(_START.match(text))


def read_listing(text: str) -> Listing:
    """Read instructions that lines or semicolons separate. `#` starts a comment."""
    statements = [x.strip() for x in re.split(r"#.*|[;\n]", text.lower()) if x.strip()]
    if len(statements) > MOST_INSTRUCTIONS:
        raise InputError(f"a listing can have at most {MOST_INSTRUCTIONS:,} instructions")
    scaling = None
    if statements and (words := statements[-1].replace(",", " ").split())[:1] == [RET]:
        scaling = _scaling(words[1:], statements.pop())
    return Listing(tuple(map(_instruction, statements)), scaling)


def _scaling(words: list[str], statement: str) -> tuple[float, float] | None:
    if not words:
        return None
    with suppress(ValueError):
        slope, intercept = map(float, words)
        if math.isfinite(slope) and math.isfinite(intercept):
            return slope, intercept
    raise InputError(f"{brief(statement)}: ret takes nothing, or a slope and an intercept")


def _instruction(statement: str) -> Instruction:
    name, *operands = statement.replace(",", " ").split() or [statement]
    if name not in _NAMES:
        raise unknown("instruction", name, _NAMES)
    if (name, len(operands)) not in _PLACES:
        counts = " or ".join(str(form.operands) for form in FORMS if form.name == name)
        raise InputError(f"{brief(statement)}: {name} takes {counts} registers")
    if not all(re.fullmatch("i[0-9]{1,3}", x) and int(x[1:]) < MOST_REGISTERS for x in operands):
        raise InputError(f"{brief(statement)}: the registers are I0 to I{MOST_REGISTERS - 1}")
    return _PLACES[name, len(operands)], tuple(int(each[1:]) for each in operands)


def unfold(listing: Listing, vocabulary: Vocabulary) -> Tree:
    """Return the formula that a listing computes, with like terms collected.

    On integers it is exact: wrapping is arithmetic modulo 2^64, and every division stays.
    """
    algebra, inputs = _Algebra(vocabulary.is_integer), len(vocabulary.features)
    registers = defaultdict[int, Value](dict)
    registers.update({at: {(FIRST_INPUT + at,): 1} for at in range(inputs)})
    for place, operands in listing.instructions:
        name, _, operation, sources = FORMS[place]
        if name == RET:
            break
        values: dict[int, Value] = {ZERO: {}, ONE: {(): 1}}
        values |= enumerate(registers[each] for each in operands)
        if name == EXCHANGE:
            registers[operands[0]], registers[operands[1]] = values[1], values[0]
        elif operation:
            first, last = values[sources[0]], values[sources[-1]]
            registers[operands[0]] = algebra.apply(operation, first, last)
    tokens = algebra.with_every_division(algebra.write(registers[inputs]))
    if listing.scaling:
        if vocabulary.is_integer:
            raise InputError("ret scales the output of real registers only")
        slope, intercept = listing.scaling
        tokens = (number_token(slope), *tokens, MUL)
        tokens += (number_token(abs(intercept)), SUB if intercept < 0 else ADD) if intercept else ()
    return Tree(tokens, vocabulary)


class _Algebra:
    def __init__(self, is_integer: bool) -> None:
        self.is_integer, self.divisors = is_integer, dict[TokenTuple, None]()

    def apply(self, operation: str, a: Value, b: Value) -> Value:
        if operation == "copy":
            return a
        if operation in ("add", "sub"):
            sign = 1 if operation == "add" else -1
            return self._tidy({term: a.get(term, 0) + sign * b.get(term, 0) for term in a | b})
        x, y = (None if any(each) else each.get((), 0) for each in (a, b))
        if operation == "abs":
            return self._tidy({(): abs(x)}) if x is not None else self._term("abs", a)
        if operation == "mul":
            factor, other = (x, b) if x is not None else (y, a)
            if factor is not None:
                return self._tidy({term: factor * weight for term, weight in other.items()})
            return self._term("square", a) if a == b else self._term("mul", a, b)
        if y in (1, -1):
            return self.apply("mul", a, b)
        if x is not None and y and (self.is_integer or x % y == 0):
            return self._tidy({(): abs(x) // abs(y) * (1 if x * y > 0 else -1)})
        if self.is_integer and not y:
            self.divisors[self.write(b)] = None
        return self._term("div", a, b)

    def with_every_division(self, tokens: TokenTuple) -> TokenTuple:
        """Add the divisions that were dropped, since dividing by 0 spoils a program anyway."""
        for divisor in self.divisors:
            if _spelled((*divisor, DIV)) not in _spelled(tokens):
                tokens += (number_token(0), number_token(1), *divisor, DIV, MUL, ADD)
            _check_size(tokens)
        return tokens

    def write(self, value: Value) -> TokenTuple:
        tokens: TokenTuple = ()
        for term, weight in sorted(value.items(), key=lambda x: (x[1] < 0, not x[0], x[0])):
            size = abs(weight) if tokens else weight
            scaled = (*self._number(size), *term, MUL) if term else self._number(size)
            part = term if size == 1 and term else scaled
            tokens += (*part, SUB if weight < 0 else ADD) if tokens else part
            _check_size(tokens)
        return tokens or (number_token(0),)

    def _number(self, whole: int) -> TokenTuple:
        if abs(whole) <= LARGEST_CELL or not self.is_integer:
            return (number_token(whole),)
        high, low = divmod(whole, 2**32)
        return number_token(high), number_token(2**32), MUL, number_token(low), ADD

    def _term(self, name: str, *operands: Value) -> Value:
        return {(*(token for each in operands for token in self.write(each)), FUNCTIONS[name]): 1}

    def _tidy(self, value: Value) -> Value:
        if self.is_integer:
            value = {term: (weight + 2**63) % 2**64 - 2**63 for term, weight in value.items()}
        elif any(abs(weight) > 1e308 for weight in value.values()):
            return self._term("div", {(): 1}, {})  # it has overflowed
        return {term: weight for term, weight in value.items() if weight}


def _spelled(tokens: TokenTuple) -> str:
    return f" {' '.join(map(str, tokens))} "


def _check_size(tokens: TokenTuple) -> None:
    if len(tokens) > MOST_NODES:
        raise InputError(f"this listing's formula has over {MOST_NODES:,} nodes")
