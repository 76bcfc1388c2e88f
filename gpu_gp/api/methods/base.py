"""What a run needs of a method."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any, ClassVar, NamedTuple, Self

from gpu_gp.api.conclusion import Conclusion, Trial
from gpu_gp.api.model import Model
from gpu_gp.engine.loop import Generation, Search
from gpu_gp.problems.splits import AnyProblem


class Request(NamedTuple):
    """What the user asked of a method."""

    preset: str | None
    start_from: Model | str | None
    options: Mapping[str, Any]  # of its settings


@dataclass(frozen=True)
class Method(ABC):
    """Checked, and set up for a problem."""

    problem: AnyProblem  # in the form that the method needs
    preset: str

    prefers_classes: ClassVar[bool] = False  # then a target of a few numbers is no regression

    @staticmethod
    def called(name: str) -> "type[Method]":
        """Only the method in use is imported."""
        method: type[Method] = import_module(f"gpu_gp.api.methods.{name}").METHOD
        return method

    @classmethod
    @abstractmethod
    def prepared(cls, problem: AnyProblem, request: Request) -> Self:
        """Refuses what it cannot do."""

    @abstractmethod
    def default_stops(self) -> dict[str, Any]:
        """Stop rules for a user who sets no budget."""

    @abstractmethod
    def target_loss(self, training: AnyProblem, wanted: float | None) -> float | None:
        """The loss to stop at, if any, given the user's."""

    @abstractmethod
    def finishing_seconds(self) -> float:
        """About how long it takes to get from the last generation to the result."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """As resolved, less those without effect."""

    @abstractmethod
    def summary(self) -> str:
        """What it breeds, in a few words."""

    @abstractmethod
    def search(self, trial: Trial) -> Search[Any]: ...

    @abstractmethod
    def conclude(
        self, trial: Trial, last: Generation[Any], finished: list[Any], seconds: float
    ) -> Conclusion:
        """`finished` is from the search's `finish`, and `seconds` are left for tidying up."""
