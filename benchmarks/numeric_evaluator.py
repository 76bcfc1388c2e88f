"""The evaluator's throughput on numbers, beside Operon's, on the same random trees.

Only trees that are finite on every row are timed, since an invalid one stops early.
"""

from importlib.util import find_spec
from statistics import median

import numpy as np
from common import fast_backends, kernel_seconds, timed

import gpu_gp

INPUTS, NODES, THREADS = 10, 60, 2
SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
UNARY_SETS = [], ["sin", "cos", "exp"], ["sin", "cos", "exp", "log"]


def random_tree(nodes, unary, rng):
    """In infix, which both tools read."""
    if nodes <= 1:
        return (
            f"X{rng.integers(INPUTS) + 1}" if rng.random() < 0.75 else f"{rng.uniform(0.5, 2):.3}"
        )
    if unary and (nodes == 2 or rng.random() < 0.2):
        return f"{rng.choice(unary)}({random_tree(nodes - 1, unary, rng)})"
    left = rng.integers(1, max(2, nodes - 1))
    operands = (random_tree(size, unary, rng) for size in (left, nodes - 1 - left))
    return "(" + f" {rng.choice(list(SIGNS.values()))} ".join(operands) + ")"


def make_evaluator(table, backend):
    import pandas

    X = pandas.DataFrame(table[:, :-1], columns=[f"X{at + 1}" for at in range(INPUTS)])
    problem = gpu_gp.Problem.from_arrays(X, table[:, -1])
    return gpu_gp.Evaluator(problem, backend, threads=THREADS if backend == "cpu" else None)


def finite_trees(evaluator, count, unary, rng):
    found = []
    while len(found) < min(count, 500):
        texts = [random_tree(NODES, unary, rng) for _ in range(min(count, 500))]
        found += [x for x, loss in zip(texts, evaluator.losses(texts), strict=True) if loss < 1e30]
    return (found * count)[:count]


def operon_seconds(texts, table):
    import pyoperon

    data = pyoperon.Dataset(np.asfortranarray(table))
    hashes = {variable.Name: variable.Hash for variable in data.Variables}
    trees = [pyoperon.InfixParser.Parse(text, hashes) for text in texts]
    rows, outputs = pyoperon.Range(0, len(table)), np.empty(len(trees) * len(table), np.float32)
    return min(timed(pyoperon.EvaluateTrees, trees, data, rows, outputs, THREADS) for _ in range(5))


def measure(backend, count, rows):
    rng = np.random.default_rng(1)
    table = rng.uniform(0.5, 2, (rows, INPUTS + 1))
    evaluator = make_evaluator(table, backend)
    for unary in UNARY_SETS:
        texts = finite_trees(evaluator, count, unary, rng)
        nodes = sum(len(gpu_gp.Tree.read(text, evaluator.problem.vocabulary)) for text in texts)
        programs = evaluator.pack(texts)
        seconds = median(timed(evaluator.losses, programs) for _ in range(5))
        line = f"{backend}, {count} trees, {rows:,} rows, {' '.join([*SIGNS.values(), *unary])}: "
        line += f"{nodes * rows / seconds:.2e} node-cases a second, {seconds * 1000:.2f} ms"
        if backend == "cuda":
            alone = kernel_seconds(evaluator.losses, programs)
            line += f"; the kernel alone {nodes * rows / alone:.2e}"
        elif find_spec("pyoperon"):
            line += f", {operon_seconds(texts, table) / seconds:.1f}x Operon"
        print(line, flush=True)


if __name__ == "__main__":
    for backend in fast_backends():
        large = (4000, 131_072) if backend == "cuda" else (1000, 16_384)
        for count, rows in (4000, 10), (4000, 1000), large, (20, 10**7):
            measure(backend, count, rows)
