"""Nanoseconds a value for each elementary function, on the `cpu` backend and in NumPy.

The backend's figures include packing and the loss, which the line for `abs` shows alone.
To stand in for a CPU with no fused multiply-add, for Numba, NumPy and glibc in turn:

    NUMBA_CPU_NAME=nehalem NUMBA_CPU_FEATURES= NPY_ENABLE_CPU_FEATURES=X86_V2 \\
    GLIBC_TUNABLES=glibc.cpu.hwcaps=-FMA,-FMA4,-AVX2 python benchmarks/elementary.py
"""

import time
from functools import partial
from timeit import repeat

import numpy as np

import gpu_gp

ROWS, PROGRAMS = 8192, 20


def nanoseconds(call, values):
    return 1e9 * min(repeat(call, timer=time.process_time, number=1, repeat=7)) / values


if __name__ == "__main__":
    X = np.random.default_rng(0).uniform(0.1, 10, (ROWS, 2))
    problem = gpu_gp.Problem.from_arrays(X, X[:, 0])
    for precision in "float32", "float64":
        evaluator = gpu_gp.Evaluator(problem, "cpu", threads=1, precision=precision)
        columns = np.ascontiguousarray(X.T, precision)
        for name in "abs", "exp", "log", "sin", "cos", "tanh", "pow":
            arity = 2 if name == "pow" else 1
            programs = [f"{name}({', '.join(['x0', 'x1'][:arity])})"] * PROGRAMS
            ours = nanoseconds(partial(evaluator.losses, programs), PROGRAMS * ROWS)
            numpys = nanoseconds(partial(getattr(np, name), *columns[:arity]), ROWS)
            print(f"{precision} {name:4}  cpu {ours:7.2f}  NumPy {numpys:6.2f}", flush=True)
