"""The generation loop, what it needs of a search, and what it records of each generation."""

import math
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpu_gp.engine.stored import Stored, stored_forest
from gpu_gp.errors import InputError
from gpu_gp.native.compiler import clock
from gpu_gp.programs.forms import Form
from gpu_gp.programs.tree import Forest, Tree
from gpu_gp.records import Record

LARGEST_LOSS = 1e150  # in statistics, whose squares must not overflow


class Statistics(NamedTuple):
    """A summary of one generation's losses, leaving out invalid programs, and its mean size."""

    minimum: float
    median: float
    mean: float
    deviation: float
    maximum: float
    mean_size: float

    @classmethod
    def of(
        cls, losses: NDArray[np.integer | np.floating], sizes: NDArray[np.int32]
    ) -> "Statistics":
        # One sort is several times quicker than NumPy's median, std, min and max in turn.
        ranked = np.sort(losses).astype(np.float64)
        if ranked[-1] > LARGEST_LOSS:
            ranked = np.minimum(ranked[: max(1, ranked.searchsorted(np.inf))], LARGEST_LOSS)
        if ranked[0] < -LARGEST_LOSS:
            ranked = np.maximum(ranked, -LARGEST_LOSS)
        count = len(ranked)
        least, low, high, most = map(ranked.item, (0, (count - 1) // 2, count // 2, -1))
        ranked -= (mean := float(ranked.sum()) / count)
        deviation = math.sqrt(np.square(ranked, out=ranked).sum() / count)
        return cls(least, (low + high) / 2, mean, deviation, most, int(sizes.sum()) / len(sizes))

    @classmethod
    def summed(cls, parts: "list[Statistics]") -> "Statistics":
        """Combine those of independent populations, one for each output."""
        sums = cls(*map(sum, zip(*parts, strict=True)))
        return sums._replace(deviation=math.hypot(*(part.deviation for part in parts)))


NO_STATISTICS = Statistics(0, 0, 0, 0, 0, 0)  # of a generation that bred nothing


@dataclass(frozen=True, repr=False)
class Progress:
    """A run at the end of a generation, as `on_generation` and `Result.history` give it.

    Attributes:
        generation: Its number. The first population is generation 0.
        evaluations: The programs scored so far.
        seconds: The time so far, not counting compilation.
        loss: The loss of the best program so far.
        size: The nodes in that program.
        best: Its trees, or None where a long history no longer has them.
        population: The `minimum`, `median`, `mean`, `deviation` and `maximum` of this generation's
            losses, and its `mean_size`.
    """

    generation: int
    evaluations: int
    seconds: float
    loss: float
    size: int
    best: Forest | None
    population: Statistics
    # Weak, or a list of these would keep every generation in memory.
    _individuals: Callable[[], Any] | None = field(default=None, compare=False)

    @property
    def individuals(self) -> Any:
        """Tree GP's `Population`, while it is the latest or you hold it; and otherwise None."""
        return self._individuals() if self._individuals else None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_individuals": None}

    @property
    def program(self) -> str | None:
        """The text of `best`."""
        return str(self.best) if self.best else None

    def __repr__(self) -> str:
        return (
            f"generation {self.generation}: loss {self.loss:.7g} "
            f"(median {self.population.median:g}), "
            f"{self.size} nodes, {self.evaluations:,} evaluations"
        )


class Generation[SearchState](NamedTuple):
    """What a search makes in one step."""

    search_state: SearchState  # all that the search needs for its next step
    evaluations: int  # in this step alone
    best: Forest  # the best ever seen
    loss: float
    statistics: Statistics
    cost: float | None = None  # what the search lowers, if that is not the loss alone
    is_done: bool = False  # the search sees nothing left to gain
    growth: int = 1  # how many of the search's first generations it equals in work
    population: Any = None  # if the user may see it

    @property
    def progress_measure(self) -> float:
        """While this does not change, the search stagnates."""
        return self.loss if self.cost is None else self.cost


class Finalist(NamedTuple):
    tree: Tree
    loss: float
    description_length: float | None = None  # in nats, if that is what it was ranked by
    noise: str | None = None  # the kind that this assumes
    form: Form | None = None  # if its parameters have names


class Search[SearchState, Found](Protocol):
    """A method, bound to a problem, a backend and a seed. It keeps no state of its own."""

    @property
    def form(self) -> str:
        """The name and the version of its stored form. A change to that needs a migration."""

    def start(self) -> Generation[SearchState]: ...

    def step(self, previous: Generation[SearchState], number: int) -> Generation[SearchState]: ...

    def finish(self, last: Generation[SearchState]) -> list[Found]:
        """Return what the method has to show for each output."""

    def stored(self, state: SearchState) -> Record:
        """Return its state as plain values and arrays, for a checkpoint."""

    def restored(self, stored: Stored) -> SearchState:
        """Rebuild its state from what `stored` returned, checking each array."""


def stored_generation(search: Search[Any, Any], generation: Generation[Any]) -> Record:
    return {
        "form": search.form,
        "search": search.stored(generation.search_state),
        "evaluations": generation.evaluations,
        **stored_forest(generation.best),
        "loss": generation.loss,
        "statistics": generation.statistics,
        "cost": generation.cost,
        "is_done": generation.is_done,
    }


def restored_generation(search: Search[Any, Any], stored: Stored) -> Generation[Any]:
    if stored["form"] != search.form:
        raise InputError(f"it holds a {stored['form']!r}, but this run needs a {search.form!r}")
    return Generation(
        search.restored(stored.part("search")),
        stored["evaluations"],
        stored.forest(),
        stored["loss"],
        Statistics(*stored["statistics"]),
        stored["cost"],
        stored["is_done"],
    )


@dataclass(frozen=True)
class RunState[SearchState]:
    latest: Generation[SearchState]
    progress: Progress
    improved_at: int  # the last generation with a new best
    scored_at: int  # the last generation that evaluated anything


def evolve[SearchState](
    search: Search[SearchState, Any],
    stop_reason: Callable[[RunState[SearchState]], str | None],
    state: RunState[SearchState] | None,
    began: float,
    counts_work: bool = False,
) -> Iterator[RunState[SearchState]]:
    """Yield the states after `state`, or from the first, until a stop rule holds.

    With `counts_work`, a generation that has grown counts as that many toward stagnation.
    """
    if state is None:
        yield (state := _advance(None, search.start(), clock() - began))
    while stop_reason(state) is None:
        latest = search.step(state.latest, state.progress.generation + 1)
        if counts_work and latest.growth > 1:
            state = replace(state, improved_at=state.improved_at - latest.growth + 1)
        yield (state := _advance(state, latest, clock() - began))


def _advance[SearchState](
    state: RunState[SearchState] | None, latest: Generation[SearchState], seconds: float
) -> RunState[SearchState]:
    number = state.progress.generation + 1 if state else 0
    evaluations = latest.evaluations + (state.progress.evaluations if state else 0)
    is_stagnant = state and latest.progress_measure == state.latest.progress_measure
    best, held = latest.best, None if latest.population is None else weakref.ref(latest.population)
    return RunState(
        latest,
        Progress(
            number, evaluations, seconds, latest.loss, best.size, best, latest.statistics, held
        ),
        improved_at=state.improved_at if state and is_stagnant else number,
        scored_at=state.scored_at if state and not latest.evaluations else number,
    )
