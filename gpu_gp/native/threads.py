"""Running one job on several threads.

Numba's own `parallel=True` is unsafe under fork or under Python threads, so the threads are ours.
Between jobs a thread's helpers spin for a moment, as waking one takes 0.1 ms. Waiting for the GIL
means sleeping too. So each thread gives its signals from compiled code, once it has let the GIL go,
and the one that it wakes finds the GIL free.
"""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from queue import Empty, SimpleQueue
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import compiled, inlined
from gpu_gp.native.intrinsics import atomic_add, poll

Cells = NDArray[np.int64]
Job = Callable[[tuple[Cells, int]], object]
LINE = 16  # cells: two cache lines, which CPUs fetch together
SPINNING_SECONDS, LINGERING_SECONDS = 4e-4, 5.0
STARTED, FINISHED = 0, 1  # a helper's counts of jobs


@compiled
def _spin(
    own: Cells, done: int, watched: Cells, at: int, count: int, first: Cells, spins: int
) -> bool:
    """Report `done` jobs, then wait for `watched[at]` to reach `count` and `first` to be set."""
    atomic_add(own, FINISHED, done)
    for _ in range(spins):  # noqa: SIM110 (Numba has no generator expressions)
        if poll(watched, at) >= count and poll(first, 0):
            return True
    return False


@cache
def _spins() -> int:
    never, seconds = np.zeros(LINE, np.int64), []
    for _ in range(4):
        began = perf_counter()
        _spin(never, 0, never, 0, 1, never, 1000)
        seconds.append(perf_counter() - began)
    return int(1000 * SPINNING_SECONDS / min(seconds))


class _Helper(threading.Thread):
    def __init__(self, number: int, first_counter: Cells) -> None:
        super().__init__(name="gpu-gp", daemon=True)
        self.number, self._first_counter = number, first_counter
        self.counts, self.offered = np.zeros(LINE, np.int64), 0
        self.offer: list[tuple[Job, Cells]] = []  # whoever pops it has it
        self.failure: BaseException | None = None
        self.busy, self._bell = threading.Lock(), SimpleQueue[None]()
        self._is_asleep = False

    def ask(self, job: Job, counters: Cells) -> None:
        self.offer.append((job, counters))
        self.counts[STARTED] = self.offered = self.offered + 1
        if self._is_asleep:
            self._bell.put(None)

    def run(self) -> None:
        seen = done = 0
        while self._wait(seen + 1, done):
            with self.busy:
                seen, done = self.offered, self._help()

    def _wait(self, count: int, done: int) -> bool:
        if _spin(self.counts, done, self.counts, STARTED, count, self._first_counter, _spins()):
            return True
        self._is_asleep = True
        try:
            if self.offered < count:
                self._bell.get(timeout=LINGERING_SECONDS)
        except Empty:
            return False
        finally:
            self._is_asleep = False
        return True

    def _help(self) -> int:
        try:
            job, counters = self.offer.pop()
        except IndexError:
            return 0
        try:
            job((counters, self.number))
        except BaseException as failure:
            self.failure = failure
        return 1


class Team:
    """One calling thread's helpers. A job must get done whether or not any helper turns up."""

    def __init__(self, size: int) -> None:
        self.size, self._counters = size, np.zeros((size, LINE), np.int64)
        self._helpers = [_Helper(number, self._counters[0]) for number in range(1, size)]
        self._taken = [0] * len(self._helpers)
        self._spare = np.ones(LINE, np.int64)
        _spins()
        for helper in self._helpers:
            helper.start()

    def is_fit_for(self, threads: int) -> bool:
        return threads <= self.size and all(x.is_alive() for x in self._helpers[: threads - 1])

    def run(self, job: Job, threads: int) -> None:
        counters, helpers = self._counters[:threads], self._helpers[: threads - 1]
        counters.fill(0)
        try:
            for helper in helpers:
                helper.ask(job, counters)
            job((counters, 0))
        finally:
            failures = [self._dismiss(helper) for helper in helpers]
        for failure in filter(None, failures):
            raise failure

    def _dismiss(self, helper: _Helper) -> BaseException | None:
        try:
            helper.offer.pop()
        except IndexError:
            count = self._taken[helper.number - 1] = self._taken[helper.number - 1] + 1
            if not _spin(self._spare, 0, helper.counts, FINISHED, count, self._spare, _spins()):
                with helper.busy:
                    pass
        failure, helper.failure = helper.failure, None
        return failure


# A job is cut into one part per thread. A row for each part counts the pieces taken from it;
# beside the rows is this thread's number.
Tickets = tuple[NDArray[np.int64], int]
NANOSECONDS_PER_THREAD = 25_000  # to start one, as all but the first helper queue for the GIL
_own = threading.local()


@inlined
def claimed(tickets: Tickets, count: int, batch: int) -> Iterator[int]:
    """Yield the pieces of `range(count)` that fall to this thread, which takes `batch` at a time.

    It starts on its own part, whose rows the last job left in its cache, then helps the others.
    """
    counters, thread = tickets
    for turn in range(len(counters)):
        part = (thread + turn) % len(counters)
        start, stop = count * part // len(counters), count * (part + 1) // len(counters)
        while True:
            first = start + atomic_add(counters[part], 0, batch)
            if first >= stop:
                break
            for piece in range(first, min(first + batch, stop)):  # noqa: UP028 (not in Numba)
                yield piece


def share(job: Callable[[Tickets], object], threads: int, nanoseconds: float) -> None:
    """Call `job` on up to `threads` threads, as many as its estimated time is worth."""
    threads = max(1, min(threads, int(math.sqrt(nanoseconds / NANOSECONDS_PER_THREAD) + 0.6)))
    if threads == 1:
        job((np.zeros((1, 1), np.int64), 0))
        return
    team, _own.team = getattr(_own, "team", None), None  # one that is interrupted is not reused
    team = team if team and team.is_fit_for(threads) else Team(threads)
    team.run(job, threads)
    _own.team = team


def in_parallel[Item, Found](
    function: Callable[[Item], Found], items: Sequence[Item], threads: int
) -> list[Found]:
    """Map a function that mostly runs without the GIL, as NumPy does on long arrays."""
    if min(threads, len(items)) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(threads, "gpu-gp") as pool:
        futures = [pool.submit(copy_context().run, function, item) for item in items]
        return [future.result() for future in futures]
