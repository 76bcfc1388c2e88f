"""A million rows of 21 columns, read beside pandas: the time, and the growth of peak memory.

Each reading has a fresh process, which has imported its library before the clock starts.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas

ROWS, COLUMNS, REPEATS = 10**6, 21, 5
MEASURE = """
import json, re, sys, time, warnings
{setup}
warnings.simplefilter("ignore")
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
before, began = peak(), time.perf_counter()
{read}
print(json.dumps([time.perf_counter() - began, peak() - before]))
"""
OURS = "import gpu_gp.readers.sources", "gpu_gp.Problem.from_file(sys.argv[1])"
PANDAS = "import pandas", "pandas.read_csv(sys.argv[1], **json.loads(sys.argv[2]))"


def tables():
    """Each kind of file, with the options that write it and read it in pandas."""
    rng = np.random.default_rng(1)
    full = pandas.DataFrame(rng.uniform(-2, 2, (ROWS, COLUMNS))).add_prefix("v")
    short = full.round(4)
    yield "17 digits", full, {}
    yield "4 decimals", short, {}
    yield "decimal commas", short, {"sep": ";", "decimal": ","}
    yield "5% empty", short.mask(rng.random(short.shape) < 0.05), {}
    yield "small whole numbers", (full * 20).astype(int), {}
    towns = rng.choice(["Oslo", "Lima"], ROWS)
    times = pandas.date_range("2024", periods=ROWS, freq="min")
    yield "a text column", short.assign(v0=towns), {}
    yield "a column of times", short.assign(v0=times), {}


def measure(reader, path, options):
    code = MEASURE.format(setup=reader[0], read=reader[1])
    command = [sys.executable, "-c", code, path, json.dumps(options)]
    return json.loads(subprocess.check_output(command))


with tempfile.TemporaryDirectory() as folder:
    for name, frame, options in tables():
        frame.to_csv(path := Path(folder, "t.csv"), index=False, **options)
        turns = [[measure(x, path, options) for x in (OURS, PANDAS)] for _ in range(REPEATS)]
        (seconds, megabytes), (their_seconds, their_megabytes) = np.median(turns, axis=0)
        print(
            f"{name}: {seconds:.2f} s, {seconds / their_seconds:.2f}x pandas' time; "
            f"{megabytes:.0f} MB, {megabytes / their_megabytes:.2f}x its memory",
            flush=True,
        )
