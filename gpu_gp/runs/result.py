"""What runs return."""

import math
import statistics
from dataclasses import dataclass
from typing import Any

from gpu_gp.engine.history import History
from gpu_gp.engine.stop import StopReason
from gpu_gp.errors import brief
from gpu_gp.models.model import Model
from gpu_gp.scores.bits import Verdict
from gpu_gp.scores.numbers import Fit
from gpu_gp.version import __version__

RUN_KEYS = "method", "seed", "stop_reason", "generations", "evaluations", "seconds"
EXPLANATION_KEYS = "rules", "rule_table", "importance", "subgroups", "chromosome", "listing"


@dataclass(frozen=True, repr=False)
class Result:
    """The best program of a run. The attributes of its `verdict` are its own too."""

    verdict: Verdict | Fit
    method: str
    seed: int
    stop_reason: StopReason
    generations: int
    evaluations: int
    seconds: float
    evolved_size: int
    test: dict[str, Any] | None
    model: Model
    settings: dict[str, Any]
    history: History
    version: str = __version__

    @classmethod
    def restored(cls, record: dict[str, Any], model: Model, history: History) -> "Result":
        """From what `as_dict` gave."""
        kind: Any = Verdict if model.task == "boolean" else Fit
        kept = {key: record[key] for key in (*RUN_KEYS, "evolved_size", "settings", "version")}
        test = record.get("test") and with_infinities(record["test"])
        verdict = kind.restored(with_infinities(record), model)
        return cls(verdict, test=test, model=model, history=history, **kept)

    def __repr__(self) -> str:
        keys = "problem", "seed", "stop_reason", "generations", "solved", "loss", "size"
        figures = ", ".join(f"{key}={getattr(self, key)!r}" for key in keys)
        return f"Result({figures}, program={brief(self.program)})"

    def _repr_html_(self) -> str:
        from gpu_gp.report.notebook import run_card

        return run_card(self.as_dict(), self.history)

    def __getattr__(self, name: str) -> Any:
        if name == "verdict" or name.startswith("_"):  # as unpickling asks, before it is set
            raise AttributeError(name)
        if name in EXPLANATION_KEYS and name in (explanation := self.model.explanation()):
            return explanation[name]
        return getattr(self.verdict, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.verdict.JSON_KEYS, *self.model.explanation()]

    def outline(self) -> dict[str, Any]:
        """The figures that compare runs."""
        return {key: getattr(self, key) for key in (*RUN_KEYS, "problem", "loss", "size", "solved")}

    def as_dict(self) -> dict[str, Any]:
        last_keys = ["evolved_size", *["test"] * bool(self.test), "version", "settings"]
        first, last = ({key: getattr(self, key) for key in keys} for keys in (RUN_KEYS, last_keys))
        middle = self.verdict.as_dict() | self.model.explanation()
        record: dict[str, Any] = finite({"problem": None} | first | middle | last)
        return record


def finite(value: Any) -> Any:
    """With None for each number that JSON cannot hold."""
    if isinstance(value, dict):
        return {key: finite(each) for key, each in value.items()}
    if isinstance(value, list):
        return [finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def with_infinities(scores: dict[str, Any]) -> dict[str, Any]:
    worst = {"loss": math.inf, "r2": -math.inf}
    return {key: worst.get(key) if value is None else value for key, value in scores.items()}


class Results(list[Result]):
    """One result for each seed, in order."""

    def _repr_html_(self) -> str:
        from gpu_gp.report.notebook import runs_card

        return runs_card(finite(self.summary()), [finite(each.outline()) for each in self])

    def summary(self) -> dict[str, Any]:
        """The success rate, and medians over the solved runs (None if there are none).

        `median_loss`, and any `mean_r2` and `mean_fitness`, are over all runs.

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
        for key in "r2", "fitness":
            values = [getattr(result, key, None) for result in finished]
            if values and None not in values:
                summary[f"mean_{key}"] = statistics.fmean(values)
        losses = [result.loss for result in finished]
        return summary | {"median_loss": statistics.median(losses) if losses else None}
