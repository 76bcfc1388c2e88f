"""`write_report`."""

import math
from pathlib import Path

from gpu_gp.engine.history import History
from gpu_gp.errors import InputError, reading
from gpu_gp.models.model_file import load
from gpu_gp.readers.files import FileName
from gpu_gp.records import Record
from gpu_gp.report.charts import ReportedRun, RunCurve
from gpu_gp.report.pages import page
from gpu_gp.runs.manifest import read_manifest
from gpu_gp.runs.result import Result, Results
from gpu_gp.scores.evaluation import finite
from gpu_gp.storage.checkpoint import read_archive
from gpu_gp.storage.run_folder import RESULT_FILE, SAMPLE_FILE, RunFolder

REPORT_FILE = "report.html"


def write_report(folder: FileName) -> Path:
    """Write `report.html` in a run folder, from that folder alone, and return its path."""
    manifest = read_manifest(root := RunFolder(Path(folder)))
    first, runs = manifest["seed"], manifest["runs"]
    courses, results, best = [], Results(), None
    for seed in range(first, first + (runs or 1)):
        if story := _story(root.of_seed(seed) if runs else root, seed, manifest, results):
            courses.append(RunCurve.of(story))
            best = min(best or story, story, key=_rank)
    if not best:
        raise InputError(f"{folder} has no checkpoint yet, so there is nothing to report")
    root.write(REPORT_FILE, page(best, courses, finite(results.summary()) if runs else None))
    return root.path / REPORT_FILE


def _rank(story: ReportedRun) -> tuple[bool, float, int]:
    run = story.outline()
    return not story.result, math.inf if run["loss"] is None else run["loss"], run["size"]


def _story(folder: RunFolder, seed: int, manifest: Record, results: Results) -> ReportedRun | None:
    """A run that has ended also joins `results`."""
    if not (checkpoint := folder.checkpoint()):
        return None
    story = ReportedRun(
        manifest["problem"]["name"], seed, manifest["settings"], checkpoint.history()
    )
    if not (record := folder.result(story.history)):
        return story
    model, sample = load(folder.path), None
    with reading(folder.path / RESULT_FILE, "result"):
        results.append(Result.restored(record, model, History()))
    if folder.has(SAMPLE_FILE):
        sample = read_archive("sample", folder.read(SAMPLE_FILE), folder.path / SAMPLE_FILE)
    return story._replace(result=record, model=model, sample=sample)
