"""A file's rows of text, each with its line number. Empty rows are passed over.

CleverCSV finds the delimiter and the standard library splits the rows, so none is ever dropped for
being malformed. Calamine reads spreadsheets.
"""

import csv
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from gpu_gp.errors import InputError, brief, unknown, using_file
from gpu_gp.readers.files import FileName, open_text
from gpu_gp.readers.table import cell_text

Line = tuple[int, list[str]]
DELIMITERS = [",", "\t", ";", "|", " "]
SNIFFED_CHARACTERS = 4000
SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def is_spreadsheet(path: FileName) -> bool:
    return Path(path).suffix.lower() in SPREADSHEETS


def delimited_lines(path: FileName) -> Iterator[Line]:
    from clevercsv import Sniffer

    with open_text(path) as file:
        start = file.readlines(SNIFFED_CHARACTERS)
        if any("\0" in text for text in start):
            raise InputError(f"{path}: it holds NUL bytes; save it as UTF-8 text")
        dialect = Sniffer().sniff("".join(start)[: 4 * SNIFFED_CHARACTERS], DELIMITERS)
        delimiter, line = (dialect and dialect.delimiter) or ",", 1
        rows = csv.reader(
            chain(start, file), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        try:
            for row in rows:
                if row and (row[0].strip() or "".join(row).strip()):
                    yield line, row
                line = rows.line_num + 1
        except csv.Error as failure:
            raise InputError(f"{path}, line {line}: {failure}; check its quotes") from failure


def sheet_lines(path: FileName, sheet: str | None) -> Iterator[Line]:
    from python_calamine import CalamineError, CalamineWorkbook

    with using_file(path, CalamineError), CalamineWorkbook.from_path(str(path)) as book:
        if sheet is not None and sheet not in book.sheet_names:
            raise unknown("sheet", sheet, book.sheet_names)
        names = book.sheet_names if sheet is None else [sheet]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        filled = [each for each in sheets if each.height]
        if len(filled) > 1:
            listed = ", ".join(brief(each.name) for each in filled)
            raise InputError(f"{path} has the sheets {listed}; choose one with --sheet")
        rows = filled[0].to_python(skip_empty_area=False) if filled else []
    for line, cells in enumerate(rows, 1):
        if "".join(row := list(map(cell_text, cells))).strip():
            yield line, row
