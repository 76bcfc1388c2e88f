"""Read rows to apply a model to, as its training table was read, and put them in its terms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpu_gp.errors import InputError, brief, some, warn
from gpu_gp.names import category_places, match_names
from gpu_gp.problems.features import Cells
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import Label
from gpu_gp.programs.computing import LARGEST_CELL, are_whole
from gpu_gp.programs.vocabulary import Encoding, Notation, Vocabulary
from gpu_gp.readers.files import FileName
from gpu_gp.readers.numerals import SECONDS_IN, parse_time
from gpu_gp.readers.numeric_table import Target, labels_of, numeric_problem, target_of, weights_in
from gpu_gp.readers.settings import Roles
from gpu_gp.readers.table import Table, cell_text
from gpu_gp.readers.table_file import read_table
from gpu_gp.readers.values import categories_of, numbers_of


def cells_under(table: Table, columns: Sequence[int], vocabulary: Vocabulary) -> list[Cells]:
    """Read these columns as the inputs were read that the vocabulary came from."""
    found = []
    for at, encoding in zip(columns, vocabulary.encodings, strict=True):
        if encoding.categories is not None:
            cells = categories_of(table, at, encoding)
            found.append(cells._replace(notation=encoding.notation))
            continue
        found.append(numbers_of(table, at, encoding.notation))
        if vocabulary.is_integer:
            fault = f"is no whole number within {LARGEST_CELL:,}, as integer registers need"
            table.refuse_first(at, ~are_whole(found[-1].values), fault)
    return found


def warn_of_unknown(source: str, inputs: Sequence[Cells], vocabulary: Vocabulary) -> None:
    """Warn of empty cells and categories that the model has learnt nothing of."""
    for name, cells, known in zip(vocabulary.inputs, inputs, vocabulary.encodings, strict=True):
        where = f"{source}, column {brief(name)}"
        if not known.has_gaps and (count := np.count_nonzero(np.isnan(cells.values))):
            meaning = "no category" if known.categories else f"the median, {known.fill:g}"
            meaning = "undefined" if np.isnan(known.fill) else meaning
            warn(f"{where}: empty cells ({count:,}) count as {meaning}")
        if cells.categories and known.categories:
            met = np.unique(cells.values[~np.isnan(cells.values)]).astype(np.intp)
            texts = [cells.categories[at] for at in met]
            places = category_places(texts, known.categories, known.notation.exact_case)
            if unseen := [text for text, place in zip(texts, places, strict=True) if place < 0]:
                warn(f"{where}: {some(unseen)} counts as empty, since the model never saw it")


def categorical_inputs(vocabulary: Vocabulary) -> list[str]:
    pairs = zip(vocabulary.inputs, vocabulary.encodings, strict=False)
    return [name for name, encoding in pairs if encoding.categories is not None]


def read_like(
    path: FileName,
    roles: Roles,
    vocabulary: Vocabulary,
    target: str,
    classes: Sequence[Label],
    notation: Notation,
    further: Sequence[str] = (),
) -> NumericProblem:
    """Read a table to score a model on. `classes` and `notation` are those of its first target."""
    names, texts = [*vocabulary.inputs, target, *further], categorical_inputs(vocabulary)
    table = read_table(path, replace(roles, categorical=None), names, texts)
    *inputs, at = table.columns([*vocabulary.inputs, target])
    others = [
        target_of(table, x, "regression", None)._replace(name=name)
        for name, x in zip(further, table.columns(further), strict=True)
    ]
    weights = weights_in(table)
    if classes:
        answers = labels_like(table, at, classes, notation)
    else:
        values = numbers_of(table, at, notation, may_assume=True).values
        answers = Target(target, values, (), notation)
    cells = dict(zip(vocabulary.inputs, cells_under(table, inputs, vocabulary), strict=True))
    return numeric_problem(str(path), cells, answers._replace(name=target), weights, {}, others)


def labels_like(table: Table, at: int, classes: Sequence[Label], notation: Notation) -> Target:
    return labels_of(table, at, Encoding(tuple(map(cell_text, classes)), notation=notation))


def check_test(
    test: NumericProblem, vocabulary: Vocabulary, classes: Sequence[Label], notation: Notation
) -> None:
    """Refuse rows that a model cannot be scored on, and warn of what it has not seen."""
    matched = in_terms_of(test, vocabulary, classes, notation)
    warn_of_unknown(test.name, matched.cells, vocabulary)
    if classes and (is_unknown := matched.answers < 0).any():
        strange = some(test.classes[int(at)] for at in np.unique(test.answers[is_unknown]))
        message = f"{test.name}: the class {strange} is none of the model's, {some(classes)}"
        if is_unknown.mean() > 0.5:
            raise InputError(f"{message}; write them alike in both tables")
        warn(f"{message}; its rows ({is_unknown.sum():,}) count as wrong")


def in_terms_of(
    problem: NumericProblem, vocabulary: Vocabulary, classes: Sequence[Label], notation: Notation
) -> NumericProblem:
    """Put a problem in a model's terms. Inputs match by name, and an unknown class becomes -1."""
    places = match_names(vocabulary.inputs, problem.inputs, f"input in {problem.name} called")
    cells = []
    for name, at, encoding in zip(vocabulary.inputs, places, vocabulary.encodings, strict=True):
        if (problem.cells[at].categories is None) != (encoding.categories is None):
            raise InputError(f"{brief(name)} holds numbers in one table and text in the other")
        cells.append(each := _on_scale_of(name, problem.cells[at], encoding.notation))
        if vocabulary.is_integer and each.categories is None and not are_whole(each.values).all():
            raise InputError(f"{brief(name)} must hold whole numbers, for integer registers")
    if bool(classes) != bool(problem.classes):
        raise InputError(f"{problem.name} is a {problem.task}, unlike the model's table")
    target = Cells(problem.answers, None, problem.notation)
    answers = _on_scale_of(problem.target, target, notation).values
    if classes:
        found = places_among(problem.classes, classes, notation)
        answers = np.array(found, np.float64)[answers.astype(np.intp)]
    return replace(
        problem,
        inputs=vocabulary.inputs,
        given_vocabulary=vocabulary,
        macros=(),
        is_integer=vocabulary.is_integer,
        cells=tuple(cells),
        answers=answers,
        classes=tuple(classes),
        notation=notation,
    )


def _on_scale_of(name: str, cells: Cells, notation: Notation) -> Cells:
    """Convert times that were read by themselves to a model's unit and origin."""
    own = cells.notation
    if own.time != notation.time:
        raise InputError(f"{brief(name)} holds times in one table, and something else in the other")
    if not own.time or (own.unit, own.origin) == (notation.unit, notation.origin):
        return cells
    shift = parse_time(own.origin or "0:00")[0] - parse_time(notation.origin or "0:00")[0]
    seconds = cells.values * SECONDS_IN[own.unit] + shift
    return Cells(seconds / SECONDS_IN[notation.unit], None, notation)


def places_among(
    labels: Sequence[Label], classes: Sequence[Label], notation: Notation
) -> list[int]:
    """Return each label's position among the classes, or -1 if it is none of them."""
    texts, known = list(map(cell_text, labels)), list(map(cell_text, classes))
    return category_places(texts, known, notation.exact_case)
