"""The frames of the report's slider: each best program's drawing, and its answers to some rows."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpu_gp.programs.infix import infix
from gpu_gp.programs.netlist import Netlist
from gpu_gp.programs.tokens import FIRST_NUMBER, token_number
from gpu_gp.programs.tree import Forest, fold, labelled
from gpu_gp.programs.vocabulary import Vocabulary
from gpu_gp.records import Record
from gpu_gp.report.charts import (
    BLUE,
    GREY,
    PALE,
    RED,
    ReportedRun,
    chart,
    label,
    numbers,
    ticked,
    titled,
)
from gpu_gp.wording import counted, cut, figure

MOST_NODES, MOST_LEVELS, MOST_OUTPUTS = 250, 24, 32
LONGEST_NAME = 26
LONGEST_TEXT = 1500
CHARACTER, GAP = 7, 11  # pixels


View = tuple[str, Record, list[Record]]


@dataclass
class Node:
    text: str
    children: list["Node"] = field(default_factory=list)
    size: int = 1


def drawing(forest: Forest) -> Record:
    """Lay out a forest with the roots on top. A subtree that does not fit shows only its size."""
    vocabulary, roots = forest.vocabulary, []

    def call(token: int, children: Sequence[Node]) -> Node:
        return Node(vocabulary.spelling(token), list(children), 1 + sum(x.size for x in children))

    for name, tree in list(zip(forest.outputs, forest.trees, strict=True))[:MOST_OUTPUTS]:
        root = fold(tree.tokens, lambda token: Node(_leaf_text(token, vocabulary)), call)
        roots.append(Node(name, [root], root.size) if len(forest.trees) > 1 else root)
    _prune(roots)
    nodes: list[Record] = []
    width = 0.0

    def place(node: Node, level: int) -> Record:
        nonlocal width
        text, start = cut(node.text, LONGEST_NAME), width
        children = [place(each, level + 1) for each in node.children]
        width = max(width, start + GAP + CHARACTER * max(len(text), 2))
        x = (children[0]["x"] + children[-1]["x"] if children else start + width) / 2
        nodes.append({"x": round(x), "level": level, "text": label(text)})
        nodes[-1]["children"] = [each["x"] for each in children]
        return nodes[-1]

    for root in roots:
        place(root, 0)
    return {"nodes": nodes, "width": width}


def _leaf_text(token: int, vocabulary: Vocabulary) -> str:
    if token >= FIRST_NUMBER:
        return f"{token_number(token):.4g}"
    if not (feature := vocabulary.feature_of(token)) or feature.test == "missing":
        return vocabulary.spelling(token)
    name = vocabulary.inputs[feature.input]
    return f"{name} = {vocabulary.category(feature)}" if feature.test else name


def _prune(roots: list[Node]) -> None:
    waiting, count = deque((root, 1) for root in roots), len(roots)
    while waiting:
        node, level = waiting.popleft()
        if node.children and (level == MOST_LEVELS or count + len(node.children) > MOST_NODES):
            node.text, node.children = f"[{node.size:,}]", []
        waiting.extend((each, level + 1) for each in node.children)
        count += len(node.children)


def playback(run: ReportedRun) -> Record:
    """Return the frames, and `answers`: a figure whose last trace each frame updates."""
    highlights = run.history.highlights()
    stops = [(f"Generation {x.generation:,}", x.generation, x.loss, x.best) for x in highlights]
    if run.model and run.result:
        loss = math.inf if run.result["loss"] is None else run.result["loss"]
        stops.append(("The result", run.result["generations"], loss, run.model.forest))
    is_drawn = run.settings["method"] not in ("rules", "circuit")
    noun = "gate" if run.settings["method"] == "circuit" else "node"
    frames: list[Record] = [
        {
            "caption": f"{title}: loss {figure(loss)}, {counted(forest.size, noun)}",
            "generation": generation,
            "text": _text(forest),
            "tree": drawing(forest) if is_drawn else None,
        }
        for title, generation, loss, forest in stops
    ]
    if not (sample := run.sample) or sample["generations"] != [each[1] for each in stops[:-1]]:
        return {"frames": frames}
    view = _wrong_cases if "wrong" in sample else _classes if "chosen" in sample else _predictions
    title, answers, updates = view(run, sample)
    for frame, update in zip(frames, updates, strict=True):
        frame["answers"] = update
    return {"frames": frames, "answers": answers, "title": title}


def _text(forest: Forest) -> str:
    if isinstance(forest, Netlist):
        return cut(str(forest), LONGEST_TEXT)
    write = infix if forest.vocabulary.is_numeric else str
    texts = [write(x) if len(x) < 20_000 else f"{len(x):,} nodes" for x in forest.trees]
    return cut(labelled(forest.outputs, texts), LONGEST_TEXT)


def _among(shown: int, sample: Record, noun: str) -> str:
    whole = counted(sample["size"], noun)
    return f"all {whole}" if shown == sample["size"] else f"{shown:,} of the {whole}"


def _wrong_cases(run: ReportedRun, sample: Record) -> View:
    """Map the wrong cases: in a grid for one output, or in a row for each of several."""
    wrong = sample["wrong"].view(np.uint8)
    frames, outputs, cases = wrong.shape
    y_axis: Record = {"visible": False}
    if outputs == 1:
        width = min(cases, 2 ** math.ceil(math.log2(2 * cases) / 2))
        wrong = np.pad(wrong[:, 0], [(0, 0), (0, -cases % width)], constant_values=2)
        wrong = wrong.reshape(frames, -1, width)
    else:
        y_axis = ticked(list(run.history.milestones[0].best.outputs), 14)
    gap = int(max(wrong.shape[1:]) <= 128)
    heat = {"type": "heatmap", "zmin": 0, "zmax": 2, "showscale": False, "hoverinfo": "skip"}
    heat |= {"colorscale": [[0, PALE], [0.5, RED], [1, "#ffffff"]], "xgap": gap, "ygap": gap}
    height = max(300, min(16 * outputs, 900))
    answers = chart([heat], {"visible": False}, y_axis | {"autorange": "reversed"}, height=height)
    title = f"Wrong cases, in red, among {_among(cases, sample, 'case')}"
    return title, answers, [{"z": each} for each in wrong.tolist()]


def _classes(run: ReportedRun, sample: Record) -> View:
    """Plot the confusion matrix."""
    names: list[Any] = (run.result or {})["classes"]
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


def _predictions(run: ReportedRun, sample: Record) -> View:
    """Plot predicted against actual values."""
    actual = sample["actual"]
    low, high = float(actual.min()), float(actual.max())
    margin = 0.1 * (high - low or abs(high) or 1)
    span = [low - margin, high + margin]
    digits = 5 + math.ceil(math.log10(max(abs(low), abs(high), margin) / margin))
    ideal = {"x": span, "y": span, "mode": "lines", "line": {"color": GREY, "width": 1}}
    points: Record = {"x": numbers(actual, digits), "mode": "markers", "hoverinfo": "x+y"}
    points["marker"] = {"color": BLUE, "size": 5, "opacity": 0.6}
    target = run.history.milestones[0].best.outputs[0]
    axes = (titled(f"{role} {target}", range=span) for role in ("actual", "predicted"))
    title = f"Predicted against actual, on {_among(len(actual), sample, 'row')}"
    updates = [{"y": numbers(each, digits)} for each in sample["predicted"]]
    return title, chart([ideal | {"hoverinfo": "skip"}, points], *axes), updates
