"""From a search that has stopped to its model, and how good that is."""

from typing import Any, NamedTuple

from gpu_gp.api.fit import Fit, measure
from gpu_gp.api.model import BooleanModel, FormulaModel, Model
from gpu_gp.api.plan import Plan
from gpu_gp.api.verdict import Score, Simplification, Verdict, score
from gpu_gp.engine.loop import Finalist
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.circuit import Circuit
from gpu_gp.programs.tree import Tree
from gpu_gp.readers.like import in_terms_of


class Conclusion(NamedTuple):
    verdict: Verdict | Fit
    model: Model
    test: dict[str, Any] | None


def of_circuit(
    plan: Plan, training: BooleanProblem, test: Any, best: Circuit, seconds: float
) -> Conclusion:
    """`seconds` are for simplifying."""
    problem, backend, is_published = plan.problem, plan.backend, plan.recipe.preset != "auto"
    assert isinstance(problem, BooleanProblem)
    simplification = Simplification(training, plan.tree.functions, plan.tree.max_depth, seconds)
    circuit = best if is_published else simplification.of(best)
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
        Verdict(
            problem.name, backend.name, circuit, scores, simplification if is_published else None
        ),
        BooleanModel(circuit, labels, total.proved, known_wrong),
        tested.counts() if tested else None,
    )


def of_formulas(
    plan: Plan, training: NumericProblem, test: Any, finalists: list[list[Finalist]]
) -> Conclusion:
    trees = tuple(Tree(each[0].tree.tokens, training.vocabulary) for each in finalists)
    model = FormulaModel(Circuit(training.outputs, trees), training.target, training.classes)
    fit = Fit.of(model, training, plan.tree.loss, plan.backend.name, finalists)
    test = test and in_terms_of(test, training.vocabulary, training.classes)
    return Conclusion(fit, model, test and measure(model, test, plan.tree.loss))
