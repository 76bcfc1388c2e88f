"""Formulas with parameters: a user's own form, or the free numbers of one that was found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.primitives import ADD, DIV, FUNCTIONS, MUL, OPERATIONS, SUB
from gpu_gp.programs.computing import NUMPY, leaf_value, significant
from gpu_gp.programs.parsing import words_of
from gpu_gp.programs.tokens import FIRST_INPUT, FIRST_NUMBER, number_token, token_number
from gpu_gp.programs.tree import Tree
from gpu_gp.programs.vocabulary import RESERVED, Encoding, Vocabulary, unspell

Values = NDArray[np.float64]
FIXED = -1
ROUNDING = 0.1  # of a standard error
STEP = 1e-6  # of a parameter, on either side, for a slope


def unknown_names(text: str, vocabulary: Vocabulary) -> list[str]:
    """Return the names in a formula that are no input, function or category, in their order."""
    words, names = words_of(text), []
    for before, (word, after) in zip(["", *words], pairwise([*words, ""]), strict=False):
        is_name = word[0] == '"' or word.isidentifier()
        is_word = word in {*RESERVED, *vocabulary.functions, "pi"}
        if is_name and not is_word and before != "==" and after != "(":
            names.append(unspell(word))
    return [name for name in dict.fromkeys(names) if name not in vocabulary.inputs]


def extended(vocabulary: Vocabulary, names: Sequence[str]) -> Vocabulary:
    """Return the vocabulary with further inputs of numbers, whose features come last."""
    encodings = (*vocabulary.encodings, *[Encoding()] * len(names))
    return replace(vocabulary, inputs=(*vocabulary.inputs, *names), encodings=encodings)


@dataclass(frozen=True)
class Form:
    """A tree in which some numbers are parameters. One parameter may stand in several places."""

    tree: Tree
    places: tuple[int, ...]  # for each of its numbers: which parameter it is, or FIXED
    names: tuple[str, ...]

    @classmethod
    def read(cls, text: str, vocabulary: Vocabulary) -> "Form":
        """Parse a formula, in which each name that is no input is a parameter."""
        names = unknown_names(text, vocabulary)
        return cls.of(Tree.read(text, extended(vocabulary, names)).tokens, vocabulary, names)

    @classmethod
    def of(cls, tokens: Sequence[int], vocabulary: Vocabulary, names: Sequence[str]) -> "Form":
        """Make a form of tokens in which the parameters are inputs that follow the vocabulary's."""
        first = FIRST_INPUT + len(vocabulary.features)
        places = tuple(FIXED if x >= FIRST_NUMBER else x - first for x in tokens if x >= first)
        plain = (number_token(1.0) if first <= x < FIRST_NUMBER else x for x in tokens)
        return cls(Tree(tuple(plain), vocabulary), places, tuple(names))

    @property
    def values(self) -> Values:
        """The values that the parameters have in the tree."""
        values, numbers = np.ones(len(self.names) + 1), self._numbers
        values[list(self.places)] = numbers
        return values[:-1]

    @property
    def _numbers(self) -> list[float]:
        return [token_number(token) for token in self.tree.tokens if token >= FIRST_NUMBER]

    def at(self, values: Values) -> "Form":
        """Return the form with these values in its tree."""
        return self._with([(number_token(x),) for x in values.tolist()], lambda x: [x], self.names)

    def shortened(self, errors: Values) -> "Form":
        """Return the form with the fewest digits that move each value by little of its error."""

        def shortest(value: float, error: float) -> float:
            roundings = (significant(value, digits) for digits in range(1, 17))
            return next((x for x in roundings if abs(x - value) <= ROUNDING * error), value)

        return self.at(np.array(list(map(shortest, self.values.tolist(), errors.tolist()))))

    def by_group(self, values: Values, flags: Sequence[int], labels: Sequence[str]) -> "Form":
        """Give each parameter the value for a row's group. `values` is (groups, parameters)."""
        sums = [
            tuple(
                token
                for at, (value, flag) in enumerate(zip(column, flags, strict=True))
                for token in (number_token(value), flag, MUL, *([ADD] if at else []))
            )
            for column in values.T.tolist()
        ]
        names = [f"{name}[{label}]" for name in self.names for label in labels]
        return self._with(sums, lambda x: range(x * len(flags), (x + 1) * len(flags)), names)

    def _with(self, parts: list[tuple[int, ...]], places_of: Any, names: Sequence[str]) -> "Form":
        old, tokens, places = iter(self.places), list[int](), list[int]()
        for token in self.tree.tokens:
            place = next(old) if token >= FIRST_NUMBER else None
            tokens += [token] if place is None or place == FIXED else parts[place]
            places += [] if place is None else [FIXED] if place == FIXED else places_of(place)
        return Form(replace(self.tree, tokens=tuple(tokens)), tuple(places), tuple(names))

    def _fold(self, leaf: Any, parameter: Any, node: Any) -> Any:
        """Reduce the tree, calling `parameter` in place of `leaf` for each of those."""
        first, places = FIRST_INPUT + len(self.tree.vocabulary.features), iter(self.places)
        marked = (
            x if x < FIRST_NUMBER or (place := next(places)) == FIXED else first + place
            for x in self.tree.tokens
        )
        return replace(self.tree, tokens=tuple(marked)).expand(
            lambda x: parameter(x - first) if first <= x < FIRST_NUMBER else leaf(x), node
        )

    @np.errstate(all="ignore")
    def outputs(self, values: Values, features: Any, rows: int) -> Values:
        """Return (sets, rows), for `values` of shape (sets, parameters)."""
        found = self._fold(
            lambda token: leaf_value(np.float64, features, token),
            lambda at: values[:, at, None],
            lambda opcode, operands: OPERATIONS[opcode].compute(NUMPY, *operands),
        )
        return np.broadcast_to(found, (len(values), rows))

    @np.errstate(all="ignore")
    def slopes(self, features: Any, rows: int) -> Values:
        """Return the derivative by each parameter, as (parameters, rows)."""
        values = self.values
        steps = np.diag(STEP * np.where(values, np.abs(values), 1))
        up, down = (self.outputs(values + sign * steps, features, rows) for sign in (1, -1))
        return np.asarray((up - down) / (2 * steps.diagonal()[:, None]))

    def linear_among(self, candidates: Sequence[int]) -> list[int]:
        """Return some of these parameters, in all of which together the formula is linear."""

        def degree(opcode: int, operands: Sequence[int]) -> int:
            if opcode in (ADD, SUB, FUNCTIONS["neg"]):
                return max(operands)
            is_product = opcode == MUL or (opcode == DIV and not operands[1])
            return sum(operands) if is_product else 2 * any(operands)

        linear: list[int] = []
        for each in candidates:
            if self._fold(lambda _: 0, [*linear, each].count, degree) <= 1:
                linear.append(each)
        return linear


def numbered(taken: Sequence[str], letter: str = "c") -> Iterator[str]:
    """Yield the names c1, c2 and so on, unless they are taken."""
    return (name for at in count(1) if (name := f"{letter}{at}") not in taken)
