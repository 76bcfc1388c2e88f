"""Advance runs on a worker by one time slice, from one checkpoint to the next.

So only the caller writes files, and a worker that dies loses one time slice.
"""

import pickle
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cached_property
from time import perf_counter
from typing import Any, NamedTuple, Protocol

from gpu_gp.engine.loop import Progress
from gpu_gp.errors import InputError
from gpu_gp.runs.plan import Plan
from gpu_gp.runs.result import Result
from gpu_gp.runs.run import Run
from gpu_gp.storage.checkpoint import Checkpoint
from gpu_gp.version import __version__

SHORTEST, LONGEST = 2.0, 30.0  # seconds; between those, twice as long as the run so far
POLLING = 0.25  # seconds between looks at whether to stop


class TimeSlice(NamedTuple):
    """A request to advance one seed's run from its checkpoint, or from its start."""

    seed: int
    checkpoint: bytes | None


class SliceReport(NamedTuple):
    """Where a run stands after a time slice."""

    seed: int
    checkpoint: bytes | None = None  # None if there is no use for one
    progress: Progress | None = None
    result: Result | None = None  # if the run ended
    sample: bytes | None = None


class Workers(Protocol):
    """Processes on this machine or on a cluster, which advance runs."""

    @property
    def capacity(self) -> int:
        """How many batches of time slices can be submitted at a time."""

    def submit(self, time_slices: list[TimeSlice], unfinished: int) -> Future[list[SliceReport]]:
        """Start a batch, which is one of `unfinished` that are still to end."""

    def reports(self, future: Future[list[SliceReport]]) -> list[SliceReport]:
        """Return a finished batch's reports. A worker's death is an `InputError`."""

    def stop(self) -> None:
        """Make every run end as interrupted, and no other begin."""


@dataclass
class Payload:
    """A plan with its data, on its way to a worker and then kept there."""

    content: bytes
    version: str = __version__
    is_stopped: bool = False
    polled_at: float = -POLLING

    def __reduce__(self) -> Any:
        return Payload, (self.content, self.version)

    def __sizeof__(self) -> int:
        return len(self.content)

    def __repr__(self) -> str:
        return f"Payload({len(self.content):,} bytes)"

    @cached_property
    def plan(self) -> Plan:
        if self.version != __version__:
            raise InputError(f"a worker has gpu-gp {__version__}, and this is {self.version}")
        plan: Plan = pickle.loads(self.content)
        return plan

    def has_stopped(self, is_set: Callable[[], bool]) -> bool:
        if not self.is_stopped and perf_counter() > self.polled_at + POLLING:
            self.is_stopped, self.polled_at = is_set(), perf_counter()
        return self.is_stopped


def work(
    payload: Payload, time_slices: list[TimeSlice], stop: Any, **hardware: Any
) -> list[SliceReport]:
    """Advance each run by a time slice. `stop` is an event, and `hardware` overrides the plan's."""
    plan = replace(payload.plan, hardware=replace(payload.plan.hardware, **hardware))
    return [_work(plan, each, lambda: payload.has_stopped(stop.is_set)) for each in time_slices]


def _work(plan: Plan, time_slice: TimeSlice, has_stopped: Callable[[], bool]) -> SliceReport:
    seed, saved = time_slice
    if saved is None and has_stopped():
        return SliceReport(seed)
    run = Run(plan, seed, Checkpoint(saved) if saved else None, has_stopped)
    until, latest = perf_counter() + min(max(2 * run.seconds, SHORTEST), LONGEST), None

    def pauses(progress: Progress) -> bool:
        nonlocal latest
        latest = progress
        return perf_counter() > until or has_stopped()

    run.advance(pauses)
    goes_on = not (run.reason or has_stopped())
    checkpoint = run.checkpoint() if goes_on or plan.out is not None else None
    if goes_on:
        return SliceReport(seed, checkpoint, latest)
    return SliceReport(seed, checkpoint, latest, result := run.result(), run.sample(result))
