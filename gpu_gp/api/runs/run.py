"""One seed's run, which can stop after any generation and go on in another process."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, NamedTuple

from gpu_gp.api.plan import Plan
from gpu_gp.api.result import Result
from gpu_gp.engine.deadline import deadline, is_overdue
from gpu_gp.engine.history import History
from gpu_gp.engine.loop import evolve
from gpu_gp.engine.progress import Progress
from gpu_gp.engine.stop import StopReason, StopRules
from gpu_gp.export.checkpoint import Checkpoint, checkpoint_of
from gpu_gp.native.compiler import clock
from gpu_gp.problems.splits import AnyProblem

TIDYING_SHARE = 0.05  # of a run's time, once it is told to stop


class Ending(NamedTuple):
    result: Result
    sample: bytes | None  # for the report, if the run has a folder


class Run:
    def __init__(self, plan: Plan, seed: int, saved: Checkpoint | None = None) -> None:
        self._began = clock() - (saved.seconds if saved else 0)
        self._plan, self._trial = plan, plan.trial(seed)
        self._search = plan.method.search(self._trial)
        self._stop = _stop_rules(plan, self._trial.training)
        self._given: Any = self._trial.training.vocabulary, *plan.method.fixtures(self._trial)
        self._state = saved.state(*self._given) if saved else None
        self._whole = self._state  # the latest that the clock did not cut short
        self._history = saved.history() if saved and self._state else History()
        if self._state:
            self._history.rewind(self._state.progress)

    @property
    def seconds(self) -> float:
        return clock() - self._began

    @property
    def reason(self) -> StopReason | None:
        return self._stop.reason(self._state) if self._state else None

    def advance(self, pauses: Callable[[Progress], bool]) -> None:
        """Until a stop rule holds, or `pauses` says so."""
        with self._deadline():
            for state in evolve(self._search, self._stop, self._state, self._began):
                self._state, self._whole = state, self._whole if is_overdue() else state
                self._history.add(state.progress)
                if pauses(state.progress):
                    return

    def checkpoint(self) -> bytes:
        identity = self._plan.identity(self._trial.seed)
        return checkpoint_of(identity, self.seconds, self._history, self._whole, *self._given)

    def ending(self) -> Ending:
        """With no stop rule met, as interrupted."""
        state = self._state
        assert state
        plan, trial, reason, last = self._plan, self._trial, self.reason, state.progress
        with self._deadline():
            finished = self._search.finish(state.latest)
        seconds = last.seconds * TIDYING_SHARE if reason in ("time", None) else math.inf
        verdict, model, tested = plan.method.conclude(trial, state.latest, finished, seconds)
        result = Result(
            verdict=verdict,
            method=plan.method.name,
            seed=trial.seed,
            stop_reason=reason or "interrupted",
            generations=last.generation,
            evaluations=last.evaluations,
            seconds=self.seconds,
            evolved_size=last.size,
            test=tested,
            model=model,
            settings=plan.settings(),
            history=self._history,
        )
        if plan.recipe.out is None:
            return Ending(result, None)
        from gpu_gp.api.runs.sample import sample_of

        return Ending(result, sample_of(trial, model, self._history))

    def _deadline(self) -> AbstractContextManager[None]:
        limit = self._stop.time_limit
        return deadline(None if limit is None else limit - self.seconds)


def _stop_rules(plan: Plan, training: AnyProblem) -> StopRules:
    """The target is one that can be reached, and the time limit leaves room to finish."""
    stop, limit = plan.stop, plan.stop.time_limit
    if limit:
        stop = replace(stop, time_limit=max(limit / 2, limit - plan.method.finishing_seconds()))
    return replace(stop, target_loss=plan.method.target_loss(training, stop.target_loss))
