"""`run` and `run_many`."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpu_gp.api.plan import Plan, make_plan
from gpu_gp.api.result import Result, Results
from gpu_gp.engine.deadline import deadline
from gpu_gp.engine.interrupts import watch_signals
from gpu_gp.engine.loop import evolve
from gpu_gp.engine.progress import Progress
from gpu_gp.engine.stop import StopRules
from gpu_gp.errors import InputError
from gpu_gp.export import run_folder
from gpu_gp.native.compiler import clock
from gpu_gp.options import whole
from gpu_gp.problems.problem import Problem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.readers.files import FileName

TIDYING_SHARE = 0.05  # of a run's time, once it is told to stop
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

    trial = plan.trial(seed)
    search = plan.method.search(trial)
    stop = _stop_rules(plan, trial.training, clock() - began)
    with deadline(stop.time_limit):
        reason, generation = evolve(search, stop, observe)
        finished = search.finish(generation)

    last = history[-1]
    seconds = last.seconds * TIDYING_SHARE if reason in ("time", "interrupted") else math.inf
    verdict, model, tested = plan.method.conclude(trial, generation, finished, seconds)
    return Result(
        verdict=verdict,
        method=plan.method.name,
        threads=plan.threads,
        seed=seed,
        stop_reason=reason,
        generations=last.generation,
        evaluations=last.evaluations,
        seconds=clock() - began,
        evolved_size=last.size,
        test=tested,
        model=model,
        settings=plan.settings(),
        history=history,
    )


def _stop_rules(plan: Plan, training: AnyProblem, spent: float) -> StopRules:
    """The target is one that can be reached, and the time limit leaves room to finish."""
    stop, limit = plan.stop, plan.stop.time_limit
    if limit:
        left = limit - spent - plan.method.finishing_seconds()
        stop = replace(stop, time_limit=max(limit / 2, left))
    return replace(stop, target_loss=plan.method.target_loss(training, stop.target_loss))
