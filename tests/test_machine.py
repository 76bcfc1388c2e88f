"""The limits that containers, Slurm, systemd and joblib set."""

import math
import os

import joblib
import pytest

from gpu_gp.native.machine import memory_limit, usable_cores


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Makes the cgroup files of a machine with 16 cores."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)

    def make(membership, files):
        for name, content in (files | {"membership": membership}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content + "\n")
        return tmp_path, tmp_path / "membership"

    return make


def quota(folder, cores):
    return {f"{folder}/cpu.cfs_quota_us": str(100 * cores), f"{folder}/cpu.cfs_period_us": "100"}


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/job/step", {"job/cpu.max": "250 100", "job/step/cpu.max": "max 100"}, 3),
        ("0::/job/step", {"job/step/cpu.max": "400 100", "other/cpu.max": "100 100"}, 4),
        ("2:cpuset:/x\n1:cpu,cpuacct:/job", quota("cpu", -1) | quota("cpu/job", 5), 5),
        ("1:cpu,cpuacct:/docker/unseen", quota("cpu", 2), 2),
        ("garbled", quota("cpu", 2), 2),
    ],
)
def test_threads_stay_within_the_tightest_cpu_quota(machine, membership, files, cores):
    assert usable_cores(*machine(membership, files)) == cores


@pytest.mark.parametrize(
    ("membership", "files", "limit"),
    [
        ("0::/", {"memory.max": "max"}, math.inf),
        ("0::/job/step", {"job/memory.max": "700", "job/step/memory.max": "900"}, 700),
        ("0::/unit", {"unit/memory.max": "max", "unit/memory.high": "600"}, 600),
        ("4:memory:/slurm/job\n0::/", {"memory/slurm/job/memory.limit_in_bytes": "500"}, 500),
    ],
)
def test_the_tightest_memory_limit_counts(machine, membership, files, limit):
    assert memory_limit(*machine(membership, files)) == limit


def test_a_worker_of_joblib_keeps_to_its_share_of_the_cores():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)([joblib.delayed(usable_cores)()]) == [1]
