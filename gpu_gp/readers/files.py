"""Open a user's text file, whatever its encoding and line endings."""

import codecs
import gzip
import logging
import zlib
from collections.abc import Iterator
from io import StringIO
from os import PathLike
from pathlib import Path
from typing import Any

from gpu_gp.errors import InputError, using_file

FileName = str | PathLike[str]
MOST_LINE_BYTES, MOST_TEXT_BYTES = 2**24, 2**28
FIRST_BLOCK, LARGEST_BLOCK = 2**18, 2**19  # bytes
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]  # with more, short files are misjudged
CIRCUIT_FORMATS = {".pla": "pla", ".truth": "truth", ".blif": "blif", ".v": "verilog"}
CIRCUIT_FORMATS |= {".sv": "verilog", ".aag": "aiger", ".aig": "aiger", ".aiger": "aiger"}
log = logging.getLogger(__name__)


def _opened(path: FileName) -> Any:
    """Open a file, which is gzipped if its name says so."""
    return (gzip.open if Path(path).suffix.lower() == ".gz" else open)(path, "rb")


def _utf8(path: FileName, encoding: str | None) -> Iterator[bytes]:
    """Yield the file as UTF-8, in growing pieces."""
    decoder, size = encoding and codecs.getincrementaldecoder(encoding)(), FIRST_BLOCK
    with using_file(path, EOFError, zlib.error), _opened(path) as file:
        while piece := file.read(size):
            if decoder or not piece.isascii():
                decoder = decoder or codecs.getincrementaldecoder(_encoding(path, piece))()
                piece = decoder.decode(piece, final=len(piece) < size).encode()
            yield piece
            size = min(2 * size, LARGEST_BLOCK)


def _encoding(path: FileName, piece: bytes) -> str:
    import chardet

    found = chardet.detect(piece.lstrip(bytes(range(1, 128))), include_encodings=ENCODINGS)
    if found["encoding"] is None:
        raise InputError(f"{path}: it is not text in an encoding that is known; save it as UTF-8")
    if not found["encoding"].lower().startswith("utf"):
        log.info("%s is read as %s.", path, found["encoding"])
    return found["encoding"]


def blocks(path: FileName, encoding: str | None = None) -> Iterator[bytes]:
    """Yield the file as UTF-8, in blocks of whole lines."""
    rest = b""
    for piece in _utf8(path, encoding):
        if end := piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1:
            yield rest + memoryview(piece)[:end]
        rest = piece[end:] if end else rest + piece
        if len(rest) >= MOST_LINE_BYTES:
            raise InputError(f"{path}: a line must be under {MOST_LINE_BYTES:,} bytes")
    if rest:
        yield rest


def lines_of(block: bytes) -> Iterator[str]:
    """Yield each line of a block, ending in a line feed whatever the file had."""
    return StringIO(block.decode(), newline=None)


def text_lines(path: FileName) -> Iterator[str]:
    for block in blocks(path):
        yield from lines_of(block)


def read_text(path: FileName) -> str:
    whole = bytearray()
    for piece in _utf8(path, None):
        whole += piece
        _check_length(path, len(whole))
    return StringIO(whole.decode(), newline=None).read()


def read_bytes(path: FileName) -> bytes:
    with using_file(path, EOFError, zlib.error), _opened(path) as file:
        content: bytes = file.read(MOST_TEXT_BYTES + 1)
    _check_length(path, len(content))
    return content


def _check_length(path: FileName, length: int) -> None:
    if length > MOST_TEXT_BYTES:
        raise InputError(f"{path}: such a file can have at most {MOST_TEXT_BYTES:,} bytes")


def circuit_format(path: FileName) -> str | None:
    """Return the format of a file that describes a circuit, by its name."""
    return CIRCUIT_FORMATS.get(Path(str(path).lower().removesuffix(".gz")).suffix)
