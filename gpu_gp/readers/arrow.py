"""Parsing a text file's blocks with Arrow, ahead of their use and on several threads."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import Any

import numpy as np

from gpu_gp.readers.builder import ColumnBuilder

MOST_THREADS = 8
BYTES_PER_COLUMN = 2**13  # in a block, or the Python calls for each column would dominate


def parsed_blocks(
    blocks: Iterator[bytes], delimiter: str, builders: Sequence[ColumnBuilder], marks: list[str]
) -> Iterator[tuple[bytes, Any]]:
    """Each block, with Arrow's table of it if each of its lines is one plain row, or else None."""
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
    """Columns whose decimal mark is known become floats, and the others dictionaries of texts."""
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
    """Aligned columns, without the spaces that pad them."""
    text = np.frombuffer(block, np.uint8)
    is_extra = (text == ord(" ")) & (np.append(np.uint8(0), text[:-1]) <= ord(" "))
    return text[~is_extra].tobytes().replace(b" \n", b"\n") if is_extra.any() else block
