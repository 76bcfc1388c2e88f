"""What runs return."""

import statistics
from dataclasses import dataclass, field
from typing import Any

from gpu_gp.api.model import Model
from gpu_gp.api.verdict import Verdict
from gpu_gp.engine.progress import Progress
from gpu_gp.engine.stop import StopReason
from gpu_gp.version import __version__


@dataclass(frozen=True)
class Result(Verdict):
    """The best program ever seen in a run."""

    method: str
    threads: int
    seed: int
    stop_reason: StopReason
    generations: int
    evaluations: int
    seconds: float
    evolved_size: int
    test: dict[str, Any] | None
    model: Model = field(repr=False)
    settings: dict[str, Any] = field(repr=False)
    history: list[Progress] = field(repr=False)
    version: str = field(default=__version__, repr=False)

    JSON_KEYS = (
        *("problem", "method", "backend", "threads", "seed", "stop_reason", "generations"),
        *("evaluations", "seconds", *Verdict.JSON_KEYS, "evolved_size", "test", "version"),
        "settings",
    )


class Results(list[Result]):
    """One result for each seed, in order."""

    def summary(self) -> dict[str, Any]:
        """The success rate, and medians over the solved runs (None if there are none).

        A run that was interrupted is neither a success nor a failure, and is left out.
        """
        finished = [result for result in self if result.stop_reason != "interrupted"]
        solved = [result for result in finished if result.solved]
        summary: dict[str, Any] = {
            "runs": len(finished),
            "solved": len(solved),
            "success_rate": len(solved) / len(finished) if finished else None,
        }
        for key in "generations", "evaluations", "size", "seconds":
            values = [getattr(result, key) for result in solved]
            summary[f"median_{key}"] = statistics.median(values) if values else None
        return summary
