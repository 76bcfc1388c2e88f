"""A run's generations, in bounded memory."""

from array import array
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from gpu_gp.engine.loop import Progress, Statistics
from gpu_gp.engine.stored import Stored, require, stored_forest
from gpu_gp.programs.tree import Forest
from gpu_gp.records import Record

COLUMNS = "generation", "evaluations", "seconds", "loss", "size", *Statistics._fields
MOST_ROWS = 2**17
MOST_MILESTONES, MOST_NODES = 512, 2**17
HIGHLIGHTS = 48


class Milestone(NamedTuple):
    """A new best program."""

    generation: int
    number: int  # how many there were before it
    loss: float
    best: Forest


class History(Sequence[Progress]):
    """Past a bound, every second row or program goes, but never the first or the latest."""

    def __init__(self) -> None:
        self._cells = array("d")  # row by row
        self.milestones: list[Milestone] = []
        self._row_step = self._milestone_step = 1

    def add(self, progress: Progress) -> None:
        cells, best = self._cells, progress.best
        if cells and cells[-len(COLUMNS)] % self._row_step:
            del cells[-len(COLUMNS) :]
        counts = progress.generation, progress.evaluations, progress.seconds
        cells.fromlist([*counts, progress.loss, progress.size, *progress.population])
        if len(cells) > MOST_ROWS * len(COLUMNS):
            self._row_step *= 2
            table = self.table()
            is_kept = (table[:, 0] % self._row_step == 0) | (table[:, 0] == progress.generation)
            self._cells = array("d", table[is_kept].tobytes())
        latest = self.milestones[-1].best if self.milestones else None
        if best and best is not latest and best != latest:
            self._add_milestone(progress, best)

    def _add_milestone(self, progress: Progress, best: Forest) -> None:
        kept = self.milestones
        number = kept[-1].number + 1 if kept else 0
        while True:
            kept = [each for each in kept if each.number % self._milestone_step == 0]
            nodes = sum(each.best.size for each in kept[1:])
            if len(kept) < MOST_MILESTONES and nodes <= MOST_NODES:
                break
            self._milestone_step *= 2
        self.milestones = [*kept, Milestone(progress.generation, number, progress.loss, best)]

    def rewind(self, progress: Progress) -> None:
        """Make this generation the latest."""
        earlier = int(self.table()[:, 0].searchsorted(progress.generation))
        del self._cells[earlier * len(COLUMNS) :]
        self.milestones = [x for x in self.milestones if x.generation <= progress.generation]
        self.add(progress)

    def highlights(self) -> list[Milestone]:
        """A few milestones, evenly spread, with the first and the latest."""
        places = np.linspace(0, len(self.milestones) - 1, HIGHLIGHTS).round().astype(int)
        return [self.milestones[at] for at in np.unique(places)]

    def table(self) -> NDArray[np.float64]:
        """(rows, COLUMNS)"""
        return np.array(self._cells).reshape(-1, len(COLUMNS))

    def stored(self) -> Record:
        """Return it as plain values and an array, for a checkpoint."""
        milestones = [
            {"generation": generation, "number": number, "loss": loss} | stored_forest(best)
            for generation, number, loss, best in self.milestones
        ]
        steps = {"row_step": self._row_step, "milestone_step": self._milestone_step}
        return {"table": self.table(), "milestones": milestones, **steps}

    @classmethod
    def restored(cls, stored: Stored) -> "History":
        """Rebuild it from what `stored` returned."""
        history, table = cls(), stored.array("table", np.float64, None, len(COLUMNS))
        require(table[0, 0] == 0 and (np.diff(table[:, 0]) >= 1).all())
        history._cells.frombytes(table.tobytes())
        for each in stored.parts("milestones"):
            best = each.forest()
            history.milestones.append(
                Milestone(each["generation"], each["number"], each["loss"], best)
            )
        history._row_step, history._milestone_step = stored["row_step"], stored["milestone_step"]
        return history

    def __len__(self) -> int:
        return len(self._cells) // len(COLUMNS)

    @overload
    def __getitem__(self, index: int) -> Progress: ...
    @overload
    def __getitem__(self, index: slice) -> list[Progress]: ...
    def __getitem__(self, index: int | slice) -> Progress | list[Progress]:
        rows = range(len(self))[index]
        return list(map(self._row, rows)) if isinstance(rows, range) else self._row(rows)

    def _row(self, at: int) -> Progress:
        cells = self._cells[at * len(COLUMNS) : (at + 1) * len(COLUMNS)]
        generation, evaluations, seconds, loss, size, *figures = cells
        loss = int(loss) if isinstance(self.milestones[0].loss, int) else loss
        best, population = self._best_at(generation), Statistics(*figures)
        return Progress(
            int(generation), int(evaluations), seconds, loss, int(size), best, population
        )

    def _best_at(self, generation: float) -> Forest | None:
        after = bisect_right(self.milestones, generation, key=lambda each: each.generation)
        found, *later = self.milestones[after - 1 : after + 1]
        is_known = not later or later[0].number == found.number + 1
        return found.best if is_known or found.generation == generation else None
