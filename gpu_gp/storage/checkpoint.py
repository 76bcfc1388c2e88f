"""`checkpoint.npz` and `sample.npz`: a ZIP file of one JSON record and the arrays that it names."""

import io
import json
import zipfile
from typing import Any

import numpy as np

from gpu_gp.engine.history import History
from gpu_gp.engine.loop import Progress, RunState, Search, restored_generation, stored_generation
from gpu_gp.engine.stored import Stored, token_names, token_table
from gpu_gp.errors import InputError, reading
from gpu_gp.models.model_file import read_vocabulary
from gpu_gp.programs.vocabulary import Vocabulary, vocabulary_record
from gpu_gp.records import Record, check_format, header

INDEX, FORMAT_VERSION = "index.json", 2
KIND = "checkpoint"


def archived(kind: str, record: Record) -> bytes:
    """Return the bytes of a file that holds this record."""

    def encoded(value: Any) -> Any:
        if not isinstance(value, np.ndarray):
            return value.item()
        with members.open(name := f"{len(members.filelist)}.npy", "w", force_zip64=True) as member:
            np.save(member, value, allow_pickle=False)
        # ZIP's own checksum would follow the array into any other file.
        return {"$array": name, "crc": members.getinfo(name).CRC}

    with zipfile.ZipFile(file := io.BytesIO(), "w") as members:
        index = header(kind, FORMAT_VERSION) | record
        members.writestr(INDEX, json.dumps(index, separators=(",", ":"), default=encoded))
    return file.getvalue()


def read_archive(kind: str, content: bytes, source: object) -> Record:
    """Return the record that such a file holds, in today's form."""

    def array(name: str) -> Any:
        return np.load(io.BytesIO(members.read(name)), allow_pickle=False)

    def decoded(value: Record) -> Any:
        if "$array" in value and value["crc"] != members.getinfo(value["$array"]).CRC:
            raise InputError("its arrays are not the ones that were saved in it")
        return array(value["$array"]) if "$array" in value else value

    with reading(source, kind), zipfile.ZipFile(io.BytesIO(content)) as members:
        index: Record = json.loads(members.read(INDEX))
        check_format(index, kind, FORMAT_VERSION)
        if index["format_version"] == FORMAT_VERSION:
            return dict(json.loads(members.read(INDEX), object_hook=decoded))
        from gpu_gp.storage.migrations import from_version_1

        return from_version_1(kind, index, array)


def checkpoint_of(
    identity: str,
    seconds: float,
    evaluator_seconds: float,
    vocabulary: Vocabulary,
    history: History,
    search: Search[Any, Any],
    state: RunState[Any] | None,
) -> bytes:
    """Return all that a run needs to go on, besides its problem and its settings."""
    record = {"identity": identity, "seconds": seconds, "vocabulary": vocabulary_record(vocabulary)}
    record |= {"tokens": token_names(vocabulary), "history": history.stored(), "state": None}
    record["evaluator_seconds"] = evaluator_seconds
    if state:
        record["state"] = {
            "generation": state.progress.generation,
            "evaluations": state.progress.evaluations,
            "seconds": state.progress.seconds,
            "improved_at": state.improved_at,
            "scored_at": state.scored_at,
            "latest": stored_generation(search, state.latest),
        }
    return archived(KIND, record)


class Checkpoint:
    """A read checkpoint. Any fault in it is an `InputError` that names its `source`."""

    def __init__(self, content: bytes, source: object = KIND) -> None:
        self.content, self._source = content, source
        self._record = record = read_archive(KIND, content, source)
        with reading(source, KIND):
            self.identity, self.seconds = str(record["identity"]), float(record["seconds"])
            self.evaluator_seconds = float(record["evaluator_seconds"])

    def vocabulary(self) -> Vocabulary:
        with reading(self._source, KIND):
            names = self._record["vocabulary"]
            return read_vocabulary(names, is_numeric="encodings" in names)

    def history(self) -> History:
        with reading(self._source, KIND):
            return History.restored(self._stored("history", self.vocabulary()))

    def state(self, search: Search[Any, Any], vocabulary: Vocabulary) -> RunState[Any] | None:
        """Return the latest generation that no time limit cut short, if there is one."""
        with reading(self._source, KIND):
            if self._record["state"] is None:
                return None
            stored = self._stored("state", vocabulary)
            latest = restored_generation(search, stored.part("latest"))
            counts = stored["generation"], stored["evaluations"], stored["seconds"]
            best = latest.best
            progress = Progress(*counts, latest.loss, best.size, best, latest.statistics)
            return RunState(latest, progress, stored["improved_at"], stored["scored_at"])

    def _stored(self, key: str, vocabulary: Vocabulary) -> Stored:
        table = token_table(self._record["tokens"], vocabulary)
        return Stored(self._record[key], vocabulary, table)
