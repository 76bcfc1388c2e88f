"""The selection schemes by name.

A new scheme is one function and one entry of `SELECTIONS`.
"""

# `--help` needs only the names, and does not wait for these.
__lazy_modules__ = [
    "gpu_gp.operators.epsilon_lexicase",
    "gpu_gp.operators.lexicase",
    "gpu_gp.operators.nsga2",
    "gpu_gp.operators.tournament",
]

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from gpu_gp.operators.epsilon_lexicase import epsilon_lexicase
from gpu_gp.operators.lexicase import lexicase
from gpu_gp.operators.nsga2 import crowded_tournament, ranking
from gpu_gp.operators.tournament import double_tournament

MOST_CASES = 1024  # that lexicase sees of numbers in a generation, by default


class Scheme(NamedTuple):
    """A way to select: `select(population, count, rng, settings, threads)` returns indices."""

    select: Callable[..., Any]
    settings: tuple[str, ...] = ()  # those that only it uses
    needs_cases: bool = False  # it reads each tree's errors by case; on bits, `population.wrong`
    survive: Callable[..., Any] | None = None  # if it keeps parents: like a user's survival


def _tournament(population: Any, count: int, rng: Any, settings: Any, threads: int) -> Any:
    size, parsimony = settings.tournament_size, settings.parsimony
    return double_tournament(population, count, rng, size, parsimony, threads)


def _lexicase(population: Any, count: int, rng: Any, settings: Any, threads: int) -> Any:
    if population.wrong is not None:
        steps = settings.lexicase_steps
        return lexicase(population.wrong, population.sizes, count, steps, rng, threads)
    total = population.cases or population.scores.shape[1]
    share = settings.downsample or min(1, MOST_CASES / total)
    cases = rng.choice(total, max(1, round(share * total)), replace=False)
    is_table = population.scores is None
    errors = population.errors_on(population, cases) if is_table else population.scores[:, cases]
    errors[~(population.losses < math.inf)] = math.inf
    return epsilon_lexicase(errors, count, rng, settings.epsilon, threads)


def _crowded(population: Any, count: int, rng: Any, settings: Any, threads: int) -> Any:
    return crowded_tournament(population.objectives, count, rng)


def _nsga2(population: Any, count: int, rng: Any) -> Any:
    return ranking(population.objectives)[:count]


SELECTIONS = {
    "tournament": Scheme(_tournament, ("tournament_size", "parsimony")),
    "lexicase": Scheme(_lexicase, ("lexicase_steps", "epsilon", "downsample"), needs_cases=True),
    "nsga2": Scheme(_crowded, survive=_nsga2),
}
