"""Simplifying a formula by collecting like terms and like factors. Nothing is multiplied out.

A result is equal wherever the original is finite, up to rounding.
"""

import math
from collections.abc import Container, Sequence
from contextlib import suppress

from gpu_gp.primitives import FUNCTIONS, OPERATIONS
from gpu_gp.programs.computing import compute
from gpu_gp.programs.tokens import FIRST_NUMBER, number_token, token_number
from gpu_gp.programs.tree import Tree, fold

Tokens = tuple[int, ...]
Product = tuple[tuple[Tokens, float], ...]  # factors and their exponents, sorted; () is 1
Polynomial = dict[Product, float]  # with coefficients

ADD, SUB, MUL, DIV, POW = (FUNCTIONS[name] for name in ("add", "sub", "mul", "div", "pow"))
SQUARE, SQRT, EXP, LOG, NEG = (FUNCTIONS[name] for name in ("square", "sqrt", "exp", "log", "neg"))
_EXPONENTS = {SQUARE: 2.0, SQRT: 0.5, FUNCTIONS["inv"]: -1.0}
MOST_NODES = 2000  # the work grows with the square


def simplify_formula(tree: Tree, functions: Container[str], may_lose_signs: bool = False) -> Tree:
    """In `functions`, add and mul where it can be; never larger, unless to keep to those.

    With `may_lose_signs` every factor is taken to be positive, so the caller must check the result.
    """
    allowed = {token for name, token in tree.vocabulary.tokens.items() if name in functions}
    algebra = _Algebra(tree, allowed, may_lose_signs)
    with suppress(ArithmeticError):
        if len(tree) <= MOST_NODES:
            tokens = algebra.write(fold(tree.tokens, algebra.leaf, algebra.node))
            if len(tokens) <= len(tree) or (POW in tree.tokens and POW not in allowed):
                return Tree(tokens, tree.vocabulary)
    return tree


def _number(value: float) -> Tokens:
    if not math.isfinite(value):
        raise OverflowError
    return (number_token(value + 0.0),)


def _scaled(polynomial: Polynomial, factor: float) -> Polynomial:
    return {product: factor * weight for product, weight in polynomial.items() if factor}


def _is_number(polynomial: Polynomial) -> bool:
    return not any(polynomial)


def _is_logarithm(product: Product) -> bool:
    return [(factor[-1], power) for factor, power in product] == [(LOG, 1)]


class _Algebra:
    def __init__(self, tree: Tree, allowed: set[int], may_lose_signs: bool) -> None:
        self.may_lose_signs = may_lose_signs
        self.vocabulary, self.allowed = tree.vocabulary, allowed

    def leaf(self, token: int) -> Polynomial:
        if token >= FIRST_NUMBER:
            return _scaled({(): 1.0}, token_number(token))
        return {(((token,), 1.0),): 1.0}

    def node(self, opcode: int, operands: Sequence[Polynomial]) -> Polynomial:
        first, last = operands[0], operands[-1]
        if opcode in (ADD, SUB):
            total = dict(first)
            for product, weight in last.items():
                total[product] = total.get(product, 0.0) + (weight if opcode == ADD else -weight)
            return {product: weight for product, weight in total.items() if weight}
        if opcode == NEG:
            return _scaled(first, -1.0)
        if opcode in (MUL, DIV):
            return self._times(first, last if opcode == MUL else self._power(last, -1.0))
        if opcode in _EXPONENTS or (opcode == POW and _is_number(last)):
            return self._power(first, _EXPONENTS.get(opcode, last.get((), 0.0)))
        if opcode == EXP and any(map(_is_logarithm, first)):
            return self._exponential(first)
        tokens = (*(token for each in operands for token in self.write(each)), opcode)
        is_arithmetic = opcode >= len(OPERATIONS) or OPERATIONS[opcode].gives == "n"
        if is_arithmetic and all(map(_is_number, operands)):
            return self.leaf(_number(compute(Tree(tokens, self.vocabulary), [], 1).item())[0])
        if tokens[-2:] == (EXP, LOG):
            return fold(tokens[:-2], self.leaf, self.node)
        return {((tokens, 1.0),): 1.0}

    def _exponential(self, exponent: Polynomial) -> Polynomial:
        """Each logarithm in it becomes a factor."""
        result = self.node(EXP, [{x: weight for x, weight in exponent.items() if not _is_logarithm(x)}])
        for product in filter(_is_logarithm, exponent):
            base = fold(product[0][0][:-1], self.leaf, self.node)
            result = self._times(result, self._power(base, exponent[product]))
        return result

    def _as_product(self, polynomial: Polynomial) -> tuple[Product, float]:
        if len(polynomial) > 1:
            return ((self.write(polynomial), 1.0),), 1.0
        return next(iter(polynomial.items()), ((), 0.0))

    def _times(self, one: Polynomial, other: Polynomial) -> Polynomial:
        (left, left_weight), (right, right_weight) = map(self._as_product, (one, other))
        exponents = dict(left)
        for factor, exponent in right:
            exponents[factor] = exponents.get(factor, 0.0) + exponent
        product = tuple(sorted(pair for pair in exponents.items() if pair[1]))
        weight = left_weight * right_weight
        whole = _scaled({product: 1.0}, weight)
        if _is_number(one) or _is_number(other):  # a factor may melt into a sum's own weights
            spread = _scaled(other, left_weight) if _is_number(one) else _scaled(one, right_weight)
            if len(spread) > 1 and len(self.write(spread)) <= len(self.write(whole)):
                return spread
        return whole

    def _power(self, base: Polynomial, exponent: float) -> Polynomial:
        if exponent in (0, 1):
            return base if exponent else {(): 1.0}
        product, weight = self._as_product(base)
        is_lone = self.may_lose_signs or [power for _, power in product] in ([], [1])
        if not exponent.is_integer() and not (weight > 0 and is_lone):  # signs might be lost
            product, weight = ((self.write(base), 1.0),), 1.0
        return {tuple((factor, power * exponent) for factor, power in product): weight**exponent}

    def write(self, polynomial: Polynomial) -> Tokens:
        terms = sorted(polynomial.items(), key=lambda term: (term[1] < 0, not term[0], term[0]))
        tokens = self._term(*terms[0]) if terms else _number(0.0)
        for product, weight in terms[1:]:
            is_subtracted = weight < 0 and SUB in self.allowed
            tokens += self._term(product, -weight if is_subtracted else weight)
            tokens += (SUB if is_subtracted else ADD,)
        return tokens

    def _term(self, product: Product, weight: float) -> Tokens:
        is_ratio = DIV in self.allowed or POW not in self.allowed
        above = [pair for pair in product if pair[1] > 0 or not is_ratio]
        below = [(factor, -power) for factor, power in product if power < 0 and is_ratio]
        tokens = self._factors(above, _number(weight) * (weight != 1 or not above))
        return tokens + (*self._factors(below, ()), DIV) * bool(below)

    def _factors(self, pairs: list[tuple[Tokens, float]], tokens: Tokens) -> Tokens:
        for factor, exponent in pairs:
            tokens += self._raised(factor, exponent) + (MUL,) * bool(tokens)
        return tokens

    def _raised(self, factor: Tokens, exponent: float) -> Tokens:
        if exponent == 1:
            return factor
        for opcode in self.allowed & {SQUARE, SQRT}:
            if exponent == _EXPONENTS[opcode]:
                return (*factor, opcode)
        if POW not in self.allowed:
            if exponent.is_integer() and 0 < exponent <= 16:
                return (*self._raised(factor, exponent - 1), *factor, MUL)
            if SQRT in self.allowed and (2 * exponent).is_integer() and 0 < exponent <= 8:
                return (*self._raised(factor, exponent - 0.5), *factor, SQRT, MUL)
            if {EXP, LOG} <= self.allowed:
                return (*_number(exponent), *factor, LOG, MUL, EXP)
        return (*factor, *_number(exponent), POW)
