"""Recovering exact formulas from 1,000 rows in 10 s, beside Operon.

Takes a CSV file with the columns name, formula and ranges (`x:1:5;y:1:2`), which it trusts: the
formulas are evaluated. Further arguments name the contenders, `gpu-gp` or `operon`.
"""

import csv
import sys
from pathlib import Path

import numpy as np

import gpu_gp

ROWS, SECONDS, THREADS, SEED = 1000, 10, 2, 1
NAMES = {"pi": np.pi, "ln": np.log} | {
    name: getattr(np, name) for name in ("exp", "sqrt", "sin", "cos", "tanh", "arcsin", "arccos")
}


@np.errstate(all="ignore")
def table(row, stretch, rng):
    names, lows, highs = zip(*(each.split(":") for each in row["ranges"].split(";")), strict=True)
    lows, highs = np.float64(lows), np.float64(highs)
    X = rng.uniform(lows, lows + stretch * (highs - lows), (ROWS, len(names)))
    y = eval(row["formula"], NAMES | dict(zip(names, X.T, strict=True)))
    return X[np.isfinite(y)], y[np.isfinite(y)]


def ours(X, y):
    problem = gpu_gp.Problem.from_arrays(X, y)
    result = gpu_gp.run(problem, time_limit=SECONDS, threads=THREADS, seed=SEED, backend="cpu")
    return result.model, f"{result.seconds:.2f} s  {result.formula}"


def peer(X, y):
    import operon

    return operon.fit(X, y, SEED, SECONDS, THREADS), ""


def main(path, contenders):
    rows = list(csv.DictReader(Path(path).read_text().splitlines()))
    recovered = dict.fromkeys(contenders, 0)
    for row in rows:
        rng = np.random.default_rng(SEED)
        training, (X, y) = table(row, 1, rng), table(row, 2, rng)
        for name in contenders:
            model, note = {"gpu-gp": ours, "operon": peer}[name](*training)
            with np.errstate(all="ignore"):
                error = np.sqrt(np.mean((model.predict(X) - y) ** 2) / np.mean(y**2))
            recovered[name] += error < 1e-5
            verdict = "recovered" if error < 1e-5 else "missed"
            print(f"{row['name']:10} {name:7} {verdict:9} {error:.0e}  {note}", flush=True)
    print(*(f"{name}: {count} of {len(rows)}" for name, count in recovered.items()), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:] or ["gpu-gp", "operon"])
