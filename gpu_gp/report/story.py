"""What a report is made from."""

from typing import NamedTuple

from gpu_gp.engine.history import History
from gpu_gp.export.records import Record
from gpu_gp.export.stored import StoredModel


class Story(NamedTuple):
    """Of one seed. A run that has not ended has nothing past its history."""

    problem: str
    seed: int
    settings: Record
    history: History
    result: Record | None = None
    model: StoredModel | None = None
    sample: Record | None = None

    def outline(self) -> Record:
        """Its result, or as many of the same keys as are known."""
        last = self.history[-1]
        return self.result or (
            {"problem": self.problem, "seed": self.seed, "settings": self.settings}
            | {"stop_reason": "unfinished", "solved": False, "generations": last.generation}
            | {key: getattr(last, key) for key in ("evaluations", "seconds", "loss", "size")}
        )
