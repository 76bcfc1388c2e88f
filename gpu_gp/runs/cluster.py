"""Workers on a Dask cluster, where each run takes one of a worker's slots."""

import logging
import math
import warnings
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from secrets import token_hex
from time import perf_counter
from typing import Any

import cloudpickle

from gpu_gp.errors import InputError
from gpu_gp.native.machine import keeping_freed_memory
from gpu_gp.runs.plan import Plan
from gpu_gp.runs.workers import Payload, SliceReport, TimeSlice, work

try:
    from distributed import Client, Event, KilledWorker
except ImportError as missing:
    raise InputError("scheduler needs the dask extra: pip install 'dask[distributed]'") from missing

CONNECTING_SECONDS, CENSUS_SECONDS = 10, 1
# A queue keeps workers busy, and lets an adaptive cluster see that it should grow.
LEAST_CAPACITY, CAPACITY_PER_SLOT = 4, 2
log = logging.getLogger(__name__)


class Cluster:
    """The `Workers` of a Dask client."""

    def __init__(self, client: Any, plan: Plan) -> None:
        self._client, self._name, self._count = client, f"gpu-gp-{token_hex(8)}", 0
        self._threads, self._first_seed = plan.hardware.threads or 1, plan.first_seed
        self._stop = Event(self._name, client)
        content = cloudpickle.dumps(replace(plan, scheduler=None))
        # As a task's result, unlike scattered data, it outlives the workers that hold it.
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # "a large graph"
            self._payload = client.submit(_kept, Payload(content), key=f"payload-{self._name}")
        self._meant_for: dict[Future[list[SliceReport]], str | None] = {}
        self._census: tuple[float, dict[str, int]] = -math.inf, {}
        if not self._slots():
            log.info("Waiting for the cluster's first worker.")

    @property
    def capacity(self) -> int:
        return max(LEAST_CAPACITY, CAPACITY_PER_SLOT * sum(self._slots().values()))

    def _slots(self) -> dict[str, int]:
        """Return each worker's number of slots, from a count that is at most a second old."""
        if perf_counter() > self._census[0] + CENSUS_SECONDS:
            with _failures():
                self._census = perf_counter(), self._client.nthreads()
        return self._census[1]

    def submit(self, time_slices: list[TimeSlice], unfinished: int) -> Future[list[SliceReport]]:
        """Submit to the least busy worker, or Dask would queue runs where the data already are."""
        slots, loads = self._slots(), Counter(self._meant_for.values())
        worker = min(slots, key=lambda each: loads[each] / slots[each], default=None)
        self._count += 1
        with _failures(), warnings.catch_warnings(action="ignore", category=UserWarning):
            future: Future[list[SliceReport]] = self._client.submit(
                _work,
                *(self._payload, time_slices, self._name, self._threads),
                key=(f"slice-{self._name}", self._count),
                priority=self._first_seed - time_slices[0].seed,
                workers=worker,
                allow_other_workers=bool(worker),
            )
        self._meant_for[future] = worker
        return future

    def reports(self, future: Future[list[SliceReport]]) -> list[SliceReport]:
        del self._meant_for[future]
        with _failures():
            return future.result()

    def stop(self) -> None:
        self._stop.set()


def _kept(payload: Payload) -> Payload:
    return payload


def _work(payload: Payload, batch: list[TimeSlice], name: str, threads: int) -> list[SliceReport]:
    with keeping_freed_memory():
        return work(payload, batch, Event(name), threads=threads)


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except KilledWorker as failure:
        raise InputError("one run's workers kept dying; give them more memory") from failure
    except (CancelledError, OSError) as failure:
        raise InputError(f"lost the cluster: {failure}") from failure


@contextmanager
def cluster(plan: Plan) -> Iterator[Cluster]:
    """Connect to the plan's scheduler. A client that the user gave stays open."""
    with ExitStack() as stack:
        if not isinstance(client := plan.scheduler, Client):
            try:
                client = Client(client, timeout=CONNECTING_SECONDS, set_as_default=False)
            except (OSError, ValueError, TypeError) as failure:
                raise InputError(f"no Dask scheduler at {client}: {failure}") from failure
            stack.callback(client.close)
        yield Cluster(client, plan)
