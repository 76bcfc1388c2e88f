"""Test R-square after 10 s on 2 threads, beside Operon and a linear fit: 75/25 splits, 3 seeds.

Takes a folder of tables whose target is called `target`, or is last.
"""

import sys
from pathlib import Path

import numpy as np
import operon
import pandas
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split

from gpu_gp.sklearn.estimators import SymbolicRegressor

SECONDS, THREADS, SEEDS = 10, 2, (11, 12, 13)


@np.errstate(all="ignore")
def r_square(model, X, y):
    return np.nan_to_num(1 - np.mean((model.predict(X) - y) ** 2) / y.var(), nan=-np.inf)


def compare(X, y, seed):
    """R-square of ours, Operon's and the linear fit; then our nodes, and Operon's by its count."""
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.25, random_state=seed)
    ours = SymbolicRegressor(time_limit=SECONDS, threads=THREADS, backend="cpu", random_state=seed)
    models = ours.fit(X, y), operon.fit(X, y, seed, SECONDS, THREADS), LinearRegression().fit(X, y)
    scores = [r_square(model, X_test, y_test) for model in models]
    return *scores, ours.result_.size, models[1].stats_["model_length"]


def main(folder):
    rows = []
    print("| table | gpu-gp | Operon | linear | nodes | Operon's nodes |")
    for path in sorted([*folder.glob("*.tsv*"), *folder.glob("*.csv")]):
        table = pandas.read_csv(path, sep="\t" if ".tsv" in path.name else ",")
        y = table.pop("target" if "target" in table else table.columns[-1]).to_numpy(float)
        rows.append(np.median([compare(table.to_numpy(float), y, seed) for seed in SEEDS], axis=0))
        show(path.name.split(".")[0], rows[-1])
    show("median", np.median(rows, axis=0))
    print(f"at least Operon's on {sum(row[0] >= row[1] for row in rows)} of {len(rows)}")


def show(name, row):
    print("| {} | {:.3f} | {:.3f} | {:.3f} | {:g} | {:g} |".format(name, *row), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
