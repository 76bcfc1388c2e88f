"""What Plotly's figures share. A figure is its JSON: `data` and `layout`.

What a report is made from.
"""

import html
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpu_gp.engine.history import COLUMNS, History
from gpu_gp.models.model import Model
from gpu_gp.names import printable
from gpu_gp.records import Record
from gpu_gp.wording import cut


class ReportedRun(NamedTuple):
    """Of one seed. A run that has not ended has nothing past its history."""

    problem: str
    seed: int
    settings: Record
    history: History
    result: Record | None = None
    model: Model | None = None
    sample: Record | None = None

    def outline(self) -> Record:
        """Its result, or as many of the same keys as are known."""
        last = self.history[-1]
        return self.result or (
            {"problem": self.problem, "seed": self.seed, "settings": self.settings}
            | {"stop_reason": "unfinished", "solved": False, "generations": last.generation}
            | {key: getattr(last, key) for key in ("evaluations", "seconds", "loss", "size")}
        )


BLUE, ORANGE, GREY, PALE, RED = "#2563eb", "#d97706", "#94a3b8", "#e8eef7", "#dc2626"
LONGEST_LABEL = 28


def chart(
    traces: list[Record], x: Record | None = None, y: Record | None = None, **layout: Any
) -> Record:
    axis = {"automargin": True, "zeroline": False, "gridcolor": "#edf0f4"}
    return {
        "data": traces,
        "layout": {
            "xaxis": axis | (x or {}),
            "yaxis": axis | (y or {}),
            "height": 300,
            "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#334155"},
            "showlegend": sum("name" in each for each in traces) > 1,
            "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        }
        | layout,
    }


def titled(text: str, **axis: Any) -> Record:
    return {"title": {"text": label(text), "standoff": 8}} | axis


def ticked(names: list[Any], most: int = LONGEST_LABEL, **axis: Any) -> Record:
    """An axis of names, at 0, 1, ... Plotly would take some names for numbers or dates."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [label(x, most) for x in names]}
    return ticks | {"showgrid": False} | axis


def label(text: object, most: int = LONGEST_LABEL) -> str:
    """Plotly reads some HTML in its text."""
    return html.escape(cut(printable(str(text)), most), quote=False)


def line(x: ArrayLike, y: ArrayLike, colour: str, width: float = 2, **trace: Any) -> Record:
    style = {"color": colour, "width": width, "shape": "hv"}
    mode = "lines" if np.size(x) > 1 else "markers"
    return {"x": np.asarray(x).tolist(), "y": numbers(y), "mode": mode, "line": style} | trace


def numbers(values: ArrayLike, digits: int = 6) -> list[float | None]:
    """Short in JSON, and with a gap for one that is not finite."""
    listed = np.asarray(values, np.float64).tolist()
    return [float(f"{each:.{digits}g}") if abs(each) < 1e300 else None for each in listed]


def scale_for(values: ArrayLike) -> Record:
    """Logarithmic, for positive values far apart."""
    finite = np.asarray(values, np.float64)[np.isfinite(np.asarray(values, np.float64))]
    is_wide = len(finite) and 0 < 30 * finite.min() < finite.max()
    return {"type": "log", "exponentformat": "power"} if is_wide else {"rangemode": "tozero"}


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


def of_runs(curves: list[RunCurve]) -> dict[str, Record]:
    return {"success": _success(curves), "losses": _losses(curves)}


def _success(curves: list[RunCurve]) -> Record:
    """Of the runs that came to their end."""
    runs = [
        x.outline for x in curves if x.outline["stop_reason"] not in ("interrupted", "unfinished")
    ]
    solved_at = np.sort([run["generations"] for run in runs if run["solved"]])
    x = np.unique([0, *solved_at, max(each.generations[-1] for each in curves)])
    shares = solved_at.searchsorted(x, "right") / max(len(runs), 1)
    y_axis = titled("solved", tickformat=".0%", range=[-0.02, 1.02])
    return chart([line(x, shares, BLUE, fill="tozeroy")], titled("generation"), y_axis)


def _losses(curves: list[RunCurve]) -> Record:
    """A run that has stopped keeps its last loss."""
    x = np.unique(np.concatenate([each.generations for each in curves]))
    x = x[np.unique(np.linspace(0, len(x) - 1, MOST_POINTS).round().astype(int))]
    losses = [each.losses[each.generations.searchsorted(x, "right") - 1] for each in curves]
    traces = [
        line(each.generations, each.losses, GREY, 0.7, showlegend=not at, name="a run")
        | {"hoverinfo": "text", "text": f"seed {each.outline['seed']}"}
        for at, each in enumerate(curves[:MOST_LINES])
    ]
    traces.append(line(x, np.median(losses, axis=0), BLUE, 2.5, name="median"))
    return chart(traces, titled("generation"), titled("best loss", **scale_for(losses)))


MOST_INPUTS, MOST_FRONTS = 30, 12


def of_result(story: ReportedRun) -> dict[str, Record]:
    result, figures = story.result or {}, {}
    if result.get("front"):
        figures["front"] = _front(result["front"], result["loss_name"])
    elif result.get("task") == "regression":
        figures["front"] = _front(_front_of_bests(story, result), result["loss_name"])
    if result.get("importance"):
        figures["importance"] = _importance(result["importance"])
        if story.sample and story.model:
            figures["tracking"] = _tracking(story.sample, story.model.forest.inputs, result)
    return figures


def _front_of_bests(story: ReportedRun, result: Record) -> list[Record]:
    """For a method that keeps none: those of its best programs that no smaller one beats."""
    assert story.model
    points = {(each.best.size, each.loss) for each in story.history.milestones[:-1]}
    choice, front = (story.model.forest.size, result["loss"] or 0.0), list[Record]()
    for size, loss in sorted(points | {choice}):
        if (size, loss) == choice or not front or loss < front[-1]["loss"]:
            front.append({"size": size, "loss": loss, "chosen": (size, loss) == choice})
    return front


def _front(front: list[Record], loss_name: str) -> Record:
    traces, outputs = [], list(dict.fromkeys(each.get("output") for each in front))
    for output in outputs[:MOST_FRONTS]:
        points = [each for each in front if each.get("output") == output]
        trace = line([x["size"] for x in points], [x["loss"] for x in points], BLUE, 1.5)
        trace |= {
            "mode": "lines+markers",
            "text": [label(x.get("formula", ""), 90) for x in points],
        }
        if len(outputs) > 1:
            del trace["line"]["color"]
        traces.append(trace | {"name": label(output) if len(outputs) > 1 else "best of each size"})
    chosen = [each for each in front if each["chosen"]]
    marker = {"color": ORANGE, "size": 15, "symbol": "star"}
    stars = {"x": [x["size"] for x in chosen], "y": numbers([x["loss"] for x in chosen])}
    traces.append(stars | {"mode": "markers", "marker": marker, "name": "chosen"})
    scale = scale_for([each["loss"] for each in front])
    return chart(traces, titled("nodes"), titled(loss_name, **scale))


def _importance(importance: Record) -> Record:
    names, shares = (list(each)[:MOST_INPUTS] for each in (importance, importance.values()))
    bars = {"type": "bar", "orientation": "h", "x": shares, "y": list(range(len(names)))}
    return chart(
        [bars | {"marker": {"color": BLUE}, "hoverinfo": "x"}],
        titled("share", tickformat=".0%"),
        ticked(names, autorange="reversed"),
        height=_height(names),
    )


def _tracking(sample: Record, inputs: tuple[str, ...], result: Record) -> Record:
    """Rows that the same inputs explain stand together."""
    names = list(result["importance"])[:MOST_INPUTS]
    places = {inputs[at]: place for place, at in enumerate(sample["tracked"])}
    shares = sample["tracking"][:, [places[name] for name in names]].T.astype(np.float64)
    matters = shares > shares.max(axis=0) / 2
    shares = shares[:, np.lexsort([*-shares[::-1], *~matters[::-1]])]
    heat = {"type": "heatmap", "z": shares.round(2).tolist(), "hoverinfo": "z", "zmin": 0}
    heat |= {"colorscale": [[0, "#ffffff"], [1, BLUE]], "colorbar": {"thickness": 10}}
    return chart(
        [heat],
        titled(f"{shares.shape[1]:,} rows, grouped", showticklabels=False, ticks=""),
        ticked(names, autorange="reversed"),
        height=_height(names),
    )


def _height(names: list[str]) -> int:
    return max(240, 60 + 18 * len(names))
