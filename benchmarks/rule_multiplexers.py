"""Rules for multiplexers, from samples. Each argument is NAME:ROWS:SEEDS, or that and :SECONDS."""

import sys
from statistics import median

from common import fast_backends

import gpu_gp

PUBLISHED_ROWS = {6: 500, 11: 2000, 20: 5000, 37: 10_000, 70: 20_000, 135: 40_000}


def measure(backend, name, rows, seeds, seconds=None):
    options = {"method": "rules", "rows": rows, "backend": backend, "time_limit": seconds}
    runs = gpu_gp.run_many(name, runs=seeds, seed=1, **options)
    print(
        f"{name} from {int(rows):,} rows on {backend}: "
        f"{sum(run.proved for run in runs)} of {seeds} proved, "
        f"median {median(run.seconds for run in runs):.2f} s, "
        f"at most {max(run.rules for run in runs)} rules, "
        f"at least {min(run.test['accuracy'] for run in runs):.4%} of fresh cases right",
        flush=True,
    )


if __name__ == "__main__":
    words = sys.argv[1:] or [f"mux{bits}:{rows}:10" for bits, rows in PUBLISHED_ROWS.items()]
    for backend in fast_backends():
        for word in words:
            measure(backend, *word.split(":"))
