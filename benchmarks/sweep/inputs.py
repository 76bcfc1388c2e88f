"""Made-up inputs of any size, which nothing was tuned to; and timing."""

import atexit
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import gpu_gp
from gpu_gp.models.model import BooleanModel

SCRATCH = Path(tempfile.mkdtemp())
atexit.register(shutil.rmtree, SCRATCH)
JOBS = [
    (method, task)
    for method in ("tree", "gep", "linear", "rules")
    for task in ("boolean", "regression", "classification")
    if (method, task) not in (("linear", "boolean"), ("rules", "regression"))
]
JOBS.append(("circuit", "boolean"))


def least_time(function, budget=0.5):
    """The least of a few calls, which leaves out any compiling."""
    times = []
    while len(times) < 2 or (sum(times) < budget and len(times) < 20):
        began = time.perf_counter()
        function()
        times.append(time.perf_counter() - began)
    return min(times)


def command(*words, **options):
    words = [sys.executable, "-m", "gpu_gp", *map(str, words)]
    return subprocess.run(words, capture_output=True, check=True, **options).stdout


@cache
def frame(task, rows, inputs):
    """Noisy, so that no search ends early. The last column is the target."""
    rng = np.random.default_rng(rows + inputs)
    X = rng.normal(size=(rows, inputs)).round(5)
    y = X[:, 0] * np.tanh(X[:, 1]) + np.abs(X[:, 2]) - X[:, 3] / 3 + rng.normal(0, 0.3, rows)
    table = pd.DataFrame(X > 0 if task == "boolean" else X).add_prefix("v")
    if task == "boolean":  # equal rows agree, so that a circuit can be right on them all
        table = table.assign(y=y > 0.8).astype(int)
        return table.assign(y=table.groupby(list(table.columns[:-1])).y.transform("first"))
    table[table.columns[-1]] = rng.choice(["red", "green", "blue"], rows)
    labels = np.array(["low", "middle", "high"])[np.digitize(y, [0.3, 1.2])]
    return table.assign(y=y if task == "regression" else labels)


def split(table):
    return table.iloc[:, :-1], table["y"]


@cache
def problem(task, rows, inputs):
    return gpu_gp.Problem.from_arrays(*split(frame(task, rows, inputs)))


@cache
def csv_file(task, rows, inputs):
    frame(task, rows, inputs).to_csv(path := SCRATCH / f"{task}{rows}x{inputs}.csv", index=False)
    return path


def pla_file(cubes, inputs):
    marks = np.random.default_rng(0).choice(list("01-"), (cubes, inputs), p=[0.4, 0.4, 0.2])
    lines = "".join(f"{''.join(row)} 1\n" for row in marks)
    (path := SCRATCH / f"{cubes}x{inputs}.pla").write_text(f".i {inputs}\n.o 1\n{lines}")
    return path


@cache
def netlist_file(gates, suffix):
    """A multiplier of about this many gates, in the format that the suffix names."""
    bits, path = round((gates / 6) ** 0.5), SCRATCH / f"{gates}.v"
    ports = f"input [{bits - 1}:0] a, b, output [{2 * bits - 1}:0] y"
    path.write_text(f"module m({ports}); assign y = a * b; endmodule")
    model = BooleanModel(gpu_gp.Problem.from_file(path).source.netlist)
    content = model.export({"v": "verilog", "aig": "aiger"}.get(suffix, suffix))
    (path := path.with_suffix(f".{suffix}")).write_bytes(
        content if suffix == "aig" else content.encode()
    )
    return path


def program(nodes, leaves, functions, seed=0, is_chain=False):
    """Text, of functions of two arguments."""
    rng = np.random.default_rng(seed)
    parts = rng.choice(leaves, nodes // 2 + 1).tolist()
    for name, draw in zip(rng.choice(functions, nodes // 2), rng.random(nodes // 2), strict=True):
        last = parts.pop()
        at = len(parts) - 1 if is_chain else int(draw * len(parts))
        parts[at] = f"{name}({parts[at]}, {last})"
    return parts[0]
