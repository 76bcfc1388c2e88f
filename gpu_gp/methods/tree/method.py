"""`--method tree`.

Tree GP for a whole problem.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Generation, Search
from gpu_gp.engine.outputs import floors, together
from gpu_gp.engine.stop import StopRules
from gpu_gp.errors import InputError
from gpu_gp.methods.base import Method, Request, Reserve, refuse_unused
from gpu_gp.methods.tree.racing import RacingSearch
from gpu_gp.methods.tree.search import FixedSearch
from gpu_gp.methods.tree.settings import PRESETS, TreeSettings, on_numbers
from gpu_gp.models.model import BooleanModel, FormulaModel
from gpu_gp.models.user_programs import forest_for
from gpu_gp.operators.grammar import Grammar
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import Problem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.own_primitive import macros_among
from gpu_gp.programs.text.infix import respelled
from gpu_gp.programs.tree import Forest, Tree
from gpu_gp.scores.bits import Simplification
from gpu_gp.scores.evaluation import Conclusion, Trial, of_forest, of_formulas


def tree_search(
    problem: AnyProblem,
    settings: TreeSettings,
    start_from: Forest | None,
    backend: Backend,
    threads: int,
    seed: int,
) -> Search[Any]:
    kind = _kind(problem, settings.scoring)
    starts = _starts(start_from, settings) if start_from else [None] * len(problem.outputs)
    searches: list[Search[Any]] = [
        kind(problem, output, settings, start, backend, threads, seed)
        for output, start in enumerate(starts)
    ]
    return together(searches, floors(problem, settings.loss))


def _starts(start_from: Forest, settings: TreeSettings) -> list[Tree]:
    return [respelled(tree, settings.function_names) for tree in start_from.trees]


def _kind(problem: Problem, scoring: str) -> Any:
    """A Boolean run does not wait for the code for numbers to load."""
    if not isinstance(problem, NumericProblem):
        return RacingSearch if scoring == "race" else FixedSearch
    from gpu_gp.methods.formula.method import formula_search
    from gpu_gp.methods.tree.numeric import NumericSearch

    return formula_search if scoring == "fit" else NumericSearch


def check_start(start_from: Forest, settings: TreeSettings, problem: Problem) -> None:
    from gpu_gp.operators.types import fault_in

    grammar = Grammar.of(settings, problem)
    for tree in _starts(start_from, settings):
        if fault := fault_in(tree, grammar):
            raise InputError(f"start_from {fault}")
        if not grammar.admits(tree):
            raise InputError(
                f"start_from has {len(tree):,} nodes and depth {tree.depth}, but max_nodes is "
                f"{settings.max_nodes:,} and max_depth is {settings.max_depth}"
            )


@dataclass(frozen=True)
class TreeMethod(Method):
    tree: TreeSettings
    start_from: Forest | None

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
        start = None if request.start_from is None else forest_for(problem, request.start_from)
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
            start = forest_for(training, start)
        return tree_search(training, self.tree, start, trial.backend, trial.threads, trial.seed)

    def fixtures(self, trial: Trial) -> list[object]:
        return [Grammar.of(self.tree, trial.training)]

    def conclude(
        self, trial: Trial, last: Generation[Any], finished: list[Any], seconds: float
    ) -> Conclusion:
        training, tree = trial.training, self.tree
        if isinstance(training, NumericProblem):
            trees = tuple(Tree(each[0].tree.tokens, training.vocabulary) for each in finished)
            forest = Forest(training.outputs, trees)
            model = FormulaModel(forest, training.target, training.classes)
            return of_formulas(trial, model, tree.loss, finished)
        simplification = Simplification(training, tree.functions, tree.max_depth, seconds)
        if self.preset == "auto":
            return of_forest(trial, simplification.of(last.best), BooleanModel)
        return of_forest(trial, last.best, BooleanModel, simplification)


def _preset(problem: AnyProblem, name: str) -> dict[str, Any]:
    if isinstance(problem, NumericProblem):
        return on_numbers(name, len(problem.vocabulary.features))
    return PRESETS[name]


METHOD = TreeMethod
