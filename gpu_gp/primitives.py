"""Each operation, defined once. Every backend and export renders its code from these formulas.

Formulas are over a, b and c, in the syntax that Python and C share. Those on numbers may call
`where` and the functions of C's maths library. Among numbers a Boolean is 0 or 1, and all above 0
is true. A new operation is one line of `_DEFINITIONS`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import Any, cast

OPERANDS = ("a", "b", "c")
MOST_OPERATIONS = 63  # sets of them are bit masks in a signed 64-bit integer


@cache
def _code(formula: str) -> Any:
    return compile(formula, "<formula>", "eval")


def evaluate(formula: str, library: Mapping[str, Any], **operands: Any) -> Any:
    """Evaluate one of our own formulas. Users' text is parsed, and never reaches this."""
    return eval(_code(formula), dict(library), operands)


@dataclass(frozen=True)
class Operation:
    """A primitive: its signature, and its formulas on numbers and on bits."""

    name: str
    takes: str  # a letter for each operand: n a number, b a Boolean
    gives: str
    plain: str  # on numbers, leaving NaN aside
    bitwise: str | None = None  # on words of Boolean cases
    hides_nan: str = ""  # the operands whose NaN `plain` would lose

    @property
    def arity(self) -> int:
        return len(self.takes)

    @cached_property
    def formula(self) -> str:
        """The formula on numbers. NaN in gives NaN out, except from the branch that `if` skips."""
        if not self.hides_nan:
            return self.plain
        is_nan = " | ".join(f"({x} != {x})" for x in self.hides_nan)
        return f"where({is_nan}, {' + '.join(self.hides_nan)}, {self.plain})"

    def in_terms_of(self, dtype: str) -> str:
        """Return the formula for words of cases (uint64), integers (int64) or floats."""
        formulas = {"uint64": self.bitwise, "int64": ON_INTEGERS.get(self.name)}
        return str(formulas.get(dtype, self.formula))

    def compute(self, library: Mapping[str, Any], *operands: Any) -> Any:
        """Apply it to numbers, with the functions in `library`."""
        return evaluate(self.formula, library, **dict(zip(OPERANDS, operands, strict=False)))

    def on_integers(self, library: Mapping[str, Any], *operands: Any) -> Any:
        """Apply it to wrapping integers, with the functions in `library`."""
        formula = ON_INTEGERS[self.name]
        return evaluate(formula, library, **dict(zip(OPERANDS, operands, strict=False)))

    @cached_property
    def apply(self) -> Callable[..., Any]:
        """The bitwise formula as a function of anything with bitwise operators."""
        arguments = ", ".join(OPERANDS[: self.arity])
        return cast(Callable[..., Any], eval(f"lambda {arguments}: {self.bitwise}"))

    @cached_property
    def truth_table(self) -> dict[tuple[int, ...], int]:
        """A gate's output for each combination of its operands."""
        return {bits: self.apply(*bits) & 1 for bits in product((0, 1), repeat=self.arity)}

    @cached_property
    def is_symmetric(self) -> bool:
        """Whether it is a gate whose operands can come in any order."""
        table = self.truth_table if self.bitwise else {}
        return bool(table) and all(table[tuple(sorted(bits))] == x for bits, x in table.items())


def _arithmetic(name: str, plain: str, hides_nan: str = "") -> Operation:
    arity = 2 if "b" in _code(plain).co_names else 1
    return Operation(name, "n" * arity, "n", plain, None, hides_nan)


def _test(name: str, takes: str, condition: str, bitwise: str | None = None) -> Operation:
    return Operation(name, takes, "b", f"where({condition}, 1, 0)", bitwise, "abc"[: len(takes)])


_DEFINITIONS = (
    _test("not", "b", "a <= 0", "~a"),
    Operation("copy", "n", "n", "a", "a"),  # only in packed programs, for a lone leaf
    _arithmetic("neg", "-a"),
    _arithmetic("inv", "1 / a"),
    _arithmetic("square", "a * a"),
    _arithmetic("sqrt", "sqrt(a)"),
    _arithmetic("exp", "exp(a)"),
    _arithmetic("log", "log(a)"),
    _arithmetic("log10", "log10(a)"),
    _arithmetic("exp10", "pow(10, a)"),
    _arithmetic("sin", "sin(a)"),
    _arithmetic("cos", "cos(a)"),
    _arithmetic("tan", "tan(a)"),
    _arithmetic("atan", "atan(a)"),
    _arithmetic("erf", "erf(a)"),
    _arithmetic("tanh", "tanh(a)"),
    _arithmetic("abs", "fabs(a)"),
    _arithmetic("plog", "where(a == 0, 0, log(fabs(a)))"),
    _arithmetic("psqrt", "sqrt(fabs(a))"),
    _test("and", "bb", "(a > 0) & (b > 0)", "a & b"),
    _test("or", "bb", "(a > 0) | (b > 0)", "a | b"),
    _test("xor", "bb", "(a > 0) ^ (b > 0)", "a ^ b"),
    _test("nand", "bb", "(a <= 0) | (b <= 0)", "~(a & b)"),
    _test("nor", "bb", "(a <= 0) & (b <= 0)", "~(a | b)"),
    _test("xnor", "bb", "(a > 0) ^ (b <= 0)", "~(a ^ b)"),
    _test(
        "maj",
        "bbb",
        "((a > 0) & (b > 0)) | ((c > 0) & ((a > 0) | (b > 0)))",
        "(a & b) | (c & (a | b))",
    ),
    _arithmetic("add", "a + b"),
    _arithmetic("sub", "a - b"),
    _arithmetic("mul", "a * b"),
    _arithmetic("div", "a / b"),
    _arithmetic("pow", "pow(a, b)", "ab"),
    _arithmetic("min", "where(a < b, a, b)", "a"),
    _arithmetic("max", "where(a > b, a, b)", "a"),
    _arithmetic("pdiv", "where(b == 0, 1, a / b)", "a"),
    _test("gt", "nn", "a > b"),
    _test("lt", "nn", "a < b"),
    _test("ge", "nn", "a >= b"),
    _test("le", "nn", "a <= b"),
    Operation("if", "bnn", "n", "where(a > 0, b, c)", "(a & b) | (~a & c)", "a"),
)
# An operation's opcode is its position. The kernel tells the arities apart by ranges of opcodes.
OPERATIONS = tuple(sorted(_DEFINITIONS, key=lambda operation: operation.arity))
assert len(OPERATIONS) <= MOST_OPERATIONS
LIBRARY = sorted({x for each in OPERATIONS for x in _code(each.formula).co_names} - {*OPERANDS})
OPCODES = {operation.name: opcode for opcode, operation in enumerate(OPERATIONS)}
COPY, NOT, AND, OR, IF = (OPCODES[name] for name in ("copy", "not", "and", "or", "if"))
ADD, SUB, MUL, DIV, POW = (OPCODES[name] for name in ("add", "sub", "mul", "div", "pow"))
SQUARE, SQRT, EXP, LOG = (OPCODES[name] for name in ("square", "sqrt", "exp", "log"))
FUNCTIONS = {name: opcode for name, opcode in OPCODES.items() if opcode != COPY}
GATES = {name: opcode for name, opcode in FUNCTIONS.items() if OPERATIONS[opcode].bitwise}
CONSTANTS = ("false", "true")
# Those of release 0.1.0, by their opcodes there. Users' own primitives may have any later name.
FIRST_OPERATIONS = (
    *("not", "copy", "neg", "inv", "square", "sqrt", "exp", "log", "log10", "exp10", "sin", "cos"),
    *("tanh", "abs", "plog", "psqrt", "and", "or", "xor", "nand", "nor", "add", "sub", "mul"),
    *("div", "pow", "min", "max", "pdiv", "gt", "lt", "ge", "le", "if"),
)

# In wrapping 64-bit arithmetic. Each target supplies `quotient`, which truncates, and `magnitude`.
# Integers have no NaN, so a target also flags a row on which a divisor is 0.
ON_INTEGERS = {x: OPERATIONS[OPCODES[x]].plain for x in ("copy", "square", "add", "sub", "mul")}
ON_INTEGERS |= {"abs": "magnitude(a)", "div": "quotient(a, b)"}


def opcode_mask(*names: str) -> int:
    """Return the set of these operations as a bit mask over opcodes."""
    return sum(1 << OPCODES[name] for name in names)
