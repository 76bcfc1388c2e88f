"""A Boolean problem: named inputs and outputs, and what the outputs should be."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gpu_gp.native.streams import generator
from gpu_gp.problems.cases import Cases, to_bits
from gpu_gp.problems.definition import Definition
from gpu_gp.problems.problem import BaseProblem, Label
from gpu_gp.programs.vocabulary import Vocabulary

MOST_ENUMERATED_INPUTS = 20
WIDE_SAMPLE = 2**18
GENERAL_FUNCTIONS = ("and", "or", "not", "if", "xor", "true", "false")

Labels = tuple[Label, Label]  # how the user writes an output's false and true


@dataclass(frozen=True, eq=False)
class BooleanProblem(BaseProblem):
    source: Definition | Cases = field(repr=False)  # a rule, or listed rows
    is_sample: bool = False  # of an unknown function: the aim is accuracy on other rows
    is_provable: bool = True  # right on `source` is right on everything that matters
    labels: dict[str, Labels] = field(default_factory=dict)  # by output; 0 and 1 if absent
    functions: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by preset
    rising_buses: tuple[str, ...] = ()  # those declared as [0:3], and not as [3:0]

    task = "boolean"

    @property
    def size(self) -> int:
        return self.cases.size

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
        outputs = range(len(self.outputs))
        if self.wide:
            return self.source.sample(WIDE_SAMPLE, outputs, generator(0))
        return self.source.every_case(outputs)

    @cached_property
    def shuffled(self) -> Cases:
        """The cases in a random order. Half of the words come again, so that a window can wrap."""
        mixed = self.cases.take(generator(0).permutation(self.cases.size))
        return mixed.joined(mixed.take_words(np.arange(mixed.words // 2 + 1)))

    def sample(self, size: int, output: int, rng: np.random.Generator) -> Cases:
        """Draw about `size` cases of one output, or all if there are not twice as many."""
        if self.wide:
            return self.wide.sample(size, [output], rng)
        if self.cases.size < 2 * size:
            return self.cases.of_output(output)
        words = rng.choice(self.cases.words, -(-size // 64), replace=False)
        return self.shuffled.of_output(output).take_words(words)

    def least_losses(self, loss: object) -> list[float]:
        return list(self.unavoidable_errors)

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
