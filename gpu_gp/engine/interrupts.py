"""Turning a signal into a request to stop with the best so far."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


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
