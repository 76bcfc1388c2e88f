"""What the report needs of the data: how a run's programs answer a few training rows."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.base import Backend, outputs_of
from gpu_gp.engine.history import History
from gpu_gp.errors import DataWarning
from gpu_gp.models.model import Model
from gpu_gp.native.streams import generator
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.cases import to_bits
from gpu_gp.problems.features import probabilities
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.tree import Forest
from gpu_gp.readers.like import in_terms_of
from gpu_gp.storage.checkpoint import archived

MOST_CELLS, MOST_POINTS, MOST_TRACKED = 4096, 1000, 400
MOST_SHUFFLED_NODES = 20_000  # times inputs; past that, importance would delay the result


def sample_of(
    problem: AnyProblem, test: AnyProblem | None, backend: Backend, model: Model, history: History
) -> bytes:
    """Return the bytes of `sample.npz`: the answers of the model and of earlier best programs."""
    if not problem.has_cases:
        return archived("sample", {"generations": []})
    highlights = history.highlights()
    forests = [*(each.best for each in highlights), model.forest]
    if isinstance(problem, NumericProblem):
        sample = _on_numbers(problem, forests)
        if isinstance(test, NumericProblem):
            with warnings.catch_warnings(action="ignore", category=DataWarning):  # said already
                rows = in_terms_of(test, problem.vocabulary, problem.classes, problem.notation)
            sample["test"] = _on_numbers(rows, forests[-1:]) | {"size": rows.size}
        if problem.classes and not model.rulebook:
            sample["importance"] = _importance(problem, model.forest)
    else:
        sample = _on_bits(problem, forests, backend)
    if model.rulebook:
        from gpu_gp.models.explanation import tracking_of_sample

        sample |= tracking_of_sample(model.rulebook.rules, problem, MOST_TRACKED)
    sample |= {"generations": [each.generation for each in highlights], "size": problem.size}
    return archived("sample", sample)


def _some(size: int, most: int) -> NDArray[np.intp]:
    return np.sort(generator(0).choice(size, min(size, most), replace=False))


def _on_bits(problem: BooleanProblem, forests: list[Forest], backend: Backend) -> dict[str, Any]:
    cases = problem.cases.take(_some(problem.size, max(64, MOST_CELLS // len(problem.outputs))))
    wrong = [cases.wrong(outputs_of(each, cases, backend)) for each in forests]
    return {"wrong": to_bits(np.array(wrong), cases.size)}


def _on_numbers(problem: NumericProblem, forests: list[Forest]) -> dict[str, Any]:
    rows = _some(problem.size, MOST_POINTS)
    rows = rows[problem.answers[rows].argsort(kind="stable")]
    features, actual = problem.features.take(rows), problem.answers[rows]
    outputs = map(features.outputs, forests)
    if not problem.classes:
        return {"actual": actual, "predicted": np.array([each[0] for each in outputs])}
    chosen = np.array([probabilities(each).argmax(axis=0) for each in outputs], np.int16)
    return {"actual": actual.astype(np.int16), "chosen": chosen}


def _importance(problem: NumericProblem, forest: Forest) -> dict[str, float]:
    """Share out, among the inputs, how far shuffling each one moves the probabilities."""
    features, moved = problem.features.take(_some(problem.size, MOST_POINTS)), dict[str, float]()
    used = (forest.vocabulary.feature_of(x) for tree in forest.trees for x in set(tree.tokens))
    usual = probabilities(features.outputs(forest))
    for at in sorted({each.input for each in used if each}):
        if len(moved) * forest.size > MOST_SHUFFLED_NODES:
            return {}
        inputs = list(features.inputs)
        inputs[at] = inputs[at].take(generator(at).permutation(usual.shape[1]))
        chances = probabilities(replace(features, inputs=inputs).outputs(forest))
        moved[problem.inputs[at]] = float(np.abs(chances - usual).mean())
    total = sum(moved.values()) or 1
    return {name: moved[name] / total for name in sorted(moved, key=lambda name: -moved[name])}
