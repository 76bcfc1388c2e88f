"""`--method formula`, the default for a table of numbers: weighted sums of trees, fitted to it."""

from dataclasses import replace
from typing import Any, Self

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Finalist, Search
from gpu_gp.errors import InputError, unknown
from gpu_gp.fitting.groups import grouped_by
from gpu_gp.fitting.noise import NOISES
from gpu_gp.fitting.parameters import bounds_for
from gpu_gp.losses import LOSSES, MSE
from gpu_gp.methods.base import Reserve, TreeBasedMethod
from gpu_gp.methods.formula.constraints import features_of, slopes_in
from gpu_gp.methods.formula.gaps import formula_search
from gpu_gp.methods.formula.own_loss import finishing_seconds
from gpu_gp.methods.formula.search import FormulaSearch
from gpu_gp.methods.formula.settings import FormulaSettings
from gpu_gp.methods.formula.template_search import TemplateSearch, template_of
from gpu_gp.methods.formula.units import Dimensions, units_of
from gpu_gp.models.formula import FormulaModel
from gpu_gp.models.model import Model
from gpu_gp.operators.options import defaults_on_numbers
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.records import Record
from gpu_gp.scores.evaluation import Solution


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
        settings = FormulaSettings.picked(defaults | given)
        if settings.scheme and (settings.scheme.needs_cases or settings.scheme.survive):
            raise InputError(f"selection {settings.selection} is for method tree, not formula")
        for output in range(1 + len(problem.further)):
            _check_noise(settings, problem.for_target(output))
        problem = grouped_by(problem, settings.group) if settings.group else problem
        if settings.units and not (problem.classes or problem.further):
            settings = replace(settings, units=units_of(problem, settings.units))
        method = cls.of(problem, preset, start_from, given, settings, defaults)
        assert isinstance(method.problem, NumericProblem)
        _check_knowledge(settings, method.problem, start_from is not None)
        return method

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
        return self.for_each_output(_search, training, backend, threads, seed)

    def solution(self, training: Any, found: list[list[Finalist]], seconds: float) -> Solution:
        solution = super().solution(training, found, seconds)
        assumptions = self.settings.assumptions
        assert isinstance(solution.model, FormulaModel)
        return solution._replace(model=replace(solution.model, assumptions=assumptions))


def _search(problem: NumericProblem, output: int, settings: FormulaSettings, *others: Any) -> Any:
    if settings.template or settings.group:
        return TemplateSearch(FormulaSearch(problem, output, settings, *others))
    return formula_search(problem, output, settings, *others)


def _check_knowledge(settings: FormulaSettings, problem: NumericProblem, has_start: bool) -> None:
    """Refuse what the user knows, if it cannot apply or cannot be met."""
    given = settings.assumptions
    has_form = [name for name in ("template", "group", "units") if name in given]
    if problem.classes and (has_form or settings.positive):
        raise InputError(f"{has_form[0] if has_form else 'positive'} is for a regression")
    if has_form and any(map(callable, (settings.loss, settings.mutation, settings.selection))):
        raise InputError(f"{has_form[0]} cannot be combined with a loss or operators of your own")
    if problem.further and has_form:
        raise InputError(f"{has_form[0]} is for one target")
    if has_form[1:] and settings.units:
        raise InputError(f"give units or {has_form[0]}, not both")
    if has_start and has_form and not settings.units:
        raise InputError(f"give start_from or {has_form[0]}, not both")
    for name, needed in {"bounds": "template", "dimensional_constants": "units"}.items():
        if name in given and needed not in given:
            raise InputError(f"{name} needs {needed}")
    if slopes_in(settings, problem) and len(problem.classes) > 2:
        raise InputError("increasing and decreasing are for a regression or two classes")
    if settings.positive and problem.answers.max() <= 0:
        raise InputError("positive cannot be met, since no target is above 0")
    for name in (x for x in settings.costs or () if x not in problem.vocabulary.functions):
        raise unknown("function", name, problem.vocabulary.functions)
    features_of(settings.require or (), problem)
    if settings.units:
        Dimensions.of(problem, settings.units, bool(settings.dimensional_constants))
    elif has_form:
        bounds_for((template := template_of(settings, problem)).names, problem, settings.bounds)
        if len(template.tokens) > settings.max_nodes:
            raise InputError(f"the template has {len(template.tokens)} nodes, more than max_nodes")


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
