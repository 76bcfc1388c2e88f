"""The generation loop."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from gpu_gp.engine.progress import Progress, Statistics
from gpu_gp.native.compiler import clock
from gpu_gp.programs.circuit import Circuit
from gpu_gp.programs.tree import Tree
from gpu_gp.storable import storable


@storable("generation")
class Generation[Memory](NamedTuple):
    """What a search makes in one step."""

    memory: Memory  # all that the search needs for its next step
    evaluations: int  # in this step alone
    best: Circuit  # the best ever seen
    loss: float
    statistics: Statistics
    cost: float | None = None  # what the search lowers, if that is not the loss alone
    is_done: bool = False  # the search sees nothing left to gain

    @property
    def standing(self) -> float:
        """While this does not change, the search stagnates."""
        return self.loss if self.cost is None else self.cost


class Finalist(NamedTuple):
    tree: Tree
    loss: float


class Search[Memory](Protocol):
    """A method, bound to a problem, a backend and a seed. It keeps no state of its own."""

    def start(self) -> Generation[Memory]: ...

    def step(self, previous: Generation[Memory], number: int) -> Generation[Memory]: ...

    def finish(self, last: Generation[Memory]) -> list[Any]:
        """For each output, what the method has to show: for trees, finalists, the choice first."""


@storable("state")
@dataclass(frozen=True)
class State[Memory]:
    latest: Generation[Memory]
    progress: Progress
    improved_at: int  # the last generation with a new best
    scored_at: int  # the last generation that evaluated anything


def evolve[Memory](
    search: Search[Memory],
    stop_reason: Callable[[State[Memory]], str | None],
    state: State[Memory] | None,
    began: float,
) -> Iterator[State[Memory]]:
    """The states after `state`, or from the first, until a stop rule holds."""
    if state is None:
        yield (state := _advance(None, search.start(), clock() - began))
    while stop_reason(state) is None:
        latest = search.step(state.latest, state.progress.generation + 1)
        yield (state := _advance(state, latest, clock() - began))


def _advance[Memory](
    state: State[Memory] | None, latest: Generation[Memory], seconds: float
) -> State[Memory]:
    number = state.progress.generation + 1 if state else 0
    evaluations = latest.evaluations + (state.progress.evaluations if state else 0)
    is_stagnant = state and latest.standing == state.latest.standing
    best = latest.best
    return State(
        latest,
        Progress(number, evaluations, seconds, latest.loss, best.size, best, latest.statistics),
        improved_at=state.improved_at if state and is_stagnant else number,
        scored_at=state.scored_at if state and not latest.evaluations else number,
    )
