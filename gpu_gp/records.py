"""What our file formats share: a header, checked fields, and writing a file whole."""

import math
import os
from pathlib import Path
from typing import Any

from gpu_gp.errors import InputError, using_file
from gpu_gp.version import __version__

Record = dict[str, Any]


def header(kind: str, version: int) -> Record:
    """Return the keys that name a file's format, its version and the release that wrote it."""
    return {"format": f"gpu-gp {kind}", "format_version": version, "written_by": __version__}


def check_format(record: Any, kind: str, version: int) -> None:
    """Refuse a record that is not of this kind, or is newer than this version."""
    if not isinstance(record, dict) or record.get("format") != header(kind, version)["format"]:
        raise InputError(f"not a gpu-gp {kind}")
    if (found := field_of(record, "format_version", int)) not in range(1, version + 1):
        raise InputError(f"it has format version {found}, which needs a newer gpu-gp")


def field_of(record: Record, key: str, kind: Any) -> Any:
    """Return a record's field, which must be there and of this type."""
    if key not in record or not isinstance(record[key], kind):
        raise InputError(f"{key!r} is missing or of the wrong type")
    return record[key]


def list_of(record: Record, key: str, kind: Any, least: int = 1) -> list[Any]:
    """Return a field that must be a list of at least `least` items of this type."""
    items: list[Any] = field_of(record, key, list)
    if len(items) < least or not all(isinstance(item, kind) for item in items):
        raise InputError(f"{key!r} is empty or holds the wrong type")
    return items


def number_of(record: Record, key: str) -> float:
    """Return a field that must be a finite number."""
    if not math.isfinite(number := field_of(record, key, int | float)):
        raise InputError(f"a {key!r} is not finite")
    return float(number)


def finite(value: Any) -> Any:
    """Return the value with None for each number that JSON cannot hold."""
    if isinstance(value, dict):
        return {key: finite(each) for key, each in value.items()}
    if isinstance(value, list):
        return [finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_whole(path: Path, content: str | bytes) -> None:
    """Write a file atomically: a reader finds the old or the new one, even after a power cut."""
    partial = path.with_name(f".{path.name}.partial")
    with using_file(path):
        try:
            with partial.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
