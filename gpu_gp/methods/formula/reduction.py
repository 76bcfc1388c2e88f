"""Finding that a formula is a product of powers, times a function of a few groups of inputs.

A close approximation shows this as well as the law itself would. Inputs that act only through their
sum or difference have equal slopes. Those that act through a product of powers have elasticities
that depend linearly on each other. A search in the groups alone has far less to find. Terms and
factors whose numbers have come out round are taken as settled, and left out of that search too.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.engine.stored import Stored
from gpu_gp.fitting.round_numbers import are_round
from gpu_gp.fitting.rounding import numbers_of
from gpu_gp.fitting.sums import Sum
from gpu_gp.methods.formula.transforms import factors_of
from gpu_gp.primitives import ADD, DIV, FUNCTIONS, MUL, POW, SQRT, SQUARE, SUB
from gpu_gp.problems.features import Numbers
from gpu_gp.programs.computing import compute
from gpu_gp.programs.derivatives import substituted
from gpu_gp.programs.tokens import FIRST_INPUT, FIRST_NUMBER, TokenTuple, number_token, token_number
from gpu_gp.programs.tree import Tree

ROWS, MOST_INPUTS, STEP = 192, 12, 1e-5
SETTLED, MOST_SETTLED_NODES = 0.01, 7  # the share by which a number may miss a round one
WAVES = FUNCTIONS["sin"], FUNCTIONS["cos"]
ALIKE = 0.08  # the share by which two slopes may differ
ROUNDING = 0.17  # how far an exponent may lie from a round one
FLAT = 0.3  # an elasticity that changes less than this has reached a power law
UNEXPLAINED, GAP = 0.1, 3.0  # of an elasticity; and how much less that is than without a group


class Reduction(NamedTuple):
    """The target is `offset`, plus `factor` times some function of the `groups`."""

    offset: Tree
    factor: Tree
    groups: tuple[Tree, ...]

    def parts(self, features: Numbers) -> tuple[Numbers, Numbers]:
        """Return the offset and the factor on each row."""
        offsets, factors = (
            compute(x, features, features.shape[1]) for x in (self.offset, self.factor)
        )
        return offsets, factors

    def features(self, features: Numbers) -> Numbers:
        """Return as many columns as `features` has, in which the groups take turns."""
        columns = [compute(group, features, features.shape[1]) for group in self.groups]
        return np.array([columns[at % len(columns)] for at in range(len(features))])

    def expanded(self, tokens: TokenTuple) -> TokenTuple:
        """Put the groups in place of the inputs of a formula on those columns."""
        groups = [
            self.groups[at % len(self.groups)].tokens
            for at in range(len(self.factor.vocabulary.features))
        ]
        found = substituted(tokens, groups)
        return (*found, *self.factor.tokens, MUL, *self.offset.tokens, ADD)


def stored_reduction(reduction: Reduction | None) -> list[TokenTuple]:
    trees = (reduction.offset, reduction.factor, *reduction.groups) if reduction else ()
    return [tree.tokens for tree in trees]


def restored_reduction(stored: Stored) -> Reduction | None:
    trees = stored.trees("reduction")
    return Reduction(trees[0], trees[1], tuple(trees[2:])) if trees[2:] else None


@np.errstate(all="ignore")
def reduction_of(tree: Tree, features: Numbers, error: float) -> Reduction | None:
    """Take out of a formula what looks settled, and find groups in the rest, given its `error`."""
    one: TokenTuple = (number_token(1.0),)
    whole = Sum.of(tree.tokens)
    if len(tree) > MOST_SETTLED_NODES and are_round(numbers_of(tree)).all():  # a law's leading part
        each_input = (replace(tree, tokens=(FIRST_INPUT + at,)) for at in range(len(features)))
        return Reduction(tree, replace(tree, tokens=one), tuple(each_input))
    settled = [x for x in whole.terms if _is_settled(x[1], x[0])]
    settled = settled if len(settled) < len(whole.terms) else []
    rest = Sum(whole.intercept, [x for x in whole.terms if x not in settled])
    known, unknown = one, rest.tokens()
    if len(rest.terms) == 1:
        for power, base in factors_of(rest.terms[0][1]):
            if (ADD in base or SUB in base or base[-1] in WAVES) and _is_settled(base, power):
                known += (*base, number_token(power), POW, MUL)
        unknown += (*known, DIV)
    offset, factor = Sum(0.0, settled).tokens(), known
    inputs = _inputs(unknown)
    found = _groups(replace(tree, tokens=unknown), inputs, features, error if known == one else 0)
    if found:
        factor += (*found[0], MUL)
    elif not (settled or known != one):
        return None
    groups = found[1:] if found else [(FIRST_INPUT + at,) for at in inputs]
    trees = [replace(tree, tokens=each) for each in (offset, factor, *groups)]
    sizes = np.abs([compute(each, features, features.shape[1]) for each in trees])
    is_sound = groups and sizes.max() < 1e100 and sizes[1].min() > 1e-100
    return Reduction(trees[0], trees[1], tuple(trees[2:])) if is_sound else None


def _is_settled(tokens: TokenTuple, number: float) -> bool:
    """Whether a small part of a formula, and its weight or its power, has only round numbers."""
    numbers = np.array([number, *(token_number(x) for x in tokens if x >= FIRST_NUMBER)])
    is_round = np.abs(numbers - np.rint(2 * numbers) / 2) < SETTLED * np.abs(numbers)
    return len(tokens) <= MOST_SETTLED_NODES and bool(is_round.all())


def _inputs(tokens: TokenTuple) -> list[int]:
    return sorted({x - FIRST_INPUT for x in tokens if FIRST_INPUT <= x < FIRST_NUMBER})


def _groups(tree: Tree, inputs: list[int], features: Numbers, error: float) -> list[TokenTuple]:
    """Return a product of powers, then groups that are fewer than the inputs, if there are such."""
    if not 1 < len(inputs) <= MOST_INPUTS:
        return []
    x = features[:, -ROWS:]
    moved = np.repeat(x[:, None], 1 + len(inputs), axis=1)
    moved[inputs, 1 + np.arange(len(inputs))] *= 1 + STEP
    outputs = compute(tree, moved.reshape(len(x), -1), moved[0].size).reshape(moved[0].shape)
    slopes = (outputs[1:] / outputs[0] - 1) / STEP / x[inputs]  # of the logarithm
    is_sound = np.isfinite(slopes).all(axis=0) & (np.abs(outputs[0]) > 4 * error)
    if is_sound.sum() < 3 * len(inputs):
        return []
    atoms, values, slopes = _differences(inputs, x[inputs][:, is_sound], slopes[:, is_sound])
    exponents = _exponents(slopes * values)
    if exponents is None or not 0 < len(exponents) - 1 < len(inputs):
        return []
    # Of an input with both signs, the factor may hold only the size. That should leave one sign.
    mixed = np.flatnonzero((exponents[0] % 2 != 0) & (np.ptp(np.sign(values), axis=1) > 1))
    choices = (list(x) for count in range(len(mixed) + 1) for x in combinations(mixed, count))
    signs = np.sign(outputs[0, is_sound])
    signed = max(choices, key=lambda x: abs(signs @ np.sign(values[x]).prod(axis=0)))
    sizes = [
        (*x, SQUARE, SQRT) if at in mixed and at not in signed else x for at, x in enumerate(atoms)
    ]
    return [product_of(sizes, exponents[0]), *(product_of(atoms, row) for row in exponents[1:])]


def _differences(
    inputs: list[int], values: Numbers, slopes: Numbers
) -> tuple[list[TokenTuple], Numbers, Numbers]:
    """Join each input to an earlier one whose slopes are the same, or the opposite."""
    atoms: dict[int, TokenTuple] = {}
    for at, each in enumerate(inputs):
        pairs = ((other, sign) for other in atoms for sign in (1, -1))
        for other, sign in pairs:
            if np.median(np.abs(sign * slopes[at] / slopes[other] - 1)) < ALIKE:
                atoms[other] += FIRST_INPUT + each, ADD if sign > 0 else SUB
                values[other] += sign * values[at]
                break
        else:
            atoms[at] = (FIRST_INPUT + each,)
    return list(atoms.values()), values[list(atoms)], slopes[list(atoms)]


def _exponents(elasticities: Numbers) -> Numbers | None:
    """Return the exponents of the factor, then those of each group, if they are round."""
    weights = 1 / (1 + np.abs(elasticities).max(axis=0) / 3)  # they are wild near a root
    columns, pivots, errors = elasticities * weights, list[int](), [np.inf]
    while True:
        basis = np.vstack([weights, columns[pivots]])
        found = _robust_fit(basis, columns)
        left = np.sqrt(np.mean(np.square(columns - found.T @ basis), axis=1)) / weights.mean()
        errors.append(left.max())
        is_explained = pivots and left.max() < UNEXPLAINED and errors[-2] > GAP * errors[-1]
        if is_explained and (rounded := _rounded(found, elasticities[pivots])) is not None:
            return rounded
        if len(pivots) == len(columns) or left.max() < 1e-4:
            return None
        pivots.append(int(left.argmax()))


def _robust_fit(basis: Numbers, columns: Numbers) -> Numbers:
    found = np.linalg.lstsq(basis.T, columns.T)[0]
    misses = np.abs(columns - found.T @ basis).max(axis=0)
    is_usual = misses <= np.quantile(misses, 0.8)
    return np.asarray(np.linalg.lstsq(basis.T[is_usual], columns.T[is_usual])[0])


def _rounded(found: Numbers, of_pivots: Numbers) -> Numbers | None:
    """Make each group's exponents whole, and leave the function of it flat where it is flattest."""
    factor, groups = found[0].copy(), []
    for exponents, elasticity in zip(found[1:], of_pivots, strict=True):
        multiples = (times * exponents for times in (1, 2, 3, 4))
        if (whole := next((x for x in multiples if _is_near(x, 1)), None)) is None:
            return None
        times, group = whole.max() / exponents.max(), np.rint(whole)
        low, lower, middle, higher, high = (
            np.quantile(elasticity, [0.05, 0.3, 0.5, 0.7, 0.95]) / times
        )
        spread, flat, sign = min((lower - low, low, 1), (high - higher, high, -1))
        # Around the middle of the data, the rounding of the group moves the factor least.
        factor += (whole - group) * middle + group * np.rint(flat) * (spread < FLAT)
        groups.append(group * (sign if np.count_nonzero(group) > 1 else 1))
    return np.vstack([np.rint(2 * factor) / 2, *groups]) if _is_near(factor, 2) else None


def _is_near(numbers: Numbers, parts: int) -> bool:
    return bool(np.abs(numbers - np.rint(parts * numbers) / parts).max() < ROUNDING)


def product_of(atoms: Sequence[TokenTuple], exponents: NDArray[np.float64]) -> TokenTuple:
    """Multiply these trees, each to its power."""
    tokens: TokenTuple = (number_token(1.0),)
    for atom, exponent in zip(atoms, exponents.tolist(), strict=True):
        tokens += (*atom, number_token(exponent), POW, MUL) if exponent else ()
    return tokens
