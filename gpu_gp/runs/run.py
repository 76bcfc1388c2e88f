"""One seed's run, which can stop after any generation and go on in another process."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from gpu_gp.backends.wrappers import Timed
from gpu_gp.engine.deadline import GRACE, Deadline, heeding
from gpu_gp.engine.history import History
from gpu_gp.engine.loop import Progress, RunState, evolve
from gpu_gp.engine.stop import StopReason
from gpu_gp.methods.base import Reserve
from gpu_gp.native.compiler import clock
from gpu_gp.runs.plan import Plan
from gpu_gp.runs.result import Result
from gpu_gp.scores.scoring import evaluate
from gpu_gp.storage.checkpoint import Checkpoint, checkpoint_of

TIDYING_SHARE = 0.05  # of a run's time, once it is told to stop
LEAST_FINISHING = 0.1  # seconds, however late the search ends


class Run:
    def __init__(
        self,
        plan: Plan,
        seed: int,
        saved: Checkpoint | None = None,
        is_interrupted: Callable[[], bool] = lambda: False,
    ) -> None:
        self.is_stopped = False  # by the user's `on_generation`
        self._began = clock() - (saved.seconds if saved else 0)
        self._plan, self._seed, (backend, threads) = plan, seed, plan.place()
        self._backend = Timed(backend)
        self._backend.stopwatch.seconds = saved.evaluator_seconds if saved else 0.0
        self._training, self._test = plan.divided(seed)
        self._search = plan.method.search(self._training, self._backend, threads, seed)
        reachable = plan.method.target_loss(self._training, plan.stop.target_loss)
        self._stop = replace(plan.stop, target_loss=reachable)
        self._state = saved.state(self._search, self._training.vocabulary) if saved else None
        self._whole = self._state  # the latest that no deadline cut short
        self._history = saved.history() if saved and self._state else History()
        if self._state:
            self._history.rewind(self._state.progress)
        self._deadline, self._searching_seconds = Deadline(is_interrupted), math.inf
        self._reserve = plan.method.reserve(self._training) if plan.stop.time_limit else Reserve()
        self._leave_time_to_finish(self._state.progress.size if self._state else 0)

    @property
    def seconds(self) -> float:
        return clock() - self._began

    @property
    def reason(self) -> StopReason | None:
        """The stop rule that holds. None does after an interrupt, so that the run can resume."""
        if self.is_stopped and self._state:
            return self._reason(self._state) or "callback"
        is_cut_off = self._deadline.has_cut and self._deadline.is_interrupted()
        return self._reason(self._state) if self._state and not is_cut_off else None

    def advance(self, pauses: Callable[[Progress], bool]) -> None:
        """Search until a stop rule holds, or `pauses` says so."""
        counts_work = "stagnation" in self._plan.preset_stops  # a user's own is in generations
        with heeding(self._deadline):
            for state in evolve(self._search, self._reason, self._state, self._began, counts_work):
                self._state, self._whole = state, self._whole if self._deadline.has_cut else state
                self._history.add(state.progress)
                self._leave_time_to_finish(state.progress.size)
                if pauses(state.progress):
                    return

    @property
    def has_begun(self) -> bool:
        return self._state is not None

    def checkpoint(self) -> bytes:
        identity, vocabulary = self._plan.identity(self._seed), self._training.vocabulary
        times = self.seconds, self._backend.stopwatch.seconds
        return checkpoint_of(identity, *times, vocabulary, self._history, self._search, self._whole)

    def result(self) -> Result:
        """Finish the search and score its model. With no stop rule met, it is interrupted."""
        state, deadline = self._state, self._deadline
        assert state
        deadline.finishing = max(deadline.finishing, clock() + LEAST_FINISHING)
        with heeding(deadline):
            finished = self._search.finish(state.latest)
        plan, reason, last = self._plan, self.reason, state.progress
        tidying = last.seconds * TIDYING_SHARE
        seconds = {"time": tidying, None: min(tidying, GRACE)}.get(reason, math.inf)
        solution = plan.method.solution(self._training, finished, seconds)
        scored = evaluate(solution, plan.problem, self._training, self._test, self._backend)
        if not plan.problem.has_cases:  # only the user knows what loss is good enough
            scored = replace(scored, solved=reason == "target")
        return Result(
            **vars(scored),
            method=plan.method.name,
            seed=self._seed,
            stop_reason=reason or "interrupted",
            generations=last.generation,
            evaluations=last.evaluations,
            seconds=self.seconds,
            evaluator_seconds=self._backend.stopwatch.seconds,
            evolved_size=last.size,
            settings=plan.settings(),
            history=self._history,
            population=None if plan.runs else state.latest.population,
        )

    def sample(self, result: Result) -> bytes | None:
        """Return what the report needs of the data, if the run has a folder."""
        if self._plan.out is None:
            return None
        from gpu_gp.runs.sample import sample_of

        return sample_of(self._training, self._test, self._backend, result.model, self._history)

    def _reason(self, state: RunState[Any]) -> StopReason | None:
        is_late = state.progress.seconds >= self._searching_seconds or self._deadline.has_cut
        return self._stop.reason(state) or ("time" if is_late else None)

    def _leave_time_to_finish(self, size: int) -> None:
        """Bring the deadlines forward for a best program of this size. Searching keeps half."""
        if (limit := self._stop.time_limit) is None:
            return
        reserve, deadline = self._reserve, self._deadline
        finishing = limit - reserve.scoring - reserve.scoring_per_node * size
        searching = max(limit / 2, finishing - reserve.finishing)
        self._searching_seconds = min(self._searching_seconds, searching)
        deadline.searching = self._began + self._searching_seconds
        deadline.finishing = min(deadline.finishing, self._began + max(searching, finishing))
