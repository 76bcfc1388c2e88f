"""A finished model, which needs neither its problem nor the hardware that found it."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.api.hardware import acquire
from gpu_gp.api.options import Hardware
from gpu_gp.errors import InputError
from gpu_gp.export.formats import export
from gpu_gp.export.run_folder import write_whole
from gpu_gp.export.stored import StoredModel
from gpu_gp.problems.cases import Bits, Cases, leaves_of, to_bits
from gpu_gp.programs.pack import pack_circuit
from gpu_gp.readers.files import FileName, is_pla
from gpu_gp.readers.table import Table, read_table, table_of
from gpu_gp.readers.truth_table import input_bits


class Model(StoredModel):
    @property
    def inputs(self) -> tuple[str, ...]:
        return self.circuit.inputs

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.circuit.outputs

    @property
    def program(self) -> str:
        return str(self.circuit)

    def predict(self, X: Any, *, no_header: bool | None = None) -> NDArray[Any]:
        """The user's own labels: (rows,), or (rows, outputs) for several.

        A DataFrame's or a file's columns are matched by name, and an array's by position.
        """
        pairs = zip(self.answers(X, no_header), self.values, strict=True)
        columns = [np.where(bits, true, false) for bits, (false, true) in pairs]
        if len(columns) == 1:
            return columns[0]
        is_mixed = len({column.dtype.kind for column in columns}) > 1
        return np.array(columns, object if is_mixed else None).T

    def answers(self, X: Any, no_header: bool | None = None) -> Bits:
        """(outputs, rows), before the labels go on."""
        is_file = isinstance(X, str | PathLike)
        if is_file and is_pla(X):
            raise InputError(f"{X}: predict takes a table; eval scores a model on a PLA file")
        table = read_table(X, no_header) if is_file else table_of(X, "X")
        leaves = leaves_of(input_bits(table, self._columns(table, is_file)))
        unscored = np.zeros((len(self.outputs), leaves.shape[1]), np.uint64)
        cases = Cases(leaves, unscored, unscored, len(table.cells))
        backend, _ = acquire(Hardware("cpu"), cases.size)
        return to_bits(backend.outputs(pack_circuit(self.circuit), cases), cases.size)

    def export(self, format: str, *, allow_inexact: bool = False) -> str:
        return export(self, format, allow_inexact)

    def save(self, path: FileName) -> None:
        """Write a `model.json` to this file name."""
        write_whole(Path(path), self.to_json())

    def _columns(self, table: Table, is_file: bool) -> list[int]:
        # A headerless file is named as the one that the model learnt from was.
        if table.is_named or (is_file and set(self.inputs) <= set(table.names)):
            return table.columns(self.inputs)
        if len(table.names) != len(self.inputs):
            raise InputError(
                f"{table.source} has {len(table.names)} unnamed columns, "
                f"but the model has {len(self.inputs)} inputs"
            )
        return list(range(len(self.inputs)))


def load(path: FileName) -> Model:
    """A saved model, from a run folder or its `model.json`."""
    return Model.load(path)
