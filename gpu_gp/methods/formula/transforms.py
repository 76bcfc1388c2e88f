"""The transforms of the target that sums are fitted to.

A power law is a sum of logarithms, and many ratios and lengths are sums after one of the others.
"""

from collections.abc import Callable, Container
from typing import NamedTuple

import numpy as np

from gpu_gp.fitting.sums import Sum, Term
from gpu_gp.primitives import DIV, EXP, FUNCTIONS, MUL, POW, SQRT
from gpu_gp.problems.features import Numbers
from gpu_gp.programs.tokens import FIRST_NUMBER, TokenTuple, number_token, span, token_number
from gpu_gp.simplify.algebra import EXPONENTS

IsNegative = Callable[[TokenTuple], bool]
LOGARITHM = FUNCTIONS["plog"]  # of the size, so that factors may change sign
NEAR_PER_HALF = 0.06
STRAY_SHARE = 0.02  # of the targets' squares, that noise can put on the wrong side of 0


class TargetTransform(NamedTuple):
    power: int  # of the target; 0 stands for its logarithm
    share: float  # of the search, while no transform leads
    needs: tuple[str, ...] = ()  # functions

    @property
    def wrapper(self) -> int:
        """A function that most terms get at their root, or -1."""
        return -1 if self.power else LOGARITHM

    def forward(self, y: Numbers) -> Numbers:
        return y**self.power if self.power else np.log(np.abs(y))

    def slope(self, y: Numbers) -> Numbers:
        return (self.power or 1) * y ** (self.power - 1)

    def suits(self, targets: Numbers, functions: Container[str]) -> bool:
        """Whether its formulas can be written. A root has one sign, so the targets must too."""
        squares = np.square(targets / (np.abs(targets).max() or 1))
        strays = min(squares[targets < 0].sum(), squares[targets > 0].sum())
        has_one_sign = strays < STRAY_SHARE * squares.sum()
        is_root = abs(self.power) == 2
        return all(x in functions for x in self.needs) and bool(has_one_sign or not is_root)

    @np.errstate(all="ignore")
    def is_finite_on(self, targets: Numbers) -> bool:
        return bool(np.abs(self.forward(targets)).max() < 1e100)

    def formulas(self, found: Sum, is_negative: IsNegative) -> list[TokenTuple]:
        """Write formulas for the target itself, up to their sign."""
        if not self.power:
            return [_product(found, is_negative, reach) for reach in (0, NEAR_PER_HALF)]
        tokens = (*found.tokens(), SQRT) if abs(self.power) == 2 else found.tokens()
        return [(number_token(1.0), *tokens, DIV) if self.power < 0 else tokens]


def factors_of(tokens: TokenTuple) -> list[Term]:
    """Split a tree at its outermost products into powers and their bases, leaving out numbers."""
    found, waiting = [], [(1.0, tokens)]
    while waiting:
        power, tree = waiting.pop()
        if tree[-1] in (MUL, DIV):
            middle, sign = span(tree, -2).start, -1 if tree[-1] == DIV else 1
            waiting += [(sign * power, tree[middle:-1]), (power, tree[:middle])]
        elif tree[-1] in EXPONENTS:
            waiting.append((power * EXPONENTS[tree[-1]], tree[:-1]))
        elif tree[-1] == POW and tree[-2] >= FIRST_NUMBER:
            waiting.append((power * token_number(tree[-2]), tree[:-2]))
        elif tree[-1] < FIRST_NUMBER:
            found.append((power, tree))
    return found


def _product(logs: Sum, is_negative: IsNegative, reach: float) -> TokenTuple:
    """Write a sum of logarithms as a product, rounding the exponents within reach of a half."""
    tokens: TokenTuple = (number_token(logs.intercept), EXP)
    for weight, tree in logs.terms:
        if tree[-1] != LOGARITHM:
            tokens += (number_token(weight), *tree, MUL, EXP, MUL)
            continue
        half, base = round(2 * weight) / 2, tree[:-1]
        if is_negative(base):
            base += number_token(-1.0), MUL
        exponent = half if abs(weight - half) < reach else weight
        tokens += (*base, number_token(exponent), POW, MUL)
    return tokens


IDENTITY = TargetTransform(1, 0.36)
OTHER_TRANSFORMS = (
    TargetTransform(0, 0.36, ("div",)),
    TargetTransform(-1, 0.14, ("div",)),
    TargetTransform(2, 0.12, ("sqrt",)),
    TargetTransform(-2, 0.06, ("div", "sqrt")),
)
