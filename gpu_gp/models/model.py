"""A finished model, which needs neither its problem nor the hardware that found it."""

from abc import ABC, abstractmethod
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.choice import acquire
from gpu_gp.backends.options import Hardware
from gpu_gp.errors import InputError, warn
from gpu_gp.models.export import export
from gpu_gp.models.model_file import StoredForest, StoredFormula, StoredModel
from gpu_gp.problems.cases import Bits, Cases, leaves_of, to_bits
from gpu_gp.problems.features import Features, Numbers, probabilities
from gpu_gp.programs.computing import compute_integers
from gpu_gp.programs.pack import pack_forest
from gpu_gp.programs.text.infix import infix
from gpu_gp.programs.tree import labelled
from gpu_gp.readers.files import FileName, is_pla
from gpu_gp.readers.frames import labels_in, table_of
from gpu_gp.readers.like import categorical_inputs, cells_under, warn_of_unknown
from gpu_gp.readers.settings import Layout, Roles
from gpu_gp.readers.table import Table, numbered_names
from gpu_gp.readers.table_file import read_table
from gpu_gp.readers.truth_table import input_bits, with_buses
from gpu_gp.records import write_whole


class Model(StoredModel, ABC):
    """`X` is a DataFrame or a file, matched by name, or an array, matched by position.

    `layout` has the options of `gpu-gp predict` for tables, such as `sheet` and `missing`.
    """

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.forest.inputs

    @property
    @abstractmethod
    def outputs(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def outcomes(self) -> list[str]:
        """`target=label` for each class."""

    def predict_proba(self, X: Any, **layout: Any) -> Numbers:
        raise InputError("only classifications and rule sets have probabilities")

    def explanation(self) -> dict[str, Any]:
        """What a run's record says of this kind of model, beyond its program."""
        if not self.genomes:
            return {}
        return {self.genomes.kind: labelled(self.forest.outputs, self.genomes.texts)}

    @abstractmethod
    def predict(self, X: Any, **layout: Any) -> NDArray[Any]:
        """Numbers, or the user's own labels: (rows,), or (rows, outputs) for several."""

    @abstractmethod
    def answers(self, X: Any, **layout: Any) -> dict[str, list[Any]]:
        """For each target, its cells as the training table would have them."""

    def export(self, format: str, *, allow_inexact: bool = False) -> str:
        return export(self, format, allow_inexact)

    def save(self, path: FileName) -> None:
        """Write a `model.json` to this file name."""
        write_whole(Path(path), self.to_json())

    def _table(self, X: Any, layout: dict[str, Any]) -> tuple[Table, list[int]]:
        """With the column of each input."""
        is_file = isinstance(X, str | PathLike)
        if is_file and is_pla(X):
            raise InputError(f"{X}: predict takes a table; eval scores a model on a PLA file")
        options, vocabulary = Roles(**vars(Layout.checked(layout))), self.forest.vocabulary
        if is_file:
            texts = categorical_inputs(vocabulary)
            table = read_table(X, options, self.inputs, texts, is_for_answers=True)
        else:
            table = table_of(X, "X", options)
        if not vocabulary.is_numeric and not set(self.inputs) <= set(table.names):
            table = with_buses(table)
        # Unnamed columns are called x0, x1, ..., as they were if the model learnt from such.
        has_all = set(self.inputs) <= set(table.names) and (is_file or table.is_named)
        has_names = table.is_named and (is_file or any(isinstance(x, str) for x in labels_in(X)))
        is_numbered = self.inputs == numbered_names(len(self.inputs))
        if has_all or has_names or (labels_in(X) and table.is_named and not is_numbered):
            return table, table.columns(self.inputs)
        if len(table.names) != len(self.inputs):
            raise InputError(
                f"{table.source} has {len(table.names)} unnamed columns, "
                f"but the model has {len(self.inputs)} inputs"
            )
        return table, list(range(len(self.inputs)))


class BooleanModel(StoredForest, Model):
    @property
    def outputs(self) -> tuple[str, ...]:
        return self.forest.outputs

    @property
    def outcomes(self) -> list[str]:
        pairs = zip(self.outputs, self.labels, strict=True)
        return [f"{name}={label}" for name, labels in pairs for label in labels]

    def predict(self, X: Any, **layout: Any) -> NDArray[Any]:
        pairs = zip(self._bits(X, layout), self.values, strict=True)
        columns: list[NDArray[Any]] = [np.array(labels).take(bits) for bits, labels in pairs]
        if len(columns) == 1:
            return columns[0]
        is_mixed = len({column.dtype.kind for column in columns}) > 1
        return np.array(columns, object if is_mixed else None).T

    def answers(self, X: Any, **layout: Any) -> dict[str, list[Any]]:
        each = zip(self.outputs, self._bits(X, layout).tolist(), self.labels, strict=True)
        return {name: [labels[bit] for bit in bits] for name, bits, labels in each}

    def _bits(self, X: Any, layout: dict[str, Any]) -> Bits:
        """(outputs, rows)"""
        table, columns = self._table(X, layout)
        leaves = leaves_of(input_bits(table, columns))
        unscored = np.zeros((len(self.outputs), leaves.shape[1]), np.uint64)
        cases = Cases(leaves, unscored, unscored, len(table))
        backend, _ = acquire(Hardware("cpu"), cases.size)
        return to_bits(backend.outputs(pack_forest(self.forest), cases), cases.size)


class FormulaModel(StoredFormula, Model):
    @property
    def outputs(self) -> tuple[str, ...]:
        return (self.target,)

    @property
    def outcomes(self) -> list[str]:
        return [f"{self.target}={label}" for label in self.classes]

    @property
    def formula(self) -> str:
        """In infix. Several classes have a `label = ...` line each."""
        return labelled(self.forest.outputs, [infix(tree) for tree in self.forest.trees])

    def predict(self, X: Any, **layout: Any) -> NDArray[Any]:
        if self.forest.vocabulary.is_integer:
            return self._integers(X, layout)
        if not self.classes:
            return np.asarray(self._outputs(X, layout)[0])
        return np.asarray(np.array(self.values)[self.predict_proba(X, **layout).argmax(axis=1)])

    def predict_proba(self, X: Any, **layout: Any) -> Numbers:
        """(rows, classes)"""
        if not self.classes:
            raise InputError("a regression has no probabilities")
        return probabilities(self._outputs(X, layout)).T

    def answers(self, X: Any, **layout: Any) -> dict[str, list[Any]]:
        if not self.classes:
            return {self.target: self.predict(X, **layout).tolist()}
        places = self.predict_proba(X, **layout).argmax(axis=1).tolist()
        return {self.target: [self.classes[place] for place in places]}

    def _integers(self, X: Any, layout: dict[str, Any]) -> NDArray[Any]:
        """If some row divides by zero, Python's own integers, with NaN for those rows."""
        table, columns = self._table(X, layout)
        features = self._features(table, columns)
        outputs, failed = compute_integers(self.forest.trees[0], features, len(table))
        if not failed.any():
            return outputs
        warn(f"The program divides by zero on some rows ({failed.sum():,}).")
        return np.where(failed, np.nan, outputs.astype(object))

    def _outputs(self, X: Any, layout: dict[str, Any]) -> Numbers:
        outputs = self._features(*self._table(X, layout)).outputs(self.forest)
        if count := np.count_nonzero(~np.isfinite(outputs).all(axis=0)):
            warn(f"The formula is not finite on some rows ({count:,}).")
        return outputs

    def _features(self, table: Table, columns: list[int]) -> Features:
        vocabulary = self.forest.vocabulary
        inputs = cells_under(table, columns, vocabulary)
        warn_of_unknown(table.source, inputs, vocabulary)
        return Features.of(vocabulary, inputs)
