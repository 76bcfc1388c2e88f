"""A spreadsheet file's table as columns."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gpu_gp.errors import InputError, some, unknown, using_file, warn
from gpu_gp.readers.files import FileName
from gpu_gp.readers.header import FIRST_ROWS, Header, Row, find_header
from gpu_gp.readers.settings import Layout
from gpu_gp.readers.table import Column, cell_text, check_size, column_of


def is_spreadsheet(path: FileName) -> bool:
    return Path(path).suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_sheet(path: FileName, layout: Layout, names: Any) -> tuple[Header, list[Column], Any]:
    """The header, the columns, and each row's number in the sheet."""
    grid, skipped = _grid(path, layout.sheet), layout.skip_rows or 0
    start = enumerate(grid[skipped : skipped + FIRST_ROWS], skipped + 1)
    header = find_header(path, [Row(at, list(map(cell_text, x))) for at, x in start], layout, names)
    if not (body := grid[header.first_data_line - 1 :]):
        raise InputError(f"{path}: there are no rows of data")
    columns = [column_of(cells) for cells in zip(*body, strict=True)]
    return header, columns, np.arange(len(body)) + header.first_data_line


def _grid(path: FileName, name: str | None) -> list[list[Any]]:
    """A merged cell fills its range, and an error is its text, as in a CSV file."""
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
                    cells[left : right + 1] = [
                        x for x in rows[top][left : left + 1] for _ in cells[left : right + 1]
                    ]
    return rows
