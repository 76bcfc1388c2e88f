"""What all problems have: named inputs, and outputs that each need a program."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

from gpu_gp.errors import InputError
from gpu_gp.programs.tokens import MOST_INPUTS
from gpu_gp.programs.vocabulary import Vocabulary

Label = int | float | str


def check_input_count(count: int) -> None:
    if not 1 <= count <= MOST_INPUTS:
        raise InputError(f"a problem needs 1 to {MOST_INPUTS:,} inputs, not {count:,}")


@dataclass(frozen=True, eq=False)
class BaseProblem(ABC):
    """A problem's names, and the method and the preset that it is run with by default."""

    name: str
    description: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    method: str = field(default="tree", kw_only=True)
    preset: str = field(default="auto", kw_only=True)
    published: dict[str, dict[str, Any]] = field(default_factory=dict, kw_only=True)  # by preset

    has_cases: ClassVar[bool] = True  # false where a user's own function does the scoring

    def __post_init__(self) -> None:
        check_input_count(len(self.inputs))

    @property
    @abstractmethod
    def task(self) -> str:
        """`boolean`, `regression`, `classification` or `fitness`."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of cases that are scored."""

    @property
    @abstractmethod
    def vocabulary(self) -> Vocabulary:
        """The inputs and the functions that its programs may use."""

    @abstractmethod
    def default_functions(self, preset: str) -> tuple[str, ...]:
        """Return the function set that a preset uses on this problem."""

    @abstractmethod
    def least_losses(self, loss: object) -> list[float]:
        """Return, for each output, the least loss that can be reached."""
