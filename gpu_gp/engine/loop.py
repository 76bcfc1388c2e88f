"""The generation loop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

from gpu_gp.engine.interrupts import watch_signals
from gpu_gp.engine.progress import Progress, Statistics
from gpu_gp.engine.stop import StopReason, StopRules
from gpu_gp.native.compiler import clock
from gpu_gp.programs.circuit import Circuit
from gpu_gp.programs.tree import Tree

Memory = TypeVar("Memory")


class Generation(NamedTuple, Generic[Memory]):
    """What a search makes in one step."""

    memory: Memory  # all that the search needs for its next step
    evaluations: int  # in this step alone
    best: Circuit  # the best ever seen
    loss: float
    statistics: Statistics


class Finalist(NamedTuple):
    tree: Tree
    loss: float


class Search(Protocol[Memory]):
    """A method, bound to a problem, a backend and a seed. It keeps no state of its own."""

    def start(self) -> Generation[Memory]: ...

    def step(self, previous: Generation[Memory], number: int) -> Generation[Memory]: ...

    def finish(self, last: Generation[Memory]) -> list[list[Finalist]]:
        """For each output, the trees worth showing, with the choice first."""


@dataclass(frozen=True)
class State(Generic[Memory]):
    latest: Generation[Memory]
    progress: Progress
    improved_at: int  # the last generation with a new best
    scored_at: int  # the last generation that evaluated anything


def evolve(
    search: Search[Memory], stop: StopRules, observe: Callable[[Progress], object]
) -> tuple[StopReason, Generation[Memory]]:
    began = clock()
    with watch_signals() as interrupt:
        state = _advance(None, search.start(), clock() - began)
        observe(state.progress)
        while (reason := stop.reason(state)) is None and not interrupt.received:
            latest = search.step(state.latest, state.progress.generation + 1)
            state = _advance(state, latest, clock() - began)
            observe(state.progress)
    return reason or "interrupted", state.latest


def _advance(
    state: State[Memory] | None, latest: Generation[Memory], seconds: float
) -> State[Memory]:
    number = state.progress.generation + 1 if state else 0
    evaluations = latest.evaluations + (state.progress.evaluations if state else 0)
    return State(
        latest,
        Progress(number, evaluations, seconds, latest.loss, latest.best, latest.statistics),
        improved_at=state.improved_at if state and latest.loss == state.latest.loss else number,
        scored_at=state.scored_at if state and not latest.evaluations else number,
    )
