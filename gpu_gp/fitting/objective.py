"""The losses of numeric programs, under a built-in loss or the user's own."""

import inspect
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from gpu_gp.backends.base import Backend
from gpu_gp.engine.deadline import is_overdue
from gpu_gp.errors import InputError, brief
from gpu_gp.losses import Loss
from gpu_gp.problems.features import Numbers, Rows, probabilities
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.computing import NUMPY, compute
from gpu_gp.programs.packed import Programs
from gpu_gp.programs.tree import Tree

VALUES_AT_A_TIME = 2**22


@dataclass(frozen=True)
class OwnLoss:
    """`function(outputs, targets, weights)`, or as many of those as it asks for.

    Rows keep the table's order. A class's outputs are probabilities.
    """

    function: Callable[..., Any]
    problem: NumericProblem
    output: int

    @cached_property
    def _arguments(self) -> list[Numbers]:
        parameters = inspect.signature(self.function).parameters.values()
        places = [x for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]
        count = sum(x.default is x.empty or x.name in ("targets", "weights") for x in places) or 2
        if count > 3 or (count < 3 and np.ptp(self.problem.weights)):
            raise InputError("loss must take (outputs, targets), and with weights those as a third")
        arguments = [self.problem.targets(self.output).view(), self.problem.weights.view()]
        for each in arguments:
            each.flags.writeable = False
        return arguments[: count - 1]

    @property
    def needs_all_rows(self) -> bool:
        """Whether it takes no targets, and so must have its own for all rows."""
        return not self._arguments

    def __call__(self, outputs: Numbers) -> float:
        if not np.isfinite(outputs).all():
            return np.inf
        outputs = outputs.astype(np.float64)
        outputs = probabilities(outputs[None])[1] if self.problem.classes else outputs
        with np.errstate(all="ignore"):
            returned = self.function(outputs, *self._arguments)
        loss = np.asarray(returned)
        if loss.shape or loss.dtype.kind not in "biuf" or loss < 0:
            raise InputError(f"loss must return one number of at least 0, not {brief(returned)}")
        return float(loss) if loss < np.inf else np.inf

    def of_batches(self, batches: Iterable[Numbers], heeds_time: bool) -> list[float]:
        """Score each row of outputs, or with `heeds_time` as many as time allows: at least one."""
        losses = []
        for outputs in chain.from_iterable(batches):
            losses.append(self(outputs))
            if heeds_time and is_overdue():
                break
        return losses

    def of_programs(
        self, programs: Programs, rows: Rows, backend: Backend, heeds_time: bool
    ) -> Numbers:
        """Score programs. Skipped ones get 0, and those left for lack of time get inf."""
        losses, live = np.where(programs.lengths, np.inf, 0.0), np.flatnonzero(programs.lengths)
        found = self.of_batches(values_in_batches(programs.only(live), rows, backend), heeds_time)
        losses[live[: len(found)]] = found
        return losses


def values_in_batches(programs: Programs, rows: Rows, backend: Backend) -> Iterator[Numbers]:
    """Yield the programs' outputs, as many at a time as memory allows."""
    step = max(1, VALUES_AT_A_TIME // rows.size)
    for first in range(0, len(programs.lengths), step):
        yield backend.values(programs.part(slice(first, first + step)), rows)


@dataclass(frozen=True)
class Objective:
    """What the search for one output minimises."""

    problem: NumericProblem
    output: int
    built_in: Loss  # also what constants are first fitted to, under the user's own
    own: OwnLoss | None
    least: float  # an exact fit's

    @classmethod
    def of(cls, loss: Any, problem: NumericProblem, output: int) -> "Objective":
        if callable(loss):
            return cls(
                problem, output, problem.checked_loss(None), OwnLoss(loss, problem, output), 0
            )
        return cls(problem, output, loss, None, problem.least_loss(loss))

    @np.errstate(all="ignore")
    def of_outputs(self, outputs: Numbers) -> float:
        """Return the loss, given an output for each of the problem's rows."""
        if self.own:
            return self.own(outputs)
        problem = self.problem
        by_row = self.built_in.of(NUMPY, outputs, problem.targets(self.output))
        loss = float((by_row * (problem.weights if self.built_in.is_sum else problem.shares)).sum())
        return loss if loss < np.inf else np.inf

    def prior_log_odds(self) -> float:
        """Return the constant that predicts this output's class at its share of the rows."""
        effective_size = self.problem.effective_size
        members = effective_size * float(
            (self.problem.shares * self.problem.targets(self.output)).sum()
        )
        return round(math.log((members + 0.5) / (effective_size - members + 0.5)), 2)

    def of_tree(self, tree: Tree) -> float:
        """Return a tree's loss, by the code behind `predict`."""
        return self.of_outputs(compute(tree, self.problem.features, self.problem.size))

    def losses(
        self, programs: Programs, rows: Rows, backend: Backend, heeds_time: bool = False
    ) -> Numbers:
        if self.own:
            return self.own.of_programs(programs, rows, backend, heeds_time)
        return backend.losses(programs, rows)
