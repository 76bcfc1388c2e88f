"""When a run ends."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from gpu_gp.options import Options, number, option, whole

if TYPE_CHECKING:
    from gpu_gp.engine.loop import Progress, RunState

StopReason = Literal[
    "target", "generations", "evaluations", "time", "stagnation", "callback", "interrupted"
]
BUDGETS = {"generations", "evaluations", "time_limit"}
ENDINGS = {
    "target": "Reached the target loss",
    "generations": "Reached the generation limit",
    "evaluations": "Reached the evaluation limit",
    "time": "Reached the time limit",
    "stagnation": "Stopped improving",
    "callback": "Stopped by on_generation",
    "interrupted": "Interrupted",
}

# A population that can only copy itself would never reach a limit on evaluations.
MOST_IDLE_GENERATIONS = 1000


@dataclass(frozen=True)
class StopRules(Options):
    """Checked after each generation. The initial population is generation 0."""

    generations: int | None = option(None, whole(0), "Stop after this generation.")
    evaluations: int | None = option(None, whole(1), "Stop after scoring this many programs.")
    time_limit: float | None = option(
        None, number(0)._replace(metavar="SECONDS"), "Stop after this long, compiling not counted."
    )
    stagnation: int | None = option(
        None, whole(1), "Stop after this many generations with no better program."
    )
    target_loss: float | None = option(
        None, number(-1e300), "Stop at this loss or less. Default: a perfect fit."
    )

    def reason(self, state: "RunState[Any]") -> StopReason | None:
        now = state.progress
        if state.latest.is_done or (self.target_loss is not None and now.loss <= self.target_loss):
            return "target"
        limits = self._budgets(now)
        limits.append(("stagnation", now.generation - state.improved_at, self.stagnation))
        if self.generations is None and self.time_limit is None:
            limits.append(("stagnation", now.generation - state.scored_at, MOST_IDLE_GENERATIONS))
        reached = (reason for reason, used, limit in limits if limit is not None and used >= limit)
        return next(reached, None)

    def share_used(self, now: "Progress") -> float:
        """Of the budget that is nearest its end."""
        shares = (used / limit for _, used, limit in self._budgets(now) if limit)
        return min(1.0, max(shares, default=0.0))

    def _budgets(self, now: "Progress") -> list[tuple[StopReason, float, float | None]]:
        return [
            ("generations", now.generation, self.generations),
            ("evaluations", now.evaluations, self.evaluations),
            ("time", now.seconds, self.time_limit),
        ]
