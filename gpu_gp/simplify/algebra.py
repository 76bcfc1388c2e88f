"""Simplifying a formula by collecting like terms and like factors. Nothing is multiplied out.

A result is equal wherever the original is finite, up to rounding.
"""

from collections import Counter
from collections.abc import Container, Sequence
from contextlib import suppress

from gpu_gp.primitives import ADD, DIV, EXP, FUNCTIONS, LOG, MUL, OPERATIONS, POW, SUB
from gpu_gp.programs.computing import compute
from gpu_gp.programs.tokens import FIRST_LEAF, FIRST_NUMBER, token_number
from gpu_gp.programs.tree import Tree, fold
from gpu_gp.simplify.polynomials import EXPONENTS, Polynomial, Product, Writer, number

_MIRRORED = {FUNCTIONS[name]: sign for name, sign in {"sin": -1, "tanh": -1, "cos": 1}.items()}
MOST_NODES = 2000  # the work grows with the square


def simplify_formula(
    tree: Tree, functions: Container[str], factoring: bool = False, may_lose_signs: bool = False
) -> Tree:
    """In `functions`, add and mul where it can be; never larger, unless to keep to those.

    `factoring` takes what terms share out of their sum. With `may_lose_signs` every factor is
    taken to be positive, so the caller must check the result.
    """
    allowed = {token for name, token in tree.vocabulary.functions.items() if name in functions}
    algebra = _Algebra(tree, Writer(allowed, factoring), may_lose_signs)
    with suppress(ArithmeticError):
        if len(tree) <= MOST_NODES:
            tokens = algebra.write(fold(tree.tokens, algebra.leaf, algebra.node))
            strays = [_functions_in(each) - allowed - {ADD, MUL} for each in (tokens, tree.tokens)]
            if strays[0] < strays[1] or (strays[0] == strays[1] and len(tokens) <= len(tree)):
                return Tree(tokens, tree.vocabulary)
    return tree


def _functions_in(tokens: Sequence[int]) -> set[int]:
    return {token for token in tokens if token < FIRST_LEAF}


def _scaled(polynomial: Polynomial, factor: float) -> Polynomial:
    return {product: factor * weight for product, weight in polynomial.items() if factor}


def _is_number(polynomial: Polynomial) -> bool:
    return not any(polynomial)


def _is_logarithm(product: Product) -> bool:
    return [(factor[-1], power) for factor, power in product] == [(LOG, 1)]


class _Algebra:
    def __init__(self, tree: Tree, writer: Writer, may_lose_signs: bool) -> None:
        self.vocabulary = tree.vocabulary
        self.write = writer.sum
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
        if opcode == EXP and any(map(_is_logarithm, first)):
            return self._exponential(first)
        if (
            opcode in _MIRRORED
            and first
            and max(w for x, w in first.items() if x or _is_number(first)) < 0
        ):
            return _scaled(self.node(opcode, [_scaled(first, -1.0)]), _MIRRORED[opcode])
        tokens = (*(token for each in operands for token in self.write(each)), opcode)
        is_arithmetic = opcode >= len(OPERATIONS) or OPERATIONS[opcode].gives == "n"
        if is_arithmetic and all(map(_is_number, operands)):
            return self.leaf(number(compute(Tree(tokens, self.vocabulary), [], 1).item())[0])
        if tokens[-2:] == (EXP, LOG):
            return fold(tokens[:-2], self.leaf, self.node)
        return {((tokens, 1.0),): 1.0}

    def _exponential(self, exponent: Polynomial) -> Polynomial:
        """Each logarithm in it becomes a factor."""
        result = self.node(EXP, [{x: w for x, w in exponent.items() if not _is_logarithm(x)}])
        for product in filter(_is_logarithm, exponent):
            base = fold(product[0][0][:-1], self.leaf, self.node)
            result = self._times(result, self._power(base, exponent[product]))
        return result

    def _as_product(self, polynomial: Polynomial) -> tuple[Product, float]:
        """A sum becomes a factor in which as many weights as can be are 1."""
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
        is_safe = self.may_lose_signs or [power for _, power in product] in ([], [1])
        if not exponent.is_integer() and not (weight > 0 and is_safe):
            product, weight = ((self.write(base), 1.0),), 1.0
        return {tuple((factor, power * exponent) for factor, power in product): weight**exponent}
