"""The files of the folder that `--out` keeps."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

from gpu_gp.engine.history import COLUMNS, History
from gpu_gp.errors import InputError, reading, using_file
from gpu_gp.models.model_file import MODEL_FILE
from gpu_gp.records import Record, check_format, header, write_whole
from gpu_gp.storage.checkpoint import Checkpoint

RUN_FILE, RESULT_FILE, CONFIG_FILE = "run.json", "result.json", "config.toml"
CHECKPOINT_FILE, SAMPLE_FILE, HISTORY_FILE = "checkpoint.npz", "sample.npz", "history.csv"
FORMAT_VERSION = 1  # of the two JSON files
LOCK_PATIENCE = 1.0  # seconds: a process that was just killed may still hold its lock
_HISTORY_ROW = "%d,%d,%.4f,%s,%d" + ",%.10g" * (len(COLUMNS) - 5) + "\n"


@dataclass(frozen=True)
class RunFolder:
    """Reads and writes the files of one run folder. Any failure is an `InputError`."""

    path: Path

    def of_seed(self, seed: int) -> "RunFolder":
        return RunFolder(self.path / f"seed-{seed}")

    def has(self, name: str) -> bool:
        with using_file(self.path):
            return (self.path / name).exists()

    def create(self) -> None:
        with using_file(self.path):
            self.path.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder's lock, which the system releases however the process ends."""
        from filelock import FileLock

        lock = FileLock(self.path / ".lock", timeout=LOCK_PATIENCE)
        with using_file(self.path):
            try:
                lock.acquire()
            except TimeoutError:
                raise InputError(f"{self.path} is in use by another run") from None
        try:
            yield
        finally:
            lock.release()

    def check_free(self) -> None:
        """Refuse a folder that holds a run, or any file that a run would write."""
        if self.has(RUN_FILE):
            raise InputError(f"{self.path} already holds a run; resume it, or choose another out")
        names = MODEL_FILE, CONFIG_FILE, HISTORY_FILE, RESULT_FILE, CHECKPOINT_FILE, SAMPLE_FILE
        for pattern in *names, "seed-*":
            for taken in self.path.glob(pattern):
                raise InputError(f"{self.path} already holds {taken.name}; choose another out")

    def read(self, name: str) -> bytes:
        with using_file(self.path / name):
            return (self.path / name).read_bytes()

    def write(self, name: str, content: str | bytes) -> None:
        write_whole(self.path / name, content)

    def read_record(self, name: str) -> Record:
        content, kind = self.read(name), Path(name).stem
        with reading(self.path / name, kind):
            record = json.loads(content)
            check_format(record, kind, FORMAT_VERSION)
        return dict(record)

    def write_record(self, name: str, record: Record) -> None:
        whole = header(Path(name).stem, FORMAT_VERSION) | record
        self.write(name, json.dumps(whole, indent=1) + "\n")

    def write_config(self, settings: dict[str, Any]) -> None:
        chosen = {name: value for name, value in settings.items() if value is not None}
        self.write(CONFIG_FILE, tomli_w.dumps(chosen))

    def write_history(self, history: History) -> None:
        table = history.table()
        columns = table.T.tolist()
        texts = {loss: repr(loss).removesuffix(".0") for loss in set(columns[3])}
        columns[3] = map(texts.get, columns[3])
        rows = map(_HISTORY_ROW.__mod__, zip(*columns, strict=True))
        self.write(HISTORY_FILE, ",".join(COLUMNS) + "\n" + "".join(rows))

    def checkpoint(self) -> Checkpoint | None:
        if not self.has(CHECKPOINT_FILE):
            return None
        return Checkpoint(self.read(CHECKPOINT_FILE), self.path / CHECKPOINT_FILE)

    def result(self, history: History) -> Record | None:
        """Return the stored result, unless the run has gone on since."""
        record = self.read_record(RESULT_FILE) if self.has(RESULT_FILE) else {}
        return record if record.get("generations") == history[-1].generation else None
