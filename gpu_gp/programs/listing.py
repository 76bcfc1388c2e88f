"""Programs for a register machine, and their text."""

import math
import re
from typing import NamedTuple

from gpu_gp.errors import InputError, brief, unknown
from gpu_gp.programs.infix import number_text
from gpu_gp.storable import storable

MOST_REGISTERS, MOST_INSTRUCTIONS = 512, 10_000
ZERO, ONE = -1, -2  # sources that are no operand
EXCHANGE, NOOP, RET = "exchange", "noop", "ret"


class Form(NamedTuple):
    """An instruction with so many operands. The first receives `operation` of the `sources`."""

    name: str
    operands: int
    operation: str | None = None
    sources: tuple[int, ...] = ()  # places among the operands


FORMS = (
    Form("inc", 1, "add", (0, ONE)),
    Form("dec", 1, "sub", (0, ONE)),
    Form("null", 1, "copy", (ZERO,)),
    Form("abs", 1, "abs", (0,)),
    Form("abs", 2, "abs", (1,)),
    *(Form(name, 2, name, (0, 1)) for name in ("add", "sub", "mul", "div")),
    *(Form(name, 3, name, (1, 2)) for name in ("add", "sub", "mul", "div")),
    Form("set", 2, "copy", (1,)),
    Form(EXCHANGE, 2),
    Form(NOOP, 0),
    Form(RET, 0),
)
_PLACES = {form[:2]: at for at, form in enumerate(FORMS)}
_NAMES = list(dict.fromkeys(form.name for form in FORMS))
_START = re.compile(
    rf"\s*(#|({'|'.join(_NAMES)})(\s+[I\d-]|\s*(;|#|$)))", re.IGNORECASE | re.MULTILINE
)

Instruction = tuple[int, tuple[int, ...]]  # a place in FORMS, and the registers


@storable("listing")
class Listing(NamedTuple):
    """The first registers hold the inputs, the next is the output, and any more start at 0 too."""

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
        return "; ".join(
            [*lines, f"{RET} {','.join(map(number_text, self.scaling or ()))}".strip()]
        )


def is_listing(text: str) -> bool:
    """By its looks, for text that is no ordinary program."""
    return bool(_START.match(text))


def read_listing(text: str) -> Listing:
    """Lines or semicolons part the instructions, and `#` starts a comment."""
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
    try:
        slope, intercept = map(float, words)
        if math.isfinite(slope) and math.isfinite(intercept):
            return slope, intercept
    except ValueError:
        pass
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
