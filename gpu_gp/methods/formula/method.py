"""`--method formula`, the default for a table of numbers: weighted sums of trees, fitted to it."""

from typing import Any, Self

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Finalist, Search
from gpu_gp.errors import InputError
from gpu_gp.fitting.noise import NOISES
from gpu_gp.losses import LOSSES, MSE
from gpu_gp.methods.base import Reserve, TreeBasedMethod
from gpu_gp.methods.formula.gaps import formula_search
from gpu_gp.methods.formula.own_loss import finishing_seconds
from gpu_gp.methods.formula.settings import FormulaSettings
from gpu_gp.models.model import Model
from gpu_gp.operators.options import defaults_on_numbers
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.records import Record


class FormulaMethod(TreeBasedMethod[FormulaSettings]):
    name = "formula"

    @classmethod
    def prepared(
        cls, problem: AnyProblem, preset: str, start_from: Model | str | None, given: Record
    ) -> Self:
        if not isinstance(problem, NumericProblem):
            raise InputError(f"a formula needs numbers, and {problem.name} is Boolean; see task")
        defaults = defaults_on_numbers(problem)
        if problem.task == "regression" and "loss" not in given:
            defaults["noise"] = "auto"
        settings = FormulaSettings(**FormulaSettings.among(defaults | given))
        _check_noise(settings, problem)
        return cls.of(problem, preset, start_from, given, settings, defaults)

    def target_loss(self, training: AnyProblem, wanted: float | None) -> float | None:
        """An exact fit is no target, as a shorter one may exist. The search says when to stop."""
        return wanted and super().target_loss(training, wanted)

    def summary(self) -> str:
        return f"a formula of {', '.join(self.settings.function_names)}"

    @property
    def polishes(self) -> bool:
        return True

    def reserve(self, training: NumericProblem) -> Reserve:
        usual, loss = super().reserve(training), self.settings.loss
        if not callable(loss):
            return usual
        return usual._replace(finishing=usual.finishing + finishing_seconds(loss, training))

    def search(
        self, training: NumericProblem, backend: Backend, threads: int, seed: int
    ) -> Search[Any, list[Finalist]]:
        return self.for_each_output(formula_search, training, backend, threads, seed)


def _check_noise(settings: FormulaSettings, problem: NumericProblem) -> None:
    if settings.noise and (problem.classes or settings.loss not in (None, MSE)):
        raise InputError("noise is for a regression under mse; another loss says what the noise is")
    if settings.noise in NOISES and (
        needed := LOSSES[NOISES[settings.noise]].fault_in(problem.answers)
    ):
        raise InputError(f"noise {settings.noise} needs {needed}")
    if problem.has_error_bars and settings.noise not in (None, "auto", "constant"):
        raise InputError("give sigma or noise, not both")


METHOD = FormulaMethod
