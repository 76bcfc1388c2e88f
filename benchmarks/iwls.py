"""The IWLS contest's functions: `python benchmarks/iwls.py FOLDER SECONDS aig|xaig|abc [NAME...]`.

FOLDER has NAME.truth or NAME.truth.gz files, from github.com/alanminko/iwls2022-ls-contest, and a
best.csv with the columns name, best_aig and best_xaig. The score is the mean of 100 x best known /
gates. `abc` runs ABC's &deepsyn instead, a function on each core. ABC's cec checks our circuits.
"""

import csv
import gzip
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

from circuits import abc, deepsyn

import gpu_gp


def table(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def ours(path, seconds, gates):
    run = gpu_gp.run(path, gates=gates, time_limit=seconds, seed=int(os.environ.get("SEED", 1)))
    files = {"f.truth": table(path), "f.aig": run.model.export("aiger")}
    assert run.proved and "are equivalent" in abc("read_truth -xf f.truth; cec -n f.aig", files)
    return run.gates, f"{run.evaluations / run.seconds:,.0f} moves/s, {run.seconds:.1f} s"


def theirs(path, seconds, _):
    reading = "read_truth -xf f.truth; collapse; sop"
    return deepsyn(reading, {"f.truth": table(path)}, seconds), ""


def main(folder, seconds, gates, *names):
    with Path(folder, "best.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if not names or row["name"] in names]
    paths, scores = [next(Path(folder).glob(f"{row['name']}.truth*")) for row in rows], []
    search, column = (theirs, "best_aig") if gates == "abc" else (ours, f"best_{gates}")
    with ThreadPoolExecutor(os.cpu_count() if gates == "abc" else 1) as pool:
        found = pool.map(lambda path: search(path, float(seconds), gates), paths)
        for row, (count, more) in zip(rows, found, strict=True):
            scores.append(100 * int(row[column]) / count)
            print(f"{row['name']} {count} gates, best known {row[column]}, {more}", flush=True)
    print(f"score {fmean(scores):.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
