"""Bare runs on each PLA file in a folder, and on adders and a multiplier, beside Berkeley's ABC.

`python benchmarks/circuits.py FOLDER`. ABC runs &deepsyn for 2 s. It refuses some layouts, so it
gets each file's on-set in a plain one.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import gpu_gp

ABC = shutil.which("berkeley-abc") or shutil.which("yosys-abc") or "abc"
# &deepsyn calls this script of ABC's abc.rc, which Debian's build does not load.
ALIASES = (
    'alias compress2rs "balance -l; resub -K 6 -l; rewrite -l; resub -K 6 -N 2 -l; refactor -l; '
    "resub -K 8 -l; balance -l; resub -K 8 -N 2 -l; rewrite -l; resub -K 10 -l; rewrite -z -l; "
    "resub -K 10 -N 2 -l; balance -l; resub -K 12 -l; refactor -z -l; resub -K 12 -N 2 -l; "
    'rewrite -z -l; balance -l"'
)
ARITHMETIC = {
    "adder4": "input [3:0] a, b, input c, output [4:0] y); assign y = a + b + c",
    "multiplier4": "input [3:0] a, b, output [7:0] y); assign y = a * b",
    "adder16": "input [15:0] a, b, output [16:0] y); assign y = a + b",
}


def abc(script, files):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        return subprocess.check_output([ABC, "-c", script], cwd=folder, text=True)


def deepsyn(reading, files, seconds):
    script = (
        f"{ALIASES}; {reading}; strash; dc2; &get; &deepsyn -T {seconds:.0f}; &put; print_stats"
    )
    return int(re.findall(r"and = *(\d+)", abc(script, files))[-1])


def plain_layout(path, inputs, outputs):
    lines = (line.partition("#")[0] for line in path.read_text().splitlines())
    symbols = re.sub(
        r"[\s|]", "", "".join(line for line in lines if not line.strip().startswith("."))
    )
    cubes = re.findall(f"(.{{{inputs}}})(.{{{outputs}}})", symbols)
    body = "".join(f"{a.replace('2', '-')} {re.sub('[^1]', '0', b)}\n" for a, b in cubes)
    return f".i {inputs}\n.o {outputs}\n{body}.e\n"


def compare(path):
    aig, xaig = (gpu_gp.run(path, gates=gates, seed=1) for gates in ("aig", "xaig"))
    shape = len(aig.model.inputs), len(aig.model.outputs)
    if path.suffix == ".pla":
        name, text = "f.pla", plain_layout(path, *shape)
    else:
        name, text = "f.blif", gpu_gp.run(path, generations=0).model.export("blif")
    row = [path.stem, *shape, aig.proved and xaig.proved, xaig.gates, f"{xaig.seconds:.1f}"]
    row += [aig.gates, f"{aig.seconds:.1f}", deepsyn(f"read {name}", {name: text.encode()}, 2)]
    print(f"| {' | '.join(map(str, row))} |", flush=True)


def main(folder):
    print("| file | inputs | outputs | proved | XAIG | seconds | AIG | seconds | ABC's AIG |")
    with tempfile.TemporaryDirectory() as scratch:
        for name, text in ARITHMETIC.items():
            (path := Path(scratch, f"{name}.v")).write_text(f"module m({text}; endmodule")
            compare(path)
    for path in sorted(folder.glob("*.pla")):
        compare(path)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
