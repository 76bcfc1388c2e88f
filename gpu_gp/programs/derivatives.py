"""The derivative of a tree by one of its inputs, as another tree."""

from collections.abc import Sequence
from functools import cache

from gpu_gp.primitives import ADD, MUL, OPERATIONS
from gpu_gp.programs.parsing import ARGUMENTS
from gpu_gp.programs.tokens import FIRST_INPUT, FIRST_NUMBER, TokenTuple, number_token
from gpu_gp.programs.tree import Tree

# By each operand. A function that is not here may jump or have a corner.
_PARTIALS = {
    "add": ("1", "1"),
    "sub": ("1", "-1"),
    "mul": ("b", "a"),
    "div": ("1/b", "-a/b^2"),
    "pow": ("b*a^(b - 1)", "a^b*log(a)"),
    "neg": ("-1",),
    "inv": ("-1/a^2",),
    "square": ("2*a",),
    "sqrt": ("0.5/sqrt(a)",),
    "abs": ("a/abs(a)",),
    "exp": ("exp(a)",),
    "exp10": ("log(10)*exp10(a)",),
    "log": ("1/a",),
    "log10": ("1/log(10)/a",),
    "sin": ("cos(a)",),
    "cos": ("-sin(a)",),
    "tan": ("1/cos(a)^2",),
    "atan": ("1/(1 + a^2)",),
    "tanh": ("1 - tanh(a)^2",),
    "erf": ("2/sqrt(pi)*exp(-a^2)",),
}


def derivative(tree: Tree, token: int) -> TokenTuple:
    """Return the derivative's tokens, which are none if it is 0. Raises KeyError if it has none."""

    def node(opcode: int, pairs: Sequence[tuple[TokenTuple, ...]]) -> tuple[TokenTuple, ...]:
        operands, total = [value for value, _ in pairs], tuple[int, ...]()
        for at, (_, slope) in enumerate(pairs):
            if slope:
                partial = substituted(_partial(opcode, at), operands)
                total += (*partial, *slope, MUL, *([ADD] if total else []))
        return (*sum(operands, ()), opcode), total

    return tree.expand(lambda x: ((x,), (number_token(1.0),) if x == token else ()), node)[1]


@cache
def _partial(opcode: int, operand: int) -> TokenTuple:
    return Tree.read(_PARTIALS[OPERATIONS[opcode].name][operand], ARGUMENTS).tokens


def substituted(tokens: TokenTuple, inputs: Sequence[TokenTuple]) -> TokenTuple:
    """Put these trees in place of a tree's inputs."""
    parts = (inputs[x - FIRST_INPUT] if FIRST_INPUT <= x < FIRST_NUMBER else (x,) for x in tokens)
    return tuple(token for part in parts for token in part)
