"""The selection schemes by name.

A new scheme is one function and one entry of `SELECTIONS`.
"""

# `--help` needs only the names, and does not wait for these.
__lazy_modules__ = ["gpu_gp.operators.lexicase", "gpu_gp.operators.tournament"]

from collections.abc import Callable
from typing import Any, NamedTuple

from gpu_gp.operators.lexicase import lexicase
from gpu_gp.operators.tournament import double_tournament


class Scheme(NamedTuple):
    """A way to select: `select(population, count, rng, settings, threads)` returns indices."""

    select: Callable[..., Any]
    settings: tuple[str, ...] = ()  # those that only it uses
    needs_cases: bool = False  # it reads `population.wrong`, the cases that each tree failed


def _tournament(population: Any, count: int, rng: Any, settings: Any, threads: int) -> Any:
    size, parsimony = settings.tournament_size, settings.parsimony
    return double_tournament(population, count, rng, size, parsimony, threads)


def _lexicase(population: Any, count: int, rng: Any, settings: Any, threads: int) -> Any:
    steps = settings.lexicase_steps
    return lexicase(population.wrong, population.sizes, count, steps, rng, threads)


SELECTIONS = {
    "tournament": Scheme(_tournament, ("tournament_size", "parsimony")),
    "lexicase": Scheme(_lexicase, ("lexicase_steps",), needs_cases=True),
}
