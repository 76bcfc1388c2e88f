"""How well the large jobs use cores and would use a GPU: `large_jobs.py [PART [JOB ...]]`.

`threads`: the host's share of one thread, and the gain from all, at a fixed number of generations.
`launches`: the warps and bytes of the launches that a GPU would get. It needs none, as it counts
them on the tests' stand-in for CuPy while the CPU gives the answers.
`results`: the time that each takes to end by itself, on each fast backend.
`gpu`: the time for a fixed number of generations on a GPU, beside that on all cores.
"""

import os
import sys
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from statistics import median
from unittest import mock

import numpy as np
from common import fast_backends

import gpu_gp
from gpu_gp.backends.cpu import CpuBackend
from gpu_gp.backends.wrappers import Wrapper
from gpu_gp.native.compiler import clock

GENERATIONS = {"mux135": 100, "formula": 300, "classes": 160, "rules": 15, "small formula": 200}
LARGE = "mux135", "formula", "classes", "rules"
SEEDS = {"mux135": 5, "rules": 3}
FULL_LAUNCH, FIRST_SHARE = 16_000, 0.25  # warps; the part of a run that counts as its start


@cache
def job(name):
    """A problem and its options. The tables are made up: 12 inputs, of which 7 matter."""
    if name.startswith("mux"):
        return name, {}
    rng = np.random.default_rng(0)
    x = rng.uniform(0.5, 3, (12, 1000 if name == "small formula" else 10**6))
    if name == "rules":
        y = (x[0] > 2.1) & (x[1] < 1.3) | (x[2] > 1.5) & (x[3] > 2.4) & (x[4] < 2)
        y = (y | (x[5] < 0.8) & (x[6] > 1.1)) ^ (rng.random(len(y)) < 0.1)
        return gpu_gp.Problem.from_arrays(x.T, np.where(y, "yes", "no")), {"method": "rules"}
    y = x[0] * x[1] / (1 + x[2]) + np.sin(2 * x[3]) * x[4] + np.sqrt(x[5] + x[6] ** 2) / 2
    y += rng.normal(0, 0.3, len(y))
    y = np.where(y > 2.2, "high", "low") if name == "classes" else y
    return gpu_gp.Problem.from_arrays(x.T, y), {}


def run(name, seed=1, **options):
    problem, given = job(name)
    return gpu_gp.run(problem, seed=seed, **given, **options)


def threads(name):
    cores, options = len(os.sched_getaffinity(0)), {"generations": GENERATIONS.get(name, 100)}
    run(name, backend="cpu", generations=0)  # for what a problem works out once
    one, many = (run(name, backend="cpu", threads=count, **options) for count in (1, cores))
    assert one.program == many.program
    gain = one.seconds / many.seconds
    print(
        f"{name}: {one.seconds:.1f} s on one thread, of which the host has "
        f"{1 - one.evaluator_seconds / one.seconds:.0%}; {gain:.2f}x on {cores}, so "
        f"{(cores / gain - 1) / (cores - 1):.0%} is serial; "
        f"{one.evaluations / (one.generations + 1):,.0f} children a generation"
    )


class Counting(Wrapper):
    """Notes each call's seconds on the CPU, launches and uploads."""

    def __init__(self, gpu, cupy):
        super().__init__(gpu)
        self.cpu, self.cupy, self.calls = CpuBackend(len(os.sched_getaffinity(0))), cupy, []

    def _call(self, name, *arguments):
        with self.cupy._launching, np.errstate(all="ignore"):
            self.cupy.launches.clear(), self.cupy.uploads.clear()
            getattr(self._backend, name)(*arguments)
            warps = [x * y * block // 32 for x, y, block in self.cupy.launches]
            began, found = clock(), getattr(self.cpu, name)(*arguments)
            self.calls.append((clock() - began, warps, list(self.cupy.uploads)))
        return found


def launches(name):
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from support import host_cupy

    host_cupy.__spec__, host_cupy.kernels.are_run = ModuleSpec("cupy", None), False
    with mock.patch.dict(sys.modules, cupy=host_cupy, cupyx=host_cupy):
        from gpu_gp.backends import cuda

    counting = Counting(cuda.CudaBackend(0, "the stand-in"), host_cupy)
    with (
        mock.patch.object(cuda, "passes_self_test"),
        mock.patch.object(host_cupy.RawKernel, "compile"),
        mock.patch("gpu_gp.runs.plan.acquire", return_value=(counting, counting.cpu.threads)),
    ):
        run(name, generations=GENERATIONS.get(name, 100))
    elapsed = np.cumsum([seconds for seconds, _, _ in counting.calls])
    later = counting.calls[elapsed.searchsorted(FIRST_SHARE * elapsed[-1]) :]
    # A call's work is its time on the CPU, which its launches share by their warps.
    work = [(x, seconds * x / sum(warps)) for seconds, warps, _ in later for x in warps]
    warps, seconds = np.array(sorted(work)).T
    uploads = [each for _, _, some in later for each in some]
    programs, cases = (sum(x for x, pinned in uploads if pinned == kind) for kind in (True, False))
    middle = warps[seconds.cumsum().searchsorted(seconds.sum() / 2)]
    print(
        f"{name}: {seconds[warps >= FULL_LAUNCH].sum() / seconds.sum():.0%} of the work is in full "
        f"launches, half in those of {middle:,.0f} warps or more, and the longest takes the CPU "
        f"{seconds.max():.2f} s; {programs / len(later) / 1e3:,.0f} kB of programs a call, "
        f"{cases / 1e6:,.1f} MB of cases"
    )


def results(name):
    for backend in fast_backends():
        found = [run(name, seed, backend=backend) for seed in range(1, 1 + SEEDS.get(name, 1))]
        print(
            f"{name}, {backend}: {median(each.seconds for each in found):.1f} s, ended by "
            f"{'/'.join({each.stop_reason for each in found})}, "
            f"loss {max(each.loss for each in found):.5g}, {max(x.size for x in found)} nodes"
        )


def on_gpu(name):
    options = {"generations": GENERATIONS[name]}
    run(name, backend="cuda", generations=0)
    cpu, gpu = (run(name, backend=backend, **options) for backend in ("cpu", "cuda"))
    print(
        f"{name}: {gpu.seconds:.2f} s on cuda, {gpu.evaluator_seconds:.2f} s of it in the backend, "
        f"{cpu.seconds / gpu.seconds:.1f}x the CPU; losses {gpu.loss:.5g} and {cpu.loss:.5g}"
    )


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    parts = {"threads": threads, "launches": launches, "results": results, "gpu": on_gpu}
    for part in sys.argv[1:2] or ["threads", "launches", "results"]:
        for name in sys.argv[2:] or (GENERATIONS if part == "threads" else LARGE):
            parts[part](name)
