"""Render the report's page and the notebook cards from their templates, which escape all text."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import PurePath
from typing import Any

import jinja2
import numpy as np

from gpu_gp.engine.history import History
from gpu_gp.names import printable
from gpu_gp.records import Record
from gpu_gp.report.charts import (
    ReportedRun,
    RunCurve,
    columns_of,
    of_result,
    of_run,
    of_runs,
    scale_for,
)
from gpu_gp.report.comparison import Study, compared, of_studies
from gpu_gp.report.description import blocks, column_lines, scores, verdict
from gpu_gp.report.playback import playback
from gpu_gp.wording import cut, duration, figure, percent

SPARK_POINTS = 120


def page(best: ReportedRun, curves: list[RunCurve], summary: Record | None, command: str) -> str:
    """Render `report.html`. With a `summary` it is of many runs, and shows the best in full."""
    figures = of_run(best) | of_result(best) | (of_runs(curves) if summary else {})
    return _render(
        "page.html",
        run=best.outline(),
        scored=best.scored,
        runs=[each.outline for each in curves],
        summary=summary,
        figures=figures,
        playback=playback(best),
        command=command,
    )


def comparison_page(studies: Sequence[Study]) -> str:
    """Render two studies side by side."""
    names = [each.name for each in studies]
    return _render(
        "comparison.html", names=names, found=compared(*studies), figures=of_studies(studies)
    )


def run_card(result: Any) -> str:
    """Render a result as a small card with no script, which any notebook shows and keeps."""
    return _render("card.html", run=result.as_dict(), scored=result, spark=_spark(result.history))


def runs_card(summary: Record, runs: list[Record]) -> str:
    """Render the results of many seeds as one card."""
    return _render("card.html", summary=summary, runs=runs)


def _spark(history: History) -> str:
    """Return the loss by generation, as SVG points in a box of 100 by 100."""
    columns = columns_of(history, SPARK_POINTS)
    is_finite = np.isfinite(columns["loss"])
    x, y = columns["generation"][is_finite], columns["loss"][is_finite]
    if len(x) < 2:
        return ""
    y = np.log(y) if scale_for(y).get("log") else y
    pairs = zip(100 * x / x[-1], 100 * (y.max() - y) / (np.ptp(y) or 1), strict=True)
    return " ".join(f"{across:.1f},{down:.1f}" for across, down in pairs)


def _render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gpu_gp.report"), autoescape=True, trim_blocks=True
    )
    templates.filters |= {"figure": _figure, "duration": duration, "percent": percent}
    templates.filters |= {"printable": lambda x: printable(str(x)), "cut": cut, "title": title}
    templates.globals |= {"verdict": verdict, "facts": facts, "summary_facts": summary_facts}
    templates.globals |= {"blocks": blocks, "scores": scores, "column_lines": column_lines}
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates


def title(problem: str) -> str:
    """Return a problem's name without its folder, since a page is passed around."""
    return printable(PurePath(problem).name)


def _figure(value: float | None) -> str:
    return figure(math.inf if value is None else value)


def facts(run: Record) -> dict[str, str]:
    """Return a run's main figures by label, from the keys of `--json`."""
    found = _scores(run, "", name := run.get("loss_name", "loss"))
    found |= _scores(run.get("test") or {}, "test ", name)
    found |= {key: _figure(run[key]) for key in ("fitness", "rules") if key in run}
    found["size"] = _figure(run["size"])
    if run.get("simplified_size", run["size"]) != run["size"]:
        found["simplified"] = _figure(run["simplified_size"])
    found |= {key: _figure(run[key]) for key in ("generations", "evaluations")}
    return found | {"time": duration(run["seconds"])}


def _scores(scores: Record, lead: str, loss_name: str) -> dict[str, str]:
    if "errors" in scores:
        right = scores["cases"] - scores["errors"]
        return {f"{lead}cases right": f"{right:,} of {scores['cases']:,}"}
    found = {f"{lead}R-square": _figure(scores["r2"])} if "r2" in scores else {}
    found |= {f"{lead}accuracy": percent(scores["accuracy"])} if "accuracy" in scores else {}
    if "loss" in scores:
        found[lead + loss_name] = _figure(scores["loss"])
    return found


def summary_facts(summary: Record) -> dict[str, str]:
    """Return the figures of many runs by label."""
    found = {"solved": f"{summary['solved']:,} of {summary['runs']:,}"}
    found = found if summary["solved"] else {"runs": f"{summary['runs']:,}"}
    for key, value in summary.items():
        if key.startswith(("median_", "mean_")) and value is not None:
            name = key.replace("_", " ").replace("r2", "R-square").replace("seconds", "time")
            name += " when solved" if key.startswith("median_") and key != "median_loss" else ""
            text = _figure(round(value) if key == "median_evaluations" else value)
            found[name] = duration(value) if key == "median_seconds" else text
    return found
