"""Running one compiled job on several threads.

Numba's own `parallel=True` is unsafe under fork or under Python threads, so the pool is ours.
"""

import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import inlined
from gpu_gp.native.intrinsics import atomic_add
from gpu_gp.native.machine import MOST_THREADS

# A job is cut into one part per thread. A row for each part counts the pieces taken from it;
# beside the rows is this thread's number.
Tickets = tuple[NDArray[np.int64], int]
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
