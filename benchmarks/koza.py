"""The `koza` preset beside genoxide: warm runs, then whole processes. Takes about 3 minutes."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import genoxide_koza
from common import fast_backends, timed

import gpu_gp

COMMAND = Path(sys.executable).with_name("gpu-gp")
# A child inherits its parent's peak memory, so a small go-between starts it.
MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], capture_output=True, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def warm(problem, address_bits, generations, seeds, backends):
    """The contenders take turns on each seed, so that a busy machine slows them alike."""
    times = {name: [] for name in [*genoxide_koza.THREAD_MODES, *backends]}
    options = {"preset": "koza", "generations": generations}
    for backend in backends:
        gpu_gp.run(problem, backend=backend, **options)
    for seed in seeds:
        for mode in genoxide_koza.THREAD_MODES:
            times[mode].append(timed(genoxide_koza.run, address_bits, seed, generations, mode))
        for backend in backends:
            times[backend].append(timed(gpu_gp.run, problem, seed=seed, backend=backend, **options))
    medians = {name: median(values) for name, values in times.items()}
    mode = min(genoxide_koza.THREAD_MODES, key=medians.get)
    print(f"{problem}, up to {generations} generations, median of {len(seeds)} seeds")
    print(f"  genoxide ({mode}): {medians[mode] * 1000:,.0f} ms")
    for backend in backends:
        ratio = medians[mode] / medians[backend]
        print(f"  {backend}: {medians[backend] * 1000:,.1f} ms, {ratio:.1f}x")
    return mode


def process(label, commands, **environment):
    runs = [
        subprocess.check_output(
            [sys.executable, "-c", MEASURE, *words], env=os.environ | environment
        )
        for words in commands
    ]
    seconds, megabytes = zip(*(map(float, run.split()) for run in runs), strict=True)
    print(f"  {label}: {median(seconds):.2f} s, {max(megabytes):.0f} MB")


def whole_processes(mode):
    print("whole processes, mux11")
    seeds = [str(seed) for seed in range(1, 16)]
    process("genoxide", [[sys.executable, genoxide_koza.__file__, seed, mode] for seed in seeds])
    ours = [[COMMAND, "run", "mux11", "--backend", "cpu", "--seed", seed] for seed in seeds]
    with tempfile.TemporaryDirectory() as cache:
        process("gpu-gp, first time", ours[:1], GPU_GP_CACHE_DIR=cache)
        process("gpu-gp", ours, GPU_GP_CACHE_DIR=cache)
    process("gpu-gp --help", [[COMMAND, "--help"]] * 5)


if __name__ == "__main__":
    backends = fast_backends()
    whole_processes(warm("mux11", 3, 50, range(1, 42), backends))
    warm("mux20", 4, 10, range(1, 4), backends)
