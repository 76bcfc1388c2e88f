"""Read a text file or a spreadsheet as a table, without the titles, totals and notes around it."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from gpu_gp.errors import InputError, some, unknown, using_file, warn
from gpu_gp.names import name_key
from gpu_gp.problems.features import Numbers
from gpu_gp.readers.delimited import DelimitedFile
from gpu_gp.readers.files import FileName
from gpu_gp.readers.header import FIRST_ROWS, Header, Row, find_header, lines_text
from gpu_gp.readers.numerals import kind_of
from gpu_gp.readers.settings import Layout, Roles
from gpu_gp.readers.table import Column, Table, cell_text, check_size, column_of, numbered_names
from gpu_gp.readers.values import numbers_where_possible

MOST_AT_EACH_END, MOST_COMPARED = 8, 50  # rows; columns
CHANCE = 1e-3  # of a row of data agreeing with the others' sums or means as well as a total must
_LABEL = re.compile(
    r"(grand )?(totals?|sum|average|avg|mean|median|min(imum)?|max(imum)?|std?\.? ?(dev)?|sd):?",
    re.IGNORECASE,
)


def read_table(
    path: FileName,
    options: Roles,
    names: Sequence[str] = (),
    categorical: Iterable[str] = (),
    is_for_answers: bool = False,
) -> Table:
    """Read a table's file.

    `names` and `categorical` are columns of a model that the table is to be applied to. If it
    `is_for_answers`, no row above the last row of data is left out.
    """
    delimiter = None
    if Path(path).suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        header, columns, lines = _read_sheet(path, options, names)
    elif options.sheet is not None:
        raise InputError(f"sheet is for spreadsheet files, and {path} is none")
    else:
        given = [x for name in options.categorical or () for x in (name, *name.split(","))]
        texts = {name_key(name.strip()) for name in (*given, *categorical)}
        file = DelimitedFile(path, options, names, texts)
        header, delimiter, (columns, lines) = file.header, file.delimiter, file.read()
    if header.has_row_names:
        warn(f"{path}: the first column has no name in the header, and is left out as row names")
    kept, first_output = [], None
    for at, (name, column) in enumerate(zip(header.names, columns, strict=True)):
        if name.strip("|") or column.numbers is not None or set(column.texts) - {"", "|", "||"}:
            kept += [at] if at or not header.has_row_names else []
        elif kept and any(each.strip("|") for each in header.names[at:]):
            first_output = len(kept)
    if not kept:
        raise InputError(f"{path}: there are no rows of data")
    found = tuple(header.names[at] or f"column {at + 1}" for at in kept)
    table = Table(
        str(path),
        numbered_names(len(kept)) if options.no_header else found,
        [replace(columns[at], unit=header.units[at]) for at in kept],
        options,
        lines,
        not options.no_header,
        delimiter,
        first_output,
    )
    return _without_totals(_without_empty_rows(table, is_for_answers), is_for_answers)


def _without_totals(table: Table, is_for_answers: bool) -> Table:
    """Drop totals, averages and footnotes at either end of a table.

    For answers, only labelled rows at the foot are dropped, so that no answer shifts.
    """
    if table.options.keep_rows:
        return table
    first, end = 0, len(table)
    while end > max(1, len(table) - MOST_AT_EACH_END) and _is_labelled(table, end - 1):
        end -= 1
    if not is_for_answers and end > 2:
        first = int(_is_labelled(table, 0))
        count = min(len(table.names), MOST_COMPARED)
        columns = [numbers_where_possible(table, at)[first:end] for at in range(count)]
        totals = cache(lambda at: _total_and_count(columns[at]))
        for above, below in (0, 1), (1, 0), (0, 2), (2, 0), (1, 1):
            rows = np.r_[:above, -below:0]
            has_enough = end - first - len(rows) > 2
            if has_enough and all(_sums_up(columns, totals, rows, row) for row in rows):
                first, end = first + above, end - below
                break
    if end - first == len(table):
        return table
    assert table.lines is not None
    where = lines_text([*table.lines[:first], *table.lines[end:]])
    warn(f"{table.source}, {where}: passed over, as totals or notes; see --keep-rows")
    return table.take(slice(first, end))


def _is_labelled(table: Table, row: int) -> bool:
    """Say whether a row is a footnote, or starts with a word like Total that no other has."""
    cells = [column.text(row) for column in table.cells]
    at, label = next(((at, cell) for at, cell in enumerate(cells) if cell), (0, ""))
    column = table.cells[at]
    is_alone = len(cells) > 1 and set(cells) <= {label, ""} and kind_of(label) == "word"
    is_note = is_alone and bool(re.search(r":|\s.*\s", label))
    if not is_note and not (_LABEL.fullmatch(label) and "number" in map(kind_of, cells)):
        return False
    return int(column.holds(text == label for text in column.texts).sum()) == 1


def _total_and_count(numbers: Numbers) -> Numbers:
    if not np.isfinite(total := numbers.sum()):
        total = (numbers := numbers[np.isfinite(numbers)]).sum()
    return np.array([total, len(numbers)])


@np.errstate(all="ignore")
def _sums_up(
    columns: list[Numbers], totals: Callable[[int], Numbers], apart: Any, row: int
) -> bool:
    """Say whether most of a row's numbers are sums or means of all rows but those set `apart`."""
    chance, agreeing = 1.0, 0
    filled = [at for at, column in enumerate(columns) if np.isfinite(column[row])]
    for tried, at in enumerate(filled):
        if 2 * (tried - agreeing) >= len(filled):
            break
        value, (total, count) = columns[at][row], totals(at) - _total_and_count(columns[at][apart])
        decimals = len(np.format_float_positional(value).partition(".")[2])
        rounding = max(0.5 * 10.0**-decimals, 1e-9 * abs(value)) * (1 + 1e-6)
        if min(abs(value - total), abs(value - total / count)) <= rounding:
            rest = np.delete(columns[at], apart)[:1000]
            spread = max(rounding, abs(value - total / count), np.nan_to_num(rest).std())
            chance, agreeing = chance * min(1, 2 * rounding / spread), agreeing + 1
    return 2 * agreeing > len(filled) and agreeing > 1 and chance < CHANCE


def _without_empty_rows(table: Table, is_for_answers: bool) -> Table:
    is_empty = np.ones(len(table), np.bool_)
    for column in table.cells:
        if not (is_empty := is_empty & column.is_blank()).any():
            return table
    if is_for_answers and len(table.cells) == 1:
        return table
    if not len(filled := np.flatnonzero(~is_empty)):
        raise InputError(f"{table.source}: there are no rows of data")
    return table.take(slice(filled[-1] + 1) if is_for_answers else filled)


def _read_sheet(path: FileName, layout: Layout, names: Any) -> tuple[Header, list[Column], Any]:
    """Return a spreadsheet's header, its columns, and each row's number in the sheet."""
    grid, skipped = _grid(path, layout.sheet), layout.skip_rows or 0
    start = enumerate(grid[skipped : skipped + FIRST_ROWS], skipped + 1)
    header = find_header(path, [Row(at, list(map(cell_text, x))) for at, x in start], layout, names)
    if not (body := grid[header.first_data_line - 1 :]):
        raise InputError(f"{path}: there are no rows of data")
    columns = [column_of(cells) for cells in zip(*body, strict=True)]
    return header, columns, np.arange(len(body)) + header.first_data_line


def _grid(path: FileName, name: str | None) -> list[list[Any]]:
    """Read a sheet's cells. A merged cell fills its range, and an error is its text, as in CSV."""
    from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

    with using_file(path, CalamineError), CalamineWorkbook.from_path(str(path)) as book:
        if name is not None and name not in book.sheet_names:
            raise unknown("sheet", name, book.sheet_names)
        visible = [x.name for x in book.sheets_metadata if x.visible == SheetVisibleEnum.Visible]
        merges = Path(path).suffix.lower() != ".ods"  # the library cannot list that format's
        sheet = partial(book.get_sheet_by_name, load_merged_cells=merges)
        sheets = [x for x in map(sheet, [name] if name else visible) if x.height]
        if not (tables := [x for x in sheets if min(x.height, x.width) > 1] or sheets):
            raise InputError(f"{path}: there are no rows of data")
        if len(tables) > 1:
            found = some(each.name for each in tables)
            raise InputError(f"{path} has the sheets {found}; choose one with --sheet")
        if others := [each.name for each in sheets if each is not tables[0]]:
            warn(f"{path}: passed over the sheet {some(others)}, which has no table; see --sheet")
        check_size(path, tables[0].total_height + 1, tables[0].total_width + 1)
        rows: list[list[Any]] = tables[0].to_python(skip_empty_area=False, preserve_errors=True)
        rows = [[x.value if isinstance(x, CellError) else x for x in cells] for cells in rows]
        with suppress(CalamineError, NotImplementedError):  # some formats do not tell
            for (top, left), (bottom, right) in tables[0].merged_cell_ranges or ():
                for cells in rows[top : bottom + 1]:
                    width = len(cells[left : right + 1])
                    cells[left : right + 1] = rows[top][left : left + 1] * width
    return rows
