"""A Boolean problem: named inputs and outputs, and what the outputs should be."""

from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from gpu_gp.errors import InputError
from gpu_gp.native.streams import generator
from gpu_gp.problems.cases import Cases, counting_leaves, to_bits
from gpu_gp.problems.definition import Definition
from gpu_gp.programs.text import Vocabulary
from gpu_gp.programs.tokens import MOST_INPUTS

MOST_ENUMERATED_INPUTS = 20
WIDE_SAMPLE = 2**18
GENERAL_FUNCTIONS = ("and", "or", "not", "if", "xor", "true", "false")

Label = int | str
Labels = tuple[Label, Label]  # how the user writes an output's false and true


@dataclass(frozen=True, eq=False)
class Problem:
    name: str
    description: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    source: Definition | Cases = field(repr=False)  # a rule, or listed rows
    is_sample: bool = False  # of an unknown function: the aim is accuracy on other rows
    is_provable: bool = True  # right on `source` is right on everything that matters
    labels: dict[str, Labels] = field(default_factory=dict)  # by output; 0 and 1 if absent
    preset: str = "auto"
    functions: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by preset

    def __post_init__(self) -> None:
        if not 1 <= len(self.inputs) <= MOST_INPUTS:
            raise InputError(f"a problem needs 1 to {MOST_INPUTS:,} inputs, not {len(self.inputs)}")

    @staticmethod
    def from_file(path: str | PathLike[str], **roles: Any) -> "Problem":
        """A table or a PLA file. `roles` are `target`, `inputs`, `ignore` and `no_header`."""
        from gpu_gp.readers import settings, sources

        return sources.from_file(path, settings.Roles.checked(roles))

    @staticmethod
    def from_arrays(X: Any, y: Any) -> "Problem":
        """Arrays or DataFrames, a row for each case. Unnamed inputs are x0, x1, ..."""
        from gpu_gp.readers import sources

        return sources.from_arrays(X, y)

    def default_functions(self, preset: str) -> tuple[str, ...]:
        return self.functions.get(preset, GENERAL_FUNCTIONS)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.inputs)

    @property
    def wide(self) -> Definition | None:
        """The definition, if it has more cases than are ever scored."""
        is_wide = len(self.inputs) > MOST_ENUMERATED_INPUTS
        return self.source if is_wide and isinstance(self.source, Definition) else None

    @cached_property
    def cases(self) -> Cases:
        """All of them or, for a wide problem, one fixed random sample."""
        if isinstance(self.source, Cases):
            return self.source
        inputs, outputs = len(self.inputs), range(len(self.outputs))
        if self.wide:
            return self.source.sample(WIDE_SAMPLE, outputs, generator(0))
        return self.source.answer(counting_leaves(inputs), 2**inputs, outputs)

    @cached_property
    def shuffled(self) -> Cases:
        """The cases in an order in which any few words are a fair sample."""
        return self.cases.take(generator(0).permutation(self.cases.size))

    def sample(self, size: int, output: int, rng: np.random.Generator) -> Cases:
        """About `size` fresh cases of one output; all of them if there are not twice as many."""
        if self.wide:
            return self.wide.sample(size, [output], rng)
        if self.cases.size < 2 * size:
            return self.cases.of_output(output)
        words = rng.choice(self.cases.words, -(-size // 64), replace=False)
        return self.shuffled.of_output(output).take_words(words)

    @cached_property
    def unavoidable_errors(self) -> list[int]:
        """For each output, the rows that a majority with the same inputs contradicts."""
        if not isinstance(self.source, Cases):
            return [0] * len(self.outputs)
        rows, groups = self.source, self.source.distinct_inputs()
        counts = []
        for target, care in zip(rows.targets, rows.care, strict=True):
            ones, zeros = to_bits(np.array([target & care, ~target & care]), rows.size)
            counts.append(
                int(np.minimum(np.bincount(groups, ones), np.bincount(groups, zeros)).sum())
            )
        return counts
