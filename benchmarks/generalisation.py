"""Accuracy on unseen rows, from 6,400 sampled ones, beside scikit-learn's decision tree.

Arguments: the seconds for each search (30) and the number of seeds (5).
"""

import sys
from functools import partial

import numpy as np
from sklearn.tree import DecisionTreeClassifier

import gpu_gp

TRAINING_ROWS, TEST_ROWS = 6400, 20_000


def numbers(X):
    weights = np.array([1 << i for i in range(X.shape[1] // 2)], object)
    return X[:, ::2] @ weights, X[:, 1::2] @ weights


def comparator(X, rng):
    return np.greater(*numbers(X))


def adder_bit(from_top, X, rng):
    return np.add(*numbers(X)) >> (X.shape[1] // 2 - from_top) & 1


def symmetric(X, rng):
    return rng.integers(2, size=X.shape[1] + 1)[X.sum(axis=1)]


def majority(X, rng):
    return 2 * X.sum(axis=1) > X.shape[1]


def random_logic(X, rng):
    """A random formula of 40 literals, redrawn until neither answer is rare."""
    while True:
        signals = [X[:, i] ^ rng.integers(2) for i in rng.integers(X.shape[1], size=40)]
        while len(signals) > 1:
            a, b = (signals.pop(rng.integers(len(signals))) for _ in range(2))
            signals.append(
                rng.choice([np.bitwise_and, np.bitwise_or, np.bitwise_xor], p=[0.4, 0.4, 0.2])(a, b)
            )
        if 0.3 < signals[0].mean() < 0.7:
            return signals[0]


FUNCTIONS = [  # name, inputs, function, share of the training labels flipped
    ("comparator", 20, comparator, 0),
    ("comparator", 200, comparator, 0),
    ("adder, carry out", 64, partial(adder_bit, 0), 0),
    ("adder, top sum bit", 32, partial(adder_bit, 1), 0),
    ("adder, top sum bit", 128, partial(adder_bit, 1), 0),
    ("symmetric", 16, symmetric, 0),
    ("majority", 33, majority, 0),
    ("random logic", 24, random_logic, 0),
    ("random logic", 100, random_logic, 0),
    ("random logic, 5% noise", 50, random_logic, 0.05),
]


def compare(inputs, function, noise, seconds, seed):
    rng = np.random.default_rng([inputs, seed])
    X = rng.integers(2, size=(TRAINING_ROWS + TEST_ROWS, inputs))
    y = np.asarray(function(X, rng), int)
    (X, unseen), (y, truth) = (np.split(part, [TRAINING_ROWS]) for part in (X, y))
    y = y ^ (rng.random(len(y)) < noise)
    tree = DecisionTreeClassifier(random_state=seed).fit(X, y)
    ours = gpu_gp.run(
        gpu_gp.Problem.from_arrays(X, y), method="tree", seed=seed, time_limit=seconds
    )
    accuracy = np.mean(ours.model.predict(unseen) == truth)
    return 100 * accuracy, 100 * tree.score(unseen, truth), ours.size, tree.tree_.node_count


def main(seconds=30, seeds=5):
    print("| function | inputs | accuracy | tree's accuracy | nodes | tree's nodes |")
    rows, layout = [], "| {} | {} | {:.1f} | {:.1f} | {:.0f} | {:.0f} |"
    for name, inputs, *setting in FUNCTIONS:
        runs = [compare(inputs, *setting, seconds, seed) for seed in range(1, seeds + 1)]
        rows.append(np.mean(runs, axis=0))
        print(layout.format(name, inputs, *rows[-1]), flush=True)
    print(layout.format("mean", "", *np.mean(rows, axis=0)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
