"""A scored generation of trees."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.methods.tree.grammar import Genome, Grammar
from gpu_gp.problems.cases import Words
from gpu_gp.programs.tokens import Trees
from gpu_gp.programs.vocabulary import Vocabulary
from gpu_gp.storable import storable


@storable("tree population")
@dataclass(frozen=True, eq=False)
class Population:
    """What a selection sees: `losses` and `sizes` as arrays, and tree i as `population[i]`."""

    trees: Trees
    losses: NDArray[Any]
    vocabulary: Vocabulary
    grammar: Grammar
    wrong: Words | None = None  # (trees, words): the cases that each failed, for lexicase

    @property
    def sizes(self) -> NDArray[np.int32]:
        return self.trees.sizes

    def __len__(self) -> int:
        return len(self.losses)

    def __getitem__(self, index: int) -> Genome:
        return Genome(tuple(self.trees.row(index).tolist()), self.vocabulary, self.grammar)
