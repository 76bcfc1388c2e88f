"""From a search that has stopped to its model, and how good that is.

What a verdict on bits and a fit on numbers share.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Finalist
from gpu_gp.models.model import FormulaModel, Model
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.tree import Forest, Tree
from gpu_gp.readers.like import in_terms_of
from gpu_gp.scores.bits import Score, Simplification, Verdict, score
from gpu_gp.scores.numbers import Fit, measure


@dataclass(frozen=True)
class Judged:
    """The keys of `--json` are its attributes."""

    problem: str
    backend: str
    forest: Forest

    @property
    def tree(self) -> Tree:
        """Of the first output."""
        return self.forest.trees[0]

    @property
    def program(self) -> str:
        return str(self.forest)

    @property
    def size(self) -> int:
        return self.forest.size

    @property
    def depth(self) -> int:
        return self.forest.depth


class Trial(NamedTuple):
    """One seed of a run."""

    problem: AnyProblem
    training: AnyProblem
    test: Any  # a problem of the same kind, or None
    backend: Backend
    threads: int
    seed: int


class Conclusion(NamedTuple):
    verdict: Verdict | Fit
    model: Model
    test: dict[str, Any] | None


def of_forest(
    trial: Trial,
    forest: Forest,
    new_model: Callable[..., Model],
    simplification: Simplification | None = None,
) -> Conclusion:
    problem, training, test, backend, *_ = trial
    assert isinstance(problem, BooleanProblem) and isinstance(training, BooleanProblem)
    scores = overall = score(forest, training, backend)
    if training is not problem:  # a proof is about all cases, not just those learnt from
        overall = score(forest, problem, backend)
        pairs = zip(scores, overall, strict=True)
        scores = [seen._replace(proved=all_cases.proved) for seen, all_cases in pairs]
    total = Score.total(overall)
    tested = total if test is problem else test and Score.total(score(forest, test, backend))
    labels = tuple(problem.labels.get(name, (0, 1)) for name in problem.outputs)
    known_wrong = bool(total.errors or (tested and tested.errors))
    return Conclusion(
        Verdict(problem.name, backend.name, forest, scores, simplification or forest),
        new_model(forest, labels, total.proved, known_wrong),
        tested.counts() if tested else None,
    )


def of_formulas(
    trial: Trial, model: FormulaModel, loss: Any, finalists: list[list[Finalist]] | None = None
) -> Conclusion:
    training = trial.training
    assert isinstance(training, NumericProblem)
    model = replace(model, notation=training.notation)
    fit = Fit.of(model, training, loss, trial.backend.name, finalists)
    test: Any = trial.test and in_terms_of(
        trial.test, training.vocabulary, training.classes, training.notation
    )
    return Conclusion(fit, model, test and measure(model, test, loss))
