"""Kills runs with SIGKILL at random moments, resumes them, and compares with unbroken ones."""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = [sys.executable, "-m", "gpu_gp"]
KILLS = 20
RUNS = [
    "mux20 --preset koza --population 2000 --generations 500",
    "mux135 --generations 450",
    "sunspots --method tree --generations 900",
    "sunspots --generations 70000",
    "sunspots --preset auto --generations 2500",
    "register-sum --generations 120",
    "mux264 --method rules --rows 30000 --generations 25",
    "mux37 --runs 40",
]


def essence(printed, folder):
    """All but the times."""
    records = [json.loads(line) | {"seconds": 0} for line in printed.splitlines()]
    rows = [x.split(",") for f in sorted(folder.rglob("*.csv")) for x in f.read_text().split()]
    models = [file.read_text() for file in sorted(folder.rglob("model.json"))]
    return records, models, [row[:2] + row[3:] for row in rows]


def finish(*words):
    return subprocess.run([*COMMAND, *words, "--json"], stdout=subprocess.PIPE, check=True).stdout


def main():
    rng = random.Random()
    for words in sys.argv[1:] or RUNS:
        with tempfile.TemporaryDirectory() as scratch:
            whole, broken = Path(scratch, "whole"), Path(scratch, "broken")
            start, began = ["run", *words.split(), "--seed", "1", "--out"], time.perf_counter()
            wanted = essence(finish(*start, whole), whole)
            seconds, kills = time.perf_counter() - began, 0
            for _ in range(KILLS):
                again = ["resume"] if (broken / "run.json").exists() else start
                quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
                with subprocess.Popen([*COMMAND, *again, broken], **quiet) as process:
                    time.sleep(rng.uniform(0.3, 1.1 + seconds / KILLS))
                    kills += process.poll() is None
                    process.kill()
            is_same = essence(finish("resume", broken), broken) == wanted
            print(f"{words}: {seconds:.0f} s unbroken, {kills} kills, same: {is_same}", flush=True)


if __name__ == "__main__":
    main()
