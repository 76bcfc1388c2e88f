"""Five-fold accuracy, time and rules on GAMETES tables, beside scikit-ExSTraCS.

Arguments: a folder of GAMETES*.tsv.gz files, then optionally `gpu-gp` or `exstracs` alone.
"""

import sys
from pathlib import Path

import numpy as np
import pandas
from common import timed
from sklearn.model_selection import StratifiedKFold


def ours(X, y):
    from gpu_gp.sklearn.estimators import RuleClassifier

    model = RuleClassifier(random_state=1, backend="cpu")
    return model, timed(model.fit, X, y), len(model.rules_), model.feature_importances_


def exstracs(X, y):
    from skExSTraCS import ExSTraCS

    model = ExSTraCS(learning_iterations=100_000, random_state=1)
    seconds = timed(model.fit, X, y)
    return model, seconds, len(model.population.popSet), model.get_final_attribute_tracking_sums()


def measure(path, name):
    table = pandas.read_csv(path, sep="\t")
    X, y = table.iloc[:, :-1].to_numpy(float), table.iloc[:, -1].to_numpy()
    predictive = {at for at, column in enumerate(table.columns[:-1]) if column[0] != "N"}
    folds = []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=1).split(X, y):
        model, seconds, rules, importance = CONTENDERS[name](X[train], y[train])
        first = set(np.argsort(importance)[-len(predictive) :].tolist())
        right = (model.predict(X[test]) == y[test]).mean()
        folds.append([right, seconds, rules, first == predictive])
    right, seconds, rules, ranked = np.mean(folds, axis=0)
    print(
        f"{path.name}, {name}: {right:.1%}, {seconds:.2f} s a fit, {rules:.0f} rules, "
        f"predictive attributes first in {ranked:.0%} of folds",
        flush=True,
    )


CONTENDERS = {"gpu-gp": ours, "exstracs": exstracs}

if __name__ == "__main__":
    names = sys.argv[2:] or list(CONTENDERS)
    if "gpu-gp" in names:
        ours(np.eye(8), np.arange(8) % 2)  # compiles
    for path in sorted(Path(sys.argv[1]).glob("GAMETES*.tsv.gz")):
        for name in names:
            measure(path, name)
