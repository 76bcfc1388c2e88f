"""`run`, `run_many` and `resume`."""

import signal
from typing import Any

from gpu_gp.engine.deadline import watch_signals
from gpu_gp.errors import InputError
from gpu_gp.problems.problem import BaseProblem
from gpu_gp.readers.files import FileName
from gpu_gp.runs.checkpointer import Checkpointer, resuming, starting
from gpu_gp.runs.plan import RUNS
from gpu_gp.runs.result import Result, Results
from gpu_gp.runs.seeds import Observer, results_of


def run(
    problem: FileName | BaseProblem, *, on_generation: Observer | None = None, **options: Any
) -> Result:
    """Search once. `options` are those of `gpu-gp run`, with `_` for `-`.

    Ctrl-C returns the best so far, or raises KeyboardInterrupt while the first generation compiles.
    """
    with starting(problem, None, options) as checkpointer:
        return _only(_results(checkpointer, on_generation))


def run_many(
    problem: FileName | BaseProblem,
    runs: int,
    *,
    on_generation: Observer | None = None,
    **options: Any,
) -> Results:
    """Search with seeds `seed` to `seed + runs - 1`. Ctrl-C returns the runs so far."""
    with starting(problem, RUNS.convert("runs", runs), options) as checkpointer:
        return _results(checkpointer, on_generation)


def resume(
    folder: FileName,
    problem: FileName | BaseProblem | None = None,
    *,
    on_generation: Observer | None = None,
    **options: Any,
) -> Result | Results:
    """Go on from a run folder, and return what the unbroken call would have.

    `options` are new stop rules or hardware. A `Problem` or a function of your own is not kept in
    the folder, so pass it again.
    """
    with resuming(folder, problem, options) as checkpointer:
        results = _results(checkpointer, on_generation)
    return results if checkpointer.plan.runs else _only(results)


def _results(checkpointer: Checkpointer, on_generation: Observer | None) -> Results:
    """SIGTERM still ends the program, but only once a run with a folder is saved."""
    if on_generation is not None and not callable(on_generation):
        raise InputError("on_generation must be a function")
    try:
        with watch_signals(*[signal.SIGTERM] * (checkpointer.plan.out is not None)) as interrupt:
            return Results(
                results_of(checkpointer, on_generation, sees_all=on_generation is not None)
            )
    finally:
        if interrupt.received == signal.SIGTERM:
            signal.raise_signal(signal.SIGTERM)


def _only(results: Results) -> Result:
    if not results:  # interrupted while waiting for a worker
        raise KeyboardInterrupt
    return results[0]
