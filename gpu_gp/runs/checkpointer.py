"""Keep a plan's runs in their folders, and find out how far they had got."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any

from gpu_gp.errors import InputError, reading
from gpu_gp.models.model_file import MODEL_FILE, load
from gpu_gp.readers.files import FileName
from gpu_gp.records import Record
from gpu_gp.runs.manifest import manifest_of, manifest_of_seed, origins, plan_again, read_manifest
from gpu_gp.runs.plan import Plan, make_plan
from gpu_gp.runs.result import Result
from gpu_gp.storage.checkpoint import Checkpoint
from gpu_gp.storage.run_folder import CHECKPOINT_FILE, RESULT_FILE, RUN_FILE, SAMPLE_FILE, RunFolder

SHORTEST_INTERVAL, LONGEST_INTERVAL = 0.5, 30.0  # seconds between checkpoints
INTERVAL_IN_SAVES = 150  # times as long as the last one took
log = logging.getLogger(__name__)


class NotSaved(InputError):
    """A run ended but its folder could not be written. The result is not lost."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message)
        self.result = result


class Checkpointer:
    """Keeps nothing, for runs with no folder, and defines what `FolderCheckpointer` does."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.finished: dict[int, Result] = {}  # by seed, before this call

    def saved(self, seed: int) -> Checkpoint | None:
        """Return a seed's latest checkpoint, if it has one."""
        return None

    def is_due(self) -> bool:
        """Say whether it is time for another checkpoint."""
        return False

    def save(self, seed: int, checkpoint: Callable[[], bytes]) -> None:
        """Write the checkpoint that this function makes."""
        pass

    def keep(self, result: Result, sample: bytes | None) -> None:
        """Write the files of a run that has ended."""
        pass


class FolderCheckpointer(Checkpointer):
    """Keeps a run in its folder, or each of many runs in a subfolder for its seed."""

    def __init__(self, folder: RunFolder, plan: Plan, manifest: Record) -> None:
        super().__init__(plan)
        self._root, self._manifest = folder, manifest
        self._described: set[int] = set()
        self._failures: dict[int, str] = {}  # by seed: why its latest checkpoint is not on disk
        self._due = perf_counter() + SHORTEST_INTERVAL

    def describe(self) -> None:
        """Write the manifest and the settings, after which the folder can be resumed."""
        self._root.write_record(RUN_FILE, self._manifest)
        if self.plan.runs is None:
            self._root.write_config({"seed": self.plan.first_seed} | self.plan.settings())
            self._described.add(self.plan.first_seed)

    def folder(self, seed: int) -> RunFolder:
        return self._root if self.plan.runs is None else self._root.of_seed(seed)

    def saved(self, seed: int) -> Checkpoint | None:
        folder = self.folder(seed)
        checkpoint = folder.checkpoint()
        if checkpoint and checkpoint.identity != self.plan.identity(seed):
            raise InputError(f"{folder.path / CHECKPOINT_FILE} belongs to another run")
        if not checkpoint and folder.has(RESULT_FILE):
            raise InputError(f"{folder.path} has a result but no {CHECKPOINT_FILE} to go on from")
        return checkpoint

    def stored_result(self, seed: int) -> Result | None:
        """Return the result that these stop rules gave, if the seed has one."""
        folder, checkpoint = self.folder(seed), self.saved(seed)
        if not checkpoint or not (record := folder.result(history := checkpoint.history())):
            return None
        model = load(folder.path)
        with reading(folder.path / RESULT_FILE, "result"):
            is_alike = vars(self.plan.stop).items() <= record["settings"].items()
            if is_alike and record["stop_reason"] not in ("interrupted", "callback"):
                return Result.restored(record, model, history)
        return None

    def is_due(self) -> bool:
        return perf_counter() >= self._due

    def save(self, seed: int, checkpoint: Callable[[], bytes]) -> None:
        """Write a checkpoint. A failure does not stop the search, as the disk may free up."""
        began, folder = perf_counter(), self.folder(seed)
        try:
            self._describe_seed(seed)
            folder.write(CHECKPOINT_FILE, checkpoint())
            self._failures.pop(seed, None)
        except InputError as failure:
            previous = "; the previous checkpoint is kept" if folder.has(CHECKPOINT_FILE) else ""
            if not self._failures:
                log.warning("Could not save %s%s. The run goes on.", failure, previous)
            self._failures[seed] = f"{failure}{previous}"
        interval = max(INTERVAL_IN_SAVES * (perf_counter() - began), SHORTEST_INTERVAL)
        self._due = perf_counter() + min(interval, LONGEST_INTERVAL)

    def _describe_seed(self, seed: int) -> None:
        if seed not in self._described:
            (folder := self.folder(seed)).create()
            folder.write_record(RUN_FILE, manifest_of_seed(self._manifest, seed))
            folder.write_config({"seed": seed} | self.plan.settings())
            self._described.add(seed)

    def keep(self, result: Result, sample: bytes | None) -> None:
        """Write the model first, as it matters most, and the result last, to mark the rest done."""
        folder, unsaved = self.folder(result.seed), self._failures.get(result.seed)
        try:
            folder.write(MODEL_FILE, result.model.to_json())
            if unsaved:
                raise NotSaved(f"the model was saved, but not the run: {unsaved}", result)
            folder.write_history(result.history)
            folder.write(SAMPLE_FILE, sample or b"")
            folder.write_record(RESULT_FILE, result.as_dict())
        except NotSaved:
            raise
        except InputError as failure:
            raise NotSaved(f"the result was not saved: {unsaved or failure}", result) from failure


@contextmanager
def starting(source: Any, runs: Any, options: Mapping[str, Any]) -> Iterator[Checkpointer]:
    """Make a plan, and claim its folder if it has one."""
    plan = make_plan(source, options, runs)
    if plan.out is None:
        yield Checkpointer(plan)
        return
    (folder := RunFolder(Path(plan.out))).create()
    with folder.locked():
        folder.check_free()
        manifest = manifest_of(plan, origins(plan, source, folder))
        checkpointer = FolderCheckpointer(folder, plan, manifest)
        checkpointer.describe()
        yield checkpointer


@contextmanager
def resuming(path: FileName, source: Any, options: Mapping[str, Any]) -> Iterator[Checkpointer]:
    """Make a folder's plan again. Nothing is written until its files have all been read."""
    read_manifest(folder := RunFolder(Path(path)))  # so that no lock is left in a stranger's folder
    with folder.locked():
        manifest = read_manifest(folder)
        _check_relatives_idle(folder, manifest["runs"] is not None)
        plan, data = plan_again(folder, manifest, source, options)
        checkpointer = FolderCheckpointer(folder, plan, manifest_of(plan, data))
        results = map(checkpointer.stored_result, plan.seeds)
        checkpointer.finished = {result.seed: result for result in results if result}
        if len(checkpointer.finished) < len(plan.seeds):
            checkpointer.describe()
        yield checkpointer


def _check_relatives_idle(folder: RunFolder, has_seeds: bool) -> None:
    """Refuse to resume a seed alone while all seeds are running, and the other way round."""
    path = folder.path.resolve()
    parent = [path.parent] if path.name.startswith("seed-") else []
    for each in map(RunFolder, path.glob("seed-*") if has_seeds else parent):
        if each.has(RUN_FILE) and each.has(".lock"):
            with each.locked():
                pass
