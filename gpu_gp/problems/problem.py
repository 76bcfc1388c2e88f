"""What all problems have: named inputs, and outputs that each need a program."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

from gpu_gp.errors import InputError
from gpu_gp.options import refuse_strays
from gpu_gp.programs.tokens import MOST_INPUTS
from gpu_gp.programs.vocabulary import Vocabulary

Label = int | float | str


def check_input_count(count: int) -> None:
    if not 1 <= count <= MOST_INPUTS:
        raise InputError(f"a problem needs 1 to {MOST_INPUTS:,} inputs, not {count:,}")


@dataclass(frozen=True, eq=False)
class Problem(ABC):
    name: str
    description: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    method: str = field(default="tree", kw_only=True)
    preset: str = field(default="auto", kw_only=True)
    published: dict[str, dict[str, Any]] = field(default_factory=dict, kw_only=True)  # by preset

    def __post_init__(self) -> None:
        check_input_count(len(self.inputs))

    @staticmethod
    def from_file(path: str | PathLike[str], **roles: Any) -> "Problem":
        """A table or a PLA file. `roles` are the table options, such as `target`."""
        from gpu_gp.readers import settings, sources

        return sources.from_file(path, settings.Roles.checked(roles))

    @staticmethod
    def from_arrays(
        X: Any, y: Any, weights: Any = None, task: str | None = None, **options: Any
    ) -> "Problem":
        """Arrays or DataFrames, a row for each case. Unnamed inputs are x0, x1, ...

        `options` are the table options for columns and cells, such as `categorical`.
        """
        from gpu_gp.readers import settings, sources

        refuse_strays(options, settings.FOR_ARRAYS)
        return sources.from_arrays(X, y, weights, settings.Roles.checked(options | {"task": task}))

    @property
    @abstractmethod
    def task(self) -> str:
        """boolean, regression or classification."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The cases that are scored."""

    @property
    @abstractmethod
    def vocabulary(self) -> Vocabulary: ...

    @abstractmethod
    def default_functions(self, preset: str) -> tuple[str, ...]: ...
