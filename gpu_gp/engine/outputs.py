"""A problem with several outputs, as one search for each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from gpu_gp.engine.deadline import is_overdue, overtime
from gpu_gp.engine.loop import (
    Generation,
    Search,
    Statistics,
    restored_generation,
    stored_generation,
)
from gpu_gp.engine.stored import Stored
from gpu_gp.programs.tree import Forest
from gpu_gp.records import Record

Parts = list[Generation[Any]]
LATE_POPULATION = 8


@runtime_checkable
class HasBaseline(Protocol):
    """A search that can fit a plain model before it breeds."""

    def fit_baseline(self) -> object: ...


@dataclass
class EachOutput[Found]:
    """A generation advances every search whose loss is still above its floor."""

    searches: Sequence[Search[Any, Found]]
    floors: list[float]

    form = "search for each output 1"

    def start(self) -> Generation[Parts]:
        """Every output gets its baseline before any time goes on breeding."""
        with overtime():
            for search in self.searches:
                if isinstance(search, HasBaseline) and not is_overdue():
                    search.fit_baseline()
        return _joined([search.start() for search in self.searches])

    def step(self, previous: Generation[Parts], number: int) -> Generation[Parts]:
        parts = []
        for search, part, floor in zip(
            self.searches, previous.search_state, self.floors, strict=True
        ):
            goes_on = part.loss > floor and not (part.is_done or is_overdue())
            parts.append(search.step(part, number) if goes_on else part._replace(evaluations=0))
        return _joined(parts)

    def finish(self, last: Generation[Parts]) -> list[Found]:
        pairs = zip(self.searches, last.search_state, strict=True)
        return [each for search, part in pairs for each in search.finish(part)]

    def stored(self, state: Parts) -> Record:
        return {"outputs": list(map(stored_generation, self.searches, state))}

    def restored(self, stored: Stored) -> Parts:
        pairs = zip(self.searches, stored.parts("outputs"), strict=True)
        return [restored_generation(search, part) for search, part in pairs]


def _joined(parts: Parts) -> Generation[Parts]:
    outputs = tuple(name for part in parts for name in part.best.outputs)
    return Generation(
        parts,
        sum(part.evaluations for part in parts),
        Forest(outputs, tuple(tree for part in parts for tree in part.best.trees)),
        sum(part.loss for part in parts),
        Statistics.summed([part.statistics for part in parts]),
        sum(part.progress_measure for part in parts),
        all(part.is_done for part in parts),
        min(part.growth for part in parts),
    )


def together[Found](
    searches: Sequence[Search[Any, Found]], least: list[float] | None = None
) -> Search[Any, Found]:
    """Each search goes on until its loss is down to its `least`, if that is given."""
    if len(searches) == 1:
        return searches[0]
    return EachOutput(searches, least or [-math.inf] * len(searches))


def is_late(output: int) -> bool:
    """Tell whether an output must make do with a quick answer. The first always gets a search."""
    return output > 0 and is_overdue()


def first_population(usual: int, output: int) -> int:
    """Give a late output only enough programs to have an answer."""
    return min(usual, LATE_POPULATION) if is_late(output) else usual
