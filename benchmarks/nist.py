"""`fit` on NIST's nonlinear regression sets, beside SciPy's `curve_fit`: `nist.py FOLDER`.

Neither gets starting values, so SciPy starts from all ones. Digits are the fewest that agree with a
certified value or error. Like terms may come in any order, so both are compared in sorted order.
"""

import re
import sys
import warnings
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np
import pandas
from scipy.optimize import curve_fit

import gpu_gp


def read(path):
    text = path.read_text()
    formula = re.search(r"(?s)\n +y += (.*?)\+ +e\s", text)[1].replace("arctan", "atan")
    formula = " ".join(formula.replace("[", "(").replace("]", ")").split())
    certified = re.findall(r"(b\d+) += +\S+ +\S+ +(\S+) +(\S+)", text)
    names, rows = text.rpartition("Data:")[2].split("\n", 1)
    table = pandas.DataFrame(np.loadtxt(rows.splitlines()), columns=names.split())
    return formula, {name: (float(x), float(error)) for name, x, error in certified}, table


def digits(found, certified):
    found, certified = (np.array(sorted(map(tuple, each))) for each in (found, certified))
    misses = np.nan_to_num(abs(found / certified - 1), nan=1).max(axis=0)
    return np.clip(-np.log10(misses + 1e-11), 0, None)


def by_scipy(formula, names, table):
    def function(x, *values):
        return eval(formula, vars(np) | dict(zip(names, values, strict=True)) | {"x": x})

    try:
        values, covariance = curve_fit(
            function, table["x"].to_numpy(), table["y"], [1] * len(names)
        )
    except RuntimeError:
        return np.full((len(names), 2), np.nan)
    return np.c_[values, np.sqrt(covariance.diagonal())]


def main(folder):
    warnings.simplefilter("ignore")
    gpu_gp.fit(gpu_gp.Problem.from_arrays([1, 2, 3], [2, 4, 7]), "a*x0^b")  # compiles
    times, right = [], np.zeros(2, int)
    for path in sorted(Path(folder).glob("*.dat")):
        formula, certified, table = read(path)
        began = perf_counter()
        fitted = gpu_gp.fit(
            gpu_gp.Problem.from_arrays(table.drop(columns="y"), table["y"]), formula
        )
        times.append(perf_counter() - began)
        ours = [(each["value"], each["error"]) for each in fitted.parameters.values()]
        found = [digits(x, certified.values()) for x in (ours, by_scipy(formula, certified, table))]
        right += [values >= 5 and errors >= 3 for values, errors in found]
        ours, theirs = np.round(found, 1)
        print(f"{path.stem:9} {times[-1]:.2f} s; digits {ours}, and SciPy's {theirs}")
    print(f"Right: {right[0]} of {len(times)}, in a median {median(times):.2f} s; SciPy {right[1]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
