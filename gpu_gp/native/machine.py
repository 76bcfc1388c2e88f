"""What this process may use of its machine: its cores and its memory."""

import ctypes
import math
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path, PurePosixPath

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


@cache
def usable_cores(cgroups: Path = CGROUPS, membership: Path = MEMBERSHIP) -> int:
    """Count the cores that this process may run on, within its CPU quota and its thread limit.

    joblib gives each of its workers a share of the cores by setting NUMBA_NUM_THREADS.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1]
    with suppress(KeyError, ValueError):
        limits.append(max(1, int(os.environ["NUMBA_NUM_THREADS"])))
    for group in _groups("cpu", cgroups, membership):
        for files in ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]:
            with suppress(OSError, ValueError):  # no such cgroup version, or a quota of "max"
                quota, period = map(int, " ".join((group / f).read_text() for f in files).split())
                if quota > 0:
                    limits.append(math.ceil(quota / period))
    return min(limits)


def memory_limit(cgroups: Path = CGROUPS, membership: Path = MEMBERSHIP) -> float:
    """Return the bytes that a container, a Slurm job or a systemd unit allows this process."""
    limits = [math.inf]
    for group in _groups("memory", cgroups, membership):
        for file in "memory.max", "memory.high", "memory.limit_in_bytes":
            with suppress(OSError, ValueError):  # no such cgroup version, or a limit of "max"
                limits.append(int((group / file).read_text()))
    return min(limits)


def _groups(controller: str, cgroups: Path, membership: Path) -> Iterator[Path]:
    """Yield the folders of this process's cgroup and its ancestors, whose limits all apply."""
    # Version 2 has one hierarchy, with no name. Version 1 has one for each controller.
    paths = {"": PurePosixPath("/"), controller: PurePosixPath("/")}
    with suppress(OSError, ValueError):
        for line in membership.read_text().splitlines():
            _, names, place = line.split(":", 2)
            paths |= {name: PurePosixPath(place) for name in names.split(",") if name in paths}
    for name, path in paths.items():
        for group in path, *path.parents:
            yield cgroups / name / group.relative_to("/")


TRIM_THRESHOLD, MMAP_THRESHOLD = -1, -3  # of mallopt
USUAL_MMAP, LARGEST_MMAP = 2**17, 2**25
_lock, _users = threading.Lock(), 0


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """Keep as much freed memory as glibc would by itself, until the last user leaves.

    Dask has glibc return it at once, and faulting it in again halves our speed.
    """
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
