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
from gpu_gp.report.charts import ReportedRun, chart, label, numbers, ticked, titled
from gpu_gp.report.description import shape
from gpu_gp.wording import counted, cut, figure

MOST_NODES, MOST_LEVELS, MOST_OUTPUTS, MOST_CLASSES = 250, 24, 32, 24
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
    nodes: list[list[Any]] = []  # each one's x, level and text, and then its children's x
    width = 0.0

    def place(node: Node, level: int) -> list[Any]:
        nonlocal width
        text, start = label(node.text, LONGEST_NAME), width
        children = [place(each, level + 1) for each in node.children]
        width = max(width, start + GAP + CHARACTER * max(len(text), 2))
        x = (children[0][0] + children[-1][0] if children else start + width) / 2
        nodes.append([round(x), level, text, *(each[0] for each in children)])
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
    """Return the frames, and `answers`: a figure whose last series each frame updates."""
    highlights, method = run.history.highlights(), run.settings["method"]
    stops = [(f"Generation {x.generation:,}", x.generation, x.best) for x in highlights]
    losses = [f"search loss {figure(each.loss)}" for each in highlights]
    if run.model and run.result:
        loss = math.inf if run.result["loss"] is None else run.result["loss"]
        stops.append(("The result", run.result["generations"], run.model.forest))
        losses.append(f"{run.result.get('loss_name', 'errors')} {figure(loss)}")
    frames: list[Record] = [
        {
            "caption": f"{title}: {loss}, {shape(forest)}",
            "generation": generation,
            "text": _text(forest),
            "tree": None if method == "rules" or isinstance(forest, Netlist) else drawing(forest),
        }
        for (title, generation, forest), loss in zip(stops, losses, strict=True)
    ]
    if not (sample := run.sample) or sample["generations"] != [each[1] for each in stops[:-1]]:
        return {"frames": frames}
    view = _wrong_cases if "wrong" in sample else _classes if "chosen" in sample else _predictions
    title, answers, updates = view(run, sample, "training row")
    for frame, update in zip(frames, updates, strict=True):
        frame["answers"] = update
    found: Record = {"frames": frames, "answers": answers, "title": title}
    if "test" in sample:
        found["test_title"], found["test"], (update,) = view(run, sample["test"], "test row")
        found["test"]["series"][-1] |= update
    return found


def _text(forest: Forest) -> str:
    if isinstance(forest, Netlist):
        return cut(str(forest), LONGEST_TEXT)
    write = infix if forest.vocabulary.is_numeric else str
    texts = [write(x) if len(x) < 20_000 else f"{len(x):,} nodes" for x in forest.trees]
    return cut(labelled(forest.outputs, texts), LONGEST_TEXT)


def _among(shown: int, sample: Record, noun: str) -> str:
    whole = counted(sample["size"], noun)
    return f"all {whole}" if shown == sample["size"] else f"{shown:,} of the {whole}"


def _wrong_cases(run: ReportedRun, sample: Record, _: str) -> View:
    """Map the wrong cases: in a grid for one output, or in a row for each of several."""
    wrong = sample["wrong"].view(np.uint8)
    frames, outputs, cases = wrong.shape
    y_axis: Record = {}
    if outputs == 1:
        width = min(cases, 2 ** math.ceil(math.log2(2 * cases) / 2))
        wrong = np.pad(wrong[:, 0], [(0, 0), (0, -cases % width)]).reshape(frames, -1, width)
    else:
        y_axis = ticked(run.history.milestones[0].best.outputs, 14)
    cells = {"kind": "cells", "colour": "red", "most": 1}
    answers = chart([cells], {}, y_axis, max(300, min(16 * outputs, 900)))
    title = f"Wrong cases, in red, among {_among(cases, sample, 'scored case')}"
    digits = wrong + np.uint8(ord("0"))  # as text, which is half as long in JSON
    return title, answers, [{"z": [row.tobytes().decode() for row in each]} for each in digits]


def _classes(run: ReportedRun, sample: Record, noun: str) -> View:
    """Plot the confusion matrix, of the commonest classes if there are many."""
    names: list[Any] = (run.result or {})["classes"]
    count, is_known = len(names), sample["actual"] >= 0
    actual, chosen = sample["actual"][is_known].astype(np.intp), sample["chosen"][:, is_known]
    members = np.bincount(actual, minlength=count)
    kept = np.sort(np.argsort(-members, kind="stable")[:MOST_CLASSES])
    tables = (np.bincount(actual * count + x, minlength=count**2) for x in chosen)
    cells = {"kind": "cells", "colour": "blue", "most": int(members.max()), "counts": count <= 12}
    names = [names[at] for at in kept]
    answers = chart(
        [cells], titled("predicted") | ticked(names, 9), titled("actual") | ticked(names, 17)
    )
    title = f"Predicted against actual, on {_among(len(actual), sample, noun)}"
    if len(kept) < count:
        title += f", for the {len(kept)} commonest classes"
    return (
        title,
        answers,
        [{"z": x.reshape(count, -1)[np.ix_(kept, kept)].tolist()} for x in tables],
    )


def _predictions(run: ReportedRun, sample: Record, noun: str) -> View:
    """Plot predicted against actual values."""
    actual = sample["actual"]
    low, high = float(actual.min()), float(actual.max())
    margin = 0.1 * (high - low or abs(high) or 1)
    span = [low - margin, high + margin]
    digits = 3 + math.ceil(math.log10(max(abs(low), abs(high), margin) / margin))
    ideal = {"kind": "line", "x": span, "y": span, "colour": "thin"}
    points = {"kind": "points", "x": numbers(actual, digits), "colour": "blue"}
    target = run.history.milestones[0].best.outputs[0]
    x_axis, y_axis = (titled(f"{role} {target}", range=span) for role in ("actual", "predicted"))
    title = f"Predicted against actual, on {_among(len(actual), sample, noun)}"
    updates = [{"y": numbers(each, digits)} for each in sample["predicted"]]
    return title, chart([ideal, points], x_axis, y_axis), updates
