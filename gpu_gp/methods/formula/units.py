"""Dimensional analysis: which formulas keep to the units, and the groups to search in.

By Buckingham's theorem, every such formula is a product of powers that has the target's dimension,
times a function of products that have none.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from gpu_gp.errors import InputError, brief, some
from gpu_gp.methods.formula.reduction import Reduction, product_of
from gpu_gp.names import match_names
from gpu_gp.primitives import DIV, FUNCTIONS, IF, MUL, OPERATIONS, POW
from gpu_gp.problems.features import Numbers
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.tokens import FIRST_INPUT, FIRST_NUMBER, number_token, token_number
from gpu_gp.programs.tree import Tree
from gpu_gp.programs.vocabulary import Vocabulary
from gpu_gp.simplify.algebra import EXPONENTS

_IN_HEADER = re.compile(r"[(\[]([^\[\]]+)[)\]]\s*$")
_TOWER = re.compile(r"(\^|\*\*)[\d\s().+-]*(\^|\*\*)")  # pint would compute it, however long
_POWERS = EXPONENTS | {FUNCTIONS["psqrt"]: 0.5}
_ALIKE = {FUNCTIONS[name] for name in ("add", "sub", "min", "max", "neg", "abs")}
TOLERANCE, CHOICES = 1e-9, 3


def units_of(problem: NumericProblem, given: Mapping[str, str] | str) -> dict[str, str]:
    """Return the unit of the target and of each input of numbers."""
    pairs = zip(problem.inputs, problem.cells, strict=True)
    notations = {name: cells.notation for name, cells in pairs if cells.categories is None}
    notations[problem.target] = problem.notation
    if isinstance(given, str):
        found = {k: x.unit or "".join(_IN_HEADER.findall(k)) for k, x in notations.items()}
        if not any(found.values()):
            raise InputError("the table has no row of units, and no header such as 'mass (kg)'")
        return {name: unit or "1" for name, unit in found.items()}
    columns = [*problem.inputs, problem.target, *problem.left_out]
    places = match_names(list(given), columns, "column")
    found = {columns[at]: unit for at, unit in zip(places, given.values(), strict=True)}
    if lacking := [name for name in notations if name not in found]:
        raise InputError(f"units lacks {some(lacking)}; give a pure number the unit 1")
    return {name: found[name] for name in notations}


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


@cache
def _dimension(column: str, unit: str) -> dict[str, float]:
    try:
        zero = _registry().Quantity(0.0, _registry().parse_units(_TOWER.sub("/0/", unit)))
        is_shifted = zero.to_base_units().magnitude != 0
    except Exception as failure:  # pint's parser raises many kinds
        raise InputError(f"the unit of {brief(column)}, {brief(unit)}, is not known") from failure
    if is_shifted:
        raise InputError(
            f"{brief(unit)}, the unit of {brief(column)}, does not start at 0; "
            "convert it, or name a difference such as delta_degC"
        )
    return dict(zero.dimensionality)


class _Mismatch(Exception):
    pass


@dataclass(frozen=True)
class Dimensions:
    vocabulary: Vocabulary
    of_features: Numbers  # (features, base dimensions): the exponents
    of_target: Numbers
    are_numbers_free: bool  # to have any dimension

    @classmethod
    def of(cls, problem: NumericProblem, units: Mapping[str, str], are_free: bool) -> "Dimensions":
        """Look up the units, and refuse them if no formula could have the target's."""
        found = {name: _dimension(name, unit) for name, unit in units.items()}
        bases, vocabulary = sorted(set().union(*found.values())), problem.vocabulary
        columns = [{} if x.test else found[problem.inputs[x.input]] for x in vocabulary.features]
        rows = [[each.get(x, 0) for x in bases] for each in (*columns, found[problem.target])]
        exponents = np.array(rows, np.float64).reshape(len(rows), len(bases))
        if not are_free and _rank(exponents) > _rank(exponents[:-1]):
            raise InputError(
                f"no formula of these inputs has the target's unit, "
                f"{brief(units[problem.target])}; add the missing quantity as a column, or give "
                "--dimensional-constants"
            )
        return cls(vocabulary, exponents[:-1], exponents[-1], are_free)

    def admits(self, tree: Tree) -> bool:
        """Whether a formula has the target's dimension. None stands for any, as 0 has."""
        pure = np.zeros_like(self.of_target)

        def leaf(token: int) -> tuple[Numbers | None, float | None]:
            if FIRST_INPUT <= token < FIRST_NUMBER:
                return self.of_features[token - FIRST_INPUT], None
            value = token_number(token) if token >= FIRST_NUMBER else 1.0
            return None if self.are_numbers_free or not value else pure, value

        def node(opcode: int, pairs: Sequence[Any]) -> tuple[Numbers | None, float | None]:
            first, last = (dimensions := [each for each, _ in pairs])[0], dimensions[-1]
            if opcode in _ALIKE or opcode == IF:
                return _common(dimensions[opcode == IF :]), None
            if opcode in (MUL, DIV, FUNCTIONS["pdiv"]):
                is_free = first is None or last is None
                return None if is_free else first + last * (1 if opcode == MUL else -1), None
            if (power := pairs[-1][1] if opcode == POW else _POWERS.get(opcode)) is not None:
                return None if first is None else first * power, None
            _common(dimensions if OPERATIONS[opcode].gives == "b" else [*dimensions, pure])
            return pure, None

        try:
            _common([tree.expand(leaf, node)[0], self.of_target])
        except _Mismatch:
            return False
        return True

    def reduction(self, features: Numbers, useful: Sequence[int], seed: int) -> Reduction | None:
        """Draw one of the ways to write the groups, of which each suits some laws better."""
        if _rank(np.vstack([self.of_features, self.of_target])) > _rank(self.of_features):
            return None
        rng, count = np.random.default_rng(seed), len(features)
        is_risky = (features <= 0).any(axis=1)  # to divide by, or to take a root of
        orders = (np.lexsort((rng.random(count), is_risky)) for _ in range(CHOICES))
        exponents = min(
            (self._exponents(order.tolist(), useful) for order in orders),
            key=lambda each: np.count_nonzero(each) + np.count_nonzero(each % 1),
        )
        inputs = [(FIRST_INPUT + at,) for at in range(count)]
        factor, *groups = (Tree(product_of(inputs, row), self.vocabulary) for row in exponents)
        zero, one = (Tree((number_token(x),), self.vocabulary) for x in (0.0, 1.0))
        return Reduction(zero, factor, tuple(groups or [one]))

    def _exponents(self, order: list[int], useful: Sequence[int]) -> Numbers:
        """Return those of the factor and of each group, over the first independent inputs."""
        basis, rows = list[int](), []
        for each in order:
            if _rank(self.of_features[[*basis, each]]) > len(basis):
                basis.append(each)
        others = (x for x in order if x not in basis and (x in useful or self.of_features[x].any()))
        for at in (None, *others):
            wanted = self.of_target if at is None else -self.of_features[at]
            powers: Any = np.linalg.lstsq(self.of_features[basis].T, wanted)[0] if basis else []
            fractions = [Fraction(each).limit_denominator(60) for each in powers]
            row = np.zeros(len(order))
            row[basis] = fractions
            if at is not None:
                row[at] = 1
                row = np.rint(row * np.lcm.reduce([1, *(x.denominator for x in fractions)]))
            rows.append(row)
        return np.array(rows)


def _common(dimensions: Sequence[Numbers | None]) -> Numbers | None:
    known = [each for each in dimensions if each is not None]
    if any(np.abs(each - known[0]).max(initial=0) > TOLERANCE for each in known[1:]):
        raise _Mismatch
    return known[0] if known else None


def _rank(exponents: Numbers) -> int:
    return int(np.linalg.matrix_rank(exponents)) if exponents.size else 0
