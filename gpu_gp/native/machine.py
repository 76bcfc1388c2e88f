"""What this process may use of its machine."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path


@cache
def usable_cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may run on, within a container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1]
    for files in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:
        with suppress(OSError, ValueError):  # no such cgroup version, or a quota of "max"
            quota, period = map(int, " ".join((cgroup / f).read_text() for f in files).split())
            if quota > 0:
                limits.append(math.ceil(quota / period))
    return min(limits)


def memory_limit(cgroup: Path = Path("/sys/fs/cgroup")) -> float:
    """A container's, in bytes."""
    for file in "memory.max", "memory/memory.limit_in_bytes":
        with suppress(OSError, ValueError):  # no such cgroup version, or a limit of "max"
            return int((cgroup / file).read_text())
    return math.inf
