"""A regression or classification problem."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gpu_gp.errors import InputError
from gpu_gp.losses import LOSSES, Loss
from gpu_gp.problems.features import Cells, Features, Numbers, Rows, rows_of
from gpu_gp.problems.problem import BaseProblem, Label
from gpu_gp.programs.tokens import MOST_INPUTS
from gpu_gp.programs.vocabulary import Macro, Notation, Vocabulary

ALGEBRAIC = "add", "sub", "mul", "div", "square", "sqrt"
FUNCTIONS = *ALGEBRAIC, "exp", "log", "sin", "cos", "tanh", "pow"
PUBLISHED_FUNCTIONS = ("add", "sub", "mul", "pdiv", "sin", "cos", "exp", "plog")  # Koza's
EXACT = 1e-12  # an error this small, relative to the target's size, is rounding
FLOAT32_SIZES = 1e-6, 1e6  # then a product of six stays in range
FLOAT32_OFFSET = 1000  # size over spread: more would leave under four digits of the variation
MOST_VALUES = 2**31
MOST_REPEATS = 10  # whole weights up to this count as repeated rows


@dataclass(frozen=True, eq=False)
class NumericProblem(BaseProblem):
    """A table with a number or a class to predict.

    A regression has an output for each target. A classification has one for each class, or one for
    two classes.
    """

    target: str
    cells: tuple[Cells, ...] = field(repr=False)  # by input
    answers: Numbers = field(repr=False)  # (rows,): the target, or positions in `classes`
    weights: Numbers = field(repr=False)  # (rows,), all above 0
    classes: tuple[Label, ...] = ()
    notation: Notation = Notation()  # the target's
    left_out: dict[str, str] = field(default_factory=dict)  # columns, each with the reason
    dropped_rows: int = 0
    has_error_bars: bool = False  # each weight is 1 over the variance of its row's target
    macros: tuple[Macro, ...] = ()
    is_integer: bool = False  # programs compute in wrapping 64-bit integers
    test: "NumericProblem | None" = field(default=None, repr=False)  # a built-in problem's own
    fills_gaps: bool = True  # as formulas do, and rules do not
    given_vocabulary: Vocabulary | None = field(default=None, repr=False)  # another's
    further: tuple[Cells, ...] = field(default=(), repr=False)  # the targets after the first

    @property
    def task(self) -> str:
        return "classification" if self.classes else "regression"

    @property
    def size(self) -> int:
        return len(self.answers)

    def default_functions(self, preset: str) -> tuple[str, ...]:
        return FUNCTIONS if preset == "auto" else PUBLISHED_FUNCTIONS

    def checked_loss(self, loss: Any) -> Any:
        """Return the loss or the user's function, if it suits the task; for None, the default."""
        suitable = [each for each in LOSSES.values() if each.task == self.task]
        if isinstance(loss, Loss) and loss.task != self.task:
            names = " or ".join(each.name for each in suitable)
            raise InputError(f"a {self.task} takes the loss {names}, not {loss}")
        for answers in self.answers, *(each.values for each in self.further):
            if isinstance(loss, Loss) and (needed := loss.fault_in(answers)):
                raise InputError(f"the loss {loss} needs {needed}")
        return loss or suitable[0]

    @cached_property
    def shares(self) -> Numbers:
        """The weights, summing to 1."""
        return np.asarray(self.weights / self.weights.sum())

    @cached_property
    def has_counted_rows(self) -> bool:
        """Whether the weights say how often each row occurs, and not how precise it is."""
        are_counts = self.weights.max() <= MOST_REPEATS and not (self.weights % 1).any()
        return bool(are_counts and not self.has_error_bars)

    @cached_property
    def effective_size(self) -> float:
        """The rows of evidence. Each counts once, unless its weight is a count."""
        return float(self.weights.sum() if self.has_counted_rows else self.size)

    @cached_property
    def variance(self) -> float:
        shifted = self.answers - self.answers[0]
        return float((np.square(shifted - (shifted * self.shares).sum()) * self.shares).sum())

    @cached_property
    def vocabulary(self) -> Vocabulary:
        known = self.given_vocabulary or Vocabulary(
            self.inputs, tuple(cells.encoding() for cells in self.cells), (), self.is_integer
        )
        if len(known.features) > MOST_INPUTS:
            raise InputError(f"inputs and categories can be at most {MOST_INPUTS:,} in all")
        return known.knowing(self.macros)

    @cached_property
    def features(self) -> Features:
        return Features.of(self.vocabulary, self.cells)

    @cached_property
    def flags(self) -> list[int]:
        """The features that hold only 0 and 1."""
        first = self.features.take(slice(64))  # most fail at once

        def is_flag(at: int) -> bool:
            return all(((each[at] == 0) | (each[at] == 1)).all() for each in (first, self.features))

        return [at for at, x in enumerate(self.vocabulary.features) if x.test or is_flag(at)]

    def take(self, rows: NDArray[np.intp]) -> Self:
        cells = tuple(each.take(rows) for each in self.cells)
        further, answers = tuple(each.take(rows) for each in self.further), self.answers[rows]
        return replace(
            self, cells=cells, answers=answers, weights=self.weights[rows], further=further
        )

    def for_target(self, output: int) -> Self:
        """Return the problem with only this output's target. Its outputs keep their numbers."""
        if not self.further:
            return self
        answers, _, notation = (Cells(self.answers, None, self.notation), *self.further)[output]
        return replace(
            self, target=self.outputs[output], answers=answers, notation=notation, further=()
        )

    def part(self, rows: NDArray[np.intp]) -> Self:
        """Take rows with the whole table's categories and fills, so that programs carry over."""
        return replace(self.take(rows), given_vocabulary=self.vocabulary)

    def distinct_rows(self) -> tuple[NDArray[np.intp], Numbers]:
        """Return the distinct rows and their total weights, in an order hashed from their cells.

        So neither shuffling a table nor writing repeats as weights changes what is learnt.
        """
        digests, shifted = np.zeros((2, self.size), np.uint64)
        for column in self.answers, *(cells.values for cells in self.cells):
            digests += column.view(np.uint64)
            for _ in range(2):
                digests ^= np.right_shift(digests, 31, out=shifted)
                digests *= 0x9E3779B97F4A7C15
        ranked = digests[order := np.argsort(digests)]
        starts = np.flatnonzero(np.append(True, ranked[1:] != ranked[:-1]))
        return order[starts], np.add.reduceat(self.weights[order], starts)

    def targets(self, output: int) -> Numbers:
        """Return what an output should give on each row: the number, or 1 for its class."""
        if not self.classes:
            return self.further[output - 1].values if self.further and output else self.answers
        return np.asarray(self.answers == output + (len(self.classes) == 2), np.float64)

    def rows(self, loss: Loss, precision: str, outputs: Iterable[int]) -> Rows:
        """Lay out the rows and these outputs' targets for a backend."""
        if len(self.features) * self.size > MOST_VALUES:
            raise InputError(f"rows times inputs and categories can be at most {MOST_VALUES:,}")
        targets = np.array([self.targets(output) for output in outputs])
        return rows_of(self.features, targets, self.weights, loss, precision)

    @cached_property
    def precision(self) -> str:
        """The type to search in: float32, unless it would blur or overflow some column."""
        for cells in [*(x for x in self.cells if x.categories is None), Cells(self.answers)]:
            low, high = cells.ends()
            size = max(-low, high)
            if size > 0 and not FLOAT32_SIZES[0] <= size <= FLOAT32_SIZES[1]:
                return "float64"
            if 0 < (high - low) * FLOAT32_OFFSET < size:
                return "float64"
        return "float32"

    @cached_property
    def rounding(self) -> float:
        """The error in the target that float64 leaves."""
        spread, size = np.ptp(self.answers), np.abs(self.answers).max()
        return 0.0 if self.classes else float(EXACT * spread / 4 + 2e-16 * size)

    def least_loss(self, loss: object) -> float:
        """Return the loss at or below which a fit is exact."""
        if not isinstance(loss, Loss) or self.is_integer:
            return 0.0
        if loss.variance_power:
            size = float(np.abs(self.answers).mean())
            return loss.of_error(EXACT * size, size)
        return loss.of_error(self.rounding) * (float(self.weights.sum()) if loss.is_sum else 1)

    def least_losses(self, loss: object) -> list[float]:
        return [self.for_target(at).least_loss(loss) for at in range(len(self.outputs))]

    def treatment(self) -> dict[str, str]:
        """Say how each column was used, or why it was left out."""
        found = {}
        for name, encoding in zip(self.inputs, self.vocabulary.encodings, strict=True):
            kind, gap = encoding.notation.meaning, f"counts as the median, {encoding.fill:g}"
            if encoding.categories is not None:
                kind, gap = f"{len(encoding.categories)} categories", "is in none"
            elif not self.fills_gaps:
                gap = "fails every comparison"
            found[name] = f"{kind}; an empty cell {gap}" if encoding.has_gaps else kind
        if not self.classes and self.notation.unit:
            found[self.target] = f"the target; {self.notation.meaning}"
        return found | {name: f"left out: {reason}" for name, reason in self.left_out.items()}
