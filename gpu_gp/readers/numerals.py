"""Numbers as people write them: 1.5, 1,5, 1,234.5, 1.234,5, or (1.5) for -1.5."""

import re
from unicodedata import normalize

import numpy as np
from fastnumbers import try_array

from gpu_gp.problems.rows import Numbers

_SWAP = str.maketrans(",.", ".,")
_UNGROUPED = str.maketrans("", "", ", '")
_LEDGER_NEGATIVE = re.compile(r"\(([\d., ']+)\)|([\d., ']+)-")
_GROUPS_BY_POINTS = re.compile(r"\.\d{3}[. ']")
_WITH_POINT = re.compile(
    r"[-+]?([1-9]\d{0,2}([, ']\d{3})+|\d+|(?=\.\d))(\.\d*)?([eE][-+]?\d+)?", re.ASCII
)


def _tidy(text: str) -> str:
    """With plain digits and spaces, and a plain minus in front."""
    text = normalize("NFKC", text).strip().replace("\N{MINUS SIGN}", "-")
    return f"-{found[1] or found[2]}" if (found := _LEDGER_NEGATIVE.fullmatch(text)) else text


def to_numbers(texts: list[str], decimal: str | None) -> Numbers:
    """NaN for a text that is no number. With the mark unknown, a comma makes it none."""
    if decimal == "comma":
        texts = [text.translate(_SWAP) if "." in text else text.replace(",", ".") for text in texts]
    numbers: Numbers = try_array(texts, on_fail=np.nan)
    for at in np.flatnonzero(np.isnan(numbers)).tolist():
        text = _tidy(texts[at])
        if _WITH_POINT.fullmatch(text) and (decimal or "," not in text):
            numbers[at] = float(text.translate(_UNGROUPED))
    return numbers


def marks_of(text: str) -> set[str]:
    """The decimal marks under which `text` is a number."""
    spellings = {"point": _tidy(text), "comma": _tidy(text).translate(_SWAP)}
    return {mark for mark, spelling in spellings.items() if _WITH_POINT.fullmatch(spelling)}


def evidence(texts: list[str]) -> tuple[set[str], str | None]:
    """The marks that some text needs, and one text that either would read differently."""
    needed, ambiguous = set(), None
    whole = "\n".join(texts)
    may_need_comma = "," in whole or _GROUPS_BY_POINTS.search(whole)
    for text in texts:
        if "," in text or "." in text:
            marks = marks_of(text)
            needed |= marks if len(marks) == 1 else set()
            ambiguous = text if len(marks) == 2 else ambiguous
            if needed and not may_need_comma:
                break
    return needed, ambiguous
