"""Regressions and classifications as text for people."""

import math
from typing import Any

from gpu_gp.cli.layout import INDENT, table
from gpu_gp.programs.text.infix import infix
from gpu_gp.programs.vocabulary import spell
from gpu_gp.readers.roles import listed
from gpu_gp.scores.evaluation import Evaluation
from gpu_gp.wording import counted, figure, percent

FRONT_ROWS = 12
FRONT_WIDTH = 64  # a longer formula is cut short; --json has it whole
MOST_COLUMN_LINES = 30


def columns(treatment: dict[str, str]) -> str:
    """A line for each way of treating a column."""
    by_kind: dict[str, list[str]] = {}
    for name, kind in treatment.items():
        by_kind.setdefault(kind, []).append(name)
    lines = [f"{listed(names)}: {kind}" for kind, names in by_kind.items()]
    if len(lines) > MOST_COLUMN_LINES:
        lines[MOST_COLUMN_LINES:] = ["...; --json lists every column"]
    return "".join(f"{INDENT}{line}\n" for line in lines)


def scores(fit: Evaluation) -> list[str]:
    name = str(fit.loss_name)
    lines = [f"On {_scores(vars(fit), name, 'row')}"]
    lines += [f"On {_scores(fit.test, name, 'test row')}"] if fit.test else []
    lines += [f"Fitness: {fit.fitness:.8g}."] if fit.fitness is not None else []
    if fit.dropped_rows:
        lines.append(f"Dropped {counted(fit.dropped_rows, 'row')} with no target.")
    return lines


def result(fit: Evaluation) -> list[str]:
    lines = []
    if fit.front and len(fit.front) > 1 and len(fit.model.forest.trees) == 1:
        lines += ["", _front(fit.front, str(fit.loss_name))]
    what = "The log-odds of a class against the rest" if fit.classes else "The formula"
    pairs = zip(fit.model.forest.outputs, fit.model.forest.trees, strict=True)
    formulas = [f"{spell(name)} = {infix(tree)}" for name, tree in pairs]
    return [*lines, "", f"{what}, {counted(fit.model.forest.size, 'node')}:", *formulas]


def _scores(scores: dict[str, Any], loss_name: str, noun: str) -> str:
    if scores.get("r2") is None:
        quality = f"accuracy {percent(scores['accuracy'])}"
    elif math.isfinite(scores["loss"]):
        quality = f"R-square {figure(scores['r2'])}"
    else:
        return f"{counted(scores['cases'], noun)}: invalid, since some output is not finite."
    return f"{counted(scores['cases'], noun)}: {quality}, {loss_name} {figure(scores['loss'])}."


def _front(front: list[dict[str, Any]], loss_name: str) -> str:
    """Evenly thinned."""
    step = -(-len(front) // FRONT_ROWS)
    keys = ["size", "loss", *["r2"] * ("r2" in front[0])]
    rows = [["", "nodes", loss_name, *["R-square"] * ("r2" in keys), "formula"]]
    for at, each in enumerate(front):
        if at % step == 0 or each["chosen"] or each is front[-1]:
            text = each["formula"]
            if len(text) > FRONT_WIDTH:
                text = text[: max(text.rfind(" ", 0, FRONT_WIDTH - 3), 0)] + " ..."
            figures = [figure(each[key]) for key in keys]
            rows.append(["*" if each["chosen"] else "", *figures, text])
    return table(rows)
