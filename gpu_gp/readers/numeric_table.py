"""A table as a regression or classification problem."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpu_gp.errors import InputError, brief
from gpu_gp.problems.features import Cells
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import Label
from gpu_gp.problems.rows import Numbers
from gpu_gp.programs.infix import number_text
from gpu_gp.programs.integers import LARGEST_CELL, are_whole
from gpu_gp.programs.vocabulary import Vocabulary
from gpu_gp.readers.roles import listed
from gpu_gp.readers.screening import holds_numbers
from gpu_gp.readers.table import Table, table_of

FEW_CLASSES, MOST_CLASSES = 20, 1000
TARGET_SIZES = 1e-140, 1e140  # its squares must fit float64
log = logging.getLogger(__name__)


def numbers_of(table: Table, at: int) -> Numbers:
    """NaN for an empty cell."""
    column = table.cells[at]
    table.refuse_first(at, column.is_word, "is no number")
    table.refuse_first(at, np.isinf(numbers := column.numbers), "is not finite")
    return numbers


def cells_of(table: Table, at: int, is_numbers: bool) -> Cells:
    if is_numbers:
        return Cells(numbers_of(table, at))
    categories, places = table.cells[at].categories()
    return Cells(places, tuple(categories))


def cells_under(table: Table, columns: Sequence[int], vocabulary: Vocabulary) -> list[Cells]:
    """Read as the inputs were that the vocabulary came from."""
    pairs = zip(columns, vocabulary.encodings, strict=True)
    cells = [cells_of(table, at, encoding.categories is None) for at, encoding in pairs]
    for at, each in zip(columns, cells, strict=True):
        if vocabulary.is_integer and each.categories is None:
            fault = f"is no whole number within {LARGEST_CELL:,}, as integer registers need"
            table.refuse_first(at, ~are_whole(each.values), fault)
    return cells


def weights_of(table: Table, at: int) -> Numbers:
    weights = numbers_of(table, at)
    table.refuse_first(at, ~(weights >= 0), "is no weight; weights are numbers of at least 0")
    if not weights.any():
        raise InputError(f"{table.source}: all weights are zero")
    return weights


def numeric_problem(
    name: str,
    cells: dict[str, Cells],
    target: str,
    answers: Numbers,
    classes: tuple[Label, ...],
    weights: Numbers | None,
    left_out: dict[str, str],
) -> NumericProblem:
    """Rows with no target or no weight are dropped."""
    weights = np.ones(len(answers)) if weights is None else weights
    is_kept = ~np.isnan(answers) & (weights > 0)
    if not is_kept.any():
        raise InputError(f"{name}: the target {brief(target)} has no values")
    kept = slice(None) if is_kept.all() else np.flatnonzero(is_kept)
    if dropped := int(np.count_nonzero(np.isnan(answers) & (weights > 0))):
        log.info("%s: rows with no target are dropped (%d)", name, dropped)
    kind = f"classification into {len(classes):,} classes" if classes else "regression"
    roles = f"{listed([target])} from {listed(list(cells))}"
    return NumericProblem(
        name=name,
        description=f"{roles}; {kind}, {is_kept.sum():,} rows",
        inputs=tuple(cells),
        outputs=tuple(map(str, classes[len(classes) == 2 :])) or (target,),
        target=target,
        cells=tuple(each.take(kept) for each in cells.values()),
        answers=answers[kept],
        weights=weights[kept],
        classes=classes,
        left_out=left_out,
        dropped_rows=dropped,
    )


def answers_of(
    y: Table, at: int, task: str | None, weights: Numbers | None
) -> tuple[Numbers, tuple[Label, ...]]:
    """With the classes, unless the task is, or turns out to be, a regression."""
    counts = np.True_ if weights is None else weights > 0
    called, column = f"{y.source}: the target {brief(y.names[at])}", y.cells[at]
    if not (counts & ~column.is_empty).any():
        raise InputError(f"{called} has no values")
    if task == "regression" or (task is None and holds_numbers(y, at)):
        numbers = numbers_of(y, at)
        known = numbers[counts & ~np.isnan(numbers)]
        if not len(known):
            raise InputError(f"{called} has no values")
        low, high = known.min(), known.max()
        if task or low == high or ((known != low) & (known != high)).any():
            if (size := max(-low, high)) and not TARGET_SIZES[0] <= size <= TARGET_SIZES[1]:
                raise InputError(f"{called} is too near 0 or too large to square; rescale it")
            return numbers, ()
    labels, places = labels_of(y, at)
    met = np.unique(places[counts & ~np.isnan(places)]).astype(np.intp)
    if len(met) < 2:
        raise InputError(f"{called} has only one class; is it the right column? See --target")
    if len(met) > min(MOST_CLASSES, max(FEW_CLASSES, len(places) / 2)):
        raise InputError(f"{called} has too many classes, {len(met):,}; is it the right column?")
    renumbered = np.where(np.isin(places, met), np.searchsorted(met, places), np.nan)
    return renumbered, tuple(labels[place] for place in met)


def are_labels(numbers: Numbers) -> bool:
    """Whether a target that would make a regression has so few values that they may be classes."""
    return 2 < len(np.unique(numbers[~np.isnan(numbers)])) <= FEW_CLASSES


def with_classes(problem: NumericProblem) -> NumericProblem:
    """A regression as a classification, if its target's numbers may be labels."""
    if problem.classes or not are_labels(problem.answers):
        return problem
    answers, classes = answers_of(table_of(problem.answers, "y"), 0, "classification", None)
    cells = dict(zip(problem.inputs, problem.cells, strict=True))
    parts = problem.target, answers, classes, problem.weights, problem.left_out
    return replace(numeric_problem(problem.name, cells, *parts), dropped_rows=problem.dropped_rows)


def labels_of(y: Table, at: int) -> tuple[list[Label], Numbers]:
    """The user's labels in order, and each row's position among them; NaN if it has none."""
    column = y.cells[at]
    texts, places = column.categories()
    if column.is_word.any() or column.is_typed:
        return list(texts), places
    numbers = numbers_of(y, at)
    distinct, firsts = np.unique(numbers, return_index=True)
    distinct = distinct[~np.isnan(distinct)]
    places = np.where(np.isnan(numbers), np.nan, np.searchsorted(distinct, numbers))
    spellings = [column.text(int(row)) for row in firsts[: min(len(distinct), MOST_CLASSES + 1)]]
    labels: list[Label] = distinct.tolist()
    pairs = zip(spellings, distinct.tolist(), strict=False)
    if len(spellings) == len(labels) and any(_is_own_spelling(*pair) for pair in pairs):
        return list(spellings), places
    is_whole = np.array_equal(distinct, np.rint(distinct))
    return [int(label) for label in labels] if is_whole else labels, places


def _is_own_spelling(text: str, number: float) -> bool:
    """As 007 and true are, which would not come back from their numbers."""
    return text not in (number_text(number), repr(number)) and "," not in text
