"""Telling columns that could predict from those that would only leak or mislead."""

import re

import numpy as np

from gpu_gp.problems.rows import Numbers
from gpu_gp.readers.table import Table

MOST_CATEGORIES = 1000
FEW = 10
FIRST_DATE_SERIAL = 10_000  # a spreadsheet's days; 20240131 and Unix times are larger still
_DATE = re.compile(
    r"\d{4}([-/.])\d\d?(\1\d\d?)?([ T].*)?|\d\d?([-/.])\d\d?\4\d{2,4}( .*)?"
    r"|\d\d?:\d\d(:\d\d)?.{0,9}"
    r"|(\w+,? )?(\d\d?[-. ]+)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-., ]+\d.*",
    re.IGNORECASE,
)
_AMOUNT = re.compile(
    r"[-+]?[$€£¥] ?-?[\d.,]+|[-+]?[\d.,]+ ?[%$€£¥]|[-+]?\d+[.,]\d+ ?[^\W\d]\S{0,5}"
)
_IDENTIFIER = {"id", "uid", "uuid", "guid", "key", "serial"}
_COUNTER = {"number", "no", "nr", "num", "index", "idx", "row", "record", "#"}
_VARIABLE = re.compile(r"[a-z]\d*|time|year|month|day|hour|second|age", re.IGNORECASE)


def holds_numbers(table: Table, at: int) -> bool:
    """Otherwise it holds categories. Numbers with a few words among them are refused."""
    column = table.cells[at]
    if not (is_word := column.is_word).any():
        return True
    assert column.codes is not None
    words = [column.texts[code] for code in np.unique(column.codes[is_word])[:MOST_CATEGORIES]]
    way_out = "fix it, or --ignore the column"
    if len(words) > FEW and all(map(_AMOUNT.fullmatch, words)):
        table.refuse_first(at, is_word, f"has a unit, where a plain number is needed; {way_out}")
    numbers = column.numbers[~np.isnan(column.numbers)]
    count, is_varied = int(is_word.sum()), len(np.unique(numbers)) > FEW
    is_stray = count == 1 or count < 0.05 * len(numbers) or (is_varied and len(words) <= 2 * FEW)
    if is_stray and count < len(numbers):
        table.refuse_first(at, is_word, f"is no number, unlike most of the column; {way_out}")
    return False


def reason_to_leave_out(table: Table, at: int) -> str | None:
    column, name = table.cells[at], table.names[at]
    words = re.findall(r"[a-z]+|#", re.sub(r"([a-z])([A-Z])", r"\1 \2", name).lower()) or [""]
    is_called_id = table.is_named and (words[-1] in _IDENTIFIER or words[0] == "id")
    if holds_numbers(table, at):
        numbers = column.numbers[~np.isnan(column.numbers)]
        if len(numbers) == 0:
            return "empty"
        if numbers.min() == numbers.max() and len(numbers) == len(column):
            return "the same in every row"
        if "date" in (words[0], words[-1]) and numbers.min() > FIRST_DATE_SERIAL:
            return "dates or times"
        is_whole = np.array_equal(numbers[:FEW], np.rint(numbers[:FEW]))
        if not table.is_named or not is_whole or _VARIABLE.fullmatch(name):
            return None
        is_called_counter = words[-1] in _COUNTER or words[0] in ("unnamed", "column")
        return _numbering(numbers, is_called_id, is_called_counter)
    texts, places = column.categories()
    counts = np.bincount(places[~np.isnan(places)].astype(np.intp))
    sample = texts[:: len(texts) // 100 + 1]
    if np.mean([bool(_DATE.fullmatch(text)) for text in sample]) > 0.8:
        return "dates or times"
    if counts.max() == len(column):
        return "the same in every row"
    is_rare = np.median(counts) <= 2 or counts.sum() < len(column) / 2
    if is_rare and len(texts) > 2 and np.mean([len(text.split()) for text in sample]) >= 4:
        return "free text"
    is_unique = len(texts) == counts.sum() >= 5 or len(texts) > max(FEW, counts.sum() / 2)
    if is_unique or (is_called_id and len(texts) > FEW):
        return "identifiers"
    return f"over {MOST_CATEGORIES:,} categories" if len(texts) > MOST_CATEGORIES else None


def _numbering(numbers: Numbers, is_called_id: bool, is_called_counter: bool) -> str | None:
    distinct = np.unique(numbers)
    if not (np.isfinite(distinct) & (distinct == np.rint(distinct))).all():
        return None
    if is_called_id and len(distinct) > min(FEW, len(numbers) / 2):
        return "identifiers"
    is_dense = len(distinct) > (np.ptp(distinct) + 1) / 2
    is_unique = len(distinct) == len(numbers)
    if is_called_counter and is_dense and (is_unique or len(distinct) > max(FEW, len(numbers) / 4)):
        return "a counter"
    counts_up = len(numbers) >= 2 * FEW and np.mean(np.diff(numbers) == 1) > 0.95
    is_shuffled = len(numbers) >= 2 * FEW and is_unique and np.ptp(distinct) + 1 == len(numbers)
    return "a counter" if counts_up or is_shuffled else None
