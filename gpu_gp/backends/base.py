"""What every backend offers. All of them give identical answers."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from gpu_gp.problems.cases import Cases, Words
from gpu_gp.programs.packed import Programs


class Backend(Protocol):
    name: str
    hardware: str  # for people: the device, or the number of threads

    def errors(self, programs: Programs, cases: Cases) -> NDArray[np.int64]:
        """(programs,): the care cases that each gets wrong."""

    def outputs(self, programs: Programs, cases: Cases) -> Words:
        """(programs, words). Padding bits and the rows of skipped programs hold anything."""
