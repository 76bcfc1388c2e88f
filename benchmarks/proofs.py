"""Time to a proved program under `auto`, over 5 seeds. Arguments name the problems to run.

A name is a built-in problem, `adder4`, `multiplier3`, `parity11.pla`, or `NAME:and,or,...`.
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

import gpu_gp

TABLES = {  # inputs, outputs, and the output word for an input word
    "parity11.pla": (11, 1, lambda x: x.bit_count() % 2),
    "adder4": (8, 5, lambda x: x // 16 + x % 16),
    "multiplier3": (6, 6, lambda x: x // 8 * (x % 8)),
}


def pla_file(name, folder):
    inputs, outputs, function = TABLES[name]
    cubes = (f"{case:0{inputs}b} {function(case):0{outputs}b}\n" for case in range(2**inputs))
    path = Path(folder, f"{name}.pla")
    path.write_text(f".i {inputs}\n.o {outputs}\n{''.join(cubes)}.e\n")
    return path


def measure(word, folder):
    name, _, functions = word.partition(":")
    problem = pla_file(name, folder) if name in TABLES else name
    options = {"functions": functions, "time_limit": 60} if functions else {}
    runs = gpu_gp.run_many(problem, runs=5, seed=1, method="tree", preset="auto", **options)
    seconds = [run.seconds for run in runs]
    print(
        f"{word} on {runs[0].backend}: {sum(run.proved for run in runs)} of 5 proved, "
        f"median {median(seconds):.2f} s, slowest {max(seconds):.2f} s, "
        f"median {median(run.generations for run in runs)} generations, "
        f"at most {max(run.size for run in runs)} nodes",
        flush=True,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for word in sys.argv[1:] or ["mux20", "mux37", "mux70", *TABLES]:
            measure(word, folder)
