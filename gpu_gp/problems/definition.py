"""Boolean functions given by a rule, cubes or gates, which have an answer for any case."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.problems.cases import (
    ALL_ONES,
    Bits,
    Cases,
    Words,
    constant_leaves,
    counting_leaves,
    distinct_rows,
    to_words,
    without_padding,
)
from gpu_gp.programs.netlist import Netlist

EITHER = 2


class Definition(ABC):
    """A Boolean function that can be computed on any case, so its cases need not be listed."""

    inputs: int

    @abstractmethod
    def target_and_care(self, leaves: Sequence[Any], output: int) -> tuple[Any, Any]:
        """Compute an output and where it matters from false, true and the inputs.

        It uses bitwise operators alone, so it runs on columns of cases and on decision diagrams
        alike.
        """

    def targets_and_cares(
        self, leaves: Sequence[Any], outputs: Sequence[int]
    ) -> list[tuple[Any, Any]]:
        return [self.target_and_care(leaves, each) for each in outputs]

    def order(self, output: int) -> Sequence[int]:
        """Return the inputs in an order that keeps an output's decision diagram small."""
        return range(self.inputs)

    def random_leaves(self, size: int, outputs: Sequence[int], rng: np.random.Generator) -> Words:
        leaves = constant_leaves(self.inputs, size)
        for column in leaves[2:]:
            column[:] = rng.bit_generator.random_raw(len(column))
        return leaves

    def answer(self, leaves: Words, size: int, outputs: Iterable[int]) -> Cases:
        return as_cases(leaves, self.targets_and_cares(list(leaves), list(outputs)), size)

    def every_case(self, outputs: Iterable[int]) -> Cases:
        return self.answer(counting_leaves(self.inputs), 2**self.inputs, outputs)

    def sample(self, size: int, outputs: Sequence[int], rng: np.random.Generator) -> Cases:
        return self.answer(self.random_leaves(size, outputs, rng), size, outputs)


def as_cases(leaves: Words, targets_and_cares: list[tuple[Words, Words]], size: int) -> Cases:
    targets, care = map(np.array, zip(*targets_and_cares, strict=True))
    return Cases(leaves, targets, without_padding(care, size), size)


@dataclass
class Reference(Definition):
    """A function given as a circuit, perhaps with another that is true on its don't-cares."""

    netlist: Netlist
    dont_cares: Netlist | None = None
    rising_buses: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.inputs = len(self.netlist.inputs)

    def target_and_care(self, leaves: Sequence[Any], output: int) -> tuple[Any, Any]:
        return self.targets_and_cares(leaves, [output])[0]

    def targets_and_cares(
        self, leaves: Sequence[Any], outputs: Sequence[int]
    ) -> list[tuple[Any, Any]]:
        free = [leaves[0]] * len(outputs)
        if self.dont_cares:
            free = self.dont_cares.values(leaves, outputs)
        return [(x, ~y) for x, y in zip(self.netlist.values(leaves, outputs), free, strict=True)]

    def order(self, output: int) -> Sequence[int]:
        return self._order

    @cached_property
    def _order(self) -> list[int]:
        """Walk the gates depth first, the deepest operand first, and reverse the inputs met."""
        netlist, met = self.netlist, dict[int, None]()
        waiting = sorted(netlist.roots, key=netlist.levels.__getitem__)
        while waiting:
            if (signal := waiting.pop()) not in met and signal >= netlist.first_gate:
                operands = netlist.gates[signal - netlist.first_gate][1]
                waiting += sorted(operands, key=netlist.levels.__getitem__)
            met[signal] = None
        met |= dict.fromkeys(range(netlist.first_gate))
        return [each - 2 for each in reversed(met) if 2 <= each < netlist.first_gate]


@dataclass
class Cover(Definition):
    """A function given as cubes, which are patterns of 0, 1 and "either" over the inputs.

    An on-set or an off-set that is None holds every case that is in no other set.
    """

    cubes: NDArray[np.uint8]  # (cubes, inputs): 0, 1 or EITHER
    on: Bits | None  # (cubes, outputs): whether the cube is in that output's set
    off: Bits | None
    dont_care: Bits
    inverted: tuple[int, ...] = ()  # the outputs whose complement the sets describe

    def __post_init__(self) -> None:
        self.inputs = self.cubes.shape[1]

    def target_and_care(self, leaves: Sequence[Any], output: int) -> tuple[Any, Any]:
        return self._combined(lambda rows: _union(self.cubes[rows], leaves), leaves[1], output)

    def every_case(self, outputs: Iterable[int]) -> Cases:
        """List all cases. A cube of one case just sets its bit, or a full table takes too long."""
        leaves, is_single = counting_leaves(self.inputs), (self.cubes != EITHER).all(axis=1)
        numbers = (self.cubes @ 2 ** np.arange(self.inputs, dtype=np.int32))[is_single]

        def union(rows: Bits) -> Any:
            bits = np.zeros((1, 2**self.inputs), np.bool_)
            bits[0, numbers[rows[is_single]]] = True
            return to_words(bits)[0] | _union(self.cubes[rows & ~is_single], list(leaves))

        pairs = [self._combined(union, leaves[1], output) for output in outputs]
        return as_cases(leaves, pairs, 2**self.inputs)

    def _combined(self, union: Callable[[Bits], Any], true: Any, output: int) -> tuple[Any, Any]:
        on, off, dont_care = (
            None if members is None else union(members[:, output])
            for members in (self.on, self.off, self.dont_care)
        )
        listed = true if on is None or off is None else on | off
        target = true ^ off if on is None else on
        return true ^ target if output in self.inverted else target, listed & (true ^ dont_care)

    def order(self, output: int) -> Sequence[int]:
        """Put the inputs that many cubes test first, and keep those of one cube together."""
        is_tested = np.vstack([self._listed([output]), np.zeros(self.inputs)]) != EITHER
        order: list[int] = np.lexsort((is_tested.argmax(axis=0), -is_tested.sum(axis=0))).tolist()
        return order

    def random_leaves(self, size: int, outputs: Sequence[int], rng: np.random.Generator) -> Words:
        """Draw half of the cases within listed cubes, which uniform draws may never hit."""
        leaves, listed = super().random_leaves(size, outputs, rng), self._listed(outputs)
        if len(listed):
            half = leaves[2:, ::2]
            chosen = listed[rng.integers(len(listed), size=half.shape[1])].T
            half[chosen == 0], half[chosen == 1] = 0, ALL_ONES
        return leaves

    def _listed(self, outputs: Sequence[int]) -> NDArray[np.uint8]:
        sets = [members[:, outputs] for members in (self.on, self.off) if members is not None]
        listed: NDArray[np.uint8] = self.cubes[np.hstack(sets).any(axis=1)]
        return listed


def _union(cubes: NDArray[np.uint8], leaves: Sequence[Any]) -> Any:
    """Return the OR of the cubes. Once sorted, each reuses the prefix it shares with the last."""
    union, true, *inputs = leaves
    if len(cubes) == 0:
        return union
    cubes = cubes[distinct_rows(cubes)[0]]
    literals = [(~each, each) for each in inputs]
    shared = [0, *(cubes[1:] != cubes[:-1]).argmax(axis=1).tolist()]
    products = [true] * (len(inputs) + 1)
    for cube, first in zip(map(bytes, cubes), shared, strict=True):
        for at in range(first, len(inputs)):
            is_free = cube[at] == EITHER
            products[at + 1] = products[at] if is_free else products[at] & literals[at][cube[at]]
        union = union | products[-1]
    return union
