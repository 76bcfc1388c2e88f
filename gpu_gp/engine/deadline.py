"""Letting a long step of a search see that the run's time is up, or that a signal has come."""

import math
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from gpu_gp.native.compiler import clock


@dataclass
class Interrupt:
    received: int | None = None

    def handle(self, number: int, frame: object) -> None:
        insists = self.received == number == signal.SIGINT
        self.received = number
        if insists:
            raise KeyboardInterrupt

    def note_raised(self) -> None:
        """A KeyboardInterrupt from a user's own code counts as a Ctrl-C."""
        self.handle(signal.SIGINT, None)


_watching: ContextVar[Interrupt | None] = ContextVar("watching", default=None)


@contextmanager
def watch_signals(*others: int) -> Iterator[Interrupt]:
    """Note Ctrl-C and `others` instead of acting on them; a second Ctrl-C acts at once.

    A watch inside another shares its flag. Only the main thread can receive signals.
    """
    interrupt = _watching.get()
    if interrupt or threading.current_thread() is not threading.main_thread():
        yield interrupt or Interrupt()
        return
    interrupt = Interrupt()
    previous = {
        number: signal.signal(number, interrupt.handle)
        for number in (signal.SIGINT, *others)
        if signal.getsignal(number) not in (None, signal.SIG_IGN)
    }
    outer = _watching.set(interrupt)
    try:
        yield interrupt
    finally:
        _watching.reset(outer)
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def held_back() -> Iterator[None]:
    """A process that starts meanwhile is deaf to Ctrl-C and SIGTERM from its first moment."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


GRACE = 0.3  # seconds of overtime after an interrupt


@dataclass
class Deadline:
    """Times on the run's clock: one for the search, and a later one for work on the result."""

    is_interrupted: Callable[[], bool]
    searching: float = math.inf
    finishing: float = math.inf
    overtime: float | None = None  # when the present part of the overtime ends
    has_cut: bool = False  # some step has seen that it is overdue

    def has_passed(self) -> bool:
        now = clock()
        if self.is_interrupted():
            self.searching, self.finishing = -math.inf, min(self.finishing, now + GRACE)
        due = self.searching if self.overtime is None else min(self.overtime, self.finishing)
        self.has_cut |= now >= due
        return now >= due


_deadline = ContextVar[Deadline | None]("deadline", default=None)


@contextmanager
def heeding(deadline: Deadline | None) -> Iterator[None]:
    """Hold the work inside to this deadline, or with None let it run to its end."""
    outer = _deadline.set(deadline)
    try:
        yield
    finally:
        _deadline.reset(outer)


@contextmanager
def overtime(share: float = 1.0) -> Iterator[None]:
    """Let the work inside pass the search's deadline, by a share of the time left to finish."""
    if (deadline := _deadline.get()) is None:
        yield
        return
    now, outer = clock(), deadline.overtime
    end = deadline.finishing if outer is None else min(outer, deadline.finishing)
    deadline.overtime = now + share * (end - now)
    try:
        yield
    finally:
        deadline.overtime = outer


def is_overdue() -> bool:
    """Tell a step to cut its work short."""
    deadline = _deadline.get()
    return deadline is not None and deadline.has_passed()


def seconds_left() -> float:
    """Return the time until the search must end, for one that plans to use it all."""
    deadline = _deadline.get()
    return math.inf if deadline is None else deadline.searching - clock()
