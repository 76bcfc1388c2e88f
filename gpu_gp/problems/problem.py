"""A Boolean problem: named inputs and outputs, and what the outputs should be."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpu_gp.problems.cases import Cases, counting_leaves, without_padding
from gpu_gp.programs.text import Vocabulary

# From the leaves (false, true, the inputs) to each output's target and care set, by bitwise
# operators alone.
Definition = Callable[[Sequence[Any]], list[tuple[Any, Any]]]


@dataclass(frozen=True, eq=False)
class Problem:
    name: str
    description: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    definition: Definition
    functions: tuple[str, ...]  # those that the literature uses for it

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.inputs)

    @cached_property
    def cases(self) -> Cases:
        leaves, size = counting_leaves(len(self.inputs)), 2 ** len(self.inputs)
        targets, care = map(np.array, zip(*self.definition(list(leaves)), strict=True))
        return Cases(leaves, targets, without_padding(care, size), size)
