"""Read a file of delimited text as columns.

The standard library splits the first block, in which the table is found, and any block with an
irregular line, so that each row is either read or refused by its line. Arrow parses the others.
"""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from gpu_gp.errors import InputError, warn
from gpu_gp.names import name_key
from gpu_gp.readers.builder import ColumnBuilder, empty_marks, parsed_blocks
from gpu_gp.readers.files import FileName, blocks, lines_of
from gpu_gp.readers.header import (
    FIRST_ROWS,
    Header,
    Row,
    find_header,
    kind_of,
    likeliest_width,
    lines_text,
    row_naming,
)
from gpu_gp.readers.settings import Roles
from gpu_gp.readers.table import Column, check_size

DELIMITERS = "\t", ";", ",", "|", " "  # the first of equals wins
ROWS_PER_BATCH = 1024  # its strings stay in the processor's cache
_COMMENT = re.compile(r" *(#+(?!N/A|[A-Z/0]+[!?])|% |// )")  # but not a spreadsheet's error value
_RULE = re.compile(r"```.*|sep=.\s*|(?=.*([-=~_*]{3}|:-|-:))[-=~_*+:|,;\s]+", re.DOTALL)
Line = tuple[int, str]


class DelimitedFile:
    """A text file whose delimiter and header have been found.

    `names` are the columns that a model needs, and `texts` those that must keep their text.
    """

    def __init__(
        self, path: FileName, options: Roles, names: Sequence[str], texts: set[str]
    ) -> None:
        self.path, self._blocks = path, blocks(path, options.encoding)
        self._options, self._pending, self._lines_read, self._rows = options, deque[Line](), 0, 0
        self._comments: list[int] = []
        self._ragged: Row | None = None  # a footnote, unless more data follow it
        self._notes: list[int] = []
        self._lines: list[Any] = []
        start, skipped = list[Line](), options.skip_rows or 0
        while len(start) < 2 + FIRST_ROWS // 20 and self._refill():
            start += [line for line in self._pending if line[0] > skipped]
            self._pending.clear()
        if start and 4 * start[0][1].count("\0") > len(start[0][1]):
            raise InputError(f"{path}: it holds NUL bytes; save it as UTF-8, or give --encoding")
        self._pending.extend(start)
        marked = [bool(_COMMENT.match(text)) for _, text in start if text.strip()]
        self._has_comments = not options.keep_rows and (marked[:1] == [True] or not all(marked[1:]))
        plain = [at for at, (_, text) in enumerate(start) if not _COMMENT.match(text)]
        end = plain[FIRST_ROWS] if len(plain) > FIRST_ROWS else None
        self.delimiter, rows = self._likeliest_split(start[:end], names)
        self.header: Header = find_header(path, rows, options, names)
        line_length = sum(len(text) for _, text in start) / len(start)
        expected_rows = int(1.2 * Path(path).stat().st_size / line_length)
        self._builders = [
            ColumnBuilder(options, name_key(name) in texts or name.endswith("]"), expected_rows)
            for name in (x or f"x{at}" for at, x in enumerate(self.header.names))
        ]

    def read(self) -> tuple[list[Column], Any]:
        """Return the columns, and the line of each row."""
        self._pending = deque(x for x in self._pending if x[0] >= self.header.first_data_line)
        marks = empty_marks(self._options)
        parsed = parsed_blocks(self._blocks, self.delimiter, self._builders, marks)
        self._add_pending()
        self._blocks = (block for block, _ in parsed)  # for a quoted cell that ends in the next
        for block, table in parsed:
            if table is None or self._ragged:
                self._refill(block)
                self._add_pending()
                continue
            for builder, column in zip(self._builders, table.columns, strict=True):
                builder.add_arrow(column)
            self._add_lines(np.arange(len(table)) + self._lines_read + 1)
            self._lines_read += len(table)
        if self._comments:
            where = f"{self.path}, {lines_text(self._comments)}"
            warn(f"{where}: passed over, as comments; see --keep-rows")
        if self._notes:
            warn(f"{self.path}, {lines_text(self._notes)}: passed over, as no part of the table")
        if not self._lines:
            raise InputError(f"{self.path}: there are no rows of data")
        return [each.finish() for each in self._builders], np.concatenate(self._lines)

    def _refill(self, block: bytes | None = None) -> bool:
        block = block or next(self._blocks, b"")
        lines = list(enumerate(lines_of(block), self._lines_read + 1))
        self._pending.extend(lines)
        self._lines_read += len(lines)
        return bool(block)

    def _likeliest_split(self, start: list[Line], names: Sequence[str]) -> tuple[str, list[Row]]:
        whole, splits = "".join(text for _, text in start), dict[str, list[Row]]()
        for delimiter in (each for each in DELIMITERS if each in whole or each == "\t"):
            rows = splits[delimiter] = list[Row]()
            with suppress(InputError):  # the table's own delimiter meets the fault again later
                rows.extend(self._split(iter(start), delimiter, strict=False))
            if row_naming(rows, names):
                return delimiter, rows
        return max(splits.items(), key=lambda split: likeliest_width(split[1])[0])

    def _split(self, lines: Iterator[Line], delimiter: str, strict: bool) -> Iterator[Row]:
        """Split lines into rows, without rules such as Markdown's. A quoted cell may span lines."""
        for number, text in lines:
            if text[0] in "`s-=~_*+:| " and _RULE.fullmatch(text):
                continue
            if comment := text[0] in "#%/ " and self._has_comments and _COMMENT.match(text):
                text = text[comment.end() :].replace('"', "")
            if '"' in text:
                text = text.strip().replace("\t", " ") + "\n" if delimiter == " " else text
                rest = chain([text], (later for _, later in lines))
                rows = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=strict)
                try:
                    cells = next(rows)
                except csv.Error as failure:
                    where = f"{self.path}, line {number}"
                    raise InputError(f"{where}: {failure}; check its quotes") from None
            elif delimiter == " ":
                cells = text.replace("|", " | ").split()
            else:
                cells = text.split(delimiter) if text.strip(" \n") else []
            yield Row(number, cells if strict else list(map(str.strip, cells)), bool(comment))

    def _add_pending(self) -> None:
        def lines() -> Iterator[Line]:
            while self._pending or self._refill():
                yield self._pending.popleft()

        rows = self._split(lines(), self.delimiter, strict=True)
        while self._pending:
            batch: list[Row] = []
            while self._pending and len(batch) < ROWS_PER_BATCH:
                batch.extend(islice(rows, 1))
            if batch := list(self._fitted(batch)):
                numbers, cells, _ = zip(*batch, strict=True)
                for builder, column in zip(self._builders, zip(*cells, strict=True), strict=True):
                    builder.add_texts(column)
                self._add_lines(np.array(numbers))

    def _fitted(self, rows: Iterable[Row]) -> Iterator[Row]:
        """Yield the rows of data, fitted to the header's width if only empty cells differ."""
        names, width = self.header.names, len(self.header.names)
        for row in rows:
            if row.is_comment:
                self._comments.append(row.line)
            elif len(row.cells) == width and not self._ragged:
                yield row
            elif not any(cells := list(map(str.strip, row.cells))):
                yield from [row._replace(cells=[""] * width)] if width == 1 else []
            elif not any(cells[width:]) and not any(names[len(cells) :]) and not self._ragged:
                yield row._replace(cells=(cells + [""] * width)[:width])
            elif len(cells) != width and is_footnote(cells) and len(self._notes) < FIRST_ROWS:
                self._ragged = self._ragged or row
                self._notes.append(row.line)
            else:
                line, found, _ = self._ragged or row
                raise InputError(
                    f"{self.path}, line {line}: expected {width} cells, "
                    f"as on line {self.header.line}, but found {len(found)}"
                )

    def _add_lines(self, lines: Any) -> None:
        self._lines.append(lines)
        self._rows += len(lines)
        check_size(self.path, self._rows, len(self._builders))


def is_footnote(cells: Sequence[str]) -> bool:
    """Say whether a row below the data is words, such as their source."""
    kinds = [kind_of(cell) for cell in cells if cell]
    return kinds[:1] == ["word"] and (":" in cells[0] or set(kinds) == {"word"})
