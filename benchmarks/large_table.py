"""A million rows of 20 columns: the time limit, and memory."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import gpu_gp

ROWS, COLUMNS = 10**6, 20


def write(path):
    rng = np.random.default_rng(1)
    X = rng.uniform(-2, 2, (ROWS, COLUMNS))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] ** 2 / 2 + rng.normal(0, 0.3, ROWS)
    header = ",".join([*(f"v{at}" for at in range(COLUMNS)), "y"])
    np.savetxt(path, np.column_stack([X, y]), "%.17g", ",", header=header, comments="")


def measure(path):
    problem = gpu_gp.Problem.from_file(path)
    gpu_gp.run(problem, rows=1000, generations=20, backend="cpu")  # loads the compiled code
    for limit in 2, 10, 30:
        began = time.perf_counter()
        result = gpu_gp.run(problem, time_limit=limit, seed=1, backend="cpu")
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"limit {limit} s: {time.perf_counter() - began:.2f} s, peak {megabytes:.0f} MB")
        print(f"  {result.formula}")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(sys.argv[1])
    else:
        with tempfile.TemporaryDirectory() as folder:
            write(table := Path(folder, "large.csv"))
            subprocess.run([sys.executable, __file__, table], check=True)
