"""Values in a ZIP file: their structure as JSON, and each array as a `.npy` member."""

import io
import json
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.errors import InputError, reading
from gpu_gp.records import Record, check_format, header
from gpu_gp.storable import BY_KIND, BY_TAG, Storable

INDEX, CHECKSUMS = "index.json", "checksums"
FORMAT_VERSION = 1
PLAIN = {type(None), bool, int, float, str}


def archived(kind: str, parts: Mapping[str, Any], given: Iterable[object] = ()) -> bytes:
    """Within a part, an object of a `given` one's class is stored as a mere mention of it."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as members:
        writer = _Writer(members, {type(each) for each in given})
        index = header(kind, FORMAT_VERSION)
        index |= {name: writer.whole(part) for name, part in parts.items()}
        index[CHECKSUMS] = _checksums(members)
        members.writestr(INDEX, json.dumps(index, separators=(",", ":")))
    return file.getvalue()


def _checksums(members: zipfile.ZipFile) -> dict[str, int]:
    """ZIP's own checksums follow an array into any file, so the index keeps a copy of them."""
    return {each.filename: each.CRC for each in members.filelist if each.filename != INDEX}


class _Writer:
    def __init__(self, members: zipfile.ZipFile, given: set[type]) -> None:
        self._members, self._given = members, given

    def _encoded(self, value: Any) -> Any:
        if type(value) in self._given:
            return {"given": type(value).__name__.lower()}
        return self.whole(value)

    def whole(self, value: Any) -> Any:
        kind = type(value)
        if kind in PLAIN:
            return value
        if kind is list:
            return [each if type(each) in PLAIN else self._encoded(each) for each in value]
        if kind is dict:
            return {"dict": {key: self._encoded(each) for key, each in value.items()}}
        if kind in (tuple, frozenset):
            return {kind.__name__: self.whole(list(value))}
        if isinstance(value, np.generic):
            return {"scalar": value.item(), "dtype": value.dtype.name}
        if isinstance(value, np.ndarray):
            return {"array": self._member(value)}
        return self._object(value, next(BY_KIND[x] for x in kind.__mro__ if x in BY_KIND))

    def _object(self, value: Any, storable: Storable) -> Record:
        tag, kind, padded = storable
        if not (names := _field_names(kind)):
            return {"object": tag, "items": self.whole(list(value))}
        encoded = {
            name: self._unpadded(getattr(value, name), padded[name](value))
            if name in padded
            else self._encoded(getattr(value, name))
            for name in names
        }
        return {"object": tag, "fields": encoded}

    def _unpadded(self, rows: NDArray[Any], lengths: NDArray[Any]) -> Record:
        is_used = _used(lengths)
        cells = self._member(rows[:, : is_used.shape[1]][is_used])
        return {"rows": cells, "lengths": self._member(lengths), "width": rows.shape[1]}

    def _member(self, array: NDArray[Any]) -> str:
        name = f"{len(self._members.filelist)}.npy"
        with self._members.open(name, "w", force_zip64=True) as member:
            np.save(member, array, allow_pickle=False)
        return name


def _field_names(kind: type) -> list[str]:
    return [x.name for x in fields(kind)] if is_dataclass(kind) else getattr(kind, "_fields", [])


def _used(lengths: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(np.arange(lengths.max(initial=0), dtype=lengths.dtype) < lengths[:, None])


class Archive:
    """Checked whole when it is opened. A part is decoded when it is asked for."""

    def __init__(self, kind: str, content: bytes, source: object) -> None:
        self._kind, self.source = kind, source
        with reading(source, kind):
            self._members = zipfile.ZipFile(io.BytesIO(content))
            if damaged := self._members.testzip():
                raise zipfile.BadZipFile(f"{damaged} is damaged")
            self._index = json.loads(self._members.read(INDEX))
            check_format(self._index, kind, FORMAT_VERSION)
            if self.has_checksums and self._index[CHECKSUMS] != _checksums(self._members):
                raise InputError("its arrays are not the ones that were saved in it")

    @property
    def has_checksums(self) -> bool:
        """Whether the arrays are known to be the saved ones. Older files cannot tell."""
        return CHECKSUMS in self._index

    def part(self, name: str, *given: object) -> Any:
        with reading(self.source, self._kind):
            return self._decoded(self._index[name], {type(x).__name__.lower(): x for x in given})

    def _decoded(self, value: Any, given: Record) -> Any:
        match value:
            case list():
                return [x if type(x) in PLAIN else self._decoded(x, given) for x in value]
            case {"dict": entries}:
                return {key: self._decoded(each, given) for key, each in entries.items()}
            case {"tuple": items}:
                return tuple(self._decoded(items, given))
            case {"frozenset": items}:
                return frozenset(items)
            case {"scalar": number, "dtype": dtype}:
                return np.dtype(dtype).type(number)
            case {"array": member}:
                return self._array(member)
            case {"rows": cells, "lengths": lengths, "width": width}:
                cells, is_used = self._array(cells), _used(self._array(lengths))
                rows = np.zeros((len(is_used), width), cells.dtype)
                rows[:, : is_used.shape[1]][is_used] = cells
                return rows
            case {"given": name}:
                return given[name]
            case {"object": tag, "items": items}:
                return BY_TAG[tag].kind(self._decoded(items, given))
            case {"object": tag, "fields": entries}:
                return BY_TAG[tag].kind(**self._decoded({"dict": entries}, given))
            case dict():
                raise InputError("it holds a value that needs a newer gpu-gp")
        return value

    def _array(self, member: str) -> Any:
        return np.load(io.BytesIO(self._members.read(member)), allow_pickle=False)
