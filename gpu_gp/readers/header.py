"""Find the table among a file's first rows: it is the block of like rows, under their names."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from gpu_gp.errors import InputError, warn
from gpu_gp.names import name_key
from gpu_gp.readers import numerals
from gpu_gp.readers.settings import Layout
from gpu_gp.readers.table import check_size

FIRST_ROWS, FIRST_COLUMNS, VOTING_ROWS = 200, 24, 30  # how many are looked at
VALUES = "number", "quantity", "time"
_SYMBOL = "[GMkhcmuµμnp]?(m|g|s|A|K|mol|cd|Hz|N|Pa|J|W|Wh|C|V|F|Ω|[Oo]hm|S|T|H|[lL]|M|eV|bar|rad)"
_SYMBOL += "|°[CF]?|deg ?[CF]?|min|h|hr|d|yr|sec|ft|in|lb|psi|atm|rpm|pp[mb]|dB|[%$€£]|units?"
_UNIT = re.compile(rf"[\[(].*[\])]|(({_SYMBOL})(\^?-?\d|[²³])?([ ./*·]|$))+")
kind_of = lru_cache(4096)(numerals.kind_of)


class Row(NamedTuple):
    line: int
    cells: list[str]  # trimmed; none for a blank line
    is_comment: bool = False  # then the cells follow its mark


class Header(NamedTuple):
    line: int
    names: list[str]  # one for each cell of a row; empty for an unnamed column
    units: list[str]
    first_data_line: int
    has_row_names: bool = False  # as R writes them, in a first column that the header lacks


def likeliest_width(rows: Iterable[Row]) -> tuple[float, int]:
    """Return how strongly the rows agree on a width, and that width. Values count the most."""
    votes = defaultdict[int, float](float)
    for row in rows:
        if filled := [cell for cell in row.cells[:FIRST_COLUMNS] if cell and not row.is_comment]:
            words = [cell for cell in filled if kind_of(cell) == "word"]
            vote = 1 + 9 * (1 - len(words) / len(filled)) ** 4
            is_badly_split = any(re.search(r"[,;\t]", word) for word in words)
            votes[len(row.cells)] += vote / (1 + is_badly_split)
    return max(((vote, width) for width, vote in votes.items() if width > 1), default=(0, 1))


def row_naming(rows: Iterable[Row], names: Sequence[str]) -> Row | None:
    """Return the first row that holds all these names, if any are given."""
    wanted = set(map(name_key, names))
    return next((row for row in rows if names and wanted <= set(map(name_key, row.cells))), None)


def find_header(source: object, rows: list[Row], layout: Layout, names: Sequence[str]) -> Header:
    """Find the row of names. `names` are a model's, if the table is to be applied to one."""
    live = [row for row in rows if any(row.cells) and not row.is_comment]
    check_size(source, 1, max((len(row.cells) for row in live), default=0))
    known = None if layout.no_header else row_naming(live, names)
    below = [row for row in live if not known or row.line >= known.line]
    width = 1 if known and len(known.cells) == 1 else likeliest_width(below)[1]
    if not (full := [row for row in below if len(row.cells) == width]):
        raise InputError(f"{source}: there are no rows of data")
    if layout.no_header:
        first = next((row for row in full if len(list(filter(None, row.cells))) > 1), full[0])
        header = Header(first.line, [""] * width, [""] * width, first.line)
    else:
        block = _Block(full, layout)
        header = block.under(known or block.header_row(source, rows, live), live)
    above = (row.line for row in rows if any(row.cells) and row.line < header.first_data_line)
    if passed := [line for line in above if line != header.line]:
        what = "a title, notes or units" if any(header.units) else "a title or notes"
        warn(f"{source}, {lines_text(passed)}: passed over, as {what}; see --skip-rows")
    return header


def lines_text(lines: Sequence[int]) -> str:
    if len(lines) > 3:
        return f"{len(lines):,} lines from {lines[0]} to {lines[-1]}"
    return f"{'lines' if len(lines) > 1 else 'line'} {', '.join(map(str, lines))}"


class _Block:
    """The rows of the table's width, and what their columns of values hold."""

    def __init__(self, rows: list[Row], layout: Layout) -> None:
        self.rows, self.layout, self.width = rows, layout, len(rows[0].cells)
        self.kinds: dict[int, str] = {}
        self.repeats: dict[int, set[str]] = {}
        for at, cells in enumerate(zip(*(row.cells[:FIRST_COLUMNS] for row in rows), strict=True)):
            counts = Counter(map(kind_of, cells[-VOTING_ROWS:]))
            if 2 * counts[kind := max(VALUES, key=counts.__getitem__)] >= max(1, counts["word"]):
                self.kinds[at] = kind
                self.repeats[at] = {cell for cell, uses in Counter(cells).items() if uses > 1}

    def likeness(self, row: Row) -> float:
        """Return the share of a row's cells, in columns of values, that are like the others."""
        cells = {at: row.cells[at] for at in self.kinds if at < len(row.cells)}
        are_alike = [
            kind_of(cell) == self.kinds[at]
            or cell in (*self.repeats[at], *(self.layout.missing or ()))
            or cell[0] in "<>"
            for at, cell in cells.items()
            if kind_of(cell) != "empty"
        ]
        return sum(are_alike) / len(are_alike) if are_alike else float(any(cells.values()))

    def header_row(self, source: object, rows: list[Row], live: list[Row]) -> Row:
        """Find the row that names the most columns, above the first three rows of data."""
        if not self.kinds:
            named = (row for row in self.rows if 2 * len(set(row.cells) - {""}) > self.width)
            return next(named, live[0])
        are_data = "".join("d" if self.likeness(row) > 0.5 else " " for row in self.rows)
        start = self.rows[max(0, are_data.find("d" * min(3, max(map(len, are_data.split(" "))))))]
        above = [_without_label(row, self.width) for row in live if row.line < start.line]
        above = above if self.layout.skip_rows is None else above[:1]
        words = [row for row in above if len(row.cells) != self.width or not self.likeness(row)]
        best = max(words, key=lambda row: self._rank(row, rows), default=None)
        if best and 2 * self._named(best) >= self._named(start):
            return best
        top = next((row for row in self.rows if self.likeness(row)), start)
        for row in reversed(rows):
            is_above = row.is_comment and row.line < top.line and not self.likeness(row)
            if is_above and len(_without_label(row, self.width).cells) == self.width:
                return _without_label(row, self.width)
        has_words = any(kind_of(top.cells[at]) == "word" for at in self.kinds)
        if self.layout.no_header is False or has_words:
            return top
        if best and len(best.cells) >= self.width:
            return best
        raise InputError(
            f"{source}, line {top.line}: the first row looks like data; "
            "give --no-header, or --header if it does name the columns"
        )

    def _named(self, row: Row) -> int:
        """Count the columns that a row names, but not the first, which may hold a title."""
        return len(set(row.cells[1 : self.width]) - {""}) - len(set(row.cells[self.width :]) - {""})

    def _rank(self, row: Row, rows: list[Row]) -> tuple[int, bool, int, int]:
        """Rank a possible header. Of equals the last wins, unless only one column has values."""
        above = (each.cells for each in rows if each.line < row.line)
        gaps = sum(len(cells) != self.width or not any(cells) for cells in above)
        return self._named(row), not _is_units(row), gaps, row.line if len(self.kinds) > 1 else 0

    def under(self, header: Row, live: list[Row]) -> Header:
        """Make the header of this row of names and the rows of units that follow it."""
        names, units, last = header.cells, list[str](), header.line
        for row in (row for row in live if row.line > header.line):
            is_words = not self.likeness(row) and sum(map(bool, row.cells)) > 1
            is_words &= bool(units) or len(self.kinds) > 1
            if not self.kinds or self.likeness(row) > 0.5 or not (is_words or _is_units(row)):
                break
            units, last = units or [cell.strip("[]()-") for cell in row.cells], row.line
        data = [row.cells for row in self.rows if row.line > last]
        firsts = {cells[0] for cells in data if "." not in cells[0]}
        is_short = 1 < len(names) == self.width - 1 and any(cells[-1] for cells in data)
        start = [""] if is_short and len(firsts) == len(data) else []
        units = (start + units + [""] * len(names))[: len(start + names)]
        return Header(header.line, start + names, units, last + 1, bool(start))


def _without_label(row: Row, width: int) -> Row:
    """Drop a leading label, so that `Data: y x` names two columns."""
    has_label = len(row.cells) == width + 1 and row.cells[0].endswith(":")
    return row._replace(cells=row.cells[1:]) if has_label else row


def _is_units(row: Row) -> bool:
    words = [cell for cell in row.cells[:FIRST_COLUMNS] if kind_of(cell) == "word"]
    return bool(words) and 2 * sum(bool(_UNIT.fullmatch(word[:30])) for word in words) > len(words)
