"""What a run needs of a method, and what the searches over trees share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Finalist, Search
from gpu_gp.engine.outputs import together
from gpu_gp.engine.stop import StopRules
from gpu_gp.errors import InputError
from gpu_gp.models.formula import FormulaModel
from gpu_gp.models.model import BooleanModel, Model
from gpu_gp.models.user_programs import forest_for
from gpu_gp.native.streams import generator
from gpu_gp.operators.grammar import Grammar
from gpu_gp.operators.options import TreeOptions
from gpu_gp.operators.types import fault_in
from gpu_gp.options import Options
from gpu_gp.problems.fitness import FitnessProblem
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import BaseProblem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.infix import respelled
from gpu_gp.programs.parsing import macros_among
from gpu_gp.programs.tree import Forest, Tree, labelled
from gpu_gp.records import Record
from gpu_gp.scores.bits import Simplification
from gpu_gp.scores.evaluation import Solution

FINISHING_SECONDS, FINISHING_SECONDS_PER_ROW = 0.03, 4e-7  # for each formula
SCORING_SECONDS, SCORING_SECONDS_PER_ROW = 2e-4, 5e-8
LATE_START_SECONDS = 1e-3  # for the quick answer of an output that the search did not reach


class Reserve(NamedTuple):
    """The seconds that a time limit must leave to get from the last generation to the result."""

    finishing: float = 0.0  # for work on the best program, which can be cut short
    scoring: float = 0.0  # for scoring it on every row, which cannot
    scoring_per_node: float = 0.0


@dataclass(frozen=True)
class Method[Settings: Options, Found](ABC):
    """A method that is set up for one problem. `Found` is what its search ends with, by output."""

    problem: AnyProblem  # in the form that the method needs
    preset: str
    settings: Settings
    start_from: Sequence[Any] | None  # for each output, a program whose `str` reads back as it
    default_stops: dict[str, Any]  # for a user who sets no budget

    name: ClassVar[str]

    @classmethod
    @abstractmethod
    def prepared(
        cls, problem: AnyProblem, preset: str, start_from: Model | str | None, given: Record
    ) -> Self:
        """Resolve the user's `given` settings over the preset's, and refuse what cannot be done."""

    @abstractmethod
    def summary(self) -> str:
        """Say in a few words what it breeds."""

    @abstractmethod
    def search(
        self, training: Any, backend: Backend, threads: int, seed: int
    ) -> Search[Any, Found]:
        """Make the search for one seed."""

    @abstractmethod
    def solution(self, training: Any, found: list[Found], seconds: float) -> Solution:
        """Make a model of what the search found, with `seconds` left for simplifying it."""

    def target_loss(self, training: AnyProblem, wanted: float | None) -> float | None:
        """Return the loss to stop at, given the user's. With none, the search says when to stop."""
        return wanted

    @property
    def polishes(self) -> bool:
        """Whether each output's formula is refitted or rounded once the search has stopped."""
        return False

    def reserve(self, training: Any) -> Reserve:
        """Estimate how long the run takes once its search has stopped."""
        if not isinstance(self.problem, NumericProblem):
            return Reserve()
        rows, formulas = self.problem.size, len(self.problem.outputs)
        per_formula = FINISHING_SECONDS + FINISHING_SECONDS_PER_ROW * rows
        return Reserve(
            per_formula * (formulas if self.polishes else 1) + LATE_START_SECONDS * formulas,
            formulas * (SCORING_SECONDS + SCORING_SECONDS_PER_ROW * rows),
        )

    def resolved(self) -> dict[str, Any]:
        """Return the settings that have an effect, and the program to start from."""
        texts, unused = list(map(str, self.start_from or ())), self.settings.unused()
        start = {"start_from": labelled(self.problem.outputs, texts)} if texts else {}
        return start | {name: x for name, x in vars(self.settings).items() if name not in unused}


def boolean_solution(model: BooleanModel, simplification: Simplification, preset: str) -> Solution:
    """Simplify the model under `auto`. A published preset shows it as it evolved."""
    if preset == "auto":
        return Solution(replace(model, forest=simplification.of(model.forest)))
    return Solution(model, simplification=simplification)


def refuse_unused(settings: Options, given: Record, preset: str) -> None:
    """Refuse a given setting that the others leave without effect."""
    for name, needed in settings.unused().items():
        if name in given:
            raise InputError(f"{name} has no effect under preset {preset} unless {needed}")


@dataclass(frozen=True)
class TreeBasedMethod[Settings: TreeOptions](Method[Settings, list[Finalist]]):
    """A method that breeds trees, whose searches end with the best trees first."""

    @classmethod
    def of(
        cls,
        problem: AnyProblem,
        preset: str,
        start_from: Model | str | None,
        given: Record,
        settings: Settings,
        defaults: Record,
    ) -> Self:
        """Check the settings and the trees to start from against the problem."""
        settings, trees = settings.suited_to(problem), None
        if isinstance(problem, NumericProblem | FitnessProblem):
            problem = replace(problem, macros=macros_among(settings.functions or ()))
        refuse_unused(settings, given, preset)
        if start_from is not None:
            trees = forest_for(problem, start_from).trees
            check_start([respelled(x, settings.function_names) for x in trees], settings, problem)
        return cls(problem, preset, settings, trees, StopRules.among(defaults))

    def summary(self) -> str:
        trees = f"{self.settings.population:,} trees" if self.settings.population else "trees"
        return f"{trees} of {', '.join(self.settings.function_names)}"

    def target_loss(self, training: AnyProblem, wanted: float | None) -> float | None:
        return max(wanted or 0, sum(training.least_losses(self.settings.loss)))

    def for_each_output(
        self,
        kind: Callable[..., Any],
        training: AnyProblem,
        backend: Backend,
        threads: int,
        seed: int,
    ) -> Search[Any, list[Finalist]]:
        """Make a search of this kind for each output, and join them."""
        settings, searches = self.settings, []
        for output in range(len(training.outputs)):
            start = None
            if self.start_from:  # the training rows may have fewer categories than the table
                start = Tree.read(str(self.start_from[output]), training.vocabulary)
                start = respelled(start, settings.function_names)
            rows = training.for_target(output) if isinstance(training, NumericProblem) else training
            searches.append(kind(rows, output, settings, start, backend, threads, seed))
        return together(searches, training.least_losses(settings.loss))

    def solution(self, training: Any, found: list[list[Finalist]], seconds: float) -> Solution:
        trees = (Tree(each[0].tree.tokens, training.vocabulary) for each in found)
        return Solution(FormulaModel.of(training, trees), self.settings.loss, found)


def check_start(
    trees: Sequence[Tree], settings: TreeOptions, problem: AnyProblem, option: str = "start_from"
) -> None:
    """Refuse trees to start from that the run could not have bred."""
    grammar = Grammar.of(settings, problem)
    for tree in trees:
        if fault := fault_in(tree, grammar):
            raise InputError(f"{option} {fault}")
        if not grammar.admits(tree):
            raise InputError(
                f"{option} has {len(tree):,} nodes and depth {tree.depth}, but max_nodes is "
                f"{settings.max_nodes:,} and max_depth is {settings.max_depth}"
            )


@dataclass
class OutputSearch[Task: BaseProblem, Settings: TreeOptions]:
    """The search for one output of a problem."""

    problem: Task
    output: int
    settings: Settings
    start_from: Tree | None
    backend: Backend
    threads: int
    seed: int

    @cached_property
    def grammar(self) -> Grammar:
        return Grammar.of(self.settings, self.problem)

    def rng(self, generation: int) -> np.random.Generator:
        return generator(self.seed, self.output, generation)

    def forest(self, tree: Tree) -> Forest:
        return Forest((self.problem.outputs[self.output],), (tree,))
