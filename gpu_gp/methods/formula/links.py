"""Links: a sum may also be fitted to the target's logarithm, inverse or square.

A power law is a sum of logarithms, and many ratios and lengths are sums after one of the others.
"""

from collections.abc import Callable, Container
from typing import NamedTuple

import numpy as np

from gpu_gp.methods.formula.sums import Sum
from gpu_gp.primitives import DIV, EXP, FUNCTIONS, MUL, POW, SQRT
from gpu_gp.problems.rows import Numbers
from gpu_gp.programs.tokens import number_token

Tokens = tuple[int, ...]
IsNegative = Callable[[Tokens], bool]
LOGARITHM = FUNCTIONS["plog"]  # of the size, so that factors may change sign
NEAR_A_HALF = 0.06


class Link(NamedTuple):
    forward: Callable[[Numbers], Numbers]
    formulas: Callable[[Sum, IsNegative], list[Tokens]]  # for the target, up to a factor
    share: float  # of the search, while no link leads
    needs: tuple[str, ...] = ()  # functions
    wrapper: int = -1

    def suits(self, targets: Numbers, functions: Container[str]) -> bool:
        with np.errstate(all="ignore"):
            sizes = np.abs(self.forward(targets))
        has_one_sign = self.wrapper == LOGARITHM or targets.min() * targets.max() >= 0
        is_defined = bool(has_one_sign and sizes.max() < 1e100)
        return is_defined and all(x in functions for x in self.needs)


def _products(logs: Sum, is_negative: IsNegative) -> list[Tokens]:
    """With the exponents as they are, and with those near a multiple of a half rounded."""
    found = []
    for reach in 0, NEAR_A_HALF:
        tokens: Tokens = (number_token(1.0),)
        for weight, tree in logs.terms:
            if tree[-1] != LOGARITHM:
                tokens += (number_token(weight), *tree, MUL, EXP, MUL)
                continue
            half, base = round(2 * weight) / 2, tree[:-1]
            base += (number_token(-1.0), MUL) * is_negative(base)
            exponent = half if abs(weight - half) < reach else weight
            tokens += (*base, number_token(exponent), POW, MUL)
        found.append(tokens)
    return found


IDENTITY = Link(lambda y: y, lambda found, _: [found.tokens()], 0.36)
OTHER_LINKS = (
    Link(lambda y: np.log(np.abs(y)), _products, 0.36, ("div",), LOGARITHM),
    Link(
        lambda y: 1 / y,
        lambda found, _: [(number_token(1.0), *found.tokens(), DIV)],
        0.14,
        ("div",),
    ),
    Link(np.square, lambda found, _: [(*found.tokens(), SQRT)], 0.14, ("sqrt",)),
)
