"""`run` and `run_many`."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpu_gp.api.model import Model
from gpu_gp.api.plan import Plan, make_plan
from gpu_gp.api.result import Result, Results
from gpu_gp.api.verdict import Score, Simplification, score
from gpu_gp.engine.interrupts import watch_signals
from gpu_gp.engine.loop import evolve
from gpu_gp.engine.progress import Progress
from gpu_gp.errors import InputError
from gpu_gp.export import run_folder
from gpu_gp.methods.tree.method import tree_search
from gpu_gp.native.compiler import clock
from gpu_gp.options import whole
from gpu_gp.problems.problem import Problem
from gpu_gp.readers.files import FileName

SIMPLIFYING_SHARE = 0.05  # of a run's time, once it is told to stop
Observer = Callable[[Progress], object]


class NotSaved(InputError):
    """A run finished but its folder could not be written. The result is not lost."""

    def __init__(self, cause: Exception, result: Result) -> None:
        super().__init__(f"the result was not saved: {cause}")
        self.result = result


def run(
    problem: FileName | Problem, *, on_generation: Observer | None = None, **options: Any
) -> Result:
    """Search once. `options` are those of `gpu-gp run`, with `_` for `-`.

    Ctrl-C ends the generation and returns the best so far.
    """
    (result,) = run_seeds(make_plan(problem, options), None, on_generation)
    return result


def run_many(
    problem: FileName | Problem, runs: int, *, on_generation: Observer | None = None, **options: Any
) -> Results:
    """Search with seeds `seed` to `seed + runs - 1`. Ctrl-C returns the runs so far."""
    runs = whole(1).convert("runs", runs)
    return Results(run_seeds(make_plan(problem, options), runs, on_generation))


def run_seeds(plan: Plan, runs: int | None, on_generation: Observer | None) -> Iterator[Result]:
    """With a number of `runs`, each gets a folder of its own."""
    with watch_signals() as interrupt:
        for seed in range(plan.first_seed, plan.first_seed + (runs or 1)):
            if folder := plan.folder(seed, is_one_of_many=runs is not None):
                run_folder.claim(folder, {"seed": seed} | plan.settings())
            result = _run_seed(plan, seed, on_generation)
            if folder:
                _keep(folder, result)
            yield result
            if interrupt.received:
                return


def _keep(folder: Path, result: Result) -> None:
    try:
        run_folder.keep(folder, result.model, result.history)
    except InputError as failure:
        raise NotSaved(failure, result) from failure


def _run_seed(plan: Plan, seed: int, on_generation: Observer | None) -> Result:
    began, history = clock(), list[Progress]()

    def observe(progress: Progress) -> None:
        history.append(progress)
        if on_generation:
            on_generation(progress)

    problem, backend, (training, test) = plan.problem, plan.backend, plan.training_and_test(seed)
    search = tree_search(training, plan.tree, plan.start_from, backend, plan.threads, seed)
    reachable = max(plan.stop.target_loss, sum(training.unavoidable_errors))
    reason = evolve(search, replace(plan.stop, target_loss=reachable), observe)

    last, is_published = history[-1], plan.recipe.preset != "auto"
    is_cut_short = reason in ("time", "interrupted")
    seconds = last.seconds * SIMPLIFYING_SHARE if is_cut_short else math.inf
    simplification = Simplification(training, plan.tree.functions, plan.tree.max_depth, seconds)
    circuit = last.best if is_published else simplification.of(last.best)
    scores = overall = score(circuit, training, backend)
    if training is not problem:  # a proof is about all cases, not just those learnt from
        overall = score(circuit, problem, backend)
        pairs = zip(scores, overall, strict=True)
        scores = [seen._replace(proved=all_cases.proved) for seen, all_cases in pairs]
    total = Score.total(overall)
    tested = total if test is problem else test and Score.total(score(circuit, test, backend))
    labels = tuple(problem.labels.get(name, (0, 1)) for name in problem.outputs)
    known_wrong = bool(total.errors or (tested and tested.errors))
    return Result(
        problem=problem.name,
        backend=backend.name,
        circuit=circuit,
        scores=scores,
        simplification=simplification if is_published else None,
        method=plan.recipe.method,
        threads=plan.threads,
        seed=seed,
        stop_reason=reason,
        generations=last.generation,
        evaluations=last.evaluations,
        seconds=clock() - began,
        evolved_size=last.size,
        test=tested.counts() if tested else None,
        model=Model(circuit, labels, total.proved, known_wrong),
        settings=plan.settings(),
        history=history,
    )
