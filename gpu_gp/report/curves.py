"""Figures by generation: of one run, and of many."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.engine.history import COLUMNS, History
from gpu_gp.records import Record
from gpu_gp.report.charts import BLUE, GREY, ORANGE, ReportedRun, chart, line, scale_for, titled

MOST_POINTS, POINTS_AMONG_MANY, MOST_LINES = 2000, 200, 40


def columns_of(history: History, most: int) -> dict[str, NDArray[np.float64]]:
    """Thinned, but less so at the start, where most happens."""
    table = history.table()
    if len(table) > most:
        places = (spread(1, len(table), most // 2) for spread in (np.linspace, np.geomspace))
        table = table[np.union1d(*(each.round().astype(int) - 1 for each in places))]
    return dict(zip(COLUMNS, table.T, strict=True))


def of_run(story: ReportedRun) -> dict[str, Record]:
    """The population is shown only where it is measured as the best is."""
    columns = columns_of(story.history, MOST_POINTS)
    is_alike = story.settings["method"] == "tree" and story.settings["scoring"] != "fit"
    figures, summed = {}, ", summed" * (len(story.history.milestones[0].best.trees) > 1)
    for name, other, usual in ("loss", "median", "median"), ("size", "mean_size", "mean"):
        x, y = columns["generation"], columns[name]
        traces = [line(x, columns[other], GREY, 1.5, name=f"population {usual}")] * is_alike
        traces.append(line(x, y, BLUE if name == "loss" else ORANGE, name="best so far"))
        scale = scale_for([y, columns[other]] if is_alike else y)
        figures[name] = chart(traces, titled("generation"), titled(name + summed, **scale))
    return figures


class RunCurve(NamedTuple):
    """What is kept of each of many runs."""

    outline: Record
    generations: NDArray[np.float64]
    losses: NDArray[np.float64]

    @classmethod
    def of(cls, story: ReportedRun) -> "RunCurve":
        columns = columns_of(story.history, POINTS_AMONG_MANY)
        return cls(story.outline(), columns["generation"], columns["loss"])


def of_runs(courses: list[RunCurve]) -> dict[str, Record]:
    return {"success": _success(courses), "losses": _losses(courses)}


def _success(courses: list[RunCurve]) -> Record:
    """Of the runs that came to their end."""
    runs = [
        x.outline for x in courses if x.outline["stop_reason"] not in ("interrupted", "unfinished")
    ]
    solved_at = np.sort([run["generations"] for run in runs if run["solved"]])
    x = np.unique([0, *solved_at, max(each.generations[-1] for each in courses)])
    shares = solved_at.searchsorted(x, "right") / max(len(runs), 1)
    y_axis = titled("solved", tickformat=".0%", range=[-0.02, 1.02])
    return chart([line(x, shares, BLUE, fill="tozeroy")], titled("generation"), y_axis)


def _losses(courses: list[RunCurve]) -> Record:
    """A run that has stopped keeps its last loss."""
    x = np.unique(np.concatenate([each.generations for each in courses]))
    x = x[np.unique(np.linspace(0, len(x) - 1, MOST_POINTS).round().astype(int))]
    losses = [each.losses[each.generations.searchsorted(x, "right") - 1] for each in courses]
    traces = [
        line(each.generations, each.losses, GREY, 0.7, showlegend=not at, name="a run")
        | {"hoverinfo": "text", "text": f"seed {each.outline['seed']}"}
        for at, each in enumerate(courses[:MOST_LINES])
    ]
    traces.append(line(x, np.median(losses, axis=0), BLUE, 2.5, name="median"))
    return chart(traces, titled("generation"), titled("best loss", **scale_for(losses)))
