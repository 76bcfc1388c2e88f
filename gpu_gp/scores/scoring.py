"""Score a finished model on its problem and on any test rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Generation
from gpu_gp.errors import some, warn
from gpu_gp.fitting.round_numbers import are_round
from gpu_gp.fitting.rounding import numbers_of
from gpu_gp.models.formula import FormulaModel
from gpu_gp.models.model import BooleanModel, Model
from gpu_gp.models.user_programs import names_in
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.infix import infix
from gpu_gp.programs.netlist import Netlist
from gpu_gp.programs.tree import Forest, Tree
from gpu_gp.readers.like import in_terms_of
from gpu_gp.scores.bits import Score, score, worst_error
from gpu_gp.scores.evaluation import Evaluation, Solution
from gpu_gp.scores.numbers import front_entry, measure, pareto
from gpu_gp.scores.standard_errors import uncertainty_of, with_free_numbers

MOST_UNFOLDED_NODES = 2000


def evaluate(
    solution: Solution, problem: AnyProblem, training: Any, test: Any, backend: Backend
) -> Evaluation:
    """Score a model on the `training` part of its problem, and on any `test` rows."""
    if solution.last:
        return _under_fitness(solution.model, solution.last, problem.name)
    if isinstance(problem, BooleanProblem):
        return _on_bits(solution, problem, training, test, backend)
    return on_numbers(solution, training, test, backend.name)


def _under_fitness(model: Model, last: Generation[Any], name: str) -> Evaluation:
    """Report the best loss, and the last generation's trees that no other dominates."""
    population, front = last.search_state, dict[tuple[float, ...], dict[str, Any]]()
    objectives = population.objectives
    for row in population.undominated().tolist():
        if (key := tuple(objectives[row].tolist())) not in front:
            tree, loss = population[row], float(population.losses[row])
            front[key] = {"size": len(tree), "loss": loss, "objectives": list(key)}
            front[key] |= {"program": str(tree), "formula": infix(tree)}
            front[key]["chosen"] = tree == model.forest.tree(0)
    return Evaluation(
        problem=name,
        backend="cpu",
        model=model,
        loss=last.loss,
        loss_name="loss",
        solved=False,
        cases=1 if population.are_objectives else population.scores.shape[1],
        front=sorted(front.values(), key=lambda each: each["size"]),
    )


def _on_bits(
    solution: Solution,
    problem: BooleanProblem,
    training: BooleanProblem,
    test: BooleanProblem | None,
    backend: Backend,
) -> Evaluation:
    model = solution.model
    assert isinstance(model, BooleanModel)
    forest, tolerance = model.forest, model.tolerance
    scores = overall = score(forest, training, backend, tolerance)
    if training is not problem:  # a proof is about all cases, not just those learnt from
        overall = score(forest, problem, backend, tolerance)
        pairs = zip(scores, overall, strict=True)
        scores = [seen._replace(proved=all_cases.proved) for seen, all_cases in pairs]
    seen, total = Score.total(scores), Score.total(overall)
    tested = total if test is problem else None
    if test and not tested:
        tested = Score.total(score(forest, test, backend, tolerance))
    labels = tuple(problem.labels.get(name, (0, 1)) for name in problem.outputs)
    known_wrong = bool(total.errors or (tested and tested.errors))
    outputs = [
        {"name": name, **_part_of(forest, at), "loss": each.errors, "solved": not each.errors}
        | each._asdict()
        for at, (name, each) in enumerate(zip(forest.outputs, scores, strict=True))
        if len(scores) > 1
    ]
    # A circuit stays on the front only if it has the same standing as the chosen one.
    front = {
        at: each
        for at, each in enumerate(model.front)
        if not at
        or (total.proved and all(x.proved for x in score(each, problem, backend, tolerance)))
    }
    model = replace(model, labels=labels, proved=total.proved, known_wrong=known_wrong)
    return Evaluation(
        problem=problem.name,
        backend=backend.name,
        model=replace(model, front=tuple(front.values()), rising_buses=problem.rising_buses),
        loss=seen.errors,
        solved=not (seen.errors or solution.is_out_of_bounds),
        test=tested.counts() if tested else None,
        outputs=outputs or None,
        sample=bool(training.is_sample or training.wide),
        front=[
            {"size": x.size, "gates": x.size, "depth": x.depth, "chosen": not at}
            | ({"area": solution.areas[at]} if solution.areas else {})
            for at, x in front.items()
        ]
        or None,
        area=solution.areas[0] if solution.areas else None,
        max_error=tolerance and tolerance.max_error,
        worst_error=tolerance and worst_error(forest, problem, backend, tolerance),
        _simplification=solution.simplification,
        **seen._asdict(),
    )


def _part_of(forest: Forest, output: int) -> dict[str, Any]:
    """Describe one output's program. That of a circuit is a tree, unless it would be long."""
    part = shown = forest.of_output(output)
    if isinstance(part, Netlist) and part.unfolded_sizes[0] <= MOST_UNFOLDED_NODES:
        shown = Forest(part.outputs, part.trees)
    return {"program": str(shown), "size": part.size, "depth": part.depth}


def on_numbers(
    solution: Solution, problem: NumericProblem, test: NumericProblem | None, backend: str
) -> Evaluation:
    """Score a formula by the code behind `predict`, whichever backend found it."""
    model, loss, finalists, fitness, _, form, *_ = solution
    assert isinstance(model, FormulaModel)
    figures = measure(model, problem, loss)
    is_exact = figures["loss"] <= sum(problem.least_losses(loss))
    test = test and in_terms_of(test, problem.vocabulary, problem.classes, problem.notation)
    fronts = [pareto(each) for each in finalists]
    front = [
        front_entry(problem, test, loss, at, each, finalists[at][0])
        for at, entries in enumerate(fronts)
        for each in entries
    ]
    noise = finalists[0][0].noise if finalists and not problem.further else None
    if len(fronts) == 1:
        trees = (Tree(each.tree.tokens, problem.vocabulary) for each in fronts[0])
        model = FormulaModel.of(
            problem, model.forest.trees, front=tuple(trees), assumptions=model.assumptions
        )
        if not (model.classes or callable(loss)):
            form = finalists[0][0].form or with_free_numbers(model.forest.trees[0])
    if form:
        model = replace(model, uncertainty=uncertainty_of(form, problem, loss, noise))
        free = len(form.names)
    else:
        free = int(np.count_nonzero(~are_round(numbers_of(model.forest.trees[0]))))
    named = names_in(model.assumptions.get("template", ""))
    names = model.uncertainty.undetermined if model.uncertainty else ()
    if any(name.partition("[")[0] in named for name in names):
        warn(f"the data cannot tell {some(names)} apart; fix one, or join them")
    return Evaluation(
        problem=problem.name,
        backend=backend,
        model=model,
        loss_name="own loss" if callable(loss) else str(loss),
        solved=figures["accuracy"] == 1 if model.classes else is_exact,
        test=measure(model, test, loss) if test else None,
        fitness=fitness,
        columns=problem.treatment(),
        dropped_rows=problem.dropped_rows,
        front=front or None,
        noise=noise,
        _training=problem,
        degrees_of_freedom=problem.size - free if problem.has_error_bars else None,
        **figures,
    )
