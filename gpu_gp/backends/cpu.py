"""The `cpu` backend. Each call is shared among threads, in a way that changes no result."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends import cpu_bits, cpu_equations, cpu_numeric, cpu_votes
from gpu_gp.backends.base import Vote, VoteSums, halves
from gpu_gp.problems.cases import AnyCases, Cases, Words
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.packed import NormalEquations, PackedSums, Programs


class CpuBackend:
    name = "cpu"
    in_flight = 1

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self.hardware = "1 thread" if threads == 1 else f"{threads} threads"

    def errors(self, programs: Programs, cases: AnyCases) -> NDArray[np.int64]:
        return cpu_bits.evaluate(programs, cases, self.threads)

    def matches(self, programs: Programs, cases: AnyCases) -> NDArray[np.int64]:
        return halves(cpu_bits.evaluate(programs, cases, self.threads, counts_matches=True))

    def outputs(self, programs: Programs, cases: AnyCases) -> Words:
        outputs = np.empty((len(programs.lengths), cases.words), np.uint64)
        cpu_bits.evaluate(programs, cases, self.threads, outputs=outputs)
        return outputs

    def losses(self, programs: Programs, rows: Rows) -> Numbers:
        return cpu_numeric.losses(programs, rows, self.threads)

    def values(self, programs: Programs, rows: Rows) -> NDArray[Any]:
        return cpu_numeric.values(programs, rows, self.threads)

    def normal_equations(
        self, sums: PackedSums, chosen: NDArray[np.intp], rows: Rows
    ) -> NormalEquations:
        return cpu_equations.normal_equations(sums, chosen, rows, self.threads)

    def vote(self, vote: Vote, cases: Cases) -> VoteSums:
        return cpu_votes.vote_sums(vote, cases, self.threads)
