"""Letting a long step of a search see that the run's time is up."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from gpu_gp.native.compiler import clock

_deadline = ContextVar("deadline", default=math.inf)


@contextmanager
def deadline(seconds: float | None) -> Iterator[None]:
    outer = _deadline.set(math.inf if seconds is None else clock() + seconds)
    try:
        yield
    finally:
        _deadline.reset(outer)


def is_overdue() -> bool:
    return clock() >= _deadline.get()
