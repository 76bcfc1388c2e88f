"""The report's figures of a run's course and findings, in the form that `charts.js` draws."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpu_gp.engine.history import COLUMNS, History
from gpu_gp.models.model import Model
from gpu_gp.names import printable
from gpu_gp.programs.computing import significant
from gpu_gp.records import Record
from gpu_gp.scores.evaluation import Evaluation

LONGEST_LABEL = 28
MOST_POINTS, POINTS_AMONG_MANY, MOST_LINES = 2000, 200, 40
MOST_INPUTS = 30
COLOURS = "blue", "green", "red", "purple", "grey"
SOLVED = {"title": "solved", "percent": True, "range": [0, 1]}
Z_95 = 1.959964


class ReportedRun(NamedTuple):
    """What a report knows of one seed. A run that has not ended has nothing past its history."""

    problem: str
    seed: int
    settings: Record
    history: History
    result: Record | None = None
    model: Model | None = None
    sample: Record | None = None
    scored: Evaluation | None = None  # the result as an object

    def outline(self) -> Record:
        """Return the run's result, or as many of the same keys as are known."""
        last = self.history[-1]
        return self.result or (
            {"problem": self.problem, "seed": self.seed, "settings": self.settings}
            | {"stop_reason": "unfinished", "solved": False, "generations": last.generation}
            | {key: getattr(last, key) for key in ("evaluations", "seconds", "loss", "size")}
        )


def chart(series: list[Record], x: Record, y: Record, height: int = 300) -> Record:
    """Make a figure. A series has a `kind` and a `colour`, and may have a `name` and `tips`."""
    return {"series": series, "x": x, "y": y, "height": height}


def titled(text: str, **axis: Any) -> Record:
    """Make an axis. It may be `log` or in `percent`, and have a `range` or start at `zero`."""
    return {"title": label(text, 2 * LONGEST_LABEL)} | axis


def ticked(names: Iterable[Any], most: int = LONGEST_LABEL) -> Record:
    """Make an axis of names. If shortening leaves some alike, all get their numbers in front."""
    short = [label(each, most) for each in names]
    if len(set(short)) < len(short):
        short = [f"{at}: {each}" for at, each in enumerate(short, 1)]
    return {"names": short}


def label(text: object, most: int = LONGEST_LABEL) -> str:
    """Shorten a user's text in its middle, since names often differ at their ends."""
    text = printable(str(text))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - (most + 1) // 2 :]}"


def line(x: ArrayLike, y: ArrayLike, colour: str, **series: Any) -> Record:
    """Make the series of a step curve."""
    kind = "steps" if np.size(x) > 1 else "points"
    return {"kind": kind, "x": np.asarray(x).tolist(), "y": numbers(y), "colour": colour} | series


def numbers(values: ArrayLike, digits: int = 6) -> list[float | None]:
    """Round values so that they are short in JSON, with a gap for one that is not finite."""
    listed = np.asarray(values, np.float64).tolist()
    return [significant(each, digits) if abs(each) < 1e300 else None for each in listed]


def scale_for(values: ArrayLike) -> Record:
    """Choose an axis's scale: logarithmic for positive values far apart, and else from 0."""
    finite = np.asarray(values, np.float64)[np.isfinite(np.asarray(values, np.float64))]
    is_wide = len(finite) and 0 < 30 * finite.min() < finite.max()
    return {"log": True} if is_wide else {"zero": True}


def columns_of(history: History, most: int) -> dict[str, NDArray[np.float64]]:
    """Return a history's columns, thinned, but less so at the start, where most happens."""
    table = history.table()
    if len(table) > most:
        places = (spread(1, len(table), most // 2) for spread in (np.linspace, np.geomspace))
        table = table[np.union1d(*(each.round().astype(int) - 1 for each in places))]
    return dict(zip(COLUMNS, table.T, strict=True))


def of_run(run: ReportedRun) -> dict[str, Record]:
    """Plot loss and size by generation, with the population's if it is measured as the best is.

    They are the search's own, before the result is refitted or simplified.
    """
    columns, method = columns_of(run.history, MOST_POINTS), run.settings["method"]
    is_alike = method == "tree" and run.settings["scoring"] != "fit"
    summed = ", summed" if len(run.history.milestones[0].best.outputs) > 1 else ""
    unit = "gates" if method == "circuit" else "nodes"
    titles, figures = {"loss": f"search loss{summed}", "size": f"{unit} as evolved"}, {}
    for name, other, usual in ("loss", "median", "median"), ("size", "mean_size", "mean"):
        x, y = columns["generation"], columns[name]
        series = [line(x, columns[other], "grey", name=f"population {usual}")] if is_alike else []
        series.append(line(x, y, "blue" if name == "loss" else "orange", name="best so far"))
        scale = scale_for([y, columns[other]] if is_alike else y)
        figures[name] = chart(series, titled("generation"), titled(titles[name], **scale))
    return {"size": figures["size"]} if method == "circuit" else figures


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
    """Plot the losses of many runs, and their success rate if any was solved."""
    runs, figures = ended(each.outline for each in curves), {"losses": _losses(curves)}
    if any(each["solved"] for each in runs):
        last = max(each.generations[-1] for each in curves)
        series = success(runs, "generations", last, "blue")
        figures["success"] = chart(series, titled("generation"), SOLVED)
    return figures


def ended(runs: Iterable[Record]) -> list[Record]:
    return [each for each in runs if each["stop_reason"] not in ("interrupted", "unfinished")]


def success(runs: list[Record], key: str, last: float, colour: str, **more: Any) -> list[Record]:
    """Return the curve of the share that is solved by each count of `key`, over its interval."""
    solved_at = np.sort([run[key] for run in runs if run["solved"]])
    counts = solved_at.searchsorted(x := np.unique([0, *solved_at, last]), "right")
    low, high = wilson_interval(counts, len(runs))
    band = line(x, high, colour) | {"kind": "band", "low": numbers(low)}
    return [band, line(x, counts / len(runs), colour, **more)]


def wilson_interval(successes: Any, trials: int) -> tuple[Any, Any]:
    """Return the ends of a 95% interval for a rate of success."""
    middle = (successes + Z_95**2 / 2) / (trials + Z_95**2)
    spread = np.sqrt(successes * (trials - successes) / trials + Z_95**2 / 4)
    half = Z_95 * spread / (trials + Z_95**2)
    return np.maximum(middle - half, 0), np.minimum(middle + half, 1)


def median_losses(curves: list[RunCurve]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return generations, and the runs' quartiles at each. A run that stopped keeps its loss."""
    x = np.unique(np.concatenate([each.generations for each in curves]))
    x = x[np.unique(np.linspace(0, len(x) - 1, MOST_POINTS).round().astype(int))]
    losses = [each.losses[each.generations.searchsorted(x, "right") - 1] for each in curves]
    return x, np.quantile(np.minimum(losses, 1e301), [0.25, 0.5, 0.75], axis=0)


def _losses(curves: list[RunCurve]) -> Record:
    series = [line(each.generations, each.losses, "thin") for each in curves[:MOST_LINES]]
    series[0]["name"], (x, quartiles) = "a run", median_losses(curves)
    series.append(line(x, quartiles[1], "blue", name="median"))
    scale = scale_for(np.concatenate([each.losses for each in curves]))
    return chart(series, titled("generation"), titled("best search loss", **scale))


def of_result(run: ReportedRun) -> dict[str, Record]:
    """Plot what a run found: the Pareto front, or what a classifier relies on."""
    result, figures = run.result or {}, {}
    if result.get("front") and "gates" in result:
        depths, gates = ([x[key] for x in result["front"][::-1]] for key in ("depth", "gates"))
        series = line(depths, gates, "blue", marks=True)
        figures["depths"] = chart([series], titled("depth"), titled("gates"))
    elif result.get("front"):
        figures["front"] = _front(result["front"], result["loss_name"])
    elif result.get("task") == "regression":
        figures["front"] = _front(_front_of_bests(run, result), result["loss_name"])
    if importance := result.get("importance") or (run.sample or {}).get("importance"):
        figures["importance"] = _importance(importance)
    if result.get("importance") and run.sample and run.model:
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
    def losses(entries: list[Record]) -> list[float]:
        return [math.inf if each["loss"] is None else each["loss"] for each in entries]

    series, outputs = [], list(dict.fromkeys(each.get("output") for each in front))
    names = ticked(outputs)["names"] if len(outputs) > 1 else ["best of each size"]
    for output, name, colour in zip(outputs, names, COLOURS, strict=False):
        points = [each for each in front if each.get("output") == output]
        sizes, tips = ([x.get(key, "") for x in points] for key in ("size", "formula"))
        series.append(line(sizes, losses(points), colour, marks=True, tips=tips, name=name))
    chosen = [each for each in front if each["chosen"]]
    stars = line([each["size"] for each in chosen], losses(chosen), "orange", name="chosen")
    scale = scale_for(losses(front))
    return chart([*series, stars | {"kind": "rings"}], titled("nodes"), titled(loss_name, **scale))


def _importance(importance: Record) -> Record:
    names, shares = (list(each)[:MOST_INPUTS] for each in (importance, importance.values()))
    bars = {"kind": "bars", "x": shares, "y": list(range(len(names))), "colour": "blue"}
    return _by_input(bars, titled("share", percent=True, zero=True), names)


def _tracking(sample: Record, inputs: tuple[str, ...], result: Record) -> Record:
    """Plot each input's share in each row, with rows that the same inputs explain together."""
    names = list(result["importance"])[:MOST_INPUTS]
    places = {inputs[at]: place for place, at in enumerate(sample["tracked"])}
    shares = sample["tracking"][:, [places[name] for name in names]].T.astype(np.float64)
    matters = shares > shares.max(axis=0) / 2
    shares = shares[:, np.lexsort([*-shares[::-1], *~matters[::-1]])]
    cells = {"kind": "cells", "z": shares.round(2).tolist(), "colour": "blue"}
    return _by_input(cells, titled(f"{shares.shape[1]:,} rows, grouped"), names)


def _by_input(series: Record, x: Record, names: list[str]) -> Record:
    """Make a figure with a row for each input."""
    return chart([series], x, ticked(names), max(200, 60 + 18 * len(names)))
