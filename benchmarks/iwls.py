"""The IWLS contest's functions: `python benchmarks/iwls.py FOLDER SECONDS aig|xaig|abc [NAME...]`.

FOLDER has NAME.truth or NAME.truth.gz files, from github.com/alanminko/iwls2022-ls-contest, and a
best.csv with the columns name, best_aig and best_xaig. The score is the mean of 100 x best known /
gates. `abc` runs ABC's &deepsyn instead, a function on each core. ABC's cec checks our circuits,
which are made for each of $SEEDS seeds.
"""

import csv
import gzip
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean, median

from circuits import abc, deepsyn
from common import SEEDS

import gpu_gp


def table(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def ours(seconds, gates, seed, path):
    run = gpu_gp.run(path, gates=gates, time_limit=seconds, seed=seed)
    files = {"f.truth": table(path), "f.aig": run.model.export("aiger")}
    assert run.proved and "are equivalent" in abc("read_truth -xf f.truth; cec -n f.aig", files)
    return run.gates, f"{run.evaluations / run.seconds:,.0f} moves/s, {run.seconds:.1f} s"


def theirs(seconds, path):
    reading = "read_truth -xf f.truth; collapse; sop"
    return deepsyn(reading, {"f.truth": table(path)}, seconds), ""


def main(folder, seconds, gates, *names):
    with Path(folder, "best.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if not names or row["name"] in names]
    paths = [next(Path(folder).glob(f"{row['name']}.truth*")) for row in rows]
    if gates == "abc":
        searches, column, workers = [partial(theirs, float(seconds))], "best_aig", os.cpu_count()
    else:
        searches = [partial(ours, float(seconds), gates, seed) for seed in SEEDS]
        column, workers = f"best_{gates}", 1
    with ThreadPoolExecutor(workers) as pool:
        scores = [score(rows, column, pool.map(search, paths)) for search in searches]
    print(f"scores {', '.join(f'{each:.1f}' for each in scores)}; median {median(scores):.1f}")


def score(rows, column, found):
    shares = []
    for row, (count, more) in zip(rows, found, strict=True):
        shares.append(int(row[column]) / count)
        print(f"{row['name']} {count} gates, best known {row[column]}, {more}", flush=True)
    print(f"{sum(x > 1 for x in shares)} below the best known, {shares.count(1)} equal to it")
    return 100 * fmean(shares)


if __name__ == "__main__":
    main(*sys.argv[1:])
