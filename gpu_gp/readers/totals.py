"""Rows at either end of a table that are no data: totals, averages and footnotes."""

import re

import numpy as np

from gpu_gp.errors import warn
from gpu_gp.problems.rows import Numbers
from gpu_gp.readers.header import lines_text
from gpu_gp.readers.numerals import kind_of
from gpu_gp.readers.table import Table
from gpu_gp.readers.values import numbers_where_possible

MOST_AT_AN_END, MOST_COMPARED = 8, 50  # rows; columns
CHANCE = 1e-3  # of a row of data agreeing with the others' sums or means as well as a total must
_LABEL = re.compile(
    r"(grand )?(totals?|sum|average|avg|mean|median|min(imum)?|max(imum)?|std?\.? ?(dev)?|sd):?",
    re.IGNORECASE,
)


def without_totals(table: Table, is_for_answers: bool) -> Table:
    """For answers, only labelled rows at the foot are left out, so that no answer shifts."""
    if table.options.keep_rows:
        return table
    first, end = 0, len(table)
    while end > max(1, len(table) - MOST_AT_AN_END) and _is_labelled(table, end - 1):
        end -= 1
    if not is_for_answers and end > 2:
        first = int(_is_labelled(table, 0))
        count = min(len(table.names), MOST_COMPARED)
        columns = [numbers_where_possible(table, at) for at in range(count)]
        for above, below in (0, 1), (1, 0), (0, 2), (2, 0), (1, 1):
            others, rows = (
                slice(first + above, end - below),
                np.r_[first : first + above, end - below : end],
            )
            if end - first - above - below > 2 and all(_sums_up(columns, others, x) for x in rows):
                first, end = first + above, end - below
                break
    if end - first == len(table):
        return table
    assert table.lines is not None
    where = lines_text([*table.lines[:first], *table.lines[end:]])
    warn(f"{table.source}, {where}: passed over, as totals or notes; see --keep-rows")
    return table.take(slice(first, end))


def _is_labelled(table: Table, row: int) -> bool:
    """Whether the row is a footnote, or starts with a word such as Total that no other row has."""
    cells = [column.text(row) for column in table.cells]
    at, label = next(((at, cell) for at, cell in enumerate(cells) if cell), (0, ""))
    column = table.cells[at]
    is_alone = len(cells) > 1 and set(cells) <= {label, ""} and kind_of(label) == "word"
    is_note = is_alone and bool(re.search(r":|\s.*\s", label))
    if not is_note and not (_LABEL.fullmatch(label) and "number" in map(kind_of, cells)):
        return False
    return int(column.holds(text == label for text in column.texts).sum()) == 1


def _sums_up(columns: list[Numbers], others: slice, row: int) -> bool:
    """Whether most of the row's numbers are the others' sums or means, by more than chance."""
    chance, agreeing, filled = 1.0, 0, [each for each in columns if np.isfinite(each[row])]
    for tried, column in enumerate(filled):
        if 2 * (tried - agreeing) >= len(filled):
            break
        value, rest = float(column[row]), column[others]
        if not np.isfinite(total := rest.sum()):
            total = (rest := rest[np.isfinite(rest)]).sum()
        mean, fraction = total / max(1, len(rest)), np.format_float_positional(value).split(".")[1]
        rounding = max(0.5 * 10.0 ** -len(fraction), 1e-9 * abs(value)) * (1 + 1e-6)
        if len(rest) and min(abs(value - total), abs(value - mean)) <= rounding:
            spread = max(abs(value - mean), rest[:1000].std(), rounding)
            chance, agreeing = chance * min(1, 2 * rounding / spread), agreeing + 1
    return 2 * agreeing > len(filled) and agreeing > 1 and chance < CHANCE
