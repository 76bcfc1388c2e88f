"""Named columns of cells, from a file or from arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.errors import InputError, brief
from gpu_gp.names import match_names, repeated
from gpu_gp.programs.infix import number_text
from gpu_gp.readers.column import Codes, Column


@dataclass(frozen=True)
class Table:
    source: str  # for messages
    names: tuple[str, ...]
    cells: list[Column]
    lines: Sequence[int] | None = None  # (rows,): where each is in its file
    is_named: bool = True

    def __post_init__(self) -> None:
        if (twice := repeated(self.names)) is not None:
            raise InputError(f"{self.source}: two columns are called {brief(twice)}")

    def __len__(self) -> int:
        return len(self.cells[0])

    def columns(self, names: Sequence[str]) -> list[int]:
        try:
            return match_names(names, self.names, "column")
        except InputError as failure:
            raise InputError(f"{self.source}: {failure}") from None

    def place(self, row: int, column: int) -> str:
        where = f"row {row}" if self.lines is None else f"line {self.lines[row]}"
        return f"{self.source}, {where}, column {brief(self.names[column])}"

    def refuse_first(self, column: int, is_bad: NDArray[np.bool_], fault: str) -> None:
        if is_bad.any():
            text = self.cells[column].text(row := int(is_bad.argmax()))
            cell = brief(text) if text else "an empty cell"
            raise InputError(f"{self.place(row, column)}: {cell} {fault}")


def numbered_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{i}" for i in range(count))


def table_of(data: Any, source: str) -> Table:
    """From a DataFrame or Series, whose names it keeps, or anything else that NumPy can read."""
    given = list(getattr(data, "columns", [getattr(data, "name", None)]))
    is_named = any(isinstance(name, str) for name in given)
    if is_named and (twice := repeated(map(str, given))) is not None:
        raise InputError(f"{source}: two columns are called {brief(twice)}")
    if is_named and hasattr(data, "columns") and len(data):
        arrays = [np.asarray(data[name]) for name in given]  # each keeps its own type
    else:
        arrays = list(_grid(data, source).T)
    names = tuple(map(str, given)) if is_named else numbered_names(len(arrays))
    return Table(source, names, [_column(array, source) for array in arrays], is_named=is_named)


def _grid(data: Any, source: str) -> NDArray[Any]:
    try:
        grid = np.asarray(data)
    except ValueError as failure:
        raise InputError(f"{source}: its rows differ in length") from failure
    if grid.ndim not in (1, 2) or grid.size == 0:
        raise InputError(f"{source} must have rows and columns, not the shape {grid.shape}")
    if np.ma.is_masked(data):
        grid = np.where(data.mask, np.array(None), grid)
    return grid.reshape(len(grid), -1)


def _column(array: NDArray[Any], source: str) -> Column:
    if array.dtype.kind == "c":
        raise InputError(f"{source} holds complex numbers")
    if array.dtype.kind == "b":
        return Column(["False", "True"], array.astype(np.int32))
    if array.dtype.kind in "iuf":
        numbers = array.astype(np.float64)
        is_empty = np.isnan(numbers)
        return Column([""], is_empty.astype(np.int32) - 1 if is_empty.any() else None, numbers)
    cells, known = (array.astype(str) if array.dtype.kind in "SM" else array).tolist(), Codes()
    codes = known.of([cell_text(cell) for cell in cells])
    return Column(known.texts(), codes, None, "point", any(isinstance(x, str) for x in cells))


def cell_text(cell: object) -> str:
    return (
        "" if cell is None else number_text(float(cell)) if isinstance(cell, float) else str(cell)
    )
