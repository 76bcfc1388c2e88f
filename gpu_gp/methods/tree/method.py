"""`--method tree`: Koza's tree GP, DEAP's, and on bits a race of fresh samples."""

__lazy_modules__ = [
    "gpu_gp.methods.tree.definitions",
    "gpu_gp.methods.tree.fitness",
    "gpu_gp.methods.tree.numeric",
]

from typing import Any, Self

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Search
from gpu_gp.errors import InputError
from gpu_gp.methods.base import TreeBasedMethod, boolean_solution, check_start
from gpu_gp.methods.tree.definitions import DefiningOnBits, DefiningOnNumbers
from gpu_gp.methods.tree.fitness import FitnessSearch
from gpu_gp.methods.tree.fixed import FixedSearch
from gpu_gp.methods.tree.numeric import NumericSearch
from gpu_gp.methods.tree.racing import RacingSearch
from gpu_gp.methods.tree.settings import WITH_DEFINITIONS, TreeSettings, defaults_for, read_programs
from gpu_gp.models.formula import FormulaModel
from gpu_gp.models.model import BooleanModel, Model
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.tree import Forest, Tree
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
        if "start_population" in given and "population" not in given:
            first = read_programs("start_population", given["start_population"])
            given = given | {"start_population": first, "population": max(2, len(first))}
        if "adfs" in given:
            if start_from is not None:
                raise InputError("adfs take no start_from")
            defaults |= WITH_DEFINITIONS if preset == "auto" else {}
        settings = TreeSettings.picked(defaults | given)
        method = cls.of(problem, preset, start_from, given, settings, defaults)
        takes_arguments = (each.takes for each in getattr(problem, "python_functions", ()))
        if not (settings.functions or any(takes_arguments)):
            raise InputError("functions needs at least one of those that take arguments")
        if texts := settings.start_population:
            trees = [Tree.read(each, method.problem.vocabulary) for each in texts]
            check_start(trees, method.settings, method.problem, "start_population")
        return method

    def target_loss(self, training: Any, wanted: float | None) -> float | None:
        return wanted if training.task == "fitness" else super().target_loss(training, wanted)

    def search(self, training: Any, backend: Backend, threads: int, seed: int) -> Search[Any, Any]:
        kind: Any
        if training.task == "fitness":
            kind = FitnessSearch
        elif self.settings.adfs:
            kind = DefiningOnBits if training.task == "boolean" else DefiningOnNumbers
        elif training.task == "boolean":
            kind = RacingSearch if self.settings.scoring == "race" else FixedSearch
        else:
            kind = NumericSearch
        return self.for_each_output(kind, training, backend, threads, seed)

    def solution(self, training: Any, found: list[Any], seconds: float) -> Solution:
        settings = self.settings
        if training.task == "fitness":
            return Solution(FormulaModel(found[0].best, training.outputs[0]), last=found[0])
        if settings.adfs:
            forest, genomes = found[0]
            if training.task == "boolean":
                return Solution(BooleanModel(forest, genomes=genomes))
            return Solution(FormulaModel.of(training, forest.trees, genomes=genomes), settings.loss)
        if training.task != "boolean":
            return super().solution(training, found, seconds)
        forest = Forest(training.outputs, tuple(x[0].tree for x in found))
        simplification = Simplification(training, settings.functions, settings.max_depth, seconds)
        return boolean_solution(BooleanModel(forest), simplification, self.preset)


METHOD = TreeMethod
