"""Formulas fitted a second under `auto`, by backend and by the size of the table."""

import numpy as np
from common import fast_backends

import gpu_gp

SECONDS = 4

if __name__ == "__main__":
    backends = fast_backends()
    for rows in 100, 1000, 10_000, 100_000:
        rng = np.random.default_rng(1)
        X = rng.uniform(-2, 2, (rows, 8))
        y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + abs(X[:, 3:]).prod(axis=1) ** 0.3
        problem = gpu_gp.Problem.from_arrays(X, y + rng.normal(0, 0.3, rows))
        for backend in backends:
            result = gpu_gp.run(problem, backend=backend, time_limit=SECONDS, seed=1)
            rate = result.evaluations / result.seconds
            print(f"{rows:,} rows, {backend}: {rate:,.0f} a second, R-square {result.r2:.4f}")
