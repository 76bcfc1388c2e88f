"""The evaluator's throughput on 4000 evolved mux20 trees, over all 2^20 cases.

With no argument it evolves the trees. Given a baseline's folder, it scores that folder's
trees.npz (`tokens`: 0 and, 1 or, 2 not, 3 if, 16 + i for input i; `lengths`), and runs its
cpu_loop.py and `measure.py cuda`, each of which prints its own rate first.
"""

import subprocess
import sys
from pathlib import Path
from statistics import median

import numpy as np
from common import fast_backends, kernel_seconds, timed

import gpu_gp


def evolved():
    populations = []

    def select(population, count, rng):
        populations[:] = [population]
        return gpu_gp.double_tournament(population, count, rng, parsimony=1)

    gpu_gp.run("mux20", preset="koza", seed=1, generations=26, selection=select)
    return populations[0].trees


def stored(folder):
    evaluator, arrays = gpu_gp.Evaluator("mux20", "cpu"), np.load(folder / "trees.npz")
    names = ["and", "or", "not", "if", *["false"] * 12, *evaluator.problem.inputs]
    return np.array([evaluator.tokens[name] for name in names])[arrays["tokens"]], arrays["lengths"]


def baseline_rate(folder, backend):
    script = ["cpu_loop.py"] if backend == "cpu" else ["measure.py", "cuda"]
    return float(subprocess.check_output([sys.executable, "-B", *script], cwd=folder).split()[0])


def main(folder):
    tokens, sizes = stored(folder) if folder else evolved()
    print(f"{len(sizes)} trees of {sizes.mean():.0f} nodes on average")
    for backend, threads in [("cpu", 1)] + [(backend, None) for backend in fast_backends()]:
        evaluator = gpu_gp.Evaluator("mux20", backend, threads=threads)
        programs = evaluator.pack_postfix(tokens, sizes)
        seconds = median(timed(evaluator.losses, programs) for _ in range(11))
        rate = int(sizes.sum()) * evaluator.cases / seconds
        line = (
            f"  {backend}, {threads or 'all'} thread(s): {rate / 1e12:.2f}e12 node-cases a second"
        )
        if backend == "cuda":  # the baseline times its kernel alone
            rate *= seconds / kernel_seconds(evaluator.losses, programs)
            line += f"; the kernel alone {rate / 1e12:.0f}e12"
        if folder and (threads or backend == "cuda"):
            line += f", {rate / baseline_rate(folder, backend):.1f}x the baseline"
        print(line)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
