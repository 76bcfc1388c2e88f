"""What every backend offers. On bits all agree exactly, and on numbers to within rounding."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gpu_gp.problems.cases import AnyCases, Cases, Words
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.netlist import Netlist
from gpu_gp.programs.pack import pack_forest
from gpu_gp.programs.packed import NormalEquations, PackedSums, Programs
from gpu_gp.programs.tree import Forest

MOST_CHUNKS, LEAST_CHUNK = 64, 512


class Vote(NamedTuple):
    """A logistic regression on Boolean terms: each that is true adds its weight to the log-odds."""

    terms: Programs
    weights: Numbers  # of the first terms; the others have weight 0
    rows: NDArray[np.float32]  # (64 * words,): each row's weight, negative if its class is false
    is_paired: bool = False  # the curvature is wanted for each pair of terms


class VoteSums(NamedTuple):
    """A vote's log loss, summed over the rows, and its derivatives by the terms' weights."""

    nll: float
    pulls: Numbers  # (terms,): the gradient, negated
    curvatures: Numbers  # the Hessian's diagonal; or if paired, the Hessian


class Backend(Protocol):
    name: str
    hardware: str  # for people: the device, or the number of threads
    in_flight: int  # how many calls at once keep it busy

    def errors(self, programs: Programs, cases: AnyCases) -> NDArray[np.int64]:
        """(programs,): the care cases that each gets wrong."""

    def matches(self, programs: Programs, cases: AnyCases) -> NDArray[np.int64]:
        """(programs, 2): the care cases on which each is true, where the target is 0 and is 1."""

    def outputs(self, programs: Programs, cases: AnyCases) -> Words:
        """(programs, words). Padding bits and the rows of skipped programs hold anything."""

    def losses(self, programs: Programs, rows: Rows) -> Numbers:
        """(programs,): the weighted mean loss; infinite for one that is not finite on some row.

        This alone takes rows of integers too, where dividing by zero is not finite.
        """

    def values(self, programs: Programs, rows: Rows) -> NDArray[Any]:
        """(programs, rows): the outputs, in the precision of the rows."""

    def normal_equations(
        self, sums: PackedSums, chosen: NDArray[np.intp], rows: Rows
    ) -> NormalEquations:
        """Against the first target. Where a block's loss is not finite, the rest is anything."""

    def vote(self, vote: Vote, cases: Cases) -> VoteSums:
        """Score a vote in float32. On many rows the Hessian is an estimate, off its diagonal."""


def outputs_of(forest: Forest, cases: Cases, backend: Backend) -> Words:
    """(outputs, words). A netlist runs gate by gate, as its trees may be far too large to pack."""
    if isinstance(forest, Netlist):
        return np.array(forest.values(list(cases.leaves), range(len(forest.outputs))))
    return backend.outputs(pack_forest(forest), cases)


def halves(counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """(counts, 2), from words that each hold two counts."""
    return counts.view(np.uint32).reshape(-1, 2).astype(np.int64)


def chunk_rows(rows: int) -> int:
    """A loss is summed in chunks that depend on the rows alone, so threads cannot change it."""
    return -(-rows // (MOST_CHUNKS * LEAST_CHUNK)) * LEAST_CHUNK


def total_losses(parts: Numbers) -> Numbers:
    """From (chunks, programs)."""
    losses: Numbers = parts[0].copy()
    with np.errstate(all="ignore"):
        for part in parts[1:]:
            losses += part
    losses[~np.isfinite(losses)] = np.inf
    return losses
