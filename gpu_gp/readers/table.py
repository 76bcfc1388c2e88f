"""Named columns of cells, from a file, a DataFrame or an array, before their types are known."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.errors import InputError, brief
from gpu_gp.names import match_names, repeated, split_names
from gpu_gp.problems.features import Numbers
from gpu_gp.programs.infix import number_text
from gpu_gp.readers.numerals import decimal_evidence
from gpu_gp.readers.settings import Roles

MOST_COLUMNS, MOST_CELLS, MOST_CATEGORIES = 65_536, 500_000_000, 1000
NO_TEXT = -1  # the code of a cell that is held as a number
Codes = NDArray[np.int32]


NO_OPTIONS = Roles()


@dataclass(frozen=True)
class Column:
    """A column whose cells are each one of a few distinct texts, or a number with no text kept."""

    texts: list[str]  # trimmed
    codes: Codes | None  # (rows,): positions in `texts`, or NO_TEXT; None if no cell has a text
    numbers: Numbers | None = None  # (rows,), NaN if empty; None if every cell has a text
    dtype: str | None = None  # what a frame says: "text", "categories", "date" or "duration"
    unit: str = ""  # from a row of units
    marks_shown: set[str] = field(default_factory=set)  # the decimal mark that `numbers` had

    def __len__(self) -> int:
        return len(self.codes if self.numbers is None else self.numbers)  # type: ignore[arg-type]

    def by_row(self, by_text: Any) -> Numbers:
        """Return for each row the value that is given for its cell's text, or its own number."""
        if self.codes is None:
            return np.asarray(self.numbers)
        values = np.append(np.asarray(by_text, np.float64), np.nan).take(self.codes)
        return values if self.numbers is None else np.where(self.codes < 0, self.numbers, values)

    def holds(self, is_wanted: Iterable[bool]) -> NDArray[np.bool_]:
        """Mark the rows whose cell has one of the wanted texts."""
        wanted = np.array([*is_wanted, False])
        return wanted[self.codes] if wanted.any() else np.zeros(len(self), np.bool_)

    def is_blank(self) -> NDArray[np.bool_]:
        return np.isnan(self.by_row([0 if text else np.nan for text in self.texts]))

    def text(self, row: int) -> str:
        if self.codes is not None and self.codes[row] != NO_TEXT:
            return self.texts[int(self.codes[row])]
        return cell_text(np.asarray(self.numbers)[row])

    def as_text(self) -> "Column":
        """Return the same column, with a text for every cell."""
        if self.numbers is None:
            return self
        distinct, ranks = np.unique(self.numbers, return_inverse=True)
        codes = (len(self.texts) + ranks).astype(np.int32)
        codes = codes if self.codes is None else np.where(self.codes < 0, codes, self.codes)
        texts = self.texts + list(map(cell_text, distinct.tolist()))
        return replace(self, texts=texts, codes=codes, numbers=None).take(slice(None))

    def take(self, rows: NDArray[np.intp] | slice) -> "Column":
        """Return these rows, without the texts that none of them has."""
        numbers = None if self.numbers is None else self.numbers[rows]
        if self.codes is None:
            return replace(self, numbers=numbers)
        is_used = np.zeros(len(self.texts) + 1, np.bool_)
        is_used[self.codes[rows]] = True
        texts = [text for text, used in zip(self.texts, is_used.tolist(), strict=False) if used]
        renumbered = np.append(np.cumsum(is_used[:-1]) - 1, NO_TEXT).astype(np.int32)
        codes = renumbered[self.codes[rows]] if texts else None
        return replace(self, texts=texts, codes=codes, numbers=numbers)

    @cached_property
    def evidence(self) -> tuple[set[str], str | None]:
        """The decimal marks that its cells need, and a text that either would read differently."""
        needed, ambiguous = decimal_evidence(self.texts[: 2 * MOST_CATEGORIES])
        return needed | self.marks_shown, ambiguous


class Numbering(defaultdict[str, int]):
    """Gives each distinct text a code when it is first met."""

    def __init__(self) -> None:
        super().__init__(count().__next__)

    def of(self, cells: Sequence[str]) -> Codes:
        return np.fromiter(map(self.__getitem__, cells), np.int32, len(cells))


def column_of(cells: Sequence[object], dtype: str | None = None) -> Column:
    """Make a column of Python values, in which floats stay numbers."""
    is_number, known = np.array([isinstance(cell, float) for cell in cells]), Numbering()
    codes = np.full(len(cells), NO_TEXT, np.int32)
    codes[~is_number] = known.of([cell_text(x) for x in cells if not isinstance(x, float)])
    numbers = np.full(len(cells), np.nan)
    numbers[is_number] = [cell for cell in cells if isinstance(cell, float)]
    floats = numbers if is_number.any() else None
    return Column(list(known), codes if known else None, floats, dtype)


def cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return "" if cell != cell else number_text(float(cell))
    return "" if cell is None or type(cell).__name__ in ("NAType", "NaTType") else str(cell).strip()


@dataclass(frozen=True)
class Table:
    """Named columns, with the options that they were read under and their place in a file."""

    source: str  # for messages
    names: tuple[str, ...]
    cells: list[Column]
    options: Roles
    lines: NDArray[np.int64] | None = None  # (rows,): where each is in its file
    is_named: bool = True
    delimiter: str | None = None
    first_output: int | None = None  # the column that follows a truth table's divider
    buses: dict[str, list[str]] = field(default_factory=dict)  # the names of each one's bits

    def __post_init__(self) -> None:
        if (twice := repeated(self.names)) is not None:
            raise InputError(f"{self.source}: two columns are called {brief(twice)}")

    def __len__(self) -> int:
        return len(self.cells[0])

    def take(self, rows: NDArray[np.intp] | slice) -> "Table":
        lines = None if self.lines is None else self.lines[rows]
        return replace(self, cells=[column.take(rows) for column in self.cells], lines=lines)

    def columns(self, names: Iterable[str]) -> list[int]:
        try:
            return match_names(names, self.names, "column")
        except InputError as failure:
            raise InputError(f"{self.source}: {failure}") from None

    def named(self, given: Iterable[str] | None) -> list[int]:
        """Return the columns that an option names, split at commas unless a name holds one."""
        names = split_names(given or (), self.names)
        bits = (bit for name in names for bit in self.buses.get(name, [name]))
        return self.columns(dict.fromkeys(bits))

    @cached_property
    def categorical(self) -> set[int]:
        """The columns that the user or the frame declares to be categories."""
        typed = (at for at, column in enumerate(self.cells) if column.dtype == "categories")
        return {*typed, *self.named(self.options.categorical)}

    @cached_property
    def decimal_marks(self) -> set[str]:
        return {mark for column in self.cells for mark in column.evidence[0]}

    def place(self, column: int, row: int | None = None) -> str:
        """Name a column, or one of its cells, for a message."""
        where = self.source
        if row is not None:
            where += f", row {row}" if self.lines is None else f", line {self.lines[row]}"
        return f"{where}, column {brief(self.names[column])}"

    def refuse_first(self, column: int, is_bad: NDArray[np.bool_], fault: str) -> None:
        """Raise an error that names the first bad cell of a column, if there is one."""
        if is_bad.any():
            text = self.cells[column].text(row := int(is_bad.argmax()))
            cell = brief(text) if text else "an empty cell"
            raise InputError(f"{self.place(column, row)}: {cell} {fault}")


def check_size(source: object, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"{source}: a table can have at most {MOST_COLUMNS:,} columns")
    if rows * columns > MOST_CELLS:
        raise InputError(f"{source}: a table can have at most {MOST_CELLS:,} cells")


def numbered_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{i}" for i in range(count))


def table_of(data: Any, source: str, options: Roles = NO_OPTIONS) -> Table:
    """Make a table of any array, or of a DataFrame or Series, whose names and types it keeps."""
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
    """Return the labels of a frame's columns, and none for anything else."""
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
        are_exact = kind in "iu" and np.abs(array).max() <= 2**53  # as floats
        return column_of((array.astype(float) if are_exact else array).tolist(), "categories")
    if kind == "c":
        raise InputError(f"{source} holds complex numbers")
    if kind == "b":
        return Column(["False", "True"], array.astype(np.int32)).take(slice(None))
    if kind in "iuf":
        return Column([], None, array.astype(np.float64))
    if kind in "Mm":
        length = array - np.datetime64(0, "s") if kind == "M" else array
        seconds = length / np.timedelta64(1, "s")
        return Column([], None, seconds, "date" if kind == "M" else "duration")
    values = (array.astype(str) if kind == "S" else array).tolist()
    return column_of(values, "text" if any(isinstance(each, str) for each in values) else None)


def unmasked(data: Any) -> Any:
    """Return an ordinary array, with empty cells where the data are masked."""
    if not np.ma.is_masked(data):
        return np.asarray(data)
    return np.where(data.mask, np.nan if data.dtype.kind in "iuf" else np.array(None), data.data)
