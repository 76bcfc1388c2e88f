"""What one call asks for: a plan, its seeds, and where they are kept.

Keeping runs in their folders, and finding out how far they had got.
"""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any

from gpu_gp.errors import InputError, reading
from gpu_gp.models.model_file import MODEL_FILE, load
from gpu_gp.options import whole
from gpu_gp.readers.files import FileName
from gpu_gp.records import Record
from gpu_gp.runs.manifest import manifest_of, manifest_of_seed, origins, plan_again, read_manifest
from gpu_gp.runs.plan import Plan, make_plan
from gpu_gp.runs.result import Result
from gpu_gp.runs.run import Ending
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
    """For runs with no folder: keeps nothing."""

    def saved(self, seed: int) -> Checkpoint | None:
        return None

    def finished(self, seed: int) -> Result | None:
        return None

    def is_due(self) -> bool:
        return False

    def save(self, seed: int, checkpoint: Callable[[], bytes]) -> None:
        pass

    def keep(self, ending: Ending) -> None:
        pass


class FolderCheckpointer(Checkpointer):
    def __init__(self, folder: RunFolder, plan: Plan, manifest: Record) -> None:
        self._root, self._plan, self._manifest = folder, plan, manifest
        self._described: set[int] = set()
        self._failures: dict[int, str] = {}  # by seed: why its latest checkpoint is not on disk
        self._due = perf_counter() + SHORTEST_INTERVAL

    def describe(self) -> None:
        """From here on the folder can be resumed."""
        self._root.write_record(RUN_FILE, self._manifest)
        if self._manifest["runs"] is None:
            self._root.write_config({"seed": self._plan.first_seed} | self._plan.settings())
            self._described.add(self._plan.first_seed)

    def folder(self, seed: int) -> RunFolder:
        return self._root if self._manifest["runs"] is None else self._root.of_seed(seed)

    def saved(self, seed: int) -> Checkpoint | None:
        folder = self.folder(seed)
        checkpoint = folder.checkpoint()
        if checkpoint and checkpoint.identity != self._plan.identity(seed):
            raise InputError(f"{folder.path / CHECKPOINT_FILE} belongs to another run")
        if not checkpoint and folder.has(RESULT_FILE):
            raise InputError(f"{folder.path} has a result but no {CHECKPOINT_FILE} to go on from")
        return checkpoint

    def finished(self, seed: int) -> Result | None:
        """The result that these stop rules gave, if the seed has one."""
        folder, checkpoint = self.folder(seed), self.saved(seed)
        if not checkpoint or not (record := folder.result(history := checkpoint.history())):
            return None
        model = load(folder.path)
        with reading(folder.path / RESULT_FILE, "result"):
            is_alike = vars(self._plan.stop).items() <= record["settings"].items()
            if is_alike and record["stop_reason"] != "interrupted":
                return Result.restored(record, model, history)
        return None

    def check_resumable(self, seed: int) -> None:
        """Refuse a checkpoint whose arrays compiled code could not safely use."""
        if (checkpoint := self.saved(seed)) and not checkpoint.has_checksums:
            from gpu_gp.runs.old_checkpoints import check_arrays

            check_arrays(checkpoint, self._plan, seed)

    def is_due(self) -> bool:
        return perf_counter() >= self._due

    def save(self, seed: int, checkpoint: Callable[[], bytes]) -> None:
        """A failure does not stop the search: there may be room again later."""
        began, folder = perf_counter(), self.folder(seed)
        try:
            self._describe_seed(seed)
            folder.write(CHECKPOINT_FILE, checkpoint())
            self._failures.pop(seed, None)
        except InputError as failure:
            previous = "; the previous checkpoint is kept" * folder.has(CHECKPOINT_FILE)
            if not self._failures:
                log.warning("Could not save %s%s. The run goes on.", failure, previous)
            self._failures[seed] = f"{failure}{previous}"
        interval = max(INTERVAL_IN_SAVES * (perf_counter() - began), SHORTEST_INTERVAL)
        self._due = perf_counter() + min(interval, LONGEST_INTERVAL)

    def _describe_seed(self, seed: int) -> None:
        if seed not in self._described:
            (folder := self.folder(seed)).create()
            folder.write_record(RUN_FILE, manifest_of_seed(self._manifest, seed))
            folder.write_config({"seed": seed} | self._plan.settings())
            self._described.add(seed)

    def keep(self, ending: Ending) -> None:
        """The model goes first, as it matters most; the result last, as it marks the rest done."""
        result, sample = ending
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


RUNS = whole(1, 10**6)


@dataclass(frozen=True)
class Job:
    plan: Plan
    runs: int | None  # None for a single run, which has no folder of its own seed
    checkpointer: Checkpointer = field(default_factory=Checkpointer)
    finished: dict[int, Result] = field(default_factory=dict)  # by seed, before this call

    @property
    def seeds(self) -> range:
        return range(self.plan.first_seed, self.plan.first_seed + (self.runs or 1))


@contextmanager
def new_job(source: Any, runs: Any, options: Mapping[str, Any]) -> Iterator[Job]:
    runs = None if runs is None else RUNS.convert("runs", runs)
    plan = make_plan(source, options)
    if plan.run_options.out is None:
        yield Job(plan, runs)
        return
    (folder := RunFolder(Path(plan.run_options.out))).create()
    with folder.locked():
        folder.check_free()
        checkpointer = FolderCheckpointer(
            folder, plan, manifest_of(plan, runs, origins(plan, source, folder))
        )
        checkpointer.describe()
        yield Job(plan, runs, checkpointer)


@contextmanager
def resumed_job(path: FileName, source: Any, options: Mapping[str, Any]) -> Iterator[Job]:
    """Nothing is written until all that the folder holds has been found sound."""
    read_manifest(folder := RunFolder(Path(path)))  # so that no lock is left in a stranger's folder
    with folder.locked():
        manifest = read_manifest(folder)
        _check_kin_idle(folder, manifest["runs"] is not None)
        plan, data = plan_again(folder, manifest, source, options)
        checkpointer = FolderCheckpointer(folder, plan, manifest_of(plan, manifest["runs"], data))
        job = Job(plan, manifest["runs"], checkpointer)
        job.finished.update((seed, x) for seed in job.seeds if (x := checkpointer.finished(seed)))
        unfinished = [seed for seed in job.seeds if seed not in job.finished]
        for seed in unfinished:
            checkpointer.check_resumable(seed)
        if unfinished:
            checkpointer.describe()
        yield job


def _check_kin_idle(folder: RunFolder, has_seeds: bool) -> None:
    """A seed can be resumed alone, or with the others, but not both at once."""
    path = folder.path.resolve()
    kin = path.glob("seed-*") if has_seeds else [path.parent] * path.name.startswith("seed-")
    for each in map(RunFolder, kin):
        if each.has(RUN_FILE) and each.has(".lock"):
            with each.locked():
                pass
