"""The ways to compile a function, and a clock that stands still while Numba compiles.

Compiled code never allocates: callers pass in every array. That lets it run without Numba's
reference counts, whose atomic updates would make threads fight over shared arrays.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

from numba import njit
from numba.core import event
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import register_jitable

from gpu_gp.native.cache import SourcesCache


class _ForLinking(JITCodeLibrary):  # type: ignore[misc]
    @property
    def codegen(self) -> "_ForLinking":
        return self

    def set_env(self, name: str, environment: Any) -> None:
        """Only code that handles Python objects reads one."""

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class LinkOnly(Compiler):  # type: ignore[misc]
    """Compiles a function only as far as its callers need.

    Numba would optimise each inlined function and make machine code of it, which nothing ever runs,
    and do so again inside every caller. That is a quarter of a first run's wait.
    """

    def __init__(self, typing: Any, target: Any, library: Any, *others: Any) -> None:
        super().__init__(typing, target, _ForLinking(target.codegen(), "inlined"), *others)


_FLAGS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINING = _FLAGS | {"forceinline": True, "no_cpython_wrapper": True, "pipeline_class": LinkOnly}


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk, and runs without the GIL."""
    dispatcher = njit(function, nogil=True, **_FLAGS)
    dispatcher._cache = SourcesCache(function)
    dispatcher.compile = compiling()(dispatcher.compile)
    return cast(Function, dispatcher)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function into its compiled callers. From Python it runs as plain Python."""
    return cast(Function, register_jitable(**_INLINING)(function))


def specialised[Function: Callable[..., Any]](function: Function) -> Function:
    """Inline a function, compiled anew for each constant that it is passed, which takes longer."""
    return cast(Function, njit(function, **_INLINING))


WAITING = "gpu_gp:waiting"  # the event that repeats while other processes compile for this one


class OnStart(event.Listener):  # type: ignore[misc]
    """Calls a function whenever an event starts."""

    def __init__(self, function: Callable[[], None]) -> None:
        self._function = function

    def on_start(self, _: Any) -> None:
        self._function()

    def on_end(self, _: Any) -> None:
        pass


@contextmanager
def abandoning_compiles(when: Callable[[], bool]) -> Iterator[None]:
    """Raise KeyboardInterrupt from any compile once `when` holds.

    That happens between Numba's passes, as it could be lost in one of LLVM's callbacks.
    """

    def check() -> None:
        if when():
            raise KeyboardInterrupt

    with (
        event.install_listener("numba:run_pass", OnStart(check)),
        event.install_listener(WAITING, OnStart(check)),
    ):
        yield


class Stopwatch:
    """Sums the time during which any thread is inside `running`."""

    def __init__(self, now: Callable[[], float]) -> None:
        self.seconds, self._began, self._depth = 0.0, 0.0, 0
        self._now, self._lock = now, threading.Lock()

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._lock:
            self._began = self._began if self._depth else self._now()
            self._depth += 1
        try:
            yield
        finally:
            with self._lock:
                self._depth -= 1
                self.seconds += 0 if self._depth else self._now() - self._began


_pauses = Stopwatch(lambda: time.perf_counter())
compiling = _pauses.running  # around compiling, or loading compiled code


def clock() -> float:
    """Seconds from an arbitrary start, less those spent compiling."""
    return time.perf_counter() - _pauses.seconds
