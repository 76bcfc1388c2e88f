"""Linear GP for a whole problem."""

from collections.abc import Sequence
from typing import Any

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Search
from gpu_gp.errors import InputError
from gpu_gp.methods.each_output import together
from gpu_gp.methods.linear.scoring import Scorer
from gpu_gp.methods.linear.search import LinearSearch
from gpu_gp.methods.linear.settings import LinearSettings
from gpu_gp.methods.scoring import Objective
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.listing import FORMS, MOST_REGISTERS, Listing


def linear_search(
    problem: NumericProblem,
    loss: str,
    settings: LinearSettings,
    start_from: list[Listing] | None,
    stops_when_exact: bool,
    backend: Backend,
    threads: int,
    seed: int,
) -> Search[Any]:
    searches: list[Search[Any]] = []
    for output in range(len(problem.outputs)):
        scorer = Scorer(Objective.of(loss, problem, output), backend)
        if settings.scaling:
            from gpu_gp.methods.linear.scaling import ScaledScorer

            scorer = ScaledScorer(scorer.objective, backend, threads)
        start = start_from[output] if start_from else None
        searches.append(LinearSearch(settings, scorer, start, stops_when_exact, threads, seed))
    return together(searches)


def check_start(
    listings: Sequence[Listing], settings: LinearSettings, problem: NumericProblem
) -> None:
    registers = len(problem.features) + 1 + settings.spare_registers
    if registers > MOST_REGISTERS:
        raise InputError(
            f"these inputs need {registers:,} registers, and there are {MOST_REGISTERS}"
        )
    for listing in listings:
        if listing.size > settings.max_size:
            raise InputError(f"start_from has size {listing.size}, above max_size")
        if listing.scaling and not settings.scaling:
            raise InputError("start_from scales its output, and this run does not")
        for form, operands in listing.instructions:
            if max(operands, default=0) >= registers:
                raise InputError(f"start_from uses I{max(operands)}; raise spare_registers")
            if FORMS[form].name not in settings.instructions:
                raise InputError(f"start_from uses {FORMS[form].name}; add it to instructions")
