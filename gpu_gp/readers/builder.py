"""Collect a text file's columns a block at a time, parsed by Arrow on several threads."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from mmap import ACCESS_COPY, mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.problems.features import Numbers
from gpu_gp.readers.numerals import USUAL_MARKS, decimal_evidence, plain_numbers
from gpu_gp.readers.settings import Layout
from gpu_gp.readers.table import MOST_CATEGORIES, NO_TEXT, Column, Numbering

MOST_THREADS = 8
BYTES_PER_COLUMN = 2**13  # in a block, or the Python calls for each column would dominate


class ColumnBuilder:
    """Collects one column, as texts until they are too many for categories, then as numbers."""

    def __init__(self, layout: Layout, keeps_texts: bool, expected_rows: int) -> None:
        self.decimal: str | None = None  # set once numbers are parsed as they arrive
        self._layout, self._is_settled = layout, keeps_texts
        self._known, self._shown = Numbering(), set[str]()
        self._codes, self._numbers = (_Growing(x, expected_rows) for x in (np.int32, float))

    def add_texts(self, texts: Sequence[str], positions: Any = None) -> None:
        """Add the cells that are the texts at these positions, or by default each text once."""
        if not self.decimal:
            self._codes.extend(_taken(self._known.of(texts), positions))
            if not self._is_settled and len(self._known) > MOST_CATEGORIES:
                self._settle()
            return
        numbers, marks = plain_numbers(texts, self.decimal), set(empty_marks(self._layout))
        unparsed = np.flatnonzero(np.isnan(numbers)).tolist()
        if words := [at for at in unparsed if texts[at] not in marks]:
            codes = np.full(len(texts), NO_TEXT, np.int32)
            codes[words] = self._known.of([texts[at] for at in words])
            self._pad_codes()
            self._codes.extend(_taken(codes, positions))
        self._numbers.extend(_taken(numbers, positions))

    def add_arrow(self, column: Any) -> None:
        """Add a column of Arrow's: floats, or positions in a dictionary of texts."""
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
    """An array with spare capacity, which takes no memory until it is written."""

    def __init__(self, dtype: type, expected: int) -> None:
        self.used: NDArray[Any] = np.empty(0, dtype)
        self._buffer, self._expected = self.used, expected

    def extend(self, values: Any) -> None:
        start, end = len(self.used), len(self.used) + len(values)
        if end > len(self._buffer):
            size, dtype = max(self._expected, 2 * end), self.used.dtype
            # NumPy would ask for huge pages, which virtual machines are slow to hand out.
            memory = mmap(-1, size * dtype.itemsize, access=ACCESS_COPY) if size > 2**17 else None
            self._buffer = np.empty(size, dtype) if memory is None else np.frombuffer(memory, dtype)
            self._buffer[:start] = self.used
        self._buffer[start:end] = values
        self.used = self._buffer[:end]


def _taken(values: Any, positions: Any) -> Any:
    return values if positions is None else values.take(positions)


def empty_marks(layout: Layout) -> list[str]:
    """Return the commonest spellings of an empty cell among numbers."""
    return [*USUAL_MARKS, *map(str.upper, USUAL_MARKS), "NaN", "None", *(layout.missing or ())]


def _floats(chunk: Any) -> Numbers:
    """Convert Arrow's floats, with NaN for nulls. Its own conversion would import pandas."""
    validity, data = chunk.buffers()
    numbers = np.frombuffer(data, np.float64, len(chunk))
    if not chunk.null_count:
        return numbers
    is_valid = np.unpackbits(np.frombuffer(validity, np.uint8), count=len(chunk), bitorder="little")
    return np.where(is_valid.view(np.bool_), numbers, np.nan)


def parsed_blocks(
    blocks: Iterator[bytes], delimiter: str, builders: Sequence[ColumnBuilder], marks: list[str]
) -> Iterator[tuple[bytes, Any]]:
    """Yield each block with Arrow's table of it, or None unless each line is one plain row."""
    blocks = _joined(blocks, min(2**26, BYTES_PER_COLUMN * len(builders)))
    if (first := next(blocks, None)) is None:
        return
    import pyarrow

    threads, ahead = min(MOST_THREADS, pyarrow.cpu_count()), deque[tuple[bytes, Future[Any]]]()
    with ThreadPoolExecutor(threads) as pool:
        for count, block in enumerate(chain([first], blocks)):
            decimals = [builder.decimal for builder in builders]
            ahead.append((block, pool.submit(_parsed, block, delimiter, decimals, marks)))
            if len(ahead) > min(count, threads):  # the first shows which columns are floats
                yield ahead[0][0], ahead.popleft()[1].result()
        for block, parsing in ahead:
            yield block, parsing.result()


def _joined(blocks: Iterator[bytes], size: int) -> Iterator[bytes]:
    for block in blocks:
        parts = [block]
        while sum(map(len, parts)) < size and (block := next(blocks, b"")):
            parts.append(block)
        yield b"".join(parts)


def _parsed(block: bytes, delimiter: str, decimals: list[str | None], marks: list[str]) -> Any:
    """Parse a block: columns with a known decimal mark as floats, and the others as texts."""
    import pyarrow as pa
    from pyarrow import csv

    may_have_notes = not decimals[0] and any(mark in block for mark in b"#%/_=~*`")
    if may_have_notes and re.search(rb"[\r\n] *(#|% |// |[-=~_*`]{3})", b"\n" + block):
        return None  # in a first column of floats, Arrow itself refuses comments and rules
    if (has_quotes := b'"' in block) and (block.count(b'"') % 2 or b' "' in block):
        return None
    decimal, texts = next(filter(None, decimals), "point"), pa.dictionary(pa.int32(), pa.string())
    types = {str(at): pa.float64() if x == decimal else texts for at, x in enumerate(decimals)}
    try:
        table = csv.read_csv(
            pa.py_buffer(_single_spaced(block) if delimiter == " " else block),
            csv.ReadOptions(column_names=list(types), block_size=len(block) + 1, use_threads=False),
            csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types=types,
                null_values=marks,
                decimal_point="," if decimal == "comma" else ".",
            ),
        )
    except pa.ArrowInvalid:
        return None
    has_broken_cells = has_quotes and len(table) != block.count(b"\n") + (block[-1:] != b"\n")
    return None if has_broken_cells else table


def _single_spaced(block: bytes) -> bytes:
    """Remove the spaces that pad aligned columns."""
    text = np.frombuffer(block, np.uint8)
    is_extra = (text == ord(" ")) & (np.append(np.uint8(0), text[:-1]) <= ord(" "))
    return text[~is_extra].tobytes().replace(b" \n", b"\n") if is_extra.any() else block
