"""Tables for rule learning, and a reader of printed rules that shares nothing with gpu-gp."""

import json
import operator
import re

import numpy as np
import pandas

import gpu_gp

WORD = r'"(?:[^"\\]|\\.)*"|\S+'
TESTS = {">": operator.gt, "<": operator.lt, "<=": operator.le, "=": operator.eq, "!=": operator.ne}


def learn(X, y, weights=None, task="classification", **options):
    problem = gpu_gp.Problem.from_arrays(X, y, weights, task)
    return gpu_gp.run(problem, **{"method": "rules", "seed": 1, "backend": "cpu"} | options)


def genotypes(rows, attributes, seed=0):
    """With the generator. A variant is carried by half of the rows."""
    rng = np.random.default_rng(seed)
    return rng.binomial(2, 1 - 0.5**0.5, (rows, attributes)), rng


def messy(rows, seed):
    """Numbers, codes and categories, all with gaps, and three noisy classes that depend on them."""
    rng = np.random.default_rng(seed)
    X = pandas.DataFrame(
        {
            "=size": rng.normal(0, 10, rows).round(1),
            "code": rng.integers(4, size=rows).astype(float),
            "and": rng.choice(['a"b*/', "<b>", "x and y"], rows),
        }
    ).mask(rng.random((rows, 3)) < 0.1)
    is_cat = X["=size"].between(-5, 4) & (X["code"] != 2)
    y = np.where(is_cat, "cat", np.where((X["and"] == "<b>") | X["code"].isna(), "@dog", "eel"))
    return X, np.where(rng.random(rows) < 0.1, rng.permutation(y), y)


def holds(text, row):
    if text in ("always", "otherwise"):
        return True
    phrases = [[]]
    for word in re.findall(WORD, text):
        phrases.append([]) if word == "and" else phrases[-1].append(word)
    return all(_phrase_holds(words, row) for words in phrases)


def _phrase_holds(words, row):
    if words[1] == "<":
        return _phrase_holds([words[2], ">", words[0]], row) and _phrase_holds(words[2:], row)
    cell = row[json.loads(words[0]) if words[0][0] == '"' else words[0]]
    if words[1] == "is":
        return pandas.isna(cell) == (words[2] == "empty")
    return not pandas.isna(cell) and TESTS[words[1]](cell, json.loads(words[2]))
