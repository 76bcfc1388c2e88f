"""What runs return."""

import statistics
from dataclasses import dataclass, field
from typing import Any

from gpu_gp.engine.progress import Progress
from gpu_gp.engine.stop import StopReason
from gpu_gp.programs.tree import Tree
from gpu_gp.version import __version__

JSON_KEYS = (
    *("problem", "method", "backend", "threads", "seed", "stop_reason", "generations"),
    *("evaluations", "seconds", "program", "size", "depth", "loss", "solved", "errors", "cases"),
    *("proved", "version", "settings"),
)


@dataclass(frozen=True)
class Result:
    """The best program ever seen in a run. The keys of `--json` are its attributes."""

    problem: str
    method: str
    backend: str
    threads: int
    seed: int
    stop_reason: StopReason
    generations: int
    evaluations: int
    seconds: float
    tree: Tree
    errors: int
    cases: int
    settings: dict[str, Any] = field(repr=False)
    history: list[Progress] = field(repr=False)
    version: str = field(default=__version__, repr=False)

    @property
    def program(self) -> str:
        return str(self.tree)

    @property
    def size(self) -> int:
        return len(self.tree)

    @property
    def depth(self) -> int:
        return self.tree.depth

    @property
    def loss(self) -> int:
        return self.errors

    @property
    def solved(self) -> bool:
        return self.errors == 0

    @property
    def proved(self) -> bool:
        return self.solved

    def as_dict(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in JSON_KEYS}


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
