"""GEP under `auto` on Ferreira's problems: 20 seeds, with 5 s each."""

from statistics import median

import gpu_gp

if __name__ == "__main__":
    for name in "sequence", "v-function", "sunspots":
        runs = gpu_gp.run_many(name, runs=20, seed=1, preset="auto", time_limit=5)
        tested = f" ({min(run.test['r2'] for run in runs):.6f} on the test)" if runs[0].test else ""
        print(
            f"{name}: {sum(run.solved for run in runs)} solved, "
            f"R-square at least {min(run.r2 for run in runs):.6f}{tested}, "
            f"at most {max(run.size for run in runs)} nodes, "
            f"median {median(run.seconds for run in runs):.2f} s",
            flush=True,
        )
