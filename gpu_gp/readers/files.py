"""Opening a user's text file."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TextIO

from gpu_gp.errors import InputError, using_file

FileName = str | PathLike[str]
MOST_IN_A_LINE, MOST_IN_A_TEXT = 2**24, 2**28  # characters


@contextmanager
def _opened(path: FileName) -> Iterator[TextIO]:
    """UTF-8 with any line ends, gzipped if its name says so."""
    opener = gzip.open if Path(path).suffix.lower() == ".gz" else open
    with (
        using_file(path, EOFError, zlib.error),
        opener(path, "rt", encoding="utf-8-sig") as file,
    ):
        yield file


def read_text(path: FileName) -> str:
    with _opened(path) as file:
        text = file.read(MOST_IN_A_TEXT + 1)
    if len(text) > MOST_IN_A_TEXT:
        raise InputError(f"{path}: such a file can have at most {MOST_IN_A_TEXT:,} characters")
    return text


def text_lines(path: FileName) -> Iterator[str]:
    with _opened(path) as file:
        while text := file.readline(MOST_IN_A_LINE):
            if len(text) == MOST_IN_A_LINE:
                raise InputError(f"{path}: a line must be under {MOST_IN_A_LINE:,} characters")
            yield text


def is_pla(path: FileName) -> bool:
    return str(path).lower().removesuffix(".gz").endswith(".pla")
