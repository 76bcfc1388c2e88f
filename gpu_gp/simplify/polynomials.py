"""Sums of products of powers, and writing one as a small tree."""

import math
from collections import Counter
from dataclasses import dataclass

from gpu_gp.primitives import ADD, DIV, EXP, FUNCTIONS, LOG, MUL, POW, SQRT, SQUARE, SUB
from gpu_gp.programs.tokens import number_token

Tokens = tuple[int, ...]
Power = tuple[Tokens, float]  # a factor and its exponent
Product = tuple[Power, ...]  # sorted; () is 1
Polynomial = dict[Product, float]  # with weights

EXPONENTS = {SQUARE: 2.0, SQRT: 0.5, FUNCTIONS["inv"]: -1.0}
MOST_FACTORED_TERMS = 32


def number(value: float) -> Tokens:
    if not math.isfinite(value):
        raise OverflowError
    return (number_token(value + 0.0),)


@dataclass(frozen=True)
class Writer:
    allowed: set[int]  # functions, besides add and mul
    factoring: bool

    def sum(self, polynomial: Polynomial) -> Tokens:
        if self.factoring and 1 < len(polynomial) <= MOST_FACTORED_TERMS:
            polynomial = self._factored(polynomial)
        terms = sorted(polynomial.items(), key=lambda term: (term[1] < 0, not term[0], term[0]))
        tokens = self._term(*terms[0]) if terms else number(0.0)
        for product, weight in terms[1:]:
            is_subtracted = weight < 0 and SUB in self.allowed
            tokens += self._term(product, -weight if is_subtracted else weight)
            tokens += (SUB if is_subtracted else ADD,)
        return tokens

    def _factored(self, polynomial: Polynomial) -> Polynomial:
        """Greedily, as in Horner's scheme: the terms that share most become one."""
        shared = Counter(power for product in polynomial for power in product)
        savings = {power: (count - 1) * len(power[0]) for power, count in shared.items()}
        if not any(savings.values()):
            return polynomial
        best = max(savings, key=savings.__getitem__)
        group = {product: weight for product, weight in polynomial.items() if best in product}
        common = set.intersection(*map(set, group))
        scale = max(group.values(), key=abs)
        inner = {
            tuple(x for x in product if x not in common): w / scale for product, w in group.items()
        }
        rest = {product: weight for product, weight in polynomial.items() if product not in group}
        merged = (*sorted(common), (self.sum(inner), 1.0))
        return self._factored(rest | {merged: rest.get(merged, 0.0) + scale})

    def _term(self, product: Product, weight: float) -> Tokens:
        is_ratio = DIV in self.allowed or POW not in self.allowed
        above = [pair for pair in product if pair[1] > 0 or not is_ratio]
        below = [(factor, -power) for factor, power in product if power < 0 and is_ratio]
        tokens = self._product(above, number(weight) * (weight != 1 or not above))
        return tokens + (*self._product(below, ()), DIV) * bool(below)

    def _product(self, powers: list[Power], tokens: Tokens) -> Tokens:
        """Factors with one exponent share it."""
        for exponent in sorted({exponent for _, exponent in powers}, key=lambda x: (x != 1, x)):
            base = tokens if exponent == 1 else ()
            for factor in (factor for factor, power in powers if power == exponent):
                base += factor + (MUL,) * bool(base)
            is_first = exponent == 1 or not tokens
            tokens = (
                (() if is_first else tokens)
                + self._raised(base, exponent)
                + (MUL,) * (not is_first)
            )
        return tokens

    def _raised(self, factor: Tokens, exponent: float) -> Tokens:
        if exponent == 1:
            return factor
        for opcode in self.allowed & {SQUARE, SQRT}:
            if exponent == EXPONENTS[opcode]:
                return (*factor, opcode)
        if POW not in self.allowed:
            if exponent.is_integer() and 0 < exponent <= 16:
                return (*self._raised(factor, exponent - 1), *factor, MUL)
            if SQRT in self.allowed and (2 * exponent).is_integer() and 1 < exponent <= 8:
                return (*self._raised(factor, exponent - 0.5), *factor, SQRT, MUL)
            if {EXP, LOG} <= self.allowed:
                return (*number(exponent), *factor, LOG, MUL, EXP)
        return (*factor, *number(exponent), POW)
