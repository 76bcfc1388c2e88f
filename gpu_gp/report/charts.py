"""The report's figures of a run's course and findings, each as Plotly's JSON."""

import html
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpu_gp.engine.history import COLUMNS, History
from gpu_gp.models.model import Model
from gpu_gp.names import printable
from gpu_gp.records import Record
from gpu_gp.wording import cut

BLUE, ORANGE, GREY, PALE, RED = "#2563eb", "#d97706", "#94a3b8", "#e8eef7", "#dc2626"
LONGEST_LABEL = 28
MOST_POINTS, POINTS_AMONG_MANY, MOST_LINES = 2000, 200, 40
MOST_INPUTS, MOST_FRONTS = 30, 12


class ReportedRun(NamedTuple):
    """What a report knows of one seed. A run that has not ended has nothing past its history."""

    problem: str
    seed: int
    settings: Record
    history: History
    result: Record | None = None
    model: Model | None = None
    sample: Record | None = None

    def outline(self) -> Record:
        """Return the run's result, or as many of the same keys as are known."""
        last = self.history[-1]
        return self.result or (
            {"problem": self.problem, "seed": self.seed, "settings": self.settings}
            | {"stop_reason": "unfinished", "solved": False, "generations": last.generation}
            | {key: getattr(last, key) for key in ("evaluations", "seconds", "loss", "size")}
        )


def chart(
    traces: list[Record], x: Record | None = None, y: Record | None = None, **layout: Any
) -> Record:
    """Make a figure of these traces and axes, in the report's style."""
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
    """Make an axis with a title."""
    return {"title": {"text": label(text), "standoff": 8}} | axis


def ticked(names: list[Any], most: int = LONGEST_LABEL, **axis: Any) -> Record:
    """Make an axis of names at 0, 1, ..., since Plotly would take some for numbers or dates."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [label(x, most) for x in names]}
    return ticks | {"showgrid": False} | axis


def label(text: object, most: int = LONGEST_LABEL) -> str:
    """Shorten and escape a user's text, since Plotly reads some HTML in it."""
    return html.escape(cut(printable(str(text)), most), quote=False)


def line(x: ArrayLike, y: ArrayLike, colour: str, width: float = 2, **trace: Any) -> Record:
    """Make the trace of a step curve."""
    style = {"color": colour, "width": width, "shape": "hv"}
    mode = "lines" if np.size(x) > 1 else "markers"
    return {"x": np.asarray(x).tolist(), "y": numbers(y), "mode": mode, "line": style} | trace


def numbers(values: ArrayLike, digits: int = 6) -> list[float | None]:
    """Round values so that they are short in JSON, with a gap for one that is not finite."""
    listed = np.asarray(values, np.float64).tolist()
    return [float(f"{each:.{digits}g}") if abs(each) < 1e300 else None for each in listed]


def scale_for(values: ArrayLike) -> Record:
    """Choose an axis's scale: logarithmic for positive values far apart, and else from 0."""
    finite = np.asarray(values, np.float64)[np.isfinite(np.asarray(values, np.float64))]
    is_wide = len(finite) and 0 < 30 * finite.min() < finite.max()
    return {"type": "log", "exponentformat": "power"} if is_wide else {"rangemode": "tozero"}


def columns_of(history: History, most: int) -> dict[str, NDArray[np.float64]]:
    """Return a history's columns, thinned, but less so at the start, where most happens."""
    table = history.table()
    if len(table) > most:
        places = (spread(1, len(table), most // 2) for spread in (np.linspace, np.geomspace))
        table = table[np.union1d(*(each.round().astype(int) - 1 for each in places))]
    return dict(zip(COLUMNS, table.T, strict=True))


def of_run(run: ReportedRun) -> dict[str, Record]:
    """Plot loss and size by generation, with the population's if it is measured as the best is."""
    columns = columns_of(run.history, MOST_POINTS)
    is_alike = run.settings["method"] == "tree" and run.settings["scoring"] != "fit"
    figures, summed = {}, ", summed" if len(run.history.milestones[0].best.outputs) > 1 else ""
    for name, other, usual in ("loss", "median", "median"), ("size", "mean_size", "mean"):
        x, y = columns["generation"], columns[name]
        traces = (
            [line(x, columns[other], GREY, 1.5, name=f"population {usual}")] if is_alike else []
        )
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
    def of(cls, run: ReportedRun) -> "RunCurve":
        columns = columns_of(run.history, POINTS_AMONG_MANY)
        return cls(run.outline(), columns["generation"], columns["loss"])


def of_runs(curves: list[RunCurve]) -> dict[str, Record]:
    """Plot the success rate and the losses of many runs."""
    return {"success": _success(curves), "losses": _losses(curves)}


def _success(curves: list[RunCurve]) -> Record:
    """Plot the share that is solved by each generation, of the runs that came to their end."""
    cut_short = "interrupted", "unfinished"
    runs = [each.outline for each in curves if each.outline["stop_reason"] not in cut_short]
    solved_at = np.sort([run["generations"] for run in runs if run["solved"]])
    x = np.unique([0, *solved_at, max(each.generations[-1] for each in curves)])
    shares = solved_at.searchsorted(x, "right") / max(len(runs), 1)
    y_axis = titled("solved", tickformat=".0%", range=[-0.02, 1.02])
    return chart([line(x, shares, BLUE, fill="tozeroy")], titled("generation"), y_axis)


def _losses(curves: list[RunCurve]) -> Record:
    """Plot each run's best loss, and their median. A run that has stopped keeps its last loss."""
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


def of_result(run: ReportedRun) -> dict[str, Record]:
    """Plot what a run found: the Pareto front of formulas, or what rules rely on."""
    result, figures = run.result or {}, {}
    if result.get("front") and "gates" in result:
        depths, gates = (
            [each[key] for each in result["front"][::-1]] for key in ("depth", "gates")
        )
        trace = line(depths, gates, BLUE, 1.5) | {"mode": "lines+markers"}
        figures["depths"] = chart([trace], titled("depth"), titled("gates"))
    elif result.get("front"):
        figures["front"] = _front(result["front"], result["loss_name"])
    elif result.get("task") == "regression":
        figures["front"] = _front(_front_of_bests(run, result), result["loss_name"])
    if result.get("importance"):
        figures["importance"] = _importance(result["importance"])
        if run.sample and run.model:
            figures["tracking"] = _tracking(run.sample, run.model.forest.inputs, result)
    return figures


def _front_of_bests(run: ReportedRun, result: Record) -> list[Record]:
    """Make a front for a method that keeps none, of its best programs over the generations."""
    assert run.model
    points = {(each.best.size, each.loss) for each in run.history.milestones[:-1]}
    choice, front = (run.model.forest.size, result["loss"] or 0.0), list[Record]()
    for size, loss in sorted(points | {choice}):
        if (size, loss) == choice or not front or loss < front[-1]["loss"]:
            front.append({"size": size, "loss": loss, "chosen": (size, loss) == choice})
    return front


def _front(front: list[Record], loss_name: str) -> Record:
    traces, outputs = [], list(dict.fromkeys(each.get("output") for each in front))
    for output in outputs[:MOST_FRONTS]:
        points = [each for each in front if each.get("output") == output]
        trace = line([x["size"] for x in points], [x["loss"] for x in points], BLUE, 1.5)
        formulas = [label(each.get("formula", ""), 90) for each in points]
        trace |= {"mode": "lines+markers", "text": formulas}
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
    bars: Record = {"type": "bar", "orientation": "h", "x": shares, "y": list(range(len(names)))}
    bars |= {"marker": {"color": BLUE}, "hoverinfo": "x"}
    return _by_input(bars, titled("share", tickformat=".0%"), names)


def _tracking(sample: Record, inputs: tuple[str, ...], result: Record) -> Record:
    """Plot each input's share in each row, with rows that the same inputs explain together."""
    names = list(result["importance"])[:MOST_INPUTS]
    places = {inputs[at]: place for place, at in enumerate(sample["tracked"])}
    shares = sample["tracking"][:, [places[name] for name in names]].T.astype(np.float64)
    matters = shares > shares.max(axis=0) / 2
    shares = shares[:, np.lexsort([*-shares[::-1], *~matters[::-1]])]
    heat = {"type": "heatmap", "z": shares.round(2).tolist(), "hoverinfo": "z", "zmin": 0}
    heat |= {"colorscale": [[0, "#ffffff"], [1, BLUE]], "colorbar": {"thickness": 10}}
    rows = titled(f"{shares.shape[1]:,} rows, grouped", showticklabels=False, ticks="")
    return _by_input(heat, rows, names)


def _by_input(trace: Record, x: Record, names: list[str]) -> Record:
    """Make a figure with a row for each input."""
    height = max(240, 60 + 18 * len(names))
    return chart([trace], x, ticked(names, autorange="reversed"), height=height)
