"""The scores of a formula on a table: its loss, R-square or accuracy, and those of its front."""

import math
from statistics import fmean
from typing import Any

import numpy as np

from gpu_gp.engine.loop import Finalist
from gpu_gp.fitting.objective import Objective
from gpu_gp.losses import MSE
from gpu_gp.models.formula import FormulaModel
from gpu_gp.problems.features import probabilities
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.infix import infix

LEAST_CHANCE = 1e-15  # as a true class's probability, in the log loss


@np.errstate(all="ignore")
def measure(model: FormulaModel, problem: NumericProblem, loss: Any) -> dict[str, Any]:
    """Return the loss, and R-square or accuracy. `problem` has the model's inputs and classes."""
    outputs, weights = problem.features.outputs(model.forest), problem.weights
    if callable(loss) or not model.classes:
        objectives = (Objective.of(loss, problem, at) for at in range(len(outputs)))
        value = sum(map(Objective.of_outputs, objectives, outputs))
    if not model.classes:
        targets = [problem.for_target(at) for at in range(len(outputs))]
        errors = [value]
        if loss != MSE or len(outputs) > 1:
            pairs = zip(targets, outputs, strict=True)
            errors = [Objective.of(MSE, rows, 0).of_outputs(found) for rows, found in pairs]
        figures = {
            "loss": value,
            "r2": fmean(map(_r_square, errors, targets)),
            "cases": problem.size,
        }
        if problem.has_error_bars:
            figures["chi_square"] = errors[0] * float(weights.sum())
        return figures
    chances, truth = probabilities(outputs), problem.answers.astype(np.intp)
    if not callable(loss):
        hits = np.where(truth < 0, 0, chances[truth, np.arange(problem.size)])
        value = float(-(problem.shares * np.log(np.maximum(hits, LEAST_CHANCE))).sum())
    is_right, count = chances.argmax(axis=0) == truth, len(model.classes) + 1
    members, hits = (np.bincount(truth + 1, x, count)[1:] for x in (weights, weights * is_right))
    return {
        "loss": value if np.isfinite(outputs).all() else math.inf,
        "accuracy": float(weights[is_right].sum() / weights.sum()),
        "majority": float(members.max() / weights.sum()),
        "recall": [float(x / y) if y else None for x, y in zip(hits, members, strict=True)],
        "cases": problem.size,
    }


def _r_square(squared_error: float, problem: NumericProblem) -> float:
    """Return R-square. With no variance it is 1 for an exact fit and else 0, as in scikit-learn."""
    if problem.variance == 0:
        return float(squared_error <= problem.least_loss(MSE))
    return 1 - squared_error / problem.variance


def pareto(finalists: list[Finalist]) -> list[Finalist]:
    """List one output's Pareto front by size. The first finalist is chosen, and takes its size."""
    found, lowest, choice = [], math.inf, finalists[0]
    others = (each for each in finalists if len(each.tree) != len(choice.tree))
    for each in sorted([choice, *others], key=lambda each: (len(each.tree), each.loss)):
        if each is choice or each.loss < lowest:
            lowest = min(lowest, each.loss)
            found.append(each)
    return found


def front_entry(
    problem: NumericProblem,
    test: NumericProblem | None,
    loss: Any,
    output: int,
    each: Finalist,
    choice: Finalist,
) -> dict[str, Any]:
    def scores(rows: NumericProblem, value: float) -> dict[str, float]:
        return {"loss": value} | (
            {"r2": _r_square(value, rows.for_target(output))} if loss == MSE else {}
        )

    entry = {
        "output": problem.outputs[output],
        "size": len(each.tree),
        **scores(problem, each.loss),
    }
    if test:
        entry["test"] = scores(test, Objective.of(loss, test, output).of_tree(each.tree))
    if each.description_length is not None:
        entry["description_length"] = each.description_length - (choice.description_length or 0)
    return entry | {
        "chosen": each is choice,
        "program": str(each.tree),
        "formula": infix(each.tree),
    }
