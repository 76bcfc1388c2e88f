"""Each command in a new process: with nothing compiled, and then again."""

import os
import tempfile
import time

from inputs import JOBS, SCRATCH, command, csv_file, least_time, pla_file

MOST_SECONDS = 20


def main(pattern):
    commands = {"--help": ["--help"], "run mux11": ["run", "mux11", "--seed", 1]}
    commands["run a PLA file"] = ["run", pla_file(6, 24), "--generations", 20, "--seed", 1]
    for method, task in JOBS:
        words = ["run", csv_file(task, 300, 8), "--method", method, "--generations", 10]
        commands[f"run {method} {task}"] = [*words, "--seed", 1]
    command(*commands["run tree regression"], "--out", folder := SCRATCH / "first")
    commands["eval"] = ["eval", "mux70", "if(a0, d1, d0)"]
    commands["predict"] = ["predict", folder, csv_file("regression", 300, 8)]
    commands |= {name: [name, folder] for name in ("export", "resume", "report")}
    print(f"{'':28}{'first':>8}{'later':>8}")
    for name, words in commands.items():
        if pattern in name:
            with tempfile.TemporaryDirectory() as cache:
                environment, began = os.environ | {"GPU_GP_CACHE_DIR": cache}, time.perf_counter()
                command(*words, env=environment)
                first = time.perf_counter() - began
                later = least_time(lambda w=words, e=environment: command(*w, env=e))
            print(f"{name:28}{first:7.1f}s{later:7.2f}s", "<<" * (first > MOST_SECONDS), flush=True)
