"""How well a formula fits a table. Every figure comes from the code behind `predict`."""

import math
from typing import Any

import numpy as np

from gpu_gp.engine.loop import Finalist
from gpu_gp.fitting.objective import Objective
from gpu_gp.losses import MSE
from gpu_gp.models.model import FormulaModel
from gpu_gp.problems.features import Numbers, probabilities
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.text.infix import infix

LEAST_CHANCE = 1e-15  # as a true class's probability, in the log loss


@np.errstate(all="ignore")
def measure(model: FormulaModel, problem: NumericProblem, loss: Any) -> dict[str, Any]:
    """The loss, and R-square or accuracy. `problem` has the model's inputs and classes."""
    outputs, shares = problem.features.outputs(model.forest), problem.shares
    if callable(loss) or not model.classes:
        objectives = (Objective.of(loss, problem, at) for at in range(len(outputs)))
        value = sum(map(Objective.of_outputs, objectives, outputs))
    if not model.classes:
        error = value if loss == MSE else Objective.of(MSE, problem, 0).of_outputs(outputs[0])
        return {"loss": value, "r2": _r_square(error, problem), "cases": problem.size}
    chances, truth = probabilities(outputs), problem.answers.astype(np.intp)
    if not callable(loss):
        hits = np.where(truth < 0, 0, chances[truth, np.arange(problem.size)])
        value = float(-(shares * np.log(np.maximum(hits, LEAST_CHANCE))).sum())
    return {
        "loss": value if np.isfinite(outputs).all() else math.inf,
        "accuracy": _share_right(chances.argmax(axis=0) == truth, problem.weights),
        "cases": problem.size,
    }


def _share_right(is_right: Any, weights: Numbers) -> float:
    return float(weights[is_right].sum() / weights.sum())


def _r_square(squared_error: float, problem: NumericProblem) -> float:
    """With no variance it is 1 for an exact fit and else 0, as in scikit-learn."""
    if problem.variance == 0:
        return float(squared_error <= problem.least_loss(MSE))
    return 1 - squared_error / problem.variance


def front_entries(
    problem: NumericProblem, loss: Any, output: int, finalists: list[Finalist]
) -> list[dict[str, Any]]:
    """By size, with falling loss. One that beats the choice on both was passed over for cause."""
    entries, lowest, choice = [], math.inf, finalists[0]
    for each in sorted(finalists, key=lambda each: len(each.tree)):
        is_passed_over = len(each.tree) < len(choice.tree) and each.loss <= choice.loss
        if each is choice or (each.loss < lowest and not is_passed_over):
            lowest = each.loss
            entries.append(
                {"output": problem.outputs[output], "size": len(each.tree), "loss": each.loss}
                | ({"r2": _r_square(each.loss, problem)} if loss == MSE else {})
                | {"chosen": each is choice}
                | {"program": str(each.tree), "formula": infix(each.tree)}
            )
    return entries
