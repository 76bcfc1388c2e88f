"""The frames of the slider: each best program, and how it answers some training rows."""

import math
from typing import Any

import numpy as np

from gpu_gp.export.records import Record
from gpu_gp.programs.circuit import Circuit, labelled
from gpu_gp.programs.infix import infix
from gpu_gp.report.charts import BLUE, GREY, PALE, RED, chart, numbers, ticked, titled
from gpu_gp.report.drawing import drawing
from gpu_gp.report.story import Story
from gpu_gp.report.words import cut
from gpu_gp.wording import counted, figure

LONGEST_TEXT = 1500


def playback(story: Story) -> Record:
    """`answers` is a figure whose last trace each frame updates."""
    moments = [
        (f"Generation {each.generation:,}", each.generation, each.loss, each.best)
        for each in story.history.highlights()
    ]
    if story.model and story.result:
        loss = math.inf if story.result["loss"] is None else story.result["loss"]
        moments.append(("The result", story.result["generations"], loss, story.model.circuit))
    is_drawn = story.settings["method"] != "rules"
    frames: list[Record] = [
        {
            "caption": f"{title}: loss {figure(loss)}, {counted(circuit.size, 'node')}",
            "generation": generation,
            "text": _text(circuit),
            "tree": drawing(circuit) if is_drawn else None,
        }
        for title, generation, loss, circuit in moments
    ]
    if not (sample := story.sample) or sample["generations"] != [x[1] for x in moments[:-1]]:
        return {"frames": frames}
    view = _wrong_cases if "wrong" in sample else _classes if "chosen" in sample else _predictions
    title, answers, updates = view(story, sample)
    for frame, update in zip(frames, updates, strict=True):
        frame["answers"] = update
    return {"frames": frames, "answers": answers, "title": title}


def _text(circuit: Circuit) -> str:
    write = infix if circuit.vocabulary.is_numeric else str
    texts = [write(x) if len(x) < 20_000 else f"{len(x):,} nodes" for x in circuit.trees]
    return cut(labelled(circuit.outputs, texts), LONGEST_TEXT)


View = tuple[str, Record, list[Record]]


def _among(shown: int, sample: Record, noun: str) -> str:
    whole = counted(sample["size"], noun)
    return f"all {whole}" if shown == sample["size"] else f"{shown:,} of the {whole}"


def _wrong_cases(story: Story, sample: Record) -> View:
    """Cases run along the rows of one output's map; with several, each has a row."""
    wrong = sample["wrong"].view(np.uint8)
    frames, outputs, cases = wrong.shape
    y_axis: Record = {"visible": False}
    if outputs == 1:
        width = min(cases, 2 ** math.ceil(math.log2(2 * cases) / 2))
        wrong = np.pad(wrong[:, 0], [(0, 0), (0, -cases % width)], constant_values=2)
        wrong = wrong.reshape(frames, -1, width)
    else:
        y_axis = ticked(list(story.history.milestones[0].best.outputs), 14)
    gap = int(max(wrong.shape[1:]) <= 128)
    heat = {"type": "heatmap", "zmin": 0, "zmax": 2, "showscale": False, "hoverinfo": "skip"}
    heat |= {"colorscale": [[0, PALE], [0.5, RED], [1, "#ffffff"]], "xgap": gap, "ygap": gap}
    height = max(300, min(16 * outputs, 900))
    answers = chart([heat], {"visible": False}, y_axis | {"autorange": "reversed"}, height=height)
    title = f"Wrong cases, in red, among {_among(cases, sample, 'case')}"
    return title, answers, [{"z": each} for each in wrong.tolist()]


def _classes(story: Story, sample: Record) -> View:
    names: list[Any] = (story.result or {})["classes"]
    count, actual = len(names), sample["actual"].astype(np.intp)
    tables = (np.bincount(actual * count + x, minlength=count**2) for x in sample["chosen"])
    heat = {"type": "heatmap", "showscale": False, "hoverinfo": "z", "xgap": 1, "ygap": 1}
    heat |= {"colorscale": [[0, "#ffffff"], [0.001, PALE], [1, BLUE]], "zmin": 0}
    heat["zmax"] = int(np.bincount(actual).max())
    heat |= {"texttemplate": "%{z}"} if count <= 12 else {}
    x_axis, y_axis = titled("predicted") | ticked(names, 8), titled("actual") | ticked(names, 14)
    answers = chart([heat], x_axis, y_axis | {"autorange": "reversed"})
    title = f"Predicted against actual, on {_among(len(actual), sample, 'row')}"
    return title, answers, [{"z": each.reshape(count, count).tolist()} for each in tables]


def _predictions(story: Story, sample: Record) -> View:
    actual = sample["actual"]
    low, high = float(actual.min()), float(actual.max())
    margin = 0.1 * (high - low or abs(high) or 1)
    span = [low - margin, high + margin]
    digits = 5 + math.ceil(math.log10(max(abs(low), abs(high), margin) / margin))
    ideal = {"x": span, "y": span, "mode": "lines", "line": {"color": GREY, "width": 1}}
    points: Record = {"x": numbers(actual, digits), "mode": "markers", "hoverinfo": "x+y"}
    points["marker"] = {"color": BLUE, "size": 5, "opacity": 0.6}
    target = story.history.milestones[0].best.outputs[0]
    axes = (titled(f"{role} {target}", range=span) for role in ("actual", "predicted"))
    title = f"Predicted against actual, on {_among(len(actual), sample, 'row')}"
    updates = [{"y": numbers(each, digits)} for each in sample["predicted"]]
    return title, chart([ideal | {"hoverinfo": "skip"}, points], *axes), updates
