"""The call that writes the HTML report of a run folder."""

import math
from pathlib import Path

from gpu_gp.engine.history import History
from gpu_gp.errors import InputError, reading
from gpu_gp.models.model_file import load
from gpu_gp.readers.files import FileName
from gpu_gp.records import Record, finite
from gpu_gp.report.charts import ReportedRun, RunCurve
from gpu_gp.report.pages import page
from gpu_gp.runs.manifest import read_manifest
from gpu_gp.runs.result import Result, Results
from gpu_gp.storage.checkpoint import read_archive
from gpu_gp.storage.run_folder import RESULT_FILE, SAMPLE_FILE, RunFolder

REPORT_FILE = "report.html"


def write_report(folder: FileName) -> Path:
    """Write `report.html`, one page on a run that works offline.

    Args:
        folder: The folder that `out` named. The run may still be going, and its data are not
            needed.

    Returns:
        The path of the page, which is in that folder.

    Raises:
        InputError: It is no run folder, has no checkpoint yet, or cannot be written.
    """
    manifest = read_manifest(root := RunFolder(Path(folder)))
    first, runs = manifest["seed"], manifest["runs"]
    curves, results, best = [], Results(), None
    for seed in range(first, first + (runs or 1)):
        if run := _read_run(root.of_seed(seed) if runs else root, seed, manifest, results):
            curves.append(RunCurve.of(run))
            best = min(best or run, run, key=_rank)
    if not best:
        raise InputError(f"{folder} has no checkpoint yet, so there is nothing to report")
    root.write(REPORT_FILE, page(best, curves, finite(results.summary()) if runs else None))
    return root.path / REPORT_FILE


def _rank(run: ReportedRun) -> tuple[bool, float, int]:
    """Order runs from the best: finished ones first, and then by loss and by size."""
    loss, size = (run.outline()[key] for key in ("loss", "size"))
    return not run.result, math.inf if loss is None else loss, size


def _read_run(
    folder: RunFolder, seed: int, manifest: Record, results: Results
) -> ReportedRun | None:
    """Read one seed's folder, if it has a checkpoint. A finished run also joins `results`."""
    if not (checkpoint := folder.checkpoint()):
        return None
    run = ReportedRun(manifest["problem"]["name"], seed, manifest["settings"], checkpoint.history())
    if not (record := folder.result(run.history)):
        return run
    model, sample = load(folder.path), None
    with reading(folder.path / RESULT_FILE, "result"):
        results.append(Result.restored(record, model, History()))
    if folder.has(SAMPLE_FILE):
        sample = read_archive("sample", folder.read(SAMPLE_FILE), folder.path / SAMPLE_FILE)
    return run._replace(result=record, model=model, sample=sample)
