"""Simplify a formula by collecting like terms and like factors, without multiplying out.

A result is equal wherever the original is finite, up to rounding.
"""

import math
from collections import Counter
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass

from gpu_gp.primitives import ADD, DIV, EXP, FUNCTIONS, LOG, MUL, OPERATIONS, POW, SQRT, SQUARE, SUB
from gpu_gp.programs.computing import compute
from gpu_gp.programs.tokens import FIRST_LEAF, FIRST_NUMBER, TokenTuple, number_token, token_number
from gpu_gp.programs.tree import Tree, fold

Power = tuple[TokenTuple, float]  # a factor and its exponent
Product = tuple[Power, ...]  # sorted; () is 1
Polynomial = dict[Product, float]  # with weights

EXPONENTS = {SQUARE: 2.0, SQRT: 0.5, FUNCTIONS["inv"]: -1.0}
MOST_FACTORED_TERMS = 32
_MIRRORED = {FUNCTIONS[name]: sign for name, sign in {"sin": -1, "tanh": -1, "cos": 1}.items()}
_WAVES = FUNCTIONS["sin"], FUNCTIONS["cos"]  # each is a right angle ahead of the last
MOST_NODES = 2000  # the work grows with the square


def number(value: float) -> TokenTuple:
    if not math.isfinite(value):
        raise OverflowError
    return (number_token(value + 0.0),)


@dataclass(frozen=True)
class Writer:
    """Writes a sum of products of powers as a small tree."""

    allowed: set[int]  # functions, besides add and mul
    factoring: bool

    def sum(self, polynomial: Polynomial) -> TokenTuple:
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
        """Factor greedily, as in Horner's scheme: the terms that share most become one."""
        shared = Counter(power for product in polynomial for power in product)
        savings = {power: (count - 1) * len(power[0]) for power, count in shared.items()}
        if not any(savings.values()):
            return polynomial
        best = max(savings, key=savings.__getitem__)
        group = {product: weight for product, weight in polynomial.items() if best in product}
        common = set.intersection(*map(set, group))
        scale = max(group.values(), key=abs)
        inner = {tuple(x for x in term if x not in common): w / scale for term, w in group.items()}
        rest = {product: weight for product, weight in polynomial.items() if product not in group}
        merged = (*sorted(common), (self.sum(inner), 1.0))
        return self._factored(rest | {merged: rest.get(merged, 0.0) + scale})

    def _term(self, product: Product, weight: float) -> TokenTuple:
        is_ratio = DIV in self.allowed or POW not in self.allowed
        above = [pair for pair in product if pair[1] > 0 or not is_ratio]
        below = [(factor, -power) for factor, power in product if power < 0 and is_ratio]
        tokens = self._product(above, number(weight) if weight != 1 or not above else ())
        return (*tokens, *self._product(below, ()), DIV) if below else tokens

    def _product(self, powers: list[Power], tokens: TokenTuple) -> TokenTuple:
        """Multiply `tokens` by these powers. Factors with one exponent share it."""
        for exponent in sorted({exponent for _, exponent in powers}, key=lambda x: (x != 1, x)):
            base = tokens if exponent == 1 else ()
            for factor in (factor for factor, power in powers if power == exponent):
                base = (*base, *factor, MUL) if base else factor
            raised = self._raised(base, exponent)
            tokens = (*tokens, *raised, MUL) if tokens and exponent != 1 else raised
        return tokens

    def _raised(self, factor: TokenTuple, exponent: float) -> TokenTuple:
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


def simplify_formula(
    tree: Tree, functions: Container[str], factoring: bool = False, may_lose_signs: bool = False
) -> Tree:
    """Return an equal formula in `functions`, add and mul, if it can be written in those.

    It is larger only to keep to those functions, or to lose a power. `factoring` takes what terms
    share out of their sum. With `may_lose_signs` every factor is taken to be positive, so the
    caller must check the result.
    """
    allowed = {token for name, token in tree.vocabulary.functions.items() if name in functions}
    algebra = _Algebra(tree, Writer(allowed, factoring), may_lose_signs)
    with suppress(ArithmeticError):
        if len(tree) <= MOST_NODES:
            tokens = algebra.write(fold(tree.tokens, algebra.leaf, algebra.node))
            strays = [_functions_in(each) - allowed - {ADD, MUL} for each in (tokens, tree.tokens)]
            room = len(tree) + tree.tokens.count(POW) - tokens.count(POW)  # for exp(k*x) from c^x
            if strays[0] < strays[1] or (
                strays[0] == strays[1] and len(tokens) <= max(room, len(tree))
            ):
                return Tree(tokens, tree.vocabulary)
    return tree


def _functions_in(tokens: Sequence[int]) -> set[int]:
    return {token for token in tokens if token < FIRST_LEAF}


def _scaled(polynomial: Polynomial, factor: float) -> Polynomial:
    return {product: factor * weight for product, weight in polynomial.items() if factor}


def _is_number(polynomial: Polynomial) -> bool:
    return not any(polynomial)


def _is_negated(polynomial: Polynomial) -> bool:
    """Say whether it is a negative number, or all its other terms have negative weights."""
    weights = (weight for term, weight in polynomial.items() if term or _is_number(polynomial))
    return max(weights, default=0) < 0


def _is_logarithm(product: Product) -> bool:
    return [(factor[-1], power) for factor, power in product] == [(LOG, 1)]


class _Algebra:
    def __init__(self, tree: Tree, writer: Writer, may_lose_signs: bool) -> None:
        self.vocabulary = tree.vocabulary
        self.write, self.allowed = writer.sum, writer.allowed
        self.may_lose_signs = may_lose_signs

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
        if opcode == FUNCTIONS["neg"]:
            return _scaled(first, -1.0)
        if opcode in (MUL, DIV):
            return self._times(first, last if opcode == MUL else self._power(last, -1.0))
        if opcode in EXPONENTS or (opcode == POW and _is_number(last)):
            return self._power(first, EXPONENTS.get(opcode, last.get((), 0.0)))
        if opcode == POW and _is_number(first) and first.get((), 0) > 0 and EXP in self.allowed:
            return self.node(EXP, [_scaled(last, math.log(first[()]))])
        if opcode in _WAVES and not _is_number(first) and (turned := self._turned(opcode, first)):
            return turned
        if opcode == EXP and any(map(_is_logarithm, first)):
            return self._exponential(first)
        if opcode in _MIRRORED and _is_negated(first):
            return _scaled(self.node(opcode, [_scaled(first, -1.0)]), _MIRRORED[opcode])
        tokens = (*(token for each in operands for token in self.write(each)), opcode)
        is_arithmetic = opcode >= len(OPERATIONS) or OPERATIONS[opcode].gives == "n"
        if is_arithmetic and all(map(_is_number, operands)):
            return self.leaf(number(compute(Tree(tokens, self.vocabulary), [], 1).item())[0])
        if tokens[-2:] == (EXP, LOG):
            return fold(tokens[:-2], self.leaf, self.node)
        return {((tokens, 1.0),): 1.0}

    def _turned(self, wave: int, angle: Polynomial) -> Polynomial | None:
        """Take whole turns out of a wave's phase, or right angles if they are all that it has."""
        phase, rest = angle.get((), 0.0), {term: weight for term, weight in angle.items() if term}
        quarters = round(phase / (math.pi / 2))
        if quarters and abs(phase - quarters * math.pi / 2) < 1e-14 * abs(phase):
            quarters += _WAVES.index(wave)
            if _WAVES[quarters % 2] in self.allowed:
                return _scaled(self.node(_WAVES[quarters % 2], [rest]), (-1) ** (quarters // 2 % 2))
        if abs(phase) > math.pi:
            return self.node(wave, [rest | _scaled({(): 1.0}, math.remainder(phase, math.tau))])
        return None

    def _exponential(self, exponent: Polynomial) -> Polynomial:
        """Return exp of a sum, in which each logarithm becomes a factor."""
        result = self.node(EXP, [{x: w for x, w in exponent.items() if not _is_logarithm(x)}])
        for product in filter(_is_logarithm, exponent):
            base = fold(product[0][0][:-1], self.leaf, self.node)
            result = self._times(result, self._power(base, exponent[product]))
        return result

    def _as_product(self, polynomial: Polynomial) -> tuple[Product, float]:
        """Write a sum as a weight times one factor, in which as many weights as possible are 1."""
        if len(polynomial) <= 1:
            return next(iter(polynomial.items()), ((), 0.0))
        weights = Counter(abs(weight) for product, weight in polynomial.items() if product)
        scale = max(weights, key=lambda weight: (weights[weight], weight == 1))
        scale = scale if max(polynomial.values()) > 0 else -scale
        unscaled = {product: weight / scale for product, weight in polynomial.items()}
        return ((self.write(unscaled), 1.0),), scale

    def _times(self, one: Polynomial, other: Polynomial) -> Polynomial:
        (left, left_weight), (right, right_weight) = map(self._as_product, (one, other))
        exponents = dict(left)
        for factor, exponent in right:
            exponents[factor] = exponents.get(factor, 0.0) + exponent
        product = tuple(sorted(pair for pair in exponents.items() if pair[1]))
        whole = _scaled({product: 1.0}, left_weight * right_weight)
        if _is_number(one) or _is_number(other):  # a factor may melt into a sum's own weights
            spread = _scaled(other, left_weight) if _is_number(one) else _scaled(one, right_weight)
            if len(spread) > 1 and len(self.write(spread)) <= len(self.write(whole)):
                return spread
        return whole

    def _power(self, base: Polynomial, exponent: float) -> Polynomial:
        if exponent in (0, 1):
            return base if exponent else {(): 1.0}
        product, weight = self._as_product(base)
        if len(product) == 1 and product[0][0][-1] == EXP and weight > 0:
            inner = _scaled(
                fold(product[0][0][:-1], self.leaf, self.node), product[0][1] * exponent
            )
            if abs(exponent) != 1 or all(abs(each) != 1 for each in inner.values()):
                return _scaled(self.node(EXP, [inner]), weight**exponent)
        is_safe = self.may_lose_signs or [power for _, power in product] in ([], [1])
        if not exponent.is_integer() and not (weight > 0 and is_safe):
            product, weight = ((self.write(base), 1.0),), 1.0
        return {tuple((factor, power * exponent) for factor, power in product): weight**exponent}
