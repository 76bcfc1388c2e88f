"""`run` and `run_many`."""

from collections.abc import Callable, Iterator
from typing import Any

from gpu_gp.api.plan import Plan, make_plan
from gpu_gp.api.result import Result, Results
from gpu_gp.engine.interrupts import watch_signals
from gpu_gp.engine.loop import evolve
from gpu_gp.engine.progress import Progress
from gpu_gp.methods.tree.generational import GenerationalSearch
from gpu_gp.options import whole
from gpu_gp.problems.problem import Problem

Observer = Callable[[Progress], object]


def run(problem: str | Problem, *, on_generation: Observer | None = None, **options: Any) -> Result:
    """Search once. `options` are those of `gpu-gp run`, with `_` for `-`.

    Ctrl-C ends the generation and returns the best so far.
    """
    plan = make_plan(problem, options)
    return run_seed(plan, plan.first_seed, on_generation)


def run_many(
    problem: str | Problem, runs: int, *, on_generation: Observer | None = None, **options: Any
) -> Results:
    """Search with seeds `seed` to `seed + runs - 1`. Ctrl-C returns the runs so far."""
    runs = whole(1).convert("runs", runs)
    return Results(run_seeds(make_plan(problem, options), runs, on_generation))


def run_seeds(plan: Plan, runs: int, on_generation: Observer | None) -> Iterator[Result]:
    with watch_signals() as interrupt:
        for seed in range(plan.first_seed, plan.first_seed + runs):
            yield run_seed(plan, seed, on_generation)
            if interrupt.received:
                return


def run_seed(plan: Plan, seed: int, on_generation: Observer | None) -> Result:
    history: list[Progress] = []

    def observe(progress: Progress) -> None:
        history.append(progress)
        if on_generation:
            on_generation(progress)

    search = GenerationalSearch(plan.problem, plan.tree, plan.backend, plan.threads, seed)
    reason = evolve(search, plan.stop, observe)
    last = history[-1]
    return Result(
        problem=plan.problem.name,
        method=plan.recipe.method,
        backend=plan.backend.name,
        threads=plan.threads,
        seed=seed,
        stop_reason=reason,
        generations=last.generation,
        evaluations=last.evaluations,
        seconds=last.seconds,
        tree=last.tree,
        errors=last.loss,
        cases=plan.problem.cases.size,
        settings=plan.settings(),
        history=history,
    )
