"""What one call asks for: a plan, its seeds, and where they are kept."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpu_gp.api.plan import Plan, make_plan
from gpu_gp.api.result import Result
from gpu_gp.api.runs.keeper import FolderKeeper, Keeper
from gpu_gp.api.runs.manifest import manifest_of, origins, plan_again, read_manifest
from gpu_gp.export.run_folder import RUN_FILE, RunFolder
from gpu_gp.options import whole
from gpu_gp.readers.files import FileName

RUNS = whole(1, 10**6)


@dataclass(frozen=True)
class Job:
    plan: Plan
    runs: int | None  # None for a single run, which has no folder of its own seed
    keeper: Keeper = field(default_factory=Keeper)
    finished: dict[int, Result] = field(default_factory=dict)  # by seed, before this call

    @property
    def seeds(self) -> range:
        return range(self.plan.first_seed, self.plan.first_seed + (self.runs or 1))


@contextmanager
def new_job(source: Any, runs: Any, options: Mapping[str, Any]) -> Iterator[Job]:
    runs = None if runs is None else RUNS.convert("runs", runs)
    plan = make_plan(source, options)
    if plan.recipe.out is None:
        yield Job(plan, runs)
        return
    (folder := RunFolder(Path(plan.recipe.out))).create()
    with folder.locked():
        folder.check_free()
        keeper = FolderKeeper(folder, plan, manifest_of(plan, runs, origins(plan, source, folder)))
        keeper.describe()
        yield Job(plan, runs, keeper)


@contextmanager
def resumed_job(path: FileName, source: Any, options: Mapping[str, Any]) -> Iterator[Job]:
    """Nothing is written until all that the folder holds has been found sound."""
    read_manifest(folder := RunFolder(Path(path)))  # so that no lock is left in a stranger's folder
    with folder.locked():
        manifest = read_manifest(folder)
        _check_kin_idle(folder, manifest["runs"] is not None)
        plan, data = plan_again(folder, manifest, source, options)
        keeper = FolderKeeper(folder, plan, manifest_of(plan, manifest["runs"], data))
        job = Job(plan, manifest["runs"], keeper)
        job.finished.update((seed, x) for seed in job.seeds if (x := keeper.finished(seed)))
        unfinished = [seed for seed in job.seeds if seed not in job.finished]
        for seed in unfinished:
            keeper.check_resumable(seed)
        if unfinished:
            keeper.describe()
        yield job


def _check_kin_idle(folder: RunFolder, has_seeds: bool) -> None:
    """A seed can be resumed alone, or with the others, but not both at once."""
    path = folder.path.resolve()
    kin = path.glob("seed-*") if has_seeds else [path.parent] * path.name.startswith("seed-")
    for each in map(RunFolder, kin):
        if each.has(RUN_FILE) and each.has(".lock"):
            with each.locked():
                pass
