"""The one table reader: delimited text or arrays in, named columns of cells out.

CleverCSV finds the delimiter and the standard library splits the rows, so every row keeps its line
number and none is ever dropped for being malformed.
"""

import csv
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from gpu_gp.errors import InputError, brief
from gpu_gp.names import match_names, repeated
from gpu_gp.readers.files import FileName, open_text

DELIMITERS = [",", "\t", ";", "|", " "]
SNIFFED_CHARACTERS = 4000
MOST_CELLS = 500_000_000


@dataclass(frozen=True)
class Table:
    source: str  # for messages
    names: tuple[str, ...]
    texts: list[str]  # the distinct cells, trimmed
    cells: NDArray[np.uint32]  # (rows, columns): indices into `texts`
    lines: Sequence[int] | None = None  # (rows,): where each is in its file
    is_named: bool = True

    def __post_init__(self) -> None:
        if (twice := repeated(self.names)) is not None:
            raise InputError(f"{self.source}: two columns are called {brief(twice)}")

    def columns(self, names: Sequence[str]) -> list[int]:
        try:
            return match_names(names, self.names, "column")
        except InputError as failure:
            raise InputError(f"{self.source}: {failure}") from None

    def place(self, row: int, column: int) -> str:
        where = f"row {row}" if self.lines is None else f"line {self.lines[row]}"
        return f"{self.source}, {where}, column {brief(self.names[column])}"


class _Codes(dict[Any, int]):
    def __missing__(self, cell: Any) -> int:
        self[cell] = len(self)
        return self[cell]


def numbered_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{i}" for i in range(count))


def read_table(path: FileName, no_header: bool | None = None) -> Table:
    """With `no_header` unset, a first row that looks like data is refused."""
    with open_text(path) as file:
        rows = _filled_rows(file, path)
        if not no_header:  # a title above the header fills one cell
            rows = _without_title(rows)
        first_line, header = next(rows, (0, []))
        if no_header is None and header and all(map(_looks_like_data, filter(None, header))):
            raise InputError(
                f"{path}, line {first_line}: the first row looks like data; "
                "give --no-header, or --header if it does name the columns"
            )
        codes, cells, lines = _Codes({"": 0}), array("I"), array("I")
        for line, row in chain([(first_line, header)] if no_header and header else [], rows):
            if len(row) != len(header):
                if any(row[len(header) :]) or any(header[len(row) :]):
                    raise InputError(
                        f"{path}, line {line}: expected {len(header)} cells, "
                        f"as on line {first_line}, but found {len(row)}"
                    )
                row = (row + [""] * len(header))[: len(header)]
            if len(cells) > MOST_CELLS:
                raise InputError(f"{path}: a table can have at most {MOST_CELLS:,} cells")
            cells.extend(map(codes.__getitem__, row))
            lines.append(line)
    if not lines:
        raise InputError(f"{path}: there are no rows of data")
    grid = np.frombuffer(cells, np.uint32).reshape(len(lines), -1)
    kept = [at for at, name in enumerate(header) if name.strip() or grid[:, at].any()]
    names = tuple(header[at].strip() or f"column {at + 1}" for at in kept)
    return Table(
        str(path),
        numbered_names(len(kept)) if no_header else names,
        [text.strip() for text in codes],
        grid if len(kept) == len(header) else grid[:, kept],
        lines,
        is_named=not no_header,
    )


def _filled_rows(file: TextIO, path: FileName) -> Iterator[tuple[int, list[str]]]:
    from clevercsv import Sniffer

    start = file.readlines(SNIFFED_CHARACTERS)
    dialect = Sniffer().sniff("".join(start)[: 4 * SNIFFED_CHARACTERS], DELIMITERS)
    delimiter = (dialect and dialect.delimiter) or ","
    reader = csv.reader(chain(start, file), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if "".join(row).strip():
                yield line, row
            line = reader.line_num + 1
    except csv.Error as failure:
        raise InputError(f"{path}, line {line}: {failure}; check its quotes") from failure


def _without_title(rows: Iterator[tuple[int, list[str]]]) -> Iterator[tuple[int, list[str]]]:
    narrow = []
    for line, row in rows:
        if sum(map(bool, row)) > 1:
            return chain([(line, row)], rows)
        narrow.append((line, row))
    return iter(narrow)  # a table of one column


def _looks_like_data(cell: str) -> bool:
    try:
        return bool(np.isfinite(float(cell)))
    except ValueError:
        return cell.strip().lower() in ("true", "false", "yes", "no")


def table_of(data: Any, source: str) -> Table:
    """From a DataFrame or Series, whose names it keeps, or anything else that NumPy can read."""
    try:
        grid = np.asarray(data)
    except ValueError as failure:
        raise InputError(f"{source}: its rows differ in length") from failure
    if grid.ndim not in (1, 2) or grid.size == 0:
        raise InputError(f"{source} must have rows and columns, not the shape {grid.shape}")
    grid = grid.reshape(len(grid), -1)
    given = list(getattr(data, "columns", [getattr(data, "name", None)]))
    is_named = any(isinstance(name, str) for name in given)
    names = tuple(map(str, given)) if is_named else numbered_names(grid.shape[1])
    if grid.dtype.kind in "biuf" and ((grid == 0) | (grid == 1)).all():
        texts, cells = ["False", "True"] if grid.dtype == bool else ["0", "1"], grid
    else:
        distinct, cells = np.unique(grid.astype(str), return_inverse=True)
        texts = [text.strip() for text in distinct.tolist()]
    return Table(source, names, texts, cells.astype(np.uint32), is_named=is_named)
