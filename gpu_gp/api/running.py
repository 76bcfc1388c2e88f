"""The calls that start and resume runs."""

import inspect
import signal
from collections.abc import Callable, Iterable
from dataclasses import fields
from textwrap import fill
from typing import Any

from gpu_gp.engine.deadline import watch_signals
from gpu_gp.errors import InputError
from gpu_gp.problems.problem import BaseProblem
from gpu_gp.readers.files import FileName
from gpu_gp.runs.checkpointer import Checkpointer, resuming, starting
from gpu_gp.runs.options import GROUPS
from gpu_gp.runs.plan import RUNS
from gpu_gp.runs.result import Result, Results
from gpu_gp.runs.seeds import Observer, results_of


def _listing_options[Call: Callable[..., Any]](function: Call) -> Call:
    """Append each option's help, from where the option is declared, to a function's docstring."""
    sections = [inspect.getdoc(function) or ""]
    for heading, settings in GROUPS.items():
        helps = (f"    {each.name}: {each.metadata['help']}" for each in fields(settings))
        lines = (fill(each, 96, subsequent_indent=" " * 8) for each in helps)
        sections.append("\n".join([f"Options ({heading}):", *lines]))
    function.__doc__ = "\n\n".join(sections)
    return function


@_listing_options
def run(
    problem: FileName | BaseProblem,
    *,
    target: str | Iterable[str] | None = None,
    method: str | None = None,
    preset: str | None = None,
    functions: str | Iterable[Any] | None = None,
    loss: str | Callable[..., float] | None = None,
    population: int | None = None,
    generations: int | None = None,
    time_limit: float | None = None,
    holdout: float | None = None,
    seed: int | None = None,
    out: FileName | None = None,
    backend: str | None = None,
    on_generation: Observer | None = None,
    **options: Any,
) -> Result:
    """Search for a program that solves a problem.

    Every option of `gpu-gp run` is a keyword, with `_` for `-`, and None leaves it at its default.
    The signature names the common ones, and `help(gpu_gp.run)` describes them all. Ctrl-C ends the
    search and returns the best program so far.

    Args:
        problem: The name of a built-in problem, a table or a PLA file, or a `Problem`.
        on_generation: A function that is called with the `Progress` of each generation. If it
            returns True, the run stops.
        **options: Any other option, or `config`, the name of a TOML file of options. `loss`,
            `selection`, `crossover`, `mutation` and `survival` may be functions of your own, and
            `functions` may hold a `Primitive`.

    Returns:
        The best program, with its model, its scores and the history of the run.

    Raises:
        InputError: An option is unknown or does not suit the problem, the data cannot be used, or
            the folder `out` cannot be written.
        KeyboardInterrupt: Ctrl-C came before the first generation had a program to return.

    Example:
        >>> result = gpu_gp.run("mux11", seed=1)
        >>> result.proved
        True
    """
    return _only(_started(**locals()))


@_listing_options
def run_many(
    problem: FileName | BaseProblem,
    runs: int,
    *,
    target: str | Iterable[str] | None = None,
    method: str | None = None,
    preset: str | None = None,
    functions: str | Iterable[Any] | None = None,
    loss: str | Callable[..., float] | None = None,
    population: int | None = None,
    generations: int | None = None,
    time_limit: float | None = None,
    holdout: float | None = None,
    seed: int | None = None,
    out: FileName | None = None,
    backend: str | None = None,
    on_generation: Observer | None = None,
    **options: Any,
) -> Results:
    """Repeat a search with the seeds `seed` to `seed + runs - 1`.

    The options are those of `run`. Long runs are spread over the cores or the GPUs of this machine,
    or over a Dask cluster with `scheduler`. Ctrl-C returns the runs so far.

    Args:
        problem: The name of a built-in problem, a table or a PLA file, or a `Problem`.
        runs: The number of seeds.
        on_generation: A function that is called with the `Progress` of each generation. It keeps
            all the runs in this process.
        **options: Any other option of `run`.

    Returns:
        A list with a `Result` for each seed, whose `summary()` gives the success rate.

    Raises:
        InputError: An option or the data cannot be used, or a worker died.
    """
    runs = RUNS.convert("runs", runs)
    return _started(**locals())


def resume(
    folder: FileName,
    problem: FileName | BaseProblem | None = None,
    *,
    on_generation: Observer | None = None,
    **options: Any,
) -> Result | Results:
    """Continue the run that `out` kept in a folder.

    Limits count from the run's first start. A new limit on generations, evaluations or time
    replaces the old ones.

    Args:
        folder: The run folder.
        problem: The problem again, if it was a `Problem` or its file has moved.
        on_generation: A function that is called with the `Progress` of each generation.
        **options: New stop rules, `backend`, `threads`, `device` or `scheduler`; `test`, if that
            has moved; and any function of your own that the run had, since a folder keeps none.

    Returns:
        What the unbroken call would have returned: a `Result` for `run`, `Results` for `run_many`.

    Raises:
        InputError: The folder is damaged or in use, or the data have changed.
    """
    with resuming(folder, problem, options) as checkpointer:
        results = _results(checkpointer, on_generation)
    return results if checkpointer.plan.runs else _only(results)


def _started(
    problem: FileName | BaseProblem,
    on_generation: Observer | None,
    options: dict[str, Any],
    runs: int | None = None,
    **named_options: Any,
) -> Results:
    """Start the runs that the arguments of `run` or `run_many` ask for."""
    with starting(problem, runs, named_options | options) as checkpointer:
        return _results(checkpointer, on_generation)


def _results(checkpointer: Checkpointer, on_generation: Observer | None) -> Results:
    """Run every seed. SIGTERM still ends the program, but first a run with a folder is saved."""
    if on_generation is not None and not callable(on_generation):
        raise InputError("on_generation must be a function")
    signals = [] if checkpointer.plan.out is None else [signal.SIGTERM]
    try:
        with watch_signals(*signals) as interrupt:
            return Results(results_of(checkpointer, on_generation, on_generation is not None))
    finally:
        if interrupt.received == signal.SIGTERM:
            signal.raise_signal(signal.SIGTERM)


def _only(results: Results) -> Result:
    if not results:  # interrupted while waiting for a worker
        raise KeyboardInterrupt
    return results[0]
