"""`--method tree`."""

from dataclasses import dataclass, replace
from typing import Any, Self

from gpu_gp.api.conclusion import Conclusion, Trial, of_circuit, of_formulas
from gpu_gp.api.methods.base import Method, Request, Reserve, refuse_unused
from gpu_gp.api.model import BooleanModel, FormulaModel
from gpu_gp.api.user_programs import circuit_for
from gpu_gp.api.verdict import Simplification
from gpu_gp.engine.loop import Generation, Search
from gpu_gp.engine.stop import StopRules
from gpu_gp.methods.each_output import floors
from gpu_gp.methods.tree.grammar import Grammar
from gpu_gp.methods.tree.method import check_start, tree_search
from gpu_gp.methods.tree.presets import PRESETS, on_numbers
from gpu_gp.methods.tree.settings import TreeSettings
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.circuit import Circuit
from gpu_gp.programs.own_primitive import macros_among
from gpu_gp.programs.tree import Tree


@dataclass(frozen=True)
class TreeMethod(Method):
    tree: TreeSettings
    start_from: Circuit | None

    name = "tree"

    @classmethod
    def prepared(cls, problem: AnyProblem, request: Request) -> Self:
        preset = request.preset
        defaults = {"functions": problem.default_functions(preset)} | _preset(problem, preset)
        tree = TreeSettings(**TreeSettings.among({**defaults, **request.options}))
        if isinstance(problem, NumericProblem):
            tree = replace(tree.for_numbers(), loss=problem.checked_loss(tree.loss))
            problem = replace(problem, macros=macros_among(tree.functions))
        else:
            tree.for_bits()
        refuse_unused(tree.unused(), request)
        start = None if request.start_from is None else circuit_for(problem, request.start_from)
        if start:
            check_start(start, tree, problem)
        return cls(problem, preset, tree, start)

    def default_stops(self) -> dict[str, Any]:
        return StopRules.among(_preset(self.problem, self.preset))

    def target_loss(self, training: AnyProblem, wanted: float | None) -> float:
        """One that can be reached."""
        return max(wanted or 0, sum(floors(training, self.tree.loss)))

    @property
    def polishes(self) -> bool:
        return self.tree.scoring == "fit"

    def reserve(self, trial: Trial) -> Reserve:
        usual, training, loss = super().reserve(trial), trial.training, self.tree.loss
        if not (callable(loss) and self.polishes):
            return usual
        from gpu_gp.methods.formula.own_loss import finishing_seconds

        assert isinstance(training, NumericProblem)
        return usual._replace(finishing=usual.finishing + finishing_seconds(loss, training))

    def settings(self) -> dict[str, Any]:
        start = self.start_from.trees if self.start_from else None
        return self._settings(self.tree, start, self.tree.unused())

    def summary(self) -> str:
        trees = f"{self.tree.population:,} trees" if self.tree.population else "trees"
        return f"{trees} of {', '.join(self.tree.function_names)}"

    def search(self, trial: Trial) -> Search[Any]:
        start, training = self.start_from, trial.training
        if start and start.vocabulary != training.vocabulary:
            start = circuit_for(training, start)
        return tree_search(training, self.tree, start, trial.backend, trial.threads, trial.seed)

    def fixtures(self, trial: Trial) -> list[object]:
        return [Grammar.of(self.tree, trial.training)]

    def conclude(
        self, trial: Trial, last: Generation[Any], finished: list[Any], seconds: float
    ) -> Conclusion:
        training, tree = trial.training, self.tree
        if isinstance(training, NumericProblem):
            trees = tuple(Tree(each[0].tree.tokens, training.vocabulary) for each in finished)
            circuit = Circuit(training.outputs, trees)
            model = FormulaModel(circuit, training.target, training.classes)
            return of_formulas(trial, model, tree.loss, finished)
        simplification = Simplification(training, tree.functions, tree.max_depth, seconds)
        if self.preset == "auto":
            return of_circuit(trial, simplification.of(last.best), BooleanModel)
        return of_circuit(trial, last.best, BooleanModel, simplification)


def _preset(problem: AnyProblem, name: str) -> dict[str, Any]:
    if isinstance(problem, NumericProblem):
        return on_numbers(name, len(problem.vocabulary.features))
    return PRESETS[name]


METHOD = TreeMethod
