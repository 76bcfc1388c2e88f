"""Numbers as people write them: 1.5, 1,5, 1,234.5 or 1.234,5."""

import re
from collections.abc import Iterable

import numpy as np
from fastnumbers import try_array

from gpu_gp.problems.rows import Numbers

_SWAP = str.maketrans(",.", ".,")
_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_SIGN = "[-+\N{MINUS SIGN}]?"
_TIDY = str.maketrans("\N{MINUS SIGN}", "-", f",{_SPACES}")
_WITH_POINT = re.compile(
    rf"{_SIGN}([1-9]\d{{0,2}}([,{_SPACES}]\d{{3}})+|\d+|(?=\.\d))(\.\d*)?([eE][-+]?\d+)?", re.ASCII
)


def to_numbers(texts: list[str], decimal: str | None) -> Numbers:
    """NaN for a text that is no number. With the mark unknown, a comma makes it none."""
    if decimal == "comma":
        texts = [text.translate(_SWAP) if "." in text else text.replace(",", ".") for text in texts]
    numbers: Numbers = try_array(texts, on_fail=np.nan)
    for at in np.flatnonzero(np.isnan(numbers)).tolist():
        text = texts[at].strip()
        if _WITH_POINT.fullmatch(text) and (decimal or "," not in text):
            numbers[at] = float(text.translate(_TIDY))
    return numbers


def marks_of(text: str) -> set[str]:
    """The decimal marks under which `text` is a number."""
    spellings = {"point": text, "comma": text.translate(_SWAP)}
    return {mark for mark, spelling in spellings.items() if _WITH_POINT.fullmatch(spelling)}


def evidence(texts: Iterable[str]) -> tuple[set[str], str | None]:
    """The marks that some text needs, and one text that either would read differently."""
    needed, ambiguous = set(), None
    for text in texts:
        if "," in text or "." in text:
            marks = marks_of(text)
            needed |= marks if len(marks) == 1 else set()
            ambiguous = text if len(marks) == 2 else ambiguous
    return needed, ambiguous
