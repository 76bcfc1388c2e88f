"""`--method linear`: set up linear GP, and make a model of the listings that it finds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Search
from gpu_gp.engine.outputs import together
from gpu_gp.engine.stop import StopRules
from gpu_gp.errors import InputError
from gpu_gp.fitting.objective import Objective
from gpu_gp.methods.base import Method
from gpu_gp.methods.linear.scoring import ScaledScorer, Scorer
from gpu_gp.methods.linear.search import LinearSearch
from gpu_gp.methods.linear.settings import PRESETS, LinearSettings
from gpu_gp.models.model import Model
from gpu_gp.models.user_programs import genomes_in, loss_for, model_of, with_registers
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.listing import FORMS, MOST_REGISTERS, Listing, read_listing
from gpu_gp.records import Record
from gpu_gp.scores.evaluation import Solution


class LinearMethod(Method[LinearSettings, Listing]):
    name = "linear"

    @classmethod
    def prepared(
        cls, problem: AnyProblem, preset: str, start_from: Model | str | None, given: Record
    ) -> Self:
        settings = LinearSettings.picked(PRESETS[preset] | given)
        wanted = settings.registers or ("real" if given.get("scaling") else None)
        problem = with_registers(problem, wanted)
        if problem.is_integer and given.get("scaling"):
            raise InputError("scaling is for real registers")
        kind, is_scaled = ("integer", False) if problem.is_integer else ("real", settings.scaling)
        settings, listings = replace(settings, registers=kind, scaling=is_scaled), None
        if start_from is not None:
            listings = list(map(read_listing, genomes_in(start_from, problem)))
        check_start(listings or [], settings, problem)
        return cls(problem, preset, settings, listings, StopRules.among(PRESETS[preset]))

    def summary(self) -> str:
        return f"{self.settings.population:,} programs on {self.settings.registers} registers"

    def search(
        self, training: NumericProblem, backend: Backend, threads: int, seed: int
    ) -> Search[Any, Listing]:
        settings, stops_when_exact, searches = self.settings, self.preset == "auto", []
        for output in range(len(training.outputs)):
            objective = Objective.of(loss_for(training), training, output)
            scorer = (ScaledScorer if settings.scaling else Scorer)(objective, backend, threads)
            start = self.start_from[output] if self.start_from else None
            searches.append(LinearSearch(settings, scorer, start, stops_when_exact, threads, seed))
        return together(searches)

    def solution(self, training: NumericProblem, found: list[Listing], seconds: float) -> Solution:
        return Solution(model_of(found, training), loss_for(training))


METHOD = LinearMethod


def check_start(
    listings: Sequence[Listing], settings: LinearSettings, problem: NumericProblem
) -> None:
    """Refuse too many registers, and listings to start from that the run could not breed."""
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
