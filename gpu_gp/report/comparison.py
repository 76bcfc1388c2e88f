"""Two studies side by side: their success, their effort, and whether chance explains the gap."""

import math
import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpu_gp.names import printable
from gpu_gp.records import Record
from gpu_gp.report.charts import (
    SOLVED,
    RunCurve,
    chart,
    ended,
    label,
    line,
    median_losses,
    numbers,
    scale_for,
    success,
    titled,
    wilson_interval,
)
from gpu_gp.report.description import Block
from gpu_gp.wording import cut, duration, figure

COLOURS = "blue", "orange"


class Study(NamedTuple):
    name: str
    settings: Record
    curves: list[RunCurve]

    @property
    def runs(self) -> list[Record]:
        return ended(each.outline for each in self.curves)


def compared(a: Study, b: Study) -> list[Block]:
    """Tabulate both studies' figures with tests, and the settings that differ."""
    from scipy import stats

    solved = [[run for run in study.runs if run["solved"]] for study in (a, b)]
    counts = [[len(x), len(study.runs) - len(x)] for x, study in zip(solved, (a, b), strict=True)]
    rows = [["", a.name, b.name, "p", "test"]]
    if any(solved):
        rates = (_rate(yes, yes + no) for yes, no in counts)
        rows.append(
            ["solved", *rates, f"{stats.fisher_exact(counts).pvalue:.2g}", "Fisher's exact"]
        )
    measures: dict[str, Any] = {"median loss": lambda run: _worst_if_none(run["loss"])}
    if any(solved):
        measures["median evaluations to solve"] = lambda x: (
            x["evaluations"] if x["solved"] else math.inf
        )
    if all(run.get("test") for study in (a, b) for run in study.runs):
        measures["median test loss"] = lambda run: _worst_if_none(run["test"]["loss"])
    measures |= {"median size": lambda run: run["size"], "median time": lambda run: run["seconds"]}
    for name, measure in measures.items():
        samples = [list(map(measure, study.runs)) for study in (a, b)]
        p = stats.mannwhitneyu(*samples).pvalue if len({*samples[0], *samples[1]}) > 1 else 1.0
        medians = (_median(each, duration if name == "median time" else figure) for each in samples)
        rows.append([name, *medians, f"{p:.2g}", "Mann-Whitney"])
    note = (
        "Ranges are 95% intervals. p is the chance of so large a difference between equal "
        "settings. A run that was not solved ranks last in evaluations."
    )
    keys = [key for key in a.settings | b.settings if a.settings.get(key) != b.settings.get(key)]
    settings = [
        [key, *(cut(printable(str(x.settings.get(key))), 200) for x in (a, b))] for key in keys
    ]
    found = [Block("figures", "Results", rows=rows, note=note)]
    if keys:
        found.append(Block("settings", "Settings that differ", rows=[rows[0][:3], *settings]))
    return found


def _worst_if_none(loss: float | None) -> float:
    return math.inf if loss is None else loss


def _rate(solved: int, runs: int) -> str:
    low, high = wilson_interval(solved, runs)
    return f"{solved:,} of {runs:,} ({low:.0%} to {high:.0%})"


def _median(values: list[float], write: Any) -> str:
    """Write the median, with the interval from order statistics if there are enough values."""
    from scipy import stats

    ranked, outside = sorted(values), int(stats.binom.ppf(0.025, len(values), 0.5))
    ends = [statistics.median(ranked), ranked[outside - 1], ranked[-outside]]
    middle, low, high = (write(each) if each < math.inf else "never" for each in ends)
    return f"{middle} ({low} to {high})" if outside else str(middle)


def of_studies(studies: Sequence[Study]) -> dict[str, Record]:
    """Plot success by evaluations with its interval, and the median loss between its quartiles."""
    last, curves, losses = max(run["evaluations"] for x in studies for run in x.runs), [], []
    for study, colour in zip(studies, COLOURS, strict=True):
        curves += success(study.runs, "evaluations", last, colour, name=label(study.name))
        x, (low, middle, high) = median_losses(study.curves)
        losses.append(line(x, high, colour) | {"kind": "band", "low": numbers(low)})
        losses.append(line(x, middle, colour, name=label(study.name)))
    values = [
        each for series in losses for each in series.get("low", series["y"]) if each is not None
    ]
    y_axis = titled("best search loss", **scale_for(np.array(values)))
    figures = {"losses": chart(losses, titled("generation"), y_axis)}
    if any(run["solved"] for study in studies for run in study.runs):
        figures["success"] = chart(curves, titled("evaluations"), SOLVED)
    return figures
