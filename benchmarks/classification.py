"""Three rounds of five-fold accuracy with default options, beside scikit-learn's gradient boosting.

Arguments are pairs of a CSV file and its target. Boosting gets the columns that gpu-gp keeps.
"""

import sys

import pandas
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import RepeatedStratifiedKFold, cross_validate

import gpu_gp
from gpu_gp.sklearn.estimators import SymbolicClassifier


def compare(path, target):
    table = pandas.read_csv(path, na_values="?")
    X, y = table.drop(columns=target), table[target]
    kept = X[list(gpu_gp.Problem.from_file(path, target=target).inputs)]
    kept = kept.astype(dict.fromkeys(kept.select_dtypes(exclude="number"), "category"))
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=1)
    contenders = [
        ("gpu-gp", SymbolicClassifier(random_state=1, backend="cpu"), X),
        ("boosting", HistGradientBoostingClassifier(random_state=1), kept),
    ]
    for name, estimator, inputs in contenders:
        found = cross_validate(estimator, inputs, y, cv=folds, error_score="raise")
        accuracy, seconds = found["test_score"].mean(), found["fit_time"].mean()
        print(f"{path}, {name}: {accuracy:.1%}, {seconds:.1f} s a fit", flush=True)


if __name__ == "__main__":
    for pair in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        compare(*pair)
