"""What a run needs of a method."""

from abc import ABC, abstractmethod
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar, NamedTuple, Self

from gpu_gp.engine.loop import Generation, Search
from gpu_gp.errors import InputError
from gpu_gp.models.model import Model
from gpu_gp.options import Options
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.tree import labelled
from gpu_gp.scores.evaluation import Conclusion, Trial

FINISHING_SECONDS, FINISHING_SECONDS_PER_ROW = 0.03, 4e-7  # for each formula
CONCLUDING_SECONDS, CONCLUDING_SECONDS_PER_ROW = 2e-4, 5e-8
LATE_START_SECONDS = 1e-3  # for the quick answer of an output that the search did not reach


class Reserve(NamedTuple):
    """The seconds that a time limit must leave to get from the last generation to the result."""

    finishing: float = 0.0  # for work on the best program, which can be cut short
    concluding: float = 0.0  # for scoring it on every row, which cannot
    concluding_per_node: float = 0.0


class Request(NamedTuple):
    """What the user asked of a method."""

    preset: str
    start_from: Model | str | None
    options: Mapping[str, Any]  # of its settings


def refuse_unused(unused: Mapping[str, str], request: Request) -> None:
    """`unused` are settings without effect, each with what it needs."""
    for name, condition in unused.items():
        if name in request.options:
            raise InputError(
                f"{name} has no effect under preset {request.preset} unless {condition}"
            )


@dataclass(frozen=True)
class Method(ABC):
    """Checked, and set up for a problem."""

    problem: AnyProblem  # in the form that the method needs
    preset: str

    name: ClassVar[str]
    prefers_classes: ClassVar[bool] = False  # then a target of a few numbers is no regression

    @staticmethod
    def called(name: str) -> "type[Method]":
        """Only the method in use is imported."""
        method: type[Method] = import_module(f"gpu_gp.methods.{name}.method").METHOD
        return method

    @classmethod
    @abstractmethod
    def prepared(cls, problem: AnyProblem, request: Request) -> Self:
        """Refuses what it cannot do."""

    @abstractmethod
    def default_stops(self) -> dict[str, Any]:
        """Stop rules for a user who sets no budget."""

    def target_loss(self, training: AnyProblem, wanted: float | None) -> float | None:
        """The loss to stop at, given the user's. With none, the search says when it is done."""
        return wanted

    @property
    def polishes(self) -> bool:
        """Whether each output's formula is refitted or rounded once the search has stopped."""
        return False

    def reserve(self, trial: Trial) -> Reserve:
        """Estimate how long the run takes once its search has stopped."""
        if self.problem.task == "boolean":
            return Reserve()
        rows, formulas = self.problem.size, len(self.problem.outputs)
        a_formula = FINISHING_SECONDS + FINISHING_SECONDS_PER_ROW * rows
        return Reserve(
            a_formula * (formulas if self.polishes else 1) + LATE_START_SECONDS * formulas,
            formulas * (CONCLUDING_SECONDS + CONCLUDING_SECONDS_PER_ROW * rows),
        )

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """As resolved, less those without effect."""

    def _settings(
        self, options: Options, start: Sequence[object] | None, unused: Container[str] = ()
    ) -> dict[str, Any]:
        """`start` is the program to start from for each output."""
        given = {"start_from": labelled(self.problem.outputs, [*map(str, start)])} if start else {}
        return given | {name: value for name, value in vars(options).items() if name not in unused}

    @abstractmethod
    def summary(self) -> str:
        """What it breeds, in a few words."""

    @abstractmethod
    def search(self, trial: Trial) -> Search[Any]: ...

    def fixtures(self, trial: Trial) -> list[object]:
        """What its searches' memories refer to, and a checkpoint need not hold."""
        return []

    @abstractmethod
    def conclude(
        self, trial: Trial, last: Generation[Any], finished: list[Any], seconds: float
    ) -> Conclusion:
        """`finished` is from the search's `finish`, and `seconds` are left for tidying up."""
