"""Five rounds of five-fold accuracy with default options, beside a pruned decision tree.

Arguments are pairs of a CSV file and its target; scikit-learn's own small tables follow them.
The tree gets the columns that gpu-gp keeps, and its pruning is tuned by an inner cross-validation.
"""

import sys

import numpy as np
import pandas
from sklearn import datasets
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold, cross_validate
from sklearn.tree import DecisionTreeClassifier

import gpu_gp
from gpu_gp.sklearn.estimators import RuleClassifier

FOLDS = RepeatedStratifiedKFold(n_splits=5, n_repeats=5, random_state=2027)
ALPHAS = {"ccp_alpha": [0, 0.001, 0.002, 0.004, 0.008, 0.016, 0.032]}


def compare(name, X, y):
    rules = RuleClassifier(random_state=1, backend="cpu")
    ours = cross_validate(rules, X, y, cv=FOLDS, return_estimator=True, error_score="raise")
    kept = pandas.get_dummies(X[list(gpu_gp.Problem.from_arrays(X, y).inputs)]).astype(float)
    tree = GridSearchCV(DecisionTreeClassifier(random_state=1), ALPHAS)
    theirs = cross_validate(tree, kept, y, cv=FOLDS)
    print(
        f"{name}: {ours['test_score'].mean():.1%} with "
        f"{np.median([len(each.rules_) for each in ours['estimator']]):.0f} rules, "
        f"{np.median(ours['fit_time']):.2f} s a fit; tree {theirs['test_score'].mean():.1%}",
        flush=True,
    )


if __name__ == "__main__":
    for path, target in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        table = pandas.read_csv(path, na_values="?")
        compare(path, table.drop(columns=target), table[target])
    for name in "iris", "wine", "breast_cancer", "digits":
        compare(name, *getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True))
