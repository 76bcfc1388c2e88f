"""A scored generation of trees."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.errors import InputError
from gpu_gp.operators.grammar import Grammar, GrammarTree
from gpu_gp.operators.nsga2 import front_numbers
from gpu_gp.problems.cases import Words, distinct_rows
from gpu_gp.programs.tokens import Trees, joined
from gpu_gp.programs.vocabulary import Vocabulary
from gpu_gp.readers.files import FileName
from gpu_gp.records import write_whole

Rows = NDArray[np.intp]


@dataclass(frozen=True, eq=False, repr=False)
class Population:
    """A scored generation of trees, as your own selection, survival and `on_generation` get it.

    `len(population)` is the number of trees, and `population[i]` is the `Tree` at index i.

    Attributes:
        losses: Each tree's loss, where lower is better.
    """

    trees: Trees
    losses: NDArray[Any]
    vocabulary: Vocabulary
    grammar: Grammar
    wrong: Words | None = None  # (trees, words): the cases that each failed, for lexicase
    bodies: tuple[Trees, ...] = ()  # of each tree's automatically defined functions
    scores: NDArray[np.float64] | None = None  # (trees, scores), from a user's fitness
    are_objectives: bool = False  # those scores are, and not errors by case
    # Works out the errors on some of a table's cases, or on all.
    errors_on: Callable[["Population", Rows | None], NDArray[Any]] | None = field(default=None)
    cases: int = 0  # in that table

    @property
    def sizes(self) -> NDArray[np.int32]:
        """Each tree's number of nodes, with those of its automatically defined functions."""
        return sum((each.sizes for each in self.bodies), self.trees.sizes)

    @cached_property
    def errors(self) -> NDArray[Any]:
        """(trees, cases): what a fitness returned; or on a table, each absolute error."""
        if self.scores is not None:
            return self.scores.copy()
        if self.errors_on is None:
            raise InputError("only plain trees have errors by case; give scoring fixed")
        return self.errors_on(self, None)

    @property
    def objectives(self) -> NDArray[np.float64]:
        """(trees, objectives): those that a fitness returned, or else the loss and the size."""
        if self.scores is not None and self.are_objectives and self.scores.shape[1] > 1:
            return self.scores.copy()
        return np.column_stack([self.losses, self.sizes]).astype(np.float64)

    @property
    def diversity(self) -> float:
        """The number of distinct trees, as a share of all."""
        rows = np.hstack([each.zero_padded() for each in (self.trees, *self.bodies)])
        return len(distinct_rows(rows.view(np.uint8))[0]) / len(self)

    def undominated(self) -> Rows:
        """Return the indices of the trees on the first Pareto front of `objectives`."""
        return np.flatnonzero(front_numbers(self.objectives) == 0)

    def __len__(self) -> int:
        return len(self.losses)

    def __getitem__(self, index: int) -> GrammarTree:
        return GrammarTree(tuple(self.trees.row(index).tolist()), self.vocabulary, self.grammar)

    def __iter__(self) -> Iterator[GrammarTree]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"Population({len(self):,} trees, least loss {self.losses.min():g})"

    def __getstate__(self) -> dict[str, Any]:
        """Leave the search and its data behind."""
        return vars(self) | {"errors_on": None}

    def texts(self) -> list[str]:
        """Return each tree's text."""
        if self.bodies:
            raise InputError("trees with automatically defined functions are kept by out alone")
        return list(map(str, self))

    def save(self, path: FileName) -> None:
        """Write a line of text for each tree, to a file that `start_population` reads."""
        write_whole(Path(path), "".join(f"{each}\n" for each in self.texts()))

    def only(self, rows: Rows) -> "Population":
        """Return these trees, in this order."""
        arrays = {name: x[rows] for name in _ARRAYS if (x := getattr(self, name)) is not None}
        bodies = tuple(each.only(rows) for each in self.bodies)
        return replace(self, trees=self.trees.only(rows), bodies=bodies, **arrays)

    def after(self, others: "Population") -> "Population":
        """Return the others' trees and then these."""
        pairs = {name: (getattr(others, name), getattr(self, name)) for name in _ARRAYS}
        arrays = {
            name: None
            if b is None
            else np.concatenate([np.broadcast_to(a, (len(a), *b.shape[1:])), b])
            for name, (a, b) in pairs.items()
        }
        bodies = tuple(map(joined, others.bodies, self.bodies))
        return replace(self, trees=joined(others.trees, self.trees), bodies=bodies, **arrays)  # type: ignore[arg-type]


_ARRAYS = "losses", "wrong", "scores"
