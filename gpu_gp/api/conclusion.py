"""From a search that has stopped to its model, and how good that is."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from gpu_gp.api.fit import Fit, measure
from gpu_gp.api.model import FormulaModel, Model
from gpu_gp.api.verdict import Score, Simplification, Verdict, score
from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Finalist
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.circuit import Circuit
from gpu_gp.readers.like import in_terms_of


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


def of_circuit(
    trial: Trial,
    circuit: Circuit,
    new_model: Callable[..., Model],
    simplification: Simplification | None = None,
) -> Conclusion:
    problem, training, test, backend, *_ = trial
    assert isinstance(problem, BooleanProblem) and isinstance(training, BooleanProblem)
    scores = overall = score(circuit, training, backend)
    if training is not problem:  # a proof is about all cases, not just those learnt from
        overall = score(circuit, problem, backend)
        pairs = zip(scores, overall, strict=True)
        scores = [seen._replace(proved=all_cases.proved) for seen, all_cases in pairs]
    total = Score.total(overall)
    tested = total if test is problem else test and Score.total(score(circuit, test, backend))
    labels = tuple(problem.labels.get(name, (0, 1)) for name in problem.outputs)
    known_wrong = bool(total.errors or (tested and tested.errors))
    return Conclusion(
        Verdict(problem.name, backend.name, circuit, scores, simplification or circuit),
        new_model(circuit, labels, total.proved, known_wrong),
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
