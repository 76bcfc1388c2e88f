"""Running one compiled job on several threads.

Numba's own `parallel=True` is unsafe under fork or under Python threads, so the pool is ours.
"""

import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import inlined
from gpu_gp.native.intrinsics import atomic_add

# A job is cut into one part per thread. A row for each part counts the pieces taken from it;
# beside the rows is this thread's number.
Tickets = tuple[NDArray[np.int64], int]
MOST_THREADS = 1024
NANOSECONDS_A_THREAD = 25_000  # to wake one, which they do in turn


@inlined
def claimed(tickets: Tickets, count: int, batch: int) -> Iterator[int]:
    """The pieces of `range(count)` that fall to this thread, which takes `batch` at a time.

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
    threads = max(1, min(threads, int(math.sqrt(nanoseconds / NANOSECONDS_A_THREAD))))
    counters = np.zeros((threads, 16), np.int64)
    calls = [_pool().submit(job, (counters, helper)) for helper in range(1, threads)]
    try:
        job((counters, 0))
    finally:
        for call in calls:
            if not call.cancel():
                call.result()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MOST_THREADS, "gpu-gp")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@cache
def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may run on, within a container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1, MOST_THREADS]
    for files in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:
        with suppress(OSError, ValueError):  # no such cgroup version, or a quota of "max"
            quota, period = map(int, " ".join((cgroup / f).read_text() for f in files).split())
            if quota > 0:
                limits.append(math.ceil(quota / period))
    return min(limits)
