"""The model of a regression or a classification."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gpu_gp.errors import InputError, brief, some, warn
from gpu_gp.models.model import Model
from gpu_gp.models.plots import figure
from gpu_gp.models.uncertainty import LEVEL, Uncertainty
from gpu_gp.options import number, whole
from gpu_gp.problems.features import Features, Numbers, probabilities
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import Label
from gpu_gp.programs.computing import compute_integers
from gpu_gp.programs.infix import infix
from gpu_gp.programs.tree import Forest, Tree, labelled
from gpu_gp.programs.vocabulary import Notation, notation_record, vocabulary_record
from gpu_gp.readers.files import FileName
from gpu_gp.readers.like import cells_under, in_terms_of, read_like, warn_of_unknown
from gpu_gp.readers.settings import Roles
from gpu_gp.readers.table import Table
from gpu_gp.records import Record, finite


@dataclass(frozen=True)
class FormulaModel(Model):
    """A regression or a classification.

    Attributes:
        target: The name of the column that it predicts.
        classes: The labels, in order. Each output is then a class's log-odds.
        notation: How the training table wrote the target.
        ranges: The least and the greatest training value of each input that a formula uses as a
            number. Rules have none, as they hold beyond their thresholds.
        front: The most accurate tree of each size, which `pick` makes a model of.
        uncertainty: What `parameters` and `predict_interval` are computed from.
        assumptions: The template, units and constraints that the user gave, by option.
    """

    target: str
    classes: tuple[Label, ...] = ()
    notation: Notation = field(default=Notation(), kw_only=True, repr=False)
    ranges: dict[str, tuple[float, float]] = field(
        default_factory=dict, kw_only=True, repr=False, hash=False
    )
    front: tuple[Tree, ...] = field(default=(), kw_only=True, repr=False)
    uncertainty: Uncertainty | None = field(default=None, kw_only=True, repr=False)
    assumptions: Record = field(default_factory=dict, kw_only=True, repr=False, compare=False)

    @classmethod
    def of(cls, problem: NumericProblem, trees: Iterable[Tree], **parts: Any) -> Self:
        """Make a model for this problem from a tree for each of its outputs."""
        forest = Forest(problem.outputs, tuple(trees))
        used = _inputs_in(() if parts.get("rulebook") else (*forest.trees, *parts.get("front", ())))
        ranges = {problem.inputs[at]: problem.cells[at].ends() for at in sorted(used)}
        parts |= {
            "notation": problem.notation,
            "ranges": {k: x for k, x in ranges.items() if x[0] <= x[1]},
        }
        return cls(forest, problem.target, problem.classes, **parts)

    @property
    def task(self) -> str:
        return "classification" if self.classes else "regression"

    @property
    def values(self) -> list[Any]:
        """The classes as Python should see them: the words false and true become `bool`."""
        is_truth = [str(label).lower() for label in self.classes] == ["false", "true"]
        return [False, True] if is_truth else list(self.classes)

    def _record(self) -> Record:
        record = super()._record() | {"target": self.target, "classes": self.classes}
        extras = {
            "ranges": self.ranges,
            "front": list(map(str, self.front)),
            "uncertainty": self.uncertainty and self.uncertainty.record(),
            "assumptions": finite(self.assumptions),
        }
        record |= {key: value for key, value in extras.items() if value}
        return record | vocabulary_record(self.forest.vocabulary) | notation_record(self.notation)

    @property
    def outputs(self) -> tuple[str, ...]:
        is_several = len(self.forest.outputs) > 1 and not self.classes
        return self.forest.outputs if is_several else (self.target,)

    @property
    def outcomes(self) -> list[str]:
        return [f"{self.target}={label}" for label in self.classes]

    @property
    def formula(self) -> str:
        """The model in infix notation. More than two classes have a `label = ...` line each."""
        return labelled(self.forest.outputs, [infix(tree) for tree in self.forest.trees])

    @property
    def parameters(self) -> dict[str, dict[str, Any]] | None:
        """The `value`, standard `error` and 95% `interval` of each fitted number, by name."""
        return self.uncertainty.parameters() if self.uncertainty else None

    @property
    def shown(self) -> Forest:
        if self.uncertainty and "template" in self.assumptions and not self.front:
            return Forest(self.forest.outputs, (self.uncertainty.rounded(),))
        return self.forest

    def pick(self, size: int) -> Self:
        if not self.front:
            return super().pick(size)
        by_size, size = {len(tree): tree for tree in self.front}, whole(1).convert("pick", size)
        if size not in by_size:
            raise InputError(f"the front has no formula of size {size}, only {some(by_size, 60)}")
        if by_size[size] == self.forest.trees[0]:
            return self
        return replace(self, forest=Forest(self.forest.outputs, (by_size[size],)), uncertainty=None)

    def predict_interval(self, X: Any, level: float = LEVEL, **layout: Any) -> dict[str, Numbers]:
        """Predict each row, with bands that assume that the formula has the right form.

        Args:
            X: The inputs, as for `predict`.
            level: How likely each band is to hold what it is about.
            **layout: How to read a file, as for `predict`.

        Returns:
            The arrays `value`; `low` and `high`, which bound a new measurement; and `curve_low` and
                `curve_high`, which bound the true curve.

        Raises:
            InputError: The model has no standard errors, or `X` cannot be used.
        """
        if not self.uncertainty:
            raise InputError(
                "this model has no standard errors; run gives them to its chosen formula, and fit "
                "to any whose numbers you replace by names"
            )
        level = number(1e-6, 1 - 1e-9).convert("level", level)
        (value,) = self._outputs_on(features := self._features(*self._table(X, layout)))
        new, curve = self.uncertainty.half_widths(features, value, level)
        bands = {"low": -new, "high": new, "curve_low": -curve, "curve_high": curve}
        return {"value": value} | {name: value + each for name, each in bands.items()}

    def plot(self, problem: FileName | NumericProblem, **options: Any) -> Any:
        """Draw a regression's fit and its residuals. It needs the `plot` extra.

        Args:
            problem: A table's file name or a `Problem`, with the model's inputs and its target.
            **options: How to read a file, such as `sigma`.

        Returns:
            A Matplotlib figure, which a notebook shows and whose `savefig` writes a file.

        Raises:
            InputError: The model is no regression of one target, or the table does not suit it.
        """
        if self.classes or len(self.outputs) > 1:
            raise InputError("plot is for a regression of one target")
        vocabulary, learnt = self.forest.vocabulary, ((), self.notation)
        if not isinstance(problem, NumericProblem):
            problem = read_like(problem, Roles.checked(options), vocabulary, self.target, *learnt)
        rows = in_terms_of(problem, vocabulary, *learnt)
        return figure(self.forest.trees[0], self.uncertainty, rows)

    def predict(self, X: Any, **layout: Any) -> NDArray[Any]:
        if self.forest.vocabulary.is_integer:
            return self._integers(X, layout)
        if not self.classes:
            return self._by_row(X, layout)
        return np.asarray(np.array(self.values)[self.predict_proba(X, **layout).argmax(axis=1)])

    def predict_proba(self, X: Any, **layout: Any) -> Numbers:
        if not self.classes:
            raise InputError("a regression has no probabilities")
        return probabilities(self._outputs(X, layout)).T

    def decision_function(self, X: Any, **layout: Any) -> Numbers:
        """Return each class's log-odds against the rest, given the arguments of `predict`.

        The shape is (rows, classes); of two classes it is (rows,), and is about the second.

        Raises:
            InputError: The model is a regression, or `X` cannot be used.
        """
        if not self.classes:
            raise InputError("a regression has no log-odds")
        return self._by_row(X, layout)

    def answers(self, X: Any, **layout: Any) -> dict[str, list[Any]]:
        if not self.classes:
            columns = self.predict(X, **layout).reshape(-1, len(self.outputs)).T
            return dict(zip(self.outputs, columns.tolist(), strict=True))
        places = self.predict_proba(X, **layout).argmax(axis=1).tolist()
        return {self.target: [self.classes[place] for place in places]}

    def _integers(self, X: Any, layout: dict[str, Any]) -> NDArray[Any]:
        """Predict on integers. If a row divides by zero, return objects, with NaN for such rows."""
        table, columns = self._table(X, layout)
        features = self._features(table, columns)
        outputs, failed = compute_integers(self.forest.trees[0], features, len(table))
        if not failed.any():
            return outputs
        warn(f"The program divides by zero on some rows ({failed.sum():,}).")
        return np.where(failed, np.nan, outputs.astype(object))

    def _by_row(self, X: Any, layout: dict[str, Any]) -> Numbers:
        """Return the outputs as (rows, outputs), or as (rows,) if there is one."""
        outputs = self._outputs(X, layout)
        return np.asarray(outputs[0] if len(outputs) == 1 else outputs.T)

    def _outputs(self, X: Any, layout: dict[str, Any]) -> Numbers:
        return self._outputs_on(self._features(*self._table(X, layout)))

    def _outputs_on(self, features: Features) -> Numbers:
        outputs = features.outputs(self.forest)
        if count := np.count_nonzero(~np.isfinite(outputs).all(axis=0)):
            warn(f"The formula is not finite on some rows ({count:,}).")
        return outputs

    def _features(self, table: Table, columns: list[int]) -> Features:
        vocabulary = self.forest.vocabulary
        inputs = cells_under(table, columns, vocabulary)
        warn_of_unknown(table.source, inputs, vocabulary)
        for at in sorted(_inputs_in(self.forest.trees)):
            name, values = self.inputs[at], inputs[at].values
            low, high = self.ranges.get(name, (-np.inf, np.inf))
            if count := np.count_nonzero((values < low) | (values > high)):
                warn(
                    f"{table.source}, column {brief(name)}: some rows ({count:,}) are outside the "
                    f"training range, {low:g} to {high:g}, where the formula may not hold"
                )
        return Features.of(vocabulary, inputs)


def _inputs_in(trees: Iterable[Tree]) -> set[int]:
    """Return the inputs that some tree uses as a number."""
    features = (tree.vocabulary.feature_of(x) for tree in trees for x in set(tree.tokens))
    return {each.input for each in features if each and not each.test}
