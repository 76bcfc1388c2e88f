"""DataFrames and arrays as tables."""

from typing import Any

import numpy as np

from gpu_gp.errors import InputError, brief
from gpu_gp.names import repeated
from gpu_gp.readers.settings import Roles
from gpu_gp.readers.table import Column, Table, check_size, column_of, numbered_names

NO_OPTIONS = Roles()


def table_of(data: Any, source: str, options: Roles = NO_OPTIONS) -> Table:
    """From a DataFrame or Series, whose names and types it keeps, or from any kind of array."""
    labels = labels_in(data)
    if (twice := repeated(map(str, labels))) is not None:
        raise InputError(f"{source}: two columns are called {brief(twice)}")
    if labels and len(data):
        columns = [_column(data[label], source) for label in labels]
    elif hasattr(data, "name") and len(data):
        columns = [_column(data, source)]
        labels = [data.name if isinstance(data.name, str) and data.name else 0]
    else:
        columns = [_column(each, source) for each in _grid(data, source).T]
    names, numbered = tuple(map(str, labels)), numbered_names(len(columns))
    if set(labels) <= set(range(len(columns))):  # as pandas numbers unnamed columns
        names = tuple(f"x{label}" for label in labels) or numbered
    return Table(source, names, columns, options, is_named=names != numbered or "x0" in labels)


def labels_in(data: Any) -> list[Any]:
    """The labels of a frame's columns; none for anything else."""
    is_frame = getattr(data, "ndim", 2) == 2
    return list(getattr(data, "column_names", getattr(data, "columns", ()))) if is_frame else []


def _grid(data: Any, source: str) -> Any:
    if hasattr(data, "toarray"):  # a sparse matrix
        check_size(source, data.shape[0], data.shape[-1])
        data = data.toarray()
    try:
        grid = data if np.ma.isMaskedArray(data) else np.asarray(data)
    except ValueError as failure:
        raise InputError(f"{source}: its rows differ in length") from failure
    if grid.ndim not in (1, 2) or grid.size == 0:
        raise InputError(f"{source} must have rows and columns, not the shape {grid.shape}")
    return grid.reshape(len(grid), -1)


def _column(cells: Any, source: str) -> Column:
    declared, array = str(getattr(cells, "dtype", "")).lower(), unmasked(cells)
    kind = array.dtype.kind
    if declared.startswith(("categor", "enum")):
        return column_of(
            (array.astype(float) if _are_small(array) else array).tolist(), "categories"
        )
    if kind == "c":
        raise InputError(f"{source} holds complex numbers")
    if kind == "b":
        return Column(["False", "True"], array.astype(np.int32)).take(slice(None))
    if kind in "iuf":
        return Column([], None, array.astype(np.float64))
    if kind in "Mm":
        length = array - np.datetime64(0, "s") if kind == "M" else array
        return Column(
            [], None, length / np.timedelta64(1, "s"), "date" if kind == "M" else "duration"
        )
    values = (array.astype(str) if kind == "S" else array).tolist()
    return column_of(values, "text" if any(isinstance(each, str) for each in values) else None)


def _are_small(array: Any) -> bool:
    """Whether it holds whole numbers that floats hold exactly."""
    return array.dtype.kind in "iu" and bool(np.abs(array).max() <= 2**53)


def unmasked(data: Any) -> Any:
    """An ordinary array, with empty cells where the data are masked."""
    if not np.ma.is_masked(data):
        return np.asarray(data)
    return np.where(data.mask, np.nan if data.dtype.kind in "iuf" else np.array(None), data.data)
