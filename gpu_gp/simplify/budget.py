"""A limit on the work of simplifying."""

from dataclasses import dataclass

from gpu_gp.native.compiler import clock


@dataclass
class Budget:
    """It counts steps, so that results repeat. A deadline is for runs that the clock stopped."""

    steps: int
    deadline: float

    def __bool__(self) -> bool:
        return self.steps > 0 and clock() < self.deadline
