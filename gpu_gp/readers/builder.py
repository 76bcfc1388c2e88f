"""Collecting a file's column, a batch of rows at a time."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from gpu_gp.problems.rows import Numbers
from gpu_gp.readers.numerals import USUAL_MARKS, decimal_evidence
from gpu_gp.readers.settings import Layout
from gpu_gp.readers.table import MOST_CATEGORIES, NO_TEXT, Codes, Column, Numbering


class ColumnBuilder:
    """Keeps distinct texts until they are too many for categories; numbers then lose theirs."""

    def __init__(self, layout: Layout, keeps_texts: bool) -> None:
        self.rows = 0
        self.decimal: str | None = None  # set once numbers are parsed as they arrive
        marks = (*USUAL_MARKS, *map(str.upper, USUAL_MARKS), "NaN", "None", *(layout.missing or ()))
        self.empty_marks = list(marks)
        self._given, self._is_settled = layout.decimal, keeps_texts
        self._known, self._shown = Numbering(), set[str]()
        self._parts: list[tuple[Codes | None, Numbers | None]] = []

    def add_texts(self, texts: Sequence[str], positions: Any = slice(None)) -> None:
        """The cells are `texts[positions]`."""
        if self.decimal:
            numbers = plain_numbers(texts, self.decimal)
            others, codes = (
                np.flatnonzero(np.isnan(numbers)),
                np.full(len(texts), NO_TEXT, np.int32),
            )
            codes[others] = self._known.of([texts[at] for at in others.tolist()])
            self._add(codes[positions] if len(others) else None, numbers[positions])
        else:
            self._add(self._known.of(texts)[positions], None)
        if not self._is_settled and len(self._known) > MOST_CATEGORIES:
            self._settle()

    def add_arrow(self, column: Any) -> None:
        """From Arrow's chunks of floats, or of positions in a dictionary of texts."""
        if not hasattr(column.type, "value_type"):
            self._add(None, np.concatenate(list(map(_floats, column.chunks))))
            return
        chunks = column.unify_dictionaries().chunks
        positions = np.concatenate([np.from_dlpack(each.indices) for each in chunks])
        self.add_texts(chunks[0].dictionary.to_pylist(), positions)

    def _add(self, codes: Codes | None, numbers: Numbers | None) -> None:
        self._parts.append((codes, numbers))
        self.rows += len(codes if numbers is None else numbers)  # type: ignore[arg-type]

    def _settle(self) -> None:
        """Parse the texts so far, if they are mostly plain numbers and their mark is clear."""
        self._is_settled, texts = True, list(self._known)
        needed, ambiguous = decimal_evidence(map(str.strip, texts))
        marks = {self._given} if self._given else needed or ({"point"} if not ambiguous else set())
        if len(marks) == 1 and np.isnan(plain_numbers(texts, min(marks))).mean() < 0.1:
            codes = np.concatenate([np.asarray(codes) for codes, _ in self._parts])
            self.decimal, self._known, self._parts, self.rows = min(marks), Numbering(), [], 0
            self._shown = needed & marks
            self.add_texts(texts, codes)

    def finish(self) -> Column:
        parts, self._parts = self._parts, []
        codes = numbers = None
        if self._known:
            codes = np.concatenate(
                [np.full(len(y), NO_TEXT, np.int32) if x is None else x for x, y in parts]  # type: ignore[arg-type]
            )
        if self.decimal:
            numbers = np.concatenate([np.asarray(numbers) for _, numbers in parts])
        return Column(list(map(str.strip, self._known)), codes, numbers, marks_shown=self._shown)


def _floats(chunk: Any) -> Numbers:
    """With NaN for nulls. Arrow's own conversion would import pandas."""
    validity, data = chunk.buffers()
    numbers = np.frombuffer(data, np.float64, len(chunk))
    if not chunk.null_count:
        return numbers
    is_valid = np.unpackbits(np.frombuffer(validity, np.uint8), count=len(chunk), bitorder="little")
    return np.where(is_valid, numbers, np.nan)


def plain_numbers(texts: Sequence[str], decimal: str | None) -> Numbers:
    """The value of each text that is just digits, a decimal mark and an exponent; else NaN."""
    if decimal == "comma":
        texts = [text.replace(".", "?").replace(",", ".") for text in texts]
    if "_" not in "".join(texts):  # Python would take it for a thousands mark
        with suppress(ValueError):
            return np.fromiter(map(float, texts), np.float64, len(texts))
    return np.fromiter(map(_float, texts), np.float64, len(texts))


def _float(text: str) -> float:
    try:
        return np.nan if "_" in text else float(text)
    except ValueError:
        return np.nan
