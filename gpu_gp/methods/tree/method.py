"""`--method tree`: Koza's tree GP, DEAP's, and on bits a race of fresh samples."""

__lazy_modules__ = ["gpu_gp.methods.tree.numeric"]

from typing import Any, Self

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Finalist, Search
from gpu_gp.methods.base import TreeBasedMethod, boolean_solution
from gpu_gp.methods.tree.numeric import NumericSearch
from gpu_gp.methods.tree.racing import RacingSearch
from gpu_gp.methods.tree.search import FixedSearch
from gpu_gp.methods.tree.settings import TreeSettings, defaults_for
from gpu_gp.models.model import BooleanModel, Model
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.tree import Forest
from gpu_gp.records import Record
from gpu_gp.scores.bits import Simplification
from gpu_gp.scores.evaluation import Solution


class TreeMethod(TreeBasedMethod[TreeSettings]):
    name = "tree"

    @classmethod
    def prepared(
        cls, problem: AnyProblem, preset: str, start_from: Model | str | None, given: Record
    ) -> Self:
        defaults = defaults_for(problem, preset)
        if given.get("scoring") == "fixed" and not defaults.get("population"):
            defaults["population"] = TreeSettings.population
        settings = TreeSettings(**TreeSettings.among(defaults | given))
        return cls.of(problem, preset, start_from, given, settings, defaults)

    def search(
        self, training: AnyProblem, backend: Backend, threads: int, seed: int
    ) -> Search[Any, list[Finalist]]:
        on_bits = RacingSearch if self.settings.scoring == "race" else FixedSearch
        kind = on_bits if training.task == "boolean" else NumericSearch
        return self.for_each_output(kind, training, backend, threads, seed)

    def solution(self, training: Any, found: list[list[Finalist]], seconds: float) -> Solution:
        if training.task != "boolean":
            return super().solution(training, found, seconds)
        forest, settings = Forest(training.outputs, tuple(x[0].tree for x in found)), self.settings
        simplification = Simplification(training, settings.functions, settings.max_depth, seconds)
        return boolean_solution(BooleanModel(forest), simplification, self.preset)


METHOD = TreeMethod
