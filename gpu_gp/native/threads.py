"""Running one compiled job on several threads.

Numba's own `parallel=True` is unsafe under fork or under Python threads, so the threads are ours.
"""

import math
import threading
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from gpu_gp.native.compiler import inlined
from gpu_gp.native.intrinsics import atomic_add
from gpu_gp.native.team import Team

# A job is cut into one part per thread. A row for each part counts the pieces taken from it;
# beside the rows is this thread's number.
Tickets = tuple[NDArray[np.int64], int]
NANOSECONDS_A_THREAD = 25_000  # to start one, as they queue for the GIL; the first helper need not
_own = threading.local()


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
    threads = max(1, min(threads, int(math.sqrt(nanoseconds / NANOSECONDS_A_THREAD) + 0.6)))
    if threads == 1:
        job((np.zeros((1, 1), np.int64), 0))
        return
    team, _own.team = getattr(_own, "team", None), None  # one that is interrupted is not reused
    team = team if team and team.is_fit_for(threads) else Team(threads)
    team.run(job, threads)
    _own.team = team
