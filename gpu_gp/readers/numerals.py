"""Parse numbers and times as people write them.

The `parse` functions need nothing else of ours, since the Python export copies them.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from math import isfinite, nan

import numpy as np

from gpu_gp.problems.features import Numbers

USUAL_MARKS = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "-", "--", ".")
SECONDS_IN = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400, "years": 31_557_600}


def parse_number(text: str, decimal: str | None = None) -> tuple[float, str]:
    """Parse 1,234.5, 1.5D+03, (1.5), $2, 85 kg or 10% as a value and a unit; other text is NaN."""
    if not text.isascii():
        text = re.sub(r"\s", " ", re.sub("[\u2212\u2013\uff0d]", "-", text.replace("\uff0e", ".")))
    if ledger := re.fullmatch(r"\((.+)\)|(.*\d)-", text):
        text = f"-{ledger[1] or ledger[2]}"
    point, comma = (",", r"\.") if decimal == "comma" else (r"\.", ",")
    found = re.fullmatch(
        r"([-+]?)([A-Z]{0,2}[$\u20ac\xa3\xa5\u20b9\u20a9] ?)?(-?)"
        rf"([1-9]\d{{0,2}}(?:(?:{comma}\d\d)*[{comma} '\u2019]\d{{3}})+|\d+|(?={point}\d))"
        rf"(?:{point}(\d*))?(?:[eE]([-+]?\d+)|[dD]([-+]\d+))?"
        r" ?((?:[^\W\d_]|[%\u2030\xb0$\u20ac\xa3\xa5\u2103\u2109\u3380-\u33df]|/\D)[^\s,;.]{0,9})?",
        text,
    )
    if not found or (found[1] and found[3]) or (found[2] and found[8]):
        return nan, ""
    sign, currency, minus, whole, fraction, exponent, fortran, unit = found.groups("")
    power = int((exponent or fortran or "0")[:9]) - 2 * (unit == "%")
    digits = re.sub(r"\D", "", whole)
    return float(f"{sign or minus}0{digits}.{fraction}e{power}"), currency.strip() or unit


def parse_time(text: str, dates: str | None = None) -> tuple[float, str]:
    """Return seconds and "duration", or seconds since 1970 and "date"; other text is NaN."""
    clock = r"(\d+):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?(?: ?([ap])\.?m\.?)?"
    if found := re.fullmatch(rf"(?:(-?\d+) days?,? \+?)?(-?){clock}", text, re.IGNORECASE):
        days, sign, hours, minutes, seconds, half = found.groups("")
        hour = int(hours) % 12 + 12 * (half in "pP") if half else int(hours)
        length = hour * 3600 + int(minutes) * 60 + float(seconds.replace(",", ".") or 0)
        return int(days or 0) * 86_400 + (-length if sign else length), "duration"
    if re.match(r"\d{4}-\d\d-\d\d", text):
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), "date"
    day, time, *_ = *re.split(r",?[ T](?=\d+:\d\d)", text.removesuffix(" UTC"), maxsplit=1), "0:00"
    if re.fullmatch(r"[\w,]+([-/. ]+[\w,]+){1,3}", day) and re.search(
        r"\d{4}|(\d\d\D.*|[/A-Za-z]\W?)\d\d$", day
    ):
        order = "%m %d" if dates == "month-first" else "%d %m"
        words = "%d %b", "%d %B", "%b %d", "%B %d", "%a %d %b", "%a %b %d", "%A %B %d", "%A %d %B"
        forms = ["%Y %m %d", f"{order} %Y", f"{order} %y"]
        forms += ["%Y %m", "%m %Y"] if re.fullmatch(r"\d{4}[-/]\d\d|\d\d?/\d{4}", day) else []
        if re.search("[A-Za-z]", day):
            forms = [*(f"{each} %Y" for each in words), "%d %b %y", "%b %Y", "%B %Y", "%Y %b %d"]
        for form in forms:
            with suppress(ValueError):
                start = datetime.strptime(re.sub(r"[-/., ]+", " ", day), form).replace(tzinfo=UTC)
                return start.timestamp() + parse_time(time)[0], "date"
    return nan, ""


def marked_numbers(marks: Iterable[str]) -> list[float]:
    """Return the values of those marks of an empty cell that are numbers, such as -9999."""
    values = (parse_number(mark.replace(",", "."))[0] for mark in marks)
    return [value for value in values if isfinite(value)]


def kind_of(text: str) -> str:
    """Say what a cell holds: "empty", "number", "quantity" (with a unit), "time" or "word"."""
    if text.lower() in USUAL_MARKS:
        return "empty"
    if re.fullmatch(r"-?[\d.,]*\d|true|false|yes|no", text, re.IGNORECASE):
        return "number"
    if not re.search(r"\d", text) or len(text) > 60:
        return "word"
    for value, unit in parse_number(text), parse_number(text, "comma"):
        if value == value:
            return "quantity" if unit else "number"
    return "time" if parse_time(text)[1] or parse_time(text, "month-first")[1] else "word"


def decimal_evidence(texts: Iterable[str]) -> tuple[set[str], str | None]:
    """Return the decimal marks that some text needs, and a text that the two read differently."""
    needed, ambiguous = set(), None
    marked = [text for text in texts if "," in text or "." in text]
    has_commas = "," in "".join(marked)
    for text in marked:
        by_mark = {mark: parse_number(text, mark)[0] for mark in ("point", "comma")}
        if len(marks := {mark for mark, value in by_mark.items() if value == value}) == 1:
            needed |= marks
            if not has_commas:
                break
        elif marks:
            ambiguous = text
    return needed, ambiguous


def plain_numbers(texts: Sequence[str], decimal: str | None) -> Numbers:
    """Parse each text that is just digits, a decimal mark and an exponent. Others give NaN."""
    if decimal == "comma":
        texts = [text.replace(".", "?").replace(",", ".") for text in texts]
    if "_" not in "".join(texts):  # Python would take it for a thousands mark
        with suppress(ValueError):
            return np.fromiter(map(float, texts), np.float64, len(texts))
    return np.fromiter(map(plain_number, texts), np.float64, len(texts))


def plain_number(text: str) -> float:
    try:
        return np.nan if "_" in text else float(text)
    except ValueError:
        return np.nan
