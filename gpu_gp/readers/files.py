"""Opening a user's text file."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TextIO

from gpu_gp.errors import using_file

FileName = str | PathLike[str]


@contextmanager
def open_text(path: FileName) -> Iterator[TextIO]:
    """UTF-8 with any line ends, gzipped if its name says so."""
    opener = gzip.open if Path(path).suffix.lower() == ".gz" else open
    with (
        using_file(path, EOFError, zlib.error),
        opener(path, "rt", encoding="utf-8-sig") as file,
    ):
        yield file


def is_pla(path: FileName) -> bool:
    return str(path).lower().removesuffix(".gz").endswith(".pla")
