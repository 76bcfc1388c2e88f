"""A user's own primitive."""

from dataclasses import dataclass
from functools import cached_property

from gpu_gp.errors import InputError, brief
from gpu_gp.primitives import FIRST_OPERATIONS, FUNCTIONS, OPERANDS
from gpu_gp.programs.parsing import parse
from gpu_gp.programs.tokens import FIRST_INPUT, FIRST_NUMBER
from gpu_gp.programs.vocabulary import PLAIN_NAME, RESERVED, Encoding, Macro, Vocabulary

MOST_BODY_NODES = 100
_LATER = FUNCTIONS.keys() - FIRST_OPERATIONS  # a new built-in may not take a name from a user
_ARGUMENTS = Vocabulary(OPERANDS, (Encoding(),) * len(OPERANDS))


@dataclass(frozen=True)
class Primitive:
    """A function of the numbers a, b and c: `Primitive("softsign", "a / (1 + abs(a))")`."""

    name: str
    formula: str

    def __post_init__(self) -> None:
        _ = self.macro

    def __str__(self) -> str:
        """As the `functions` option takes it."""
        return f"{self.name}={self.formula}"

    @classmethod
    def read(cls, text: str) -> "Primitive":
        name, _, formula = text.partition("=")
        return cls(name.strip(), formula.strip())

    @cached_property
    def macro(self) -> Macro:
        if not (isinstance(self.name, str) and isinstance(self.formula, str)):
            raise InputError("a primitive's name and formula are text")
        if not PLAIN_NAME.fullmatch(self.name) or self.name in RESERVED - _LATER:
            raise InputError(f"a primitive needs a plain name of its own, not {brief(self.name)}")
        try:
            body = parse(self.formula, _ARGUMENTS)
        except InputError as failure:
            raise InputError(f"primitive {self.name}: {failure}") from None
        used = [token - FIRST_INPUT for token in body if FIRST_INPUT <= token < FIRST_NUMBER]
        if not used or len(body) > MOST_BODY_NODES:
            raise InputError(
                f"primitive {self.name} must use a, b or c, in at most {MOST_BODY_NODES} nodes"
            )
        return Macro(self.name, self.formula, max(used) + 1, tuple(body))


def macros_among(functions: tuple[str, ...]) -> tuple[Macro, ...]:
    """Those in the `functions` option that come with a formula."""
    return tuple(Primitive.read(each).macro for each in functions if "=" in each)
