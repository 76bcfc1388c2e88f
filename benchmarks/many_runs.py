"""Runs a second: one after another, on this machine's processes, and on Dask workers."""

from common import timed
from distributed import Client, LocalCluster

import gpu_gp

JOBS = [
    ("mux20", 120, {}),
    ("mux20", 12, {"preset": "koza", "generations": 15}),
    ("polynomial", 200, {}),
]


def rates(**where):
    found = []
    for problem, runs, options in JOBS:
        options = options | where | {"seed": 1, "backend": "cpu"}
        gpu_gp.run_many(problem, 6, **options | {"generations": 2})
        found.append(runs / timed(gpu_gp.run_many, problem, runs, **options))
    return found


def main():
    table = {"one thread": rates(threads=1)}
    table["all threads, a run at a time"] = rates(on_generation=lambda _: None)
    table["the default"] = rates()
    for workers in 1, 2:
        shape = {"n_workers": workers, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(host="127.0.0.1", **shape) as cluster, Client(cluster) as client:
            table[f"Dask workers: {workers}"] = rates(scheduler=client)
    for at, job in enumerate(JOBS):
        print(*job)
        for name, found in table.items():
            print(f"  {name}: {found[at]:.3g} a second, {found[at] / table['one thread'][at]:.2f}x")


if __name__ == "__main__":
    main()
