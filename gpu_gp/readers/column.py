"""One column of a table. Kept as distinct texts or, where those are many, as numbers."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.names import category_key
from gpu_gp.problems.rows import Numbers
from gpu_gp.programs.infix import number_text
from gpu_gp.readers.numerals import evidence, to_numbers

NO_VALUE = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null")
NO_NUMBER = (*NO_VALUE, "-", "--", ".", "none")  # these four can also be categories
MANY_TEXTS = 2000
PLAIN = -1  # as a code: the cell is a number, and its text was not kept


@dataclass(frozen=True)
class Column:
    texts: list[str]  # trimmed
    codes: NDArray[np.int32] | None  # (rows,): positions in `texts`; None if all are PLAIN
    plain: Numbers | None = None  # (rows,); None if none is PLAIN
    decimal: str | None = None
    is_typed: bool = False  # its texts were strings in memory, so "1" is a label and no number

    def __len__(self) -> int:
        return len(self.numbers if self.codes is None else self.codes)

    def by_text(self, values: NDArray[Any], if_plain: Any) -> NDArray[Any]:
        """(rows,), from a value for each text."""
        if self.codes is None or (values == if_plain).all():
            return np.full(len(self), if_plain, values.dtype)
        return np.append(values, values.dtype.type(if_plain))[self.codes]

    def text(self, row: int) -> str:
        if self.codes is None or self.codes[row] == PLAIN:
            return number_text(float(self.numbers[row]))
        return self.texts[int(self.codes[row])]

    @cached_property
    def text_numbers(self) -> Numbers:
        """For each text. True and false are 1 and 0."""
        numbers = to_numbers(self.texts, self.decimal)
        for at in np.flatnonzero(np.isnan(numbers)).tolist():
            numbers[at] = {"true": 1, "false": 0}.get(self.texts[at].lower(), np.nan)
        return numbers

    @property
    def numbers(self) -> Numbers:
        """(rows,): NaN where a cell is no number."""
        if self.plain is None:
            return self.by_text(self.text_numbers, np.nan)
        if self.codes is None:
            return self.plain
        return self._merged

    @cached_property
    def _merged(self) -> Numbers:
        assert self.plain is not None and self.codes is not None
        coded = np.flatnonzero(self.codes != PLAIN)
        self.plain[coded] = self.text_numbers[self.codes[coded]]
        return self.plain

    @property
    def is_empty(self) -> NDArray[np.bool_]:
        return self._is_among(NO_VALUE)

    @cached_property
    def is_word(self) -> NDArray[np.bool_]:
        """(rows,): where a cell is neither a number nor stands for the lack of one."""
        is_no_number = self.by_text(np.isnan(self.text_numbers), False)
        return np.asarray(is_no_number & ~self._is_among(NO_NUMBER))

    def categories(self) -> tuple[list[str], Numbers]:
        """The distinct cells in order, and each row's position among them; NaN if it is empty."""
        texts = self.texts
        codes = np.full(len(self), PLAIN) if self.codes is None else self.codes.copy()
        if (is_plain := codes == PLAIN).any():
            distinct, ranks = np.unique(self.numbers[is_plain], return_inverse=True)
            codes[is_plain] = len(texts) + ranks
            texts = texts + [number_text(number) for number in distinct.tolist()]
        spellings: dict[str, str] = {}  # of each key, the commonest
        uses = np.bincount(codes, minlength=len(texts)).tolist()
        for _, text in sorted(zip(uses, texts, strict=True)):
            if text.lower() not in NO_VALUE:
                spellings[category_key(text)] = text
        ordered = sorted(spellings.values())
        place_of = {category_key(text): at for at, text in enumerate(ordered)}
        places = [place_of.get(category_key(text), np.nan) for text in texts]
        return ordered, np.array(places, np.float64)[codes]

    def _is_among(self, words: tuple[str, ...]) -> NDArray[np.bool_]:
        found = np.isnan(self.text_numbers)
        found[found] = [self.texts[at].lower() in words for at in found.nonzero()[0].tolist()]
        return self.by_text(found, False)


class Codes(defaultdict[str, int]):
    """Numbers each cell as it is first met."""

    def __init__(self) -> None:
        super().__init__(count().__next__)

    def of(self, cells: list[str]) -> NDArray[np.int32]:
        return np.fromiter(map(self.__getitem__, cells), np.int32, len(cells))

    def texts(self) -> list[str]:
        return list(map(str.strip, self))


class ColumnBuilder:
    """Takes a file's cells a block of rows at a time."""

    def __init__(self, decimal: str | None) -> None:
        self._decimal, self._known = decimal, Codes()
        self._codes: list[NDArray[np.int32]] = []
        self._plain: list[Numbers] = []

    def add(self, cells: list[str]) -> None:
        if len(self._known) <= MANY_TEXTS:
            self._codes.append(self._known.of(cells))
            return
        if not self._plain:
            self._plain.append(np.full(sum(map(len, self._codes)), np.nan))
            if not self._decimal and len(needed := evidence(self._known.texts())[0]) == 1:
                self._decimal = needed.pop()
        numbers, codes = to_numbers(cells, self._decimal), np.full(len(cells), PLAIN, np.int32)
        others = np.flatnonzero(np.isnan(numbers))
        codes[others] = self._known.of([cells[at] for at in others.tolist()])
        self._codes.append(codes)
        self._plain.append(numbers)

    def finish(self) -> Column:
        codes = np.concatenate(self._codes)
        plain = np.concatenate(self._plain) if self._plain else None
        self._codes, self._plain = [], []
        return Column(self._known.texts(), codes, plain, self._decimal)
