"""Dask has glibc return freed memory at once, and faulting it in again halves our speed."""

import ctypes
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

TRIM_THRESHOLD, MMAP_THRESHOLD = -1, -3  # of mallopt
USUAL_MMAP, LARGEST_MMAP = 2**17, 2**25
_lock, _users = threading.Lock(), 0


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """As much as glibc would by itself. The worker's setting returns when the last user leaves."""
    _count_user(1)
    try:
        yield
    finally:
        _count_user(-1)


def _count_user(change: int) -> None:
    global _users
    theirs = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if theirs.isdecimal() and platform.libc_ver()[0] == "glibc":
        with _lock:
            _users += change
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(TRIM_THRESHOLD, 2 * LARGEST_MMAP if _users else int(theirs))
            mallopt(MMAP_THRESHOLD, LARGEST_MMAP if _users else USUAL_MMAP)
