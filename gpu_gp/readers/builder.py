"""Collecting a file's column, a batch of rows at a time."""

from collections.abc import Sequence
from contextlib import suppress
from mmap import ACCESS_COPY, mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.problems.rows import Numbers
from gpu_gp.readers.numerals import USUAL_MARKS, decimal_evidence
from gpu_gp.readers.settings import Layout
from gpu_gp.readers.table import MOST_CATEGORIES, NO_TEXT, Column, Numbering


class ColumnBuilder:
    """Keeps distinct texts until they are too many for categories; numbers then lose theirs."""

    def __init__(self, layout: Layout, keeps_texts: bool, expected_rows: int) -> None:
        self.decimal: str | None = None  # set once numbers are parsed as they arrive
        self._layout, self._is_settled = layout, keeps_texts
        self._known, self._shown = Numbering(), set[str]()
        self._codes, self._numbers = (_Growing(x, expected_rows) for x in (np.int32, float))

    def add_texts(self, texts: Sequence[str], positions: Any = None) -> None:
        """The cells are the texts at these positions, or each text once."""
        if not self.decimal:
            self._codes.extend(_taken(self._known.of(texts), positions))
            if not self._is_settled and len(self._known) > MOST_CATEGORIES:
                self._settle()
            return
        numbers, marks = plain_numbers(texts, self.decimal), set(empty_marks(self._layout))
        if words := [
            at for at in np.isnan(numbers).nonzero()[0].tolist() if texts[at] not in marks
        ]:
            codes = np.full(len(texts), NO_TEXT, np.int32)
            codes[words] = self._known.of([texts[at] for at in words])
            self._pad_codes()
            self._codes.extend(_taken(codes, positions))
        self._numbers.extend(_taken(numbers, positions))

    def add_arrow(self, column: Any) -> None:
        """From Arrow's floats, or its positions in a dictionary of texts."""
        for chunk in column.chunks:
            if hasattr(chunk, "dictionary"):
                self.add_texts(chunk.dictionary.to_pylist(), np.from_dlpack(chunk.indices))
            else:
                self._numbers.extend(_floats(chunk))

    def _pad_codes(self) -> None:
        self._codes.extend(np.full(len(self._numbers.used) - len(self._codes.used), NO_TEXT))

    def _settle(self) -> None:
        """Parse the texts so far, if they are mostly plain numbers and their mark is clear."""
        self._is_settled, texts = True, list(self._known)
        needed, ambiguous = decimal_evidence(map(str.strip, texts))
        marks = {self._layout.decimal} if self._layout.decimal else needed
        marks = marks or (set() if ambiguous else {"point"})
        if len(marks) == 1 and np.isnan(plain_numbers(texts, min(marks))).mean() < 0.1:
            codes, self._codes.used = self._codes.used.copy(), self._codes.used[:0]
            self.decimal, self._known, self._shown = min(marks), Numbering(), needed & marks
            self.add_texts(texts, codes)

    def finish(self) -> Column:
        if self.decimal and self._known:
            self._pad_codes()
        codes = self._codes.used if self._known else None
        numbers = self._numbers.used if self.decimal else None
        texts = [text.rstrip("\0").strip() for text in self._known]  # fixed widths may pad with NUL
        return Column(texts, codes, numbers, marks_shown=self._shown)


class _Growing:
    """An array with room to spare, which takes no memory until it is written."""

    def __init__(self, dtype: type, expected: int) -> None:
        self.used: NDArray[Any] = np.empty(0, dtype)
        self._room, self._expected = self.used, expected

    def extend(self, values: Any) -> None:
        start, end = len(self.used), len(self.used) + len(values)
        if end > len(self._room):
            size, dtype = max(self._expected, 2 * end), self.used.dtype
            # NumPy would ask for huge pages, which virtual machines are slow to hand out.
            memory = mmap(-1, size * dtype.itemsize, access=ACCESS_COPY) if size > 2**17 else None
            self._room = np.empty(size, dtype) if memory is None else np.frombuffer(memory, dtype)
            self._room[:start] = self.used
        self._room[start:end] = values
        self.used = self._room[:end]


def _taken(values: Any, positions: Any) -> Any:
    return values if positions is None else values.take(positions)


def empty_marks(layout: Layout) -> list[str]:
    """The commonest spellings of an empty cell among numbers."""
    return [*USUAL_MARKS, *map(str.upper, USUAL_MARKS), "NaN", "None", *(layout.missing or ())]


def _floats(chunk: Any) -> Numbers:
    """With NaN for nulls. Arrow's own conversion would import pandas."""
    validity, data = chunk.buffers()
    numbers = np.frombuffer(data, np.float64, len(chunk))
    if not chunk.null_count:
        return numbers
    is_valid = np.unpackbits(np.frombuffer(validity, np.uint8), count=len(chunk), bitorder="little")
    return np.where(is_valid.view(np.bool_), numbers, np.nan)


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
