"""`--method linear`.

Linear GP for a whole problem.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Generation, Search
from gpu_gp.engine.outputs import together
from gpu_gp.engine.stop import StopRules
from gpu_gp.errors import InputError
from gpu_gp.fitting.objective import Objective
from gpu_gp.methods.base import Method, Request
from gpu_gp.methods.linear.scoring import Scorer
from gpu_gp.methods.linear.search import LinearSearch
from gpu_gp.methods.linear.settings import PRESETS, LinearSettings
from gpu_gp.models.user_programs import genomes_in, loss_for, model_of, with_registers
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.listing import FORMS, MOST_REGISTERS, Listing, read_listing
from gpu_gp.scores.evaluation import Conclusion, Trial, of_formulas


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


@dataclass(frozen=True)
class LinearMethod(Method):
    linear: LinearSettings
    start_from: list[Listing] | None

    name = "linear"

    @classmethod
    def prepared(cls, problem: AnyProblem, request: Request) -> Self:
        linear = LinearSettings(
            **LinearSettings.among({**PRESETS[request.preset], **request.options})
        )
        registers = linear.registers or ("real" if request.options.get("scaling") else None)
        problem = with_registers(problem, registers)
        if problem.is_integer and request.options.get("scaling"):
            raise InputError("scaling is for real registers")
        kind, is_scaled = ("integer", False) if problem.is_integer else ("real", linear.scaling)
        linear, start = replace(linear, registers=kind, scaling=is_scaled), None
        if request.start_from is not None:
            start = list(map(read_listing, genomes_in(request.start_from, problem)))
        check_start(start or [], linear, problem)
        return cls(problem, request.preset, linear, start)

    def default_stops(self) -> dict[str, Any]:
        return StopRules.among(PRESETS[self.preset])

    def settings(self) -> dict[str, Any]:
        return self._settings(self.linear, self.start_from)

    def summary(self) -> str:
        return f"{self.linear.population:,} programs on {self.linear.registers} registers"

    def search(self, trial: Trial) -> Search[Any]:
        _, training, _, backend, threads, seed = trial
        assert isinstance(training, NumericProblem)
        plan = self.linear, self.start_from, self.preset == "auto", backend, threads, seed
        return linear_search(training, loss_for(training), *plan)

    def conclude(
        self, trial: Trial, last: Generation[Any], finished: list[Any], seconds: float
    ) -> Conclusion:
        assert isinstance(trial.training, NumericProblem)
        return of_formulas(trial, model_of(finished, trial.training), loss_for(trial.training))


METHOD = LinearMethod
