"""The formula that a listing computes, with like terms collected."""

from collections import defaultdict

from gpu_gp.errors import InputError
from gpu_gp.primitives import ADD, DIV, FUNCTIONS, MUL, SUB
from gpu_gp.programs.integers import LARGEST_CELL
from gpu_gp.programs.listing import EXCHANGE, FORMS, ONE, RET, ZERO, Listing
from gpu_gp.programs.tokens import FIRST_INPUT, MOST_NODES, number_token
from gpu_gp.programs.tree import Tree
from gpu_gp.programs.vocabulary import Vocabulary

Tokens = tuple[int, ...]
Value = dict[Tokens, int]  # terms, each with a whole weight other than 0; the term () is 1


def unfold(listing: Listing, vocabulary: Vocabulary) -> Tree:
    """On integers it is exact: wrapping is arithmetic modulo 2^64, and every division stays."""
    algebra, inputs = _Algebra(vocabulary.is_integer), len(vocabulary.features)
    registers = defaultdict[int, Value](
        dict, {at: {(FIRST_INPUT + at,): 1} for at in range(inputs)}
    )
    for place, operands in listing.instructions:
        name, _, operation, sources = FORMS[place]
        if name == RET:
            break
        values: dict[int, Value] = {ZERO: {}, ONE: {(): 1}}
        values |= enumerate(registers[each] for each in operands)
        if name == EXCHANGE:
            registers[operands[0]], registers[operands[1]] = values[1], values[0]
        elif operation:
            registers[operands[0]] = algebra.apply(
                operation, values[sources[0]], values[sources[-1]]
            )
    tokens = algebra.with_every_division(algebra.write(registers[inputs]))
    if listing.scaling:
        if vocabulary.is_integer:
            raise InputError("ret scales the output of real registers only")
        slope, intercept = listing.scaling
        tokens = (number_token(slope), *tokens, MUL)
        tokens += (number_token(abs(intercept)), SUB if intercept < 0 else ADD) * bool(intercept)
    return Tree(tokens, vocabulary)


class _Algebra:
    def __init__(self, is_integer: bool) -> None:
        self.is_integer, self.divisors = is_integer, dict[Tokens, None]()

    def apply(self, operation: str, a: Value, b: Value) -> Value:
        if operation == "copy":
            return a
        if operation in ("add", "sub"):
            sign = 1 if operation == "add" else -1
            return self._tidy({term: a.get(term, 0) + sign * b.get(term, 0) for term in a | b})
        x, y = (None if any(each) else each.get((), 0) for each in (a, b))
        if operation == "abs":
            return self._tidy({(): abs(x)}) if x is not None else self._term("abs", a)
        if operation == "mul":
            factor, other = (x, b) if x is not None else (y, a)
            if factor is not None:
                return self._tidy({term: factor * weight for term, weight in other.items()})
            return self._term("square", a) if a == b else self._term("mul", a, b)
        if y in (1, -1):
            return self.apply("mul", a, b)
        if x is not None and y and (self.is_integer or x % y == 0):
            return self._tidy({(): abs(x) // abs(y) * (1 if x * y > 0 else -1)})
        if self.is_integer and not y:
            self.divisors[self.write(b)] = None
        return self._term("div", a, b)

    def with_every_division(self, tokens: Tokens) -> Tokens:
        """Dividing by 0 spoils a program even if the quotient is not used."""
        for divisor in self.divisors:
            if _spelled((*divisor, DIV)) not in _spelled(tokens):
                tokens += (number_token(0), number_token(1), *divisor, DIV, MUL, ADD)
            _check_size(tokens)
        return tokens

    def write(self, value: Value) -> Tokens:
        tokens: Tokens = ()
        for term, weight in sorted(value.items(), key=lambda x: (x[1] < 0, not x[0], x[0])):
            size = abs(weight) if tokens else weight
            part = term if size == 1 and term else (*self._number(size), *term, *[MUL] * bool(term))
            tokens += (*part, SUB if weight < 0 else ADD) if tokens else part
            _check_size(tokens)
        return tokens or (number_token(0),)

    def _number(self, whole: int) -> Tokens:
        if abs(whole) <= LARGEST_CELL or not self.is_integer:
            return (number_token(whole),)
        high, low = divmod(whole, 2**32)
        return number_token(high), number_token(2**32), MUL, number_token(low), ADD

    def _term(self, name: str, *operands: Value) -> Value:
        return {(*(token for each in operands for token in self.write(each)), FUNCTIONS[name]): 1}

    def _tidy(self, value: Value) -> Value:
        if self.is_integer:
            value = {term: (weight + 2**63) % 2**64 - 2**63 for term, weight in value.items()}
        elif any(abs(weight) > 1e308 for weight in value.values()):
            return self._term("div", {(): 1}, {})  # it has overflowed
        return {term: weight for term, weight in value.items() if weight}


def _spelled(tokens: Tokens) -> str:
    return f" {' '.join(map(str, tokens))} "


def _check_size(tokens: Tokens) -> None:
    if len(tokens) > MOST_NODES:
        raise InputError(f"this listing's formula has over {MOST_NODES:,} nodes")
