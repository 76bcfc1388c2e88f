"""Compare outputs with their targets, bit by bit or as unsigned numbers.

A number is a list of bits, the least significant first. A bit is anything with bitwise operators:
a column of cases, or a decision diagram.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Tolerance(NamedTuple):
    """How far a circuit's outputs, read as one number, may be from the right one."""

    max_error: int
    bits: tuple[int, ...]  # the outputs, from the least significant


def _difference(a: Sequence[Any], b: Sequence[Any]) -> tuple[list[Any], Any]:
    """Return the bits of a - b, and where that is below 0."""
    bits, borrow = [], a[0] ^ a[0]
    for x, y in zip(a, b, strict=True):
        bits.append(x ^ y ^ borrow)
        borrow = ~x & y | ~(x ^ y) & borrow
    return bits, borrow


def distance(values: Sequence[Any], expected: Sequence[tuple[Any, Any]]) -> list[Any]:
    """Return the bits of the absolute error, given each bit's target and care set."""
    targets, care = [target for target, _ in expected], expected[0][1]
    (over, is_under), (under, _) = _difference(values, targets), _difference(targets, values)
    return [(x & ~is_under | y & is_under) & care for x, y in zip(over, under, strict=True)]


def wrong_cases(
    values: Sequence[Any], expected: Sequence[tuple[Any, Any]], max_error: int | None
) -> list[Any]:
    """Return where each output is wrong; with a `max_error`, where the number is off by more."""
    if max_error is None:
        return [(x ^ target) & care for x, (target, care) in zip(values, expected, strict=True)]
    false = values[0] ^ values[0]
    most = min(max_error, 2 ** len(values) - 1)
    bound = [~false if most >> at & 1 else false for at in range(len(values))]
    return [_difference(bound, distance(values, expected))[1]] * len(values)


def largest(number: Sequence[Any], occurs: Callable[[Any], Any]) -> int:
    """Return a number's largest value, given a test of whether a bit is set on any case."""
    value, cases = 0, ~(number[0] ^ number[0])
    for at in reversed(range(len(number))):
        if occurs(narrowed := cases & number[at]):
            value, cases = value + 2**at, narrowed
    return value
