"""A function that is given by a rule, and so has an answer for any case that we make up."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gpu_gp.problems.cases import Cases, Words, constant_leaves, counting_leaves, without_padding


class Definition(ABC):
    inputs: int

    @abstractmethod
    def target_and_care(self, leaves: Sequence[Any], output: int) -> tuple[Any, Any]:
        """From false, true and the inputs, by bitwise operators alone.

        So it runs on columns of cases and on decision diagrams alike.
        """

    def order(self, output: int) -> Sequence[int]:
        """The inputs in an order that keeps its decision diagram small."""
        return range(self.inputs)

    def random_leaves(self, size: int, outputs: Sequence[int], rng: np.random.Generator) -> Words:
        leaves = constant_leaves(self.inputs, size)
        leaves[2:] = rng.bit_generator.random_raw(leaves[2:].shape)
        return leaves

    def answer(self, leaves: Words, size: int, outputs: Iterable[int]) -> Cases:
        return as_cases(leaves, [self.target_and_care(list(leaves), x) for x in outputs], size)

    def every_case(self, outputs: Iterable[int]) -> Cases:
        return self.answer(counting_leaves(self.inputs), 2**self.inputs, outputs)

    def sample(self, size: int, outputs: Sequence[int], rng: np.random.Generator) -> Cases:
        return self.answer(self.random_leaves(size, outputs, rng), size, outputs)


def as_cases(leaves: Words, targets_and_cares: list[tuple[Words, Words]], size: int) -> Cases:
    targets, care = map(np.array, zip(*targets_and_cares, strict=True))
    return Cases(leaves, targets, without_padding(care, size), size)
