"""Circuits from sums of products. A cube is a set of literals, each 2 x input + negated."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np

from gpu_gp.problems.cases import Bits
from gpu_gp.programs.wiring import Signal

Cube = frozenset[int]


class TooManyCubes(Exception):
    pass


def irredundant_cover(ones: Bits, allowed: Bits, most: int) -> list[Cube]:
    """Cover the `ones` of a table within `allowed`, by Minato and Morreale's algorithm."""
    cubes: list[Cube] = []

    def cover(least: int, greatest: int, axis: int, cube: Cube) -> int:
        half, everything = 2 ** (ones.ndim - axis) // 2, (1 << 2 ** (ones.ndim - axis)) - 1
        if not least or greatest == everything:
            cubes.extend([cube] if least else [])
            if len(cubes) > most:
                raise TooManyCubes
            return int(everything) if least else 0
        (l0, l1), (g0, g1) = ((x & (1 << half) - 1, x >> half) for x in (least, greatest))
        low = cover(l0 & ~g1, g0, axis + 1, cube | {2 * axis + 1})
        high = cover(l1 & ~g0, g1, axis + 1, cube | {2 * axis})
        both = cover(l0 & ~low | l1 & ~high, g0 & g1, axis + 1, cube)
        return int(low | both | (high | both) << half)

    bounds = (np.packbits(each, bitorder="little").tobytes() for each in (ones, allowed))
    cover(*(int.from_bytes(each, "little") for each in bounds), 0, frozenset())  # type: ignore[call-arg, arg-type]
    return cubes


def _literal(signals: Sequence[Signal], literal: int) -> Signal:
    return ~signals[literal >> 1] if literal & 1 else signals[literal >> 1]


def two_level(cubes: Sequence[Cube], signals: Sequence[Signal]) -> Signal:
    """Wire the sum of products as it stands, which takes few levels."""
    joined = signals[0].wiring.joined
    return joined("or", (joined("and", (_literal(signals, x) for x in each)) for each in cubes))


def factored(cubes: Sequence[Cube], signals: Sequence[Signal]) -> Signal:
    """Wire the sum of products with the commonest literal taken out, again and again."""
    terms = []
    while len(cubes) > 1 and all(cubes):
        common = frozenset.intersection(*cubes)
        ((literal, count),) = Counter(chain(*map(sorted, cubes))).most_common(1)
        if count == 1:
            break
        factor = common or frozenset([literal])
        inner = factored([each - factor for each in cubes if factor <= each], signals)
        terms.append(two_level([factor], signals) & inner)
        cubes = [each for each in cubes if not factor <= each]
    return signals[0].wiring.joined("or", [*terms, two_level(cubes, signals)])
