"""The call that writes the HTML report of a run folder."""

import math
import shlex
from dataclasses import fields
from pathlib import Path

from gpu_gp.engine.history import History
from gpu_gp.errors import InputError, reading, warn
from gpu_gp.models.model_file import load
from gpu_gp.readers.files import FileName
from gpu_gp.records import Record, finite
from gpu_gp.report.charts import ReportedRun, RunCurve
from gpu_gp.report.comparison import Study
from gpu_gp.report.pages import comparison_page, page, title
from gpu_gp.runs.manifest import read_manifest
from gpu_gp.runs.options import GROUPS
from gpu_gp.runs.result import Result, Results
from gpu_gp.storage.checkpoint import read_archive
from gpu_gp.storage.run_folder import RESULT_FILE, SAMPLE_FILE, RunFolder

REPORT_FILE, COMPARISON_FILE = "report.html", "comparison.html"


def write_report(folder: FileName, other: FileName | None = None) -> Path:
    """Write `report.html`, one page on a run that works offline; or compare two studies.

    Args:
        folder: The folder that `out` named. The run may still be going, and its data are not
            needed.
        other: A second folder. The page is then `comparison.html`, with both side by side.

    Returns:
        The path of the page, which is in the first folder.

    Raises:
        InputError: It is no run folder, has no checkpoint yet, or cannot be written.
    """
    root = RunFolder(Path(folder))
    if other is None:
        manifest, curves, results, best = _read_runs(root)
        summary = finite(results.summary()) if manifest["runs"] else None
        root.write(REPORT_FILE, page(best, curves, summary, _command(manifest)))
        return root.path / REPORT_FILE
    studies, problems = [], set()
    for letter, each in ("A", root), ("B", RunFolder(Path(other))):
        manifest, curves, _, _ = _read_runs(each)
        name = f"{letter}: {title(str(each.path.resolve()))}"
        studies.append(Study(name, manifest["settings"], curves))
        problems.add(manifest["problem"].get("digest", manifest["problem"]["name"]))
        if not studies[-1].runs:
            raise InputError(f"{each.path} has no finished run to compare")
    if len(problems) > 1 or len({str(each.settings.get("loss")) for each in studies}) > 1:
        warn("the two studies differ in their problem or their loss, so losses may not compare")
    root.write(COMPARISON_FILE, comparison_page(studies))
    return root.path / COMPARISON_FILE


def _read_runs(root: RunFolder) -> tuple[Record, list[RunCurve], Results, ReportedRun]:
    """Return a folder's manifest, its runs' curves and results, and its best run."""
    manifest = read_manifest(root)
    first, runs = manifest["seed"], manifest["runs"]
    curves, results, best = [], Results(), None
    for seed in range(first, first + (runs or 1)):
        if run := _read_run(root.of_seed(seed) if runs else root, seed, manifest, results):
            curves.append(RunCurve.of(run))
            best = min(best or run, run, key=_rank)
    if not best:
        raise InputError(f"{root.path} has no checkpoint yet, so there is nothing to report")
    return manifest, curves, results, best


def _command(manifest: Record) -> str:
    """Return the command that repeats a run beside its data, or none if only Python can."""
    problem, settings = manifest["problem"], {"seed": manifest["seed"], "runs": manifest["runs"]}
    is_object = any(x and "digest" in x and "paths" not in x for x in (problem, manifest["test"]))
    if manifest["own_functions"] or is_object:
        return ""
    kinds = {x.name: x.metadata["kind"] for group in GROUPS.values() for x in fields(group)}
    words = ["gpu-gp", "run", title(problem["name"])]
    for name, value in (settings | manifest["settings"]).items():
        flag = name.replace("_", "-")
        if name == "start_population" and value:
            return ""
        if isinstance(value, dict):
            value = [f"{key}={each}" for key, each in value.items()]
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}".replace("no-no-", ""))
        elif isinstance(value, list):
            is_repeated = name in kinds and kinds[name].repeats
            words += (
                f"--{flag}={x}" for x in (value if is_repeated else [",".join(map(str, value))])
            )
        elif value is not None:
            words.append(f"--{flag}={title(value) if name == 'test' else value}")
    return shlex.join(words)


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
        results.append(scored := Result.restored(record, model, History()))
    if folder.has(SAMPLE_FILE):
        sample = read_archive("sample", folder.read(SAMPLE_FILE), folder.path / SAMPLE_FILE)
    return run._replace(result=record, model=model, sample=sample, scored=scored)
