"""The one table reader: a file's lines in, a header and columns out."""

import logging
import re
from array import array
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from itertools import chain
from operator import iadd, itemgetter

from gpu_gp.errors import InputError, brief
from gpu_gp.readers.column import MANY_TEXTS, Column, ColumnBuilder
from gpu_gp.readers.files import FileName
from gpu_gp.readers.lines import Block, delimited_blocks, is_spreadsheet, sheet_blocks
from gpu_gp.readers.numerals import evidence, marks_of
from gpu_gp.readers.settings import Layout
from gpu_gp.readers.table import Table, numbered_names

MOST_CELLS = 500_000_000
MOST_TITLE_ROWS = 50
Line = tuple[int, list[str]]  # a row, and where it starts
_TOTALS = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
log = logging.getLogger(__name__)


def read_table(path: FileName, layout: Layout) -> Table:
    """With `no_header` unset, a first row that looks like data is refused."""
    decimal = layout.decimal
    if is_spreadsheet(path):
        blocks, decimal = sheet_blocks(path, layout.sheet), "point"
    elif layout.sheet is not None:
        raise InputError(f"sheet is for spreadsheet files, and {path} is none")
    else:
        blocks = delimited_blocks(path)
    head = _first_rows(blocks)
    head = head if layout.no_header else head[_title_rows(head[:MOST_TITLE_ROWS]) :]
    if layout.no_header is None and head and _looks_like_data([row for _, row in head[:2]]):
        raise InputError(
            f"{path}, line {head[0][0]}: the first row looks like data; "
            "give --no-header, or --header if it does name the columns"
        )
    if not (body := head if layout.no_header else head[1:]):
        raise InputError(f"{path}: there are no rows of data")
    blocks = _without_totals(path, chain([Block(*zip(*body, strict=True))], blocks))
    columns, lines = _columns(path, head[0], blocks, decimal)
    header = head[0][1]
    kept = [at for at, name in enumerate(header) if name.strip() or any(columns[at].texts)]
    names = tuple(header[at].strip() or f"column {at + 1}" for at in kept)
    names = numbered_names(len(kept)) if layout.no_header else names
    columns = [columns[at] for at in kept]
    columns = columns if decimal else _with_decimal_marks(path, names, columns)
    return Table(str(path), names, columns, lines, is_named=not layout.no_header)


def _first_rows(blocks: Iterator[Block]) -> list[Line]:
    """Whole blocks, with more rows than a title may have."""
    rows: list[Line] = []
    while len(rows) <= MOST_TITLE_ROWS and (block := next(blocks, None)):
        rows += zip(*block, strict=True)
    return rows


def _columns(
    path: FileName, first: Line, blocks: Iterator[Block], decimal: str | None
) -> tuple[list[Column], "array[int]"]:
    width, lines = len(first[1]), array("I")
    builders = [ColumnBuilder(decimal) for _ in range(width)]
    for block in blocks:
        rows = block.rows
        if set(map(len, rows)) != {width}:
            rows = [_fitted(path, first, each) for each in zip(*block, strict=True)]
        lines.extend(block.lines)
        if len(lines) * width > MOST_CELLS:
            raise InputError(f"{path}: a table can have at most {MOST_CELLS:,} cells")
        cells: list[str] = reduce(iadd, rows, [])
        for at, builder in enumerate(builders):
            builder.add(cells[at::width])
    return [builder.finish() for builder in builders], lines


def _fitted(path: FileName, first: Line, other: Line) -> list[str]:
    """As wide as the header, if only empty cells make the difference."""
    (first_line, header), (line, row) = first, other
    if any(row[len(header) :]) or any(header[len(row) :]):
        raise InputError(
            f"{path}, line {line}: expected {len(header)} cells, "
            f"as on line {first_line}, but found {len(row)}"
        )
    return (row + [""] * len(header))[: len(header)]


def _without_totals(path: FileName, blocks: Iterator[Block]) -> Iterator[Block]:
    """A last row is one of totals if it starts by saying so, and no other row says the same."""
    last, first_cells = next(blocks), set[str]()
    for following in blocks:
        yield last
        if len(first_cells) < MANY_TEXTS:
            first_cells.update(map(itemgetter(0), last.rows))
        last = following
    *others, row = last.rows
    first_cells.update(map(itemgetter(0), others))
    label = next(cell for cell in row if cell.strip())
    if _TOTALS.fullmatch(label.strip()) and first_cells and label not in first_cells:
        log.info("%s, line %d: a row of totals is passed over", path, last.lines[-1])
        last = Block(last.lines[:-1], others)
    yield last


def _title_rows(head: list[Line]) -> int:
    """A title fills one cell, or fewer cells than a row of names that has numbers below it."""
    filled = [sum(map(bool, row)) for _, row in head]
    first = next((at for at, count in enumerate(filled) if count > 1), 0)
    numbers = next((at for at, (_, row) in enumerate(head) if at and _is_mostly_data(row)), 0)
    is_header = numbers > first + 1 and not any(map(_is_value, head[numbers - 1][1]))
    if is_header and max(filled[: numbers - 1]) < filled[numbers - 1]:
        return numbers - 1
    return first


def _is_value(cell: str) -> bool:
    return bool(marks_of(cell.strip())) or cell.strip().lower() in ("true", "false", "yes", "no")


def _is_mostly_data(row: list[str]) -> bool:
    return 2 * sum(map(_is_value, row)) > max(2, sum(map(bool, row)))


def _looks_like_data(rows: list[list[str]]) -> bool:
    """Whether the first row holds only values, or has them wherever the next does."""
    first, second = ([_is_value(cell) for cell in row] for row in (rows[0], rows[-1]))
    is_alike = any(first) and all(one >= other for one, other in zip(first, second, strict=False))
    return is_alike or all(map(_is_value, filter(None, rows[0])))


def _with_decimal_marks(
    path: FileName, names: tuple[str, ...], columns: list[Column]
) -> list[Column]:
    """A column's own numbers settle its mark. Failing that, a comma follows the other columns."""
    found = [evidence(column.texts[:MANY_TEXTS]) for column in columns]
    of_file = {mark for needed, _ in found for mark in needed}
    settled = []
    for name, column, (needed, ambiguous) in zip(names, columns, found, strict=True):
        if not needed and ambiguous:
            needed = of_file if "," in ambiguous else of_file | {"point"}
        if ambiguous and len(needed) != 1:
            raise InputError(
                f"{path}, column {brief(name)}: {brief(ambiguous)} could hold a decimal mark or a "
                "thousands mark; give --decimal point or --decimal comma"
            )
        settled.append(replace(column, decimal=column.decimal or max(needed, default=None)))
    return settled
