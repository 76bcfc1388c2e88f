"""Rounding a formula's numbers as far as its loss allows, so that every digit shown is its own."""

from collections.abc import Callable, Sequence

import numpy as np

from gpu_gp.fitting.round_numbers import are_round
from gpu_gp.problems.features import Numbers
from gpu_gp.programs.computing import significant
from gpu_gp.programs.packed import Programs
from gpu_gp.programs.tokens import FIRST_NUMBER, number_token, token_number
from gpu_gp.programs.tree import Tree

DIGITS = 0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 14  # 0 digits is the number 0
NATS_FOR_DIGITS, NATS_FOR_NODES = 0.01, 0.5  # a 0 or a 1 takes nodes with it
EXACT_SHARES = np.where(np.array(DIGITS) <= 6, 0.25, 1e-7)  # a round number is likely the true one
MOST_NUMBERS = 64


@np.errstate(invalid="ignore")  # a loss may be infinite
def round_numbers(
    trees: Sequence[Tree],
    programs: Programs,
    losses_of: Callable[[Programs], Numbers],
    savings: tuple[float, float],
    least: float,
) -> list[Tree]:
    """Round all trees at once, a number at a time. `savings` are what a nat is worth."""
    counts = np.array([sum(token >= FIRST_NUMBER for token in tree.tokens) for tree in trees])
    losses, constants = losses_of(programs), programs.constants
    a_nat = savings[0] * losses + savings[1]
    ceilings = losses + NATS_FOR_NODES * a_nat * [len(tree) > 1 for tree in trees]
    is_free = ~are_round(constants)
    for index in range(min(counts.max(initial=0), MOST_NUMBERS)):
        rows = np.flatnonzero((counts > index) & (losses < np.inf) & is_free[:, index])
        numbers = np.array([_roundings(x) for x in constants[rows, index]]).reshape(-1, len(DIGITS))
        trials = programs.only(rows.repeat(len(DIGITS)))
        trials.constants[:, index] = numbers.ravel()
        found = losses_of(trials).reshape(numbers.shape)
        saves_nodes = np.isin(numbers, (-1, 0, 1)) & (found <= ceilings[rows, None])
        nats = np.where(saves_nodes, NATS_FOR_NODES, NATS_FOR_DIGITS)
        change = np.abs(found - losses[rows, None])
        is_fine = (change <= nats * a_nat[rows, None]) | (found <= least * EXACT_SHARES)
        moves, choices = is_fine.any(axis=1), is_fine.argmax(axis=1)
        constants[rows[moves], index] = numbers[moves, choices[moves]]
        losses[rows[moves]] = found[moves, choices[moves]]
    return [with_numbers(tree, row) for tree, row in zip(trees, constants, strict=True)]


def _roundings(number: float) -> list[float]:
    return [significant(number, digits) if digits else 0.0 for digits in DIGITS]


def numbers_of(tree: Tree) -> Numbers:
    return np.array([token_number(token) for token in tree.tokens if token >= FIRST_NUMBER])


def with_numbers(tree: Tree, numbers: Numbers) -> Tree:
    new = map(number_token, numbers.tolist())
    return Tree(tuple(next(new) if x >= FIRST_NUMBER else x for x in tree.tokens), tree.vocabulary)
