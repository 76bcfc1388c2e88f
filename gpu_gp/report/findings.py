"""Figures of what a run found: the front of formulas, and what rules rely on."""

import numpy as np

from gpu_gp.records import Record
from gpu_gp.report.charts import (
    BLUE,
    ORANGE,
    ReportedRun,
    chart,
    label,
    line,
    numbers,
    scale_for,
    ticked,
    titled,
)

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
