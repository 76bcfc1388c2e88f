"""A file's rows of text, a block at a time. Empty rows are passed over.

CleverCSV finds the delimiter and the standard library splits the rows, so none is ever dropped for
being malformed. Calamine reads spreadsheets.
"""

import csv
from collections.abc import Iterator, Sequence
from itertools import chain, compress, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from gpu_gp.errors import InputError, brief, unknown, using_file
from gpu_gp.readers.files import FileName, text_lines
from gpu_gp.readers.table import cell_text

ROWS_A_BLOCK = 512  # its strings stay in the cache
MOST_COLUMNS = 65_536
DELIMITERS = [",", "\t", ";", "|", " "]
SNIFFED_CHARACTERS = 4000
SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


class Block(NamedTuple):
    lines: Sequence[int]  # where each row starts
    rows: Sequence[list[str]]


def is_spreadsheet(path: FileName) -> bool:
    return Path(path).suffix.lower() in SPREADSHEETS


def delimited_blocks(path: FileName) -> Iterator[Block]:
    texts, start, lines = text_lines(path), list[str](), [1]
    while sum(map(len, start)) < SNIFFED_CHARACTERS and (text := next(texts, "")):
        start.append(text)
    if any("\0" in text for text in start):
        raise InputError(f"{path}: it holds NUL bytes; save it as UTF-8 text")
    reader = csv.reader(
        chain(start, texts), delimiter=_delimiter(start), skipinitialspace=True, strict=True
    )
    while True:
        rows, lines = [], lines[-1:]
        try:
            for row in islice(reader, ROWS_A_BLOCK):
                if len(row) > MOST_COLUMNS:
                    raise InputError(f"{path}: a table can have at most {MOST_COLUMNS:,} columns")
                rows.append(row or [""])
                lines.append(reader.line_num + 1)
        except csv.Error as failure:
            raise InputError(f"{path}, line {lines[-1]}: {failure}; check its quotes") from failure
        if not rows:
            return
        yield from _filled(Block(lines[:-1], rows))


def _delimiter(start: list[str]) -> str:
    """CleverCSV takes 0.1 s to import, which a file with only one candidate is spared."""
    sample = "".join(start)[: 4 * SNIFFED_CHARACTERS]
    found = [each for each in DELIMITERS if each in sample]
    if len(found) == 1 and all(found[0] in text for text in start):
        return found[0]
    from clevercsv import Sniffer

    dialect = Sniffer().sniff(sample, DELIMITERS)
    return (dialect and dialect.delimiter) or ","


def _filled(block: Block) -> Iterator[Block]:
    """Less its empty rows, if any is left."""
    if not all(map(str.strip, map(itemgetter(0), block.rows))):
        is_filled = ["".join(row).strip() for row in block.rows]
        block = Block(list(compress(block.lines, is_filled)), list(compress(block.rows, is_filled)))
    if block.rows:
        yield block


def sheet_blocks(path: FileName, sheet: str | None) -> Iterator[Block]:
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
    for first in range(0, len(rows), ROWS_A_BLOCK):
        texts = [list(map(cell_text, cells)) for cells in rows[first : first + ROWS_A_BLOCK]]
        yield from _filled(Block(range(first + 1, first + 1 + len(texts)), texts))
