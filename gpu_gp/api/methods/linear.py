"""`--method linear`."""

from dataclasses import dataclass, replace
from typing import Any, Self

from gpu_gp.api.conclusion import Conclusion, Trial, of_formulas
from gpu_gp.api.listings import loss_for, model_of, with_registers
from gpu_gp.api.methods.base import Method, Request
from gpu_gp.api.user_programs import genomes_in
from gpu_gp.engine.loop import Generation, Search
from gpu_gp.engine.stop import StopRules
from gpu_gp.errors import InputError
from gpu_gp.methods.linear.method import check_start, linear_search
from gpu_gp.methods.linear.settings import PRESETS, LinearSettings
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.listing import Listing, read_listing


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
