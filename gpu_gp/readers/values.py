"""Read a column's cells as numbers, amounts in one unit, times or categories."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import repeat
from unicodedata import normalize

import numpy as np

from gpu_gp.errors import InputError, brief, some, warn
from gpu_gp.names import category_key
from gpu_gp.problems.features import Cells, Numbers
from gpu_gp.programs.infix import number_text
from gpu_gp.programs.vocabulary import Encoding, Notation
from gpu_gp.readers.numerals import (
    SECONDS_IN,
    USUAL_MARKS,
    kind_of,
    marked_numbers,
    parse_number,
    parse_time,
    plain_number,
    plain_numbers,
)
from gpu_gp.readers.settings import Layout
from gpu_gp.readers.table import Column, Table

FEW = 10
SAMPLED_TEXTS = 2000
WAYS_OUT = "fix it, or use --missing, --categorical or --ignore"
NEW = Notation()
# The marks of an empty cell among categories. Case counts here, as Na is sodium and Nan a name.
CATEGORY_MARKS = {"?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT"}
CATEGORY_MARKS |= {"null", "NULL"}


def holds_numbers(table: Table, at: int) -> bool:
    """Say whether a column is numbers or times, or nearly so. Otherwise it holds categories."""
    column, marks = table.cells[at], table.options.missing or ()
    if at in table.categorical:
        return False
    first_texts = column.texts[:SAMPLED_TEXTS]
    if column.dtype == "text" and any(re.fullmatch(r"0\d+", text) for text in first_texts):
        return False  # codes, which a frame holds as text on purpose
    step = len(column.texts) // SAMPLED_TEXTS + 1
    texts = [text for text in column.texts[::step] if text not in marks]
    if np.isfinite(plain_numbers(texts, "point")).all():
        return True
    forms = {text: _form(text) for text in texts if text.lower() not in USUAL_MARKS}
    values = Counter(form for form in forms.values() if not form.startswith("word"))
    if column.numbers is not None:
        values["number"] += len(np.unique(column.numbers[:SAMPLED_TEXTS]))
    others = set(forms.values()) - {form for form, _ in values.most_common(1)}
    if not values or not others:
        return not others
    # Categories such as 2, 3 and "5 or more" are few, and each of them recurs.
    usual = values.most_common(1)[0][0]
    odd_rows = int(column.holds(forms.get(text, usual) != usual for text in column.texts).sum())
    usual_rows = len(column) - int(column.is_blank().sum()) - odd_rows
    is_varied = values.total() > min(FEW, max(2, usual_rows * 0.75))
    is_rare = odd_rows < usual_rows and (odd_rows == 1 or odd_rows < 0.05 * usual_rows)
    return (is_rare and step == 1) or (is_varied and len(others) <= min(2 * FEW, values.total()))


def _form(text: str) -> str:
    """Return what is left of a cell when its digits are set aside."""
    if text.lower() in ("true", "false") or not math.isnan(plain_number(text)):
        return "number"
    kind = kind_of(text)
    if kind == "quantity":
        return f"in {_singular(parse_number(text)[1] or parse_number(text, 'comma')[1])}"
    if kind == "time" or (kind == "number" and not text.isalpha() and _is_number(text)):
        return kind
    return "time" if parse_time(text)[1] else "word " + re.sub(r"[\d.,]+", "0", text)


def _is_number(text: str) -> bool:
    return not np.isnan([parse_number(text)[0], parse_number(text, "comma")[0]]).all()


def _singular(unit: str) -> str:
    return unit.removesuffix("s") if len(unit) > 3 else unit


def numbers_where_possible(table: Table, at: int) -> Numbers:
    """Read a column's numbers, with NaN for any other cell and no refusal."""
    column = table.cells[at]
    if len(column.texts) > SAMPLED_TEXTS and kind_of(column.texts[1]) in ("word", "time"):
        return np.full(len(column), np.nan)
    shown = max(column.evidence[0] or table.decimal_marks, default=None)
    return column.by_row(_amounts(column.texts, table.options.decimal or shown)[0])


def numbers_of(
    table: Table, at: int, learnt: Notation | None = None, may_assume: bool = False
) -> Cells:
    """Read a column as numbers, with NaN for an empty cell.

    A model's `learnt` notation has every mark of an empty cell, unless `may_assume` is set.
    """
    column, known = table.cells[at], learnt or NEW
    marks = tuple(dict.fromkeys((*known.missing, *(table.options.missing or ()))))
    texts = ["" if text in marks or text.lower() in USUAL_MARKS else text for text in column.texts]
    first = list(filter(None, texts))[:FEW]
    is_time = 2 * sum(_form(text) == "time" for text in first) > len(first)
    if known.time or (not learnt and (is_time or column.dtype in ("date", "duration"))):
        return _times(table, at, texts, known._replace(missing=marks))
    if column.dtype in ("date", "duration"):
        raise InputError(f"{table.place(at)}: it holds times, but the model learnt from numbers")
    decimal: str | None = _decimal(table, at, known)
    by_text, units = _amounts(texts, decimal)
    is_filled = np.array(list(map(bool, texts)), np.bool_)
    if (is_word := is_filled & np.isnan(by_text)).any():
        table.refuse_first(at, column.holds(is_word), f"is no number; {WAYS_OUT}")
    numbers = column.by_row(by_text)
    ends = float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers))
    if np.isinf(ends).any():
        table.refuse_first(at, np.isinf(numbers), "is not finite; fix it, or use --missing")
    if (not learnt or may_assume) and table.options.missing is None and not marks:
        marks = _all_nines(table, at, numbers, ends)
    if marks:
        numbers = np.where(np.isin(numbers, marked_numbers(marks)), np.nan, numbers)
    unit = _unit(table, at, units, is_filled & (by_text != 0), known)
    is_plain = decimal == "point" and not re.search(r"[, '(]|\d[-dD]", "\n".join(texts))
    decimal = None if is_plain and not table.options.decimal else decimal
    return Cells(numbers, None, learnt or Notation(decimal, unit, marks))


def _amounts(texts: list[str], decimal: str | None) -> tuple[Numbers, list[str]]:
    """Return the value and the unit of each text. True and false are 1 and 0."""
    values, units = plain_numbers(texts, decimal), [""] * len(texts)
    for at in np.flatnonzero(np.isnan(values)).tolist():
        text = {"true": "1", "false": "0"}.get(texts[at].lower(), texts[at])
        values[at], units[at] = parse_number(text, decimal)
    return values, units


def _decimal(table: Table, at: int, known: Notation) -> str:
    """Settle the decimal mark: by the option, the column, the other columns or else the model."""
    needed, ambiguous = table.cells[at].evidence
    if table.options.decimal or len(needed) == 1 or not ambiguous:
        return table.options.decimal or max(needed, default="point")
    marks = needed or table.decimal_marks or set(filter(None, [known.decimal]))
    if not needed and "," not in ambiguous:
        is_like_thousands = any(re.fullmatch(r"\d{3}", text) for text in table.cells[at].texts)
        is_open = table.delimiter == ";" or (is_like_thousands and table.delimiter != ",")
        marks = marks if known.decimal or is_open else marks | {"point"}
    if len(marks) != 1:
        raise InputError(
            f"{table.place(at)}: {brief(ambiguous)} could hold a decimal mark or a thousands "
            "mark; give --decimal point or --decimal comma"
        )
    return min(marks)


def _unit(table: Table, at: int, units: list[str], needs_one: np.ndarray, known: Notation) -> str:
    """Return the column's one unit. A model's table may leave it out, but cannot have another."""
    column, counts = table.cells[at], Counter(np.array(units)[needs_one].tolist())
    usual = next((unit for unit, _ in counts.most_common(1)), "")
    if any(units):
        is_odd = needs_one & np.array([_singular(unit) != _singular(usual) for unit in units])
        is_bare = column.by_row(np.zeros(len(units))) > 0 if usual != "%" else False
        fault = f"is not in {usual}, as the others are" if usual else "is no number"
        table.refuse_first(at, column.holds(is_odd) | is_bare, f"{fault}; {WAYS_OUT}")
    unit = usual or {"%": "per cent"}.get(column.unit, column.unit)
    if unit and known.unit and _singular(unit) != _singular(known.unit):
        raise InputError(f"{table.place(at)}: it is in {unit}, but the model's is in {known.unit}")
    return str(unit)


def _all_nines(table: Table, at: int, numbers: Numbers, ends: Sequence[float]) -> tuple[str, ...]:
    """Find values such as -9999 that recur far outside the rest: a logger's mark for no data."""
    nines = [end for end in ends if re.fullmatch(r"-?99+(\.9+)?", number_text(end))]
    if not nines or not len(rest := numbers[~np.isin(numbers, nines) & ~np.isnan(numbers)]):
        return ()
    low, high, marks = rest.min(), rest.max(), []
    for value in nines:
        is_far = max(low - value, value - high) > 3 * (high - low) > 0 or value < 0 <= low < high
        if is_far and (count := np.count_nonzero(numbers == value)) > 1:
            marks.append(number_text(value))
            warn(f"{table.place(at)}: {marks[-1]} counts as empty ({count:,} cells); see --missing")
    return tuple(marks)


def _times(table: Table, at: int, texts: list[str], known: Notation) -> Cells:
    """Read times. Dates count from the earliest, in the largest unit of which they span three."""
    column, order = table.cells[at], _date_order(table, at, texts, known)
    parsed = _iso_times(texts) or [parse_time(text, order) for text in texts]
    kinds = Counter(kind for _, kind in parsed if kind).most_common(1)
    kind = known.time or (kinds[0][0] if kinds else column.dtype)
    pairs = zip(texts, parsed, strict=True)
    is_odd = column.holds(bool(text) and found != kind for text, (_, found) in pairs)
    if column.numbers is not None and column.dtype != kind:
        is_odd = is_odd | ~np.isnan(column.numbers)
    table.refuse_first(at, is_odd, f"is no {kind}; {WAYS_OUT}")
    seconds = column.by_row([each for each, _ in parsed])
    if not known.time:
        first, last = np.nan_to_num([np.fmin.reduce(seconds), np.fmax.reduce(seconds)])
        span = last - first if kind == "date" else max(-first, last)
        unit = [name for name, length in SECONDS_IN.items() if 3 * length <= max(3, span)][-1]
        origin = None
        with suppress(OverflowError, ValueError):
            start = datetime.fromtimestamp(first // 1, UTC).replace(tzinfo=None).isoformat()
            origin = start.removesuffix("T00:00:00") if kind == "date" else None
        known = known._replace(unit=unit, time=kind, origin=origin, dates=order)
    zero = parse_time(known.origin)[0] if known.origin else 0
    return Cells((seconds - zero) / SECONDS_IN[known.unit], None, known)


def _iso_times(texts: list[str]) -> list[tuple[float, str]] | None:
    """Parse as `parse_time` does but at NumPy's speed, if all are ISO times of one length."""
    is_iso = texts and re.fullmatch(r"[-\d]{10}[ T][\d:.]+", texts[0]) and "Z" not in "".join(texts)
    if is_iso and set(map(len, texts)) <= {0, len(texts[0])}:
        with suppress(ValueError):
            times = np.array(texts, "datetime64[us]") - np.datetime64(0, "s")
            return list(zip((times / np.timedelta64(1, "s")).tolist(), repeat("date")))
    return None


def _date_order(table: Table, at: int, texts: list[str], known: Notation) -> str | None:
    """Settle whether the day or the month is first. Dates with points have the day first."""
    days = list(set(re.findall(r"\n(\d\d?[-/.]\d\d?[-/.]\d+)", "\n".join(["", *texts]))))
    if table.options.dates or not days:
        return table.options.dates
    orders = "day-first", "month-first"
    found = {order: np.array([parse_time(day, order)[0] for day in days]) for order in orders}
    failures = {order: np.isnan(seconds).sum() for order, seconds in found.items()}
    if len(set(failures.values())) > 1:
        return min(failures, key=failures.__getitem__)
    if known.dates or "." in days[0] or not (abs(np.subtract(*found.values())) > 0).any():
        return known.dates or "day-first"
    raise InputError(
        f"{table.place(at)}: in {brief(max(days))} the day or the month could be first; "
        "give --dates day-first or --dates month-first"
    )


def categories_of(table: Table, at: int, learnt: Encoding | None = None) -> Cells:
    """Read a column as its sorted categories, and each row's position among them or NaN.

    For a model's `learnt` encoding nothing is merged, since its own categories decide that.
    """
    column = table.cells[at].as_text()
    uses = np.bincount(np.asarray(column.codes), minlength=len(column.texts)).tolist()
    marks = {"", *(table.options.missing or ())}
    if learnt:
        marks |= CATEGORY_MARKS | set(learnt.notation.missing)
        marks -= set(learnt.categories or ())
    else:
        marks |= (assumed := empty_category_marks(column, table.options) - marks)
        if assumed - {"?"}:
            warn(f"{table.place(at)}: {some(sorted(assumed))} counts as empty; see --missing")
    texts = [text for text in column.texts if text not in marks]
    exact_case = bool(learnt) or _is_case_significant(table, at, texts)
    spellings = defaultdict[str, list[str]](list)  # the commonest is the last
    for _, text in sorted(zip(uses, column.texts, strict=True)):
        if text not in marks:
            key = re.sub(r"^([-+]?\d+)\.0*$", r"\1", normalize("NFC", text))
            spellings[key if exact_case else category_key(key)].append(text)
    groups = sorted(spellings.values(), key=lambda group: group[-1])
    if not learnt and (merged := [x for x in groups if len({normalize("NFC", y) for y in x}) > 1]):
        example = some(dict.fromkeys(merged[0]))
        warn(f"{table.place(at)}: spellings such as {example} are merged; see --no-merge-case")
    places = {text: place for place, group in enumerate(groups) for text in group}
    values = column.by_row([places.get(text, np.nan) for text in column.texts])
    notation = Notation(missing=table.options.missing or (), exact_case=exact_case)
    return Cells(values, tuple(group[-1] for group in groups), notation)


def empty_category_marks(column: Column, layout: Layout) -> set[str]:
    """Return the texts that stand for an empty cell, if the column holds categories."""
    if layout.missing is not None or column.dtype == "categories":
        return set(layout.missing or ())
    marks = CATEGORY_MARKS.intersection(column.texts)
    others = [text for text in column.texts[:1000] if text and text not in marks]
    for code, like in ("NA", "[A-Z]{2}"), ("na", "[a-z]{2}"):  # as North America is beside EU
        if code in marks and 2 * sum(bool(re.fullmatch(like, x)) for x in others) > len(others):
            marks.remove(code)
    return marks


def _is_case_significant(table: Table, at: int, texts: list[str]) -> bool:
    """Say whether case counts, as in a frame's categories and in paired letters like AaBb."""
    if table.options.merge_case is not None:
        return not table.options.merge_case
    are_pairs = [bool(re.fullmatch(r"(?:([a-z])\1\W?)+", x.lower())) for x in texts[:1000]]
    return table.cells[at].dtype == "categories" or 2 * sum(are_pairs) > len(are_pairs)
