"""Rows to score a model on: read as its own table was, and put in its terms."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from gpu_gp.errors import InputError, brief
from gpu_gp.names import category_key, match_names
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import Label
from gpu_gp.programs.integers import are_whole
from gpu_gp.programs.vocabulary import Vocabulary
from gpu_gp.readers.files import FileName
from gpu_gp.readers.numeric_table import (
    cells_under,
    labels_of,
    numbers_of,
    numeric_problem,
    weights_of,
)
from gpu_gp.readers.settings import Roles
from gpu_gp.readers.table_file import read_table


def read_like(
    path: FileName, roles: Roles, vocabulary: Vocabulary, target: str, has_classes: bool
) -> NumericProblem:
    table = read_table(path, roles)
    *inputs, at = table.columns([*vocabulary.inputs, target])
    weights = weights_of(table, table.columns([roles.weights])[0]) if roles.weights else None
    labels, answers = labels_of(table, at) if has_classes else ([], numbers_of(table, at))
    cells = dict(zip(vocabulary.inputs, cells_under(table, inputs, vocabulary), strict=True))
    return numeric_problem(str(path), cells, target, answers, tuple(labels), weights, {})


def in_terms_of(
    problem: NumericProblem, vocabulary: Vocabulary, classes: Sequence[Label]
) -> NumericProblem:
    """Inputs are matched by name. A class that is not among `classes` becomes -1."""
    places = match_names(vocabulary.inputs, problem.inputs, f"input in {problem.name} called")
    cells, answers = tuple(problem.cells[at] for at in places), problem.answers
    for name, each, encoding in zip(vocabulary.inputs, cells, vocabulary.encodings, strict=True):
        if (each.categories is None) != (encoding.categories is None):
            raise InputError(f"{brief(name)} holds numbers in one table and text in the other")
        if vocabulary.is_integer and each.categories is None and not are_whole(each.values).all():
            raise InputError(f"{brief(name)} must hold whole numbers, for integer registers")
    if bool(classes) != bool(problem.classes):
        raise InputError(f"{problem.name} is a {problem.task}, unlike the model's table")
    if classes:
        found = places_among(problem.classes, classes)
        answers = np.array(found, np.float64)[answers.astype(np.intp)]
    return replace(
        problem,
        inputs=vocabulary.inputs,
        given_vocabulary=vocabulary,
        macros=(),
        is_integer=vocabulary.is_integer,
        cells=cells,
        answers=answers,
        classes=tuple(classes),
    )


def places_among(labels: Sequence[Label], classes: Sequence[Label]) -> list[int]:
    """-1 for a label that is none of the classes."""
    known = {_key(label): at for at, label in enumerate(classes)}
    known |= {label: at for at, label in enumerate(classes) if isinstance(label, str)}
    return [known.get(label, known.get(_key(label), -1)) for label in labels]


def _key(label: Label) -> Label:
    """Equal for 1 and "1.0", and for "TRUE" and "true"."""
    with suppress(ValueError):
        return float(label)
    return {"false": 0.0, "true": 1.0}.get(str(label).lower(), category_key(str(label)))
