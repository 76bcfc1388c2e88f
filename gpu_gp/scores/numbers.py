"""How well a formula fits a table. Every figure comes from the code behind `predict`."""

import math
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar

import numpy as np

from gpu_gp.engine.loop import Finalist
from gpu_gp.fitting.objective import Objective
from gpu_gp.models.model import FormulaModel
from gpu_gp.problems.features import Numbers, probabilities
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.text.infix import infix
from gpu_gp.scores.evaluation import Judged

LEAST_CHANCE = 1e-15  # as a true class's probability, in the log loss


@np.errstate(all="ignore")
def measure(model: FormulaModel, problem: NumericProblem, loss: Any) -> dict[str, Any]:
    """The loss, and R-square or accuracy. `problem` has the model's inputs and classes."""
    outputs, shares = problem.features.outputs(model.forest), problem.shares
    if callable(loss) or not model.classes:
        objectives = (Objective.of(loss, problem, at) for at in range(len(outputs)))
        value = sum(map(Objective.of_outputs, objectives, outputs))
    if not model.classes:
        error = value if loss == "mse" else Objective.of("mse", problem, 0).of_outputs(outputs[0])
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
        return float(squared_error <= problem.least_loss("mse"))
    return 1 - squared_error / problem.variance


@dataclass(frozen=True)
class Fit(Judged):
    model: FormulaModel = field(repr=False)
    loss_name: str
    loss: float
    solved: bool
    cases: int
    columns: dict[str, str] = field(repr=False)
    dropped_rows: int = field(repr=False)
    front: list[dict[str, Any]] | None = field(repr=False)
    r2: float | None = None
    accuracy: float | None = None
    fitness: float | None = None

    JSON_KEYS: ClassVar[tuple[str, ...]] = (
        *("problem", "backend", "task", "program", "formula", "size", "depth", "loss", "loss_name"),
        *("solved", "r2", "fitness", "accuracy", "classes", "cases", "dropped_rows", "columns"),
        "front",
    )

    @classmethod
    def of(
        cls,
        model: FormulaModel,
        problem: NumericProblem,
        loss: Any,
        backend: str,
        finalists: list[list[Finalist]] | None = None,
    ) -> "Fit":
        figures = measure(model, problem, loss)
        is_exact = figures["loss"] <= problem.least_loss(loss)
        each = enumerate(finalists or [])
        front = [entry for pair in each for entry in _front(problem, loss, *pair)]
        return cls(
            problem.name,
            backend,
            model.forest,
            model,
            "own loss" if callable(loss) else loss,
            solved=figures["accuracy"] == 1 if model.classes else is_exact,
            columns=problem.treatment(),
            dropped_rows=problem.dropped_rows,
            front=front or None,
            **figures,
        )

    @classmethod
    def restored(cls, record: dict[str, Any], model: FormulaModel) -> "Fit":
        kept: dict[str, Any] = {each.name: record.get(each.name) for each in fields(cls)}
        kept.update(forest=model.forest, model=model)
        return cls(**kept)

    def with_fitness(self, problem: NumericProblem, limit: float | None, precision: float) -> "Fit":
        """Ferreira's, if it has a range."""
        if not limit:
            return self
        from gpu_gp.methods.gep.scoring import fitness_of

        (fitness,) = fitness_of(problem.features.outputs(self.forest), problem, limit, precision)
        return replace(self, fitness=max(0.0, float(fitness)))

    @property
    def program(self) -> str:
        return self.model.program

    @property
    def size(self) -> int:
        return self.model.size

    @property
    def task(self) -> str:
        return self.model.task

    @property
    def classes(self) -> list[Any] | None:
        return self.model.values or None

    @property
    def formula(self) -> str:
        return self.model.formula

    def as_dict(self) -> dict[str, Any]:
        return {key: value for key in self.JSON_KEYS if (value := getattr(self, key)) is not None}


def _front(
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
                | ({"r2": _r_square(each.loss, problem)} if loss == "mse" else {})
                | {"chosen": each is choice}
                | {"program": str(each.tree), "formula": infix(each.tree)}
            )
    return entries
