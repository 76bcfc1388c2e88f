"""A fingerprint of a problem's data, whatever the file that they were read from looked like."""

import hashlib
import json
from typing import Any

import numpy as np

from gpu_gp.problems.cases import Cases, without_padding
from gpu_gp.problems.cover import Cover
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.splits import AnyProblem


def digest(problem: AnyProblem) -> str:
    """Run folders keep it, so it may never change for the same data."""
    words, arrays = _contents(problem)
    found = hashlib.sha256(json.dumps([problem.inputs, problem.outputs, *words]).encode())
    for array in arrays:
        found.update(b"none" if array is None else np.ascontiguousarray(array).data)
    return found.hexdigest()


def _contents(problem: AnyProblem) -> tuple[list[Any], list[Any]]:
    if isinstance(problem, NumericProblem):
        columns = [problem.answers, problem.weights, *(each.values for each in problem.cells)]
        return [problem.classes, *(each.categories for each in problem.cells)], columns
    source = problem.source
    if isinstance(source, Cases):
        return [problem.labels], [without_padding(x.copy(), source.size) for x in source[:3]]
    if isinstance(source, Cover):
        return list(source.inverted), [source.cubes, source.on, source.off, source.dont_care]
    return [problem.name], []
