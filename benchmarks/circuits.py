"""Every PLA file in the folder given, over 5 seeds, beside Berkeley's ABC.

Both circuits are counted in two-input AND gates, after the same ABC script. ABC refuses some
layouts, so it gets each file's on-set in a plain one.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import gpu_gp

ABC = shutil.which("berkeley-abc") or shutil.which("yosys-abc") or "abc"
SCRIPT = "strash; dc2; dc2; print_stats"


def and_gates(text, suffix):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, f"circuit{suffix}").write_text(text)
        words = [ABC, "-c", f"read circuit{suffix}; {SCRIPT}"]
        return int(
            re.search(r"and = *(\d+)", subprocess.check_output(words, cwd=folder, text=True))[1]
        )


def plain_layout(path, inputs, outputs):
    lines = (line.partition("#")[0] for line in path.read_text().splitlines())
    symbols = re.sub(
        r"[\s|]", "", "".join(line for line in lines if not line.strip().startswith("."))
    )
    cubes = re.findall(f"(.{{{inputs}}})(.{{{outputs}}})", symbols)
    body = "".join(f"{a.replace('2', '-')} {re.sub('[^1]', '0', b)}\n" for a, b in cubes)
    return f".i {inputs}\n.o {outputs}\n{body}.e\n"


def main(folder):
    print("| file | inputs | outputs | proved | median s | slowest s | gates | ANDs | ABC's ANDs |")
    for path in sorted(folder.glob("*.pla")):
        runs = gpu_gp.run_many(path, runs=5, seed=1)
        shape = (len(runs[0].model.inputs), len(runs[0].model.outputs))
        seconds = [x.seconds for x in runs]
        ours = [and_gates(run.model.export("blif", allow_inexact=True), ".blif") for run in runs]
        row = [path.stem, *shape, sum(run.proved for run in runs)]
        row += [f"{median(seconds):.2f}", f"{max(seconds):.2f}", median(run.gates for run in runs)]
        row += [median(ours), and_gates(plain_layout(path, *shape), ".pla")]
        print(f"| {' | '.join(map(str, row))} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
