"""How closely runs keep their time limit, and how soon they end after Ctrl-C.

Usage: python benchmarks/stopping.py [WORD], for the cases whose name has that word.
"""

import os
import signal
import sys
import threading
import time

import numpy as np

import gpu_gp


def many_classes(count=900):
    rng = np.random.default_rng(0)
    X, y = rng.random((3 * count, 4)), np.arange(3 * count) % count
    X[:, 0] = y / count + rng.normal(0, 0.01, len(y))
    return gpu_gp.Problem.from_arrays(X, [f"k{each}" for each in y])


def noisy_classes(rows):
    rng = np.random.default_rng(0)
    X = rng.random((rows, 10)).round(3)
    y = (X[:, 0] > 0.5) ^ (X[:, 1] > 0.3) | (X[:, 2] + X[:, 3] > 1.5)
    return gpu_gp.Problem.from_arrays(X, np.where(y ^ (rng.random(rows) < 0.1), "yes", "no"))


def wave():
    rng = np.random.default_rng(0)
    X = rng.random((200, 2))
    return gpu_gp.Problem.from_arrays(X, np.sin(5 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.05, 200))


def slow_loss(outputs, targets):
    time.sleep(0.001)
    return np.abs(outputs - targets).mean()


CASES = {
    "900 classes": (many_classes, 5, {}),
    "900 classes, koza": (many_classes, 5, {"preset": "koza"}),
    "900 classes, gep": (many_classes, 5, {"method": "gep"}),
    "900 classes, linear": (many_classes, 5, {"method": "linear"}),
    "900 classes, rules": (many_classes, 5, {"method": "rules"}),
    "rules, 200,000 rows": (lambda: noisy_classes(200_000), 8, {"method": "rules"}),
    "rules, a million rows": (lambda: noisy_classes(1_000_000), 30, {"method": "rules"}),
    "a loss of 1 ms": (wave, 2, {"loss": slow_loss}),
    "a loss of 1 ms, koza": (wave, 2, {"loss": slow_loss, "preset": "koza"}),
}


def seconds_after_ctrl_c(problem, delay, options):
    threading.Timer(delay, os.kill, [os.getpid(), signal.SIGINT]).start()
    began = time.perf_counter()
    gpu_gp.run(problem, seed=1, time_limit=1000, **options)
    return time.perf_counter() - began - delay


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name, (make, limit, options) in CASES.items():
        if all(word in name for word in sys.argv[1:]):
            problem = make()
            result = gpu_gp.run(problem, seed=1, time_limit=limit, **options)
            late = seconds_after_ctrl_c(problem, min(limit / 2, 5), options)
            print(
                f"{name}: {limit} s takes {result.seconds:.2f} (loss {result.loss:.3g}, "
                f"size {result.size}); Ctrl-C takes {late:.2f}",
                flush=True,
            )
