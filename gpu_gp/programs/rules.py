"""Rules, and the trees that compute them."""

import operator
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.primitives import ADD, AND, FUNCTIONS, MUL, NOT, OR, SUB
from gpu_gp.programs.tokens import FALSE, FIRST_INPUT, TRUE, number_token
from gpu_gp.programs.tree import Forest, Tree
from gpu_gp.programs.vocabulary import Feature, Vocabulary

COMPARISONS = {">": operator.gt, "<=": operator.le, "=": operator.eq, "!=": operator.ne}
TESTS = (*COMPARISONS, "is empty", "is not empty")


class Condition(NamedTuple):
    input: int
    test: str  # among TESTS
    value: float = 0.0  # a number, a bit, or a position among the input's categories

    def holds(self, cells: NDArray[Any]) -> NDArray[np.bool_]:
        """Mark the cells that pass the test. An empty cell, NaN, fails every comparison."""
        if self.test not in COMPARISONS:
            return np.asarray(np.isnan(cells) == (self.test == "is empty"))
        holds: NDArray[np.bool_] = COMPARISONS[self.test](cells, self.value)
        return holds & ~np.isnan(cells) if self.test == "!=" else holds

    def operand(self, vocabulary: Vocabulary) -> float | str:
        """Return the number, or the text of the category, that the input is compared with."""
        categories = vocabulary.is_numeric and vocabulary.encodings[self.input].categories
        return categories[int(self.value)] if categories else self.value


class Rule(NamedTuple):
    """A rule about one output. With no conditions it matches every row."""

    conditions: tuple[Condition, ...]
    weight: float  # the log-odds of true: those that it sets in a list, or adds in a vote
    matched: tuple[float, float]  # the training rows where the output is false, and true

    def matches(self, columns: Any, rows: int) -> NDArray[np.bool_]:
        """Mark the rows that meet every condition. `columns[i]` holds the cells of input i."""
        matches = np.ones(rows, np.bool_)
        for each in self.conditions:
            matches &= each.holds(columns[each.input])
        return matches


Rules = tuple[Rule, ...]  # the last has no conditions; in a list it has matched the rows left


class Subgroup(NamedTuple):
    inputs: tuple[int, ...]  # those that explain its rows
    share: float  # of the training rows


class Rulebook(NamedTuple):
    """A finished rule set, with what its training rows showed."""

    rules: tuple[Rules, ...]  # by output
    rows: tuple[float, ...]  # by output: all the training rows
    importance: tuple[float, ...]  # by input
    subgroups: tuple[Subgroup, ...]


def inputs_of(by_output: Sequence[Rules]) -> list[int]:
    """Return the positions of the inputs that any rule tests."""
    return sorted({x.input for rules in by_output for rule in rules for x in rule.conditions})


def forest_of(by_output: Sequence[Rules], outputs: Sequence[str], vocabulary: Vocabulary) -> Forest:
    return Forest(tuple(outputs), tuple(tree_of(rules, vocabulary) for rules in by_output))


def tree_of(rules: Rules, vocabulary: Vocabulary) -> Tree:
    """Write rules as a tree. On bits the first match decides, and on numbers all matches vote."""
    lower = _vote if vocabulary.is_numeric else _first_match
    return Tree(tuple(lower(rules, vocabulary)), vocabulary)


def _vote(rules: Rules, vocabulary: Vocabulary) -> list[int]:
    tokens = [number_token(rules[-1].weight)]
    for rule in rules[:-1]:
        tokens += [number_token(abs(rule.weight)), *_match(rule, vocabulary), MUL]
        tokens.append(ADD if rule.weight > 0 else SUB)
    return tokens


def _first_match(rules: Rules, vocabulary: Vocabulary) -> list[int]:
    tokens = [TRUE if rules[-1].weight > 0 else FALSE]
    for says_true, run in groupby(reversed(rules[:-1]), lambda rule: rule.weight > 0):
        any_match = _joined([_match(rule, vocabulary) for rule in run][::-1], OR)
        if tokens == [FALSE if says_true else TRUE]:
            tokens = any_match if says_true else [*any_match, NOT]
        else:
            tokens = [*any_match, *tokens, OR] if says_true else [*any_match, NOT, *tokens, AND]
    return tokens


def _match(rule: Rule, vocabulary: Vocabulary) -> list[int]:
    return _joined([_test(each, vocabulary) for each in rule.conditions], AND)


def _joined(parts: Sequence[list[int]], opcode: int) -> list[int]:
    """Join parts in a balanced tree, since some readers of the exports limit nesting."""
    if len(parts) == 1:
        return parts[0]
    half = (len(parts) + 1) // 2
    return [*_joined(parts[:half], opcode), *_joined(parts[half:], opcode), opcode]


def _test(condition: Condition, vocabulary: Vocabulary) -> list[int]:
    at, test, value = condition
    if not vocabulary.is_numeric:
        return [FIRST_INPUT + at] if value else [FIRST_INPUT + at, NOT]
    encoding, token_of = vocabulary.encodings[at], vocabulary.feature_tokens
    if test not in COMPARISONS:
        return [token_of[Feature(at, "missing")], *([] if test == "is empty" else [NOT])]
    if encoding.categories is not None:
        tokens = [token_of[Feature(at, "is", int(value))]]
        if test == "=":
            return tokens
    else:
        operands = token_of[Feature(at)], number_token(value)
        tokens = [*operands, FUNCTIONS["gt" if test == ">" else "le"]]
        if test in ("=", "!="):
            tokens += [*operands, FUNCTIONS["ge"], AND]
    tokens += [NOT] if test == "!=" else []
    return [*tokens, token_of[Feature(at, "missing")], NOT, AND] if encoding.has_gaps else tokens
