"""Test scores on one thread: `published_tables.py FOLDER METHOD [SPLITS [WORD ...]]`.

The splits are SRBench's, with a quarter of the rows held out. FOLDER holds tables whose target is
called `target`, or is last; those with a WORD in their name are run. If it has a `published.csv`,
the tables are regressions, which get 4 s and are compared with its `best_symbolic` R-square and its
`operon_size`. METHOD is `formula`, or `operon` to run that instead. Classifications get 6 s under
`formula` or `rules`, beside scikit-learn's gradient boosting.
"""

import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from gpu_gp.sklearn import RuleClassifier, SymbolicClassifier, SymbolicRegressor

SEEDS = 23654, 15795, 860, 5390, 16850, 29910, 4426, 21962, 14423, 28020
ON_ONE_CORE = {"threads": 1, "backend": "cpu", "random_state": 1}


def split(path, seed):
    table = pandas.read_csv(path, sep="\t" if ".tsv" in path.name else ",", na_values="?")
    y = table.pop("target" if "target" in table else table.columns[-1])
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    return train_test_split(table, y, test_size=0.25, random_state=seed)


def scores(method, is_regression, path, seed):
    """The model's test score and its size, then the score of a linear fit or of boosting."""
    warnings.simplefilter("ignore")
    X, X_test, y, y_test = split(path, seed)
    peer = LinearRegression() if is_regression else HistGradientBoostingClassifier(random_state=1)
    if method == "operon":
        import operon

        model = operon.regressor(1, 4)
    elif is_regression:
        model = SymbolicRegressor(time_limit=4, **ON_ONE_CORE)
    else:
        kind = RuleClassifier if method == "rules" else SymbolicClassifier
        model = kind(time_limit=6, **ON_ONE_CORE)
    with threadpool_limits(1):
        score, peers = (score_of(each.fit(X, y), X_test, y_test) for each in (model, peer))
    return score, model.stats_["model_length"] if method == "operon" else model.result_.size, peers


def score_of(model, X, y):
    """A formula that is undefined on some test row has the worst score."""
    try:
        return model.score(X, y)
    except ValueError:
        return -np.inf


def main(folder, method, splits=10, *words):
    published = Path(folder, "published.csv")
    published = pandas.read_csv(published, index_col=0) if published.exists() else None
    paths = sorted(
        x for x in Path(folder).glob("*.[ct]sv*") if not words or any(y in x.name for y in words)
    )
    names = {path: path.name.split(".")[0] for path in paths if "_raw" not in path.name}
    names = {k: x for k, x in names.items() if published is None or x in published.index}
    jobs, rows = [(path, seed) for path in names for seed in SEEDS[: int(splits)]], {}
    with ProcessPoolExecutor() as pool:
        results = pool.map(partial(scores, method, published is not None), *zip(*jobs, strict=True))
        for path in names:
            ours, sizes, peers = np.array([next(results) for _ in range(int(splits))]).T
            average = np.mean if published is None else np.median
            row = {method: average(ours), "peer": average(peers), "nodes": np.median(sizes)}
            rows[path.name[:40]] = row | {"worst gap": (ours - peers).min()}
            if published is not None:
                rows[path.name[:40]] |= published.loc[
                    names[path], ["best_symbolic", "operon_size"]
                ].to_dict()
    table = pandas.DataFrame(rows).T
    print(pandas.concat([table, table.mean().to_frame("mean").T]).round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
