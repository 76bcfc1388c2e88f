"""Compile on spare cores what a first run will soon need.

Numba compiles one function at a time in a process. So other processes make small calls of the
later functions, which leaves their code in the cache. If one fails, this process compiles them.
"""

__lazy_modules__ = ["subprocess", "tempfile"]

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from tempfile import TemporaryFile

from numba.core import event

from gpu_gp.native.cache import is_writable
from gpu_gp.native.compiler import WAITING, OnStart, compiling

Calls = Sequence[Callable[[], object]]
POLLING = 0.02  # seconds
_MAKE_CALLS = """
import gc, os, pickle, sys
gc.disable()
for call in pickle.load(sys.stdin.buffer):
    call()
os._exit(0)
"""


@contextmanager
def precompiling(calls: Callable[[], Calls], processes: int) -> Iterator[None]:
    """If the work inside has to compile, have other processes make these calls, and wait for them.

    The calls can be pickled, and the slowest to compile comes first.
    """
    helpers: list[subprocess.Popen[bytes]] = []
    thread, is_due = threading.get_ident(), processes > 0

    def start() -> None:
        nonlocal is_due
        if is_due and threading.get_ident() == thread and is_writable():
            is_due, wanted = False, calls()
            with suppress(OSError):
                for first in range(min(processes, len(wanted))):
                    helpers.append(ending.enter_context(_helper(wanted[first::processes])))

    with ExitStack() as ending:
        with event.install_listener("numba:compile", OnStart(start)):
            yield
        while any(helper.poll() is None for helper in helpers):
            with compiling(), event.trigger_event(WAITING):
                time.sleep(POLLING)


@contextmanager
def _helper(calls: Calls) -> "Iterator[subprocess.Popen[bytes]]":
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(sys.path),
        "OPENBLAS_NUM_THREADS": "1",
    }
    with TemporaryFile() as file:
        pickle.dump(calls, file)
        file.seek(0)
        helper = subprocess.Popen(
            [sys.executable, "-P", "-c", _MAKE_CALLS],
            stdin=file,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=environment,
        )
    with helper:
        try:
            yield helper
        finally:
            helper.kill()
