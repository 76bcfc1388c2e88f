"""Make a regression or classification problem of a table's columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gpu_gp.errors import InputError, brief, warn
from gpu_gp.problems.features import Cells, Numbers
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import Label
from gpu_gp.programs.infix import number_text
from gpu_gp.programs.vocabulary import Encoding, Notation, listed
from gpu_gp.readers.numerals import plain_numbers
from gpu_gp.readers.table import Table, table_of
from gpu_gp.readers.values import categories_of, holds_numbers, numbers_of

FEW_CLASSES, MOST_CLASSES = 20, 1000
TARGET_SIZES = 1e-140, 1e140  # its squares must fit float64


class Target(NamedTuple):
    name: str
    answers: Numbers  # numbers, or positions in `classes`; NaN for an empty cell
    classes: tuple[Label, ...]
    notation: Notation


class Weights(NamedTuple):
    values: Numbers
    are_error_bars: bool  # then each is 1 over a variance


def weights_of(table: Table, at: int, is_sigma: bool) -> Weights:
    numbers = numbers_of(table, at, Notation()).values
    if is_sigma:
        is_usable = (numbers >= TARGET_SIZES[0]) & (numbers <= TARGET_SIZES[1])
        table.refuse_first(at, ~is_usable, "is no error bar; those are numbers above 0")
        return Weights(numbers**-2.0, True)
    table.refuse_first(at, ~(numbers >= 0), "is no weight; weights are numbers of at least 0")
    if not numbers.any():
        raise InputError(f"{table.source}: all weights are zero")
    return Weights(numbers, False)


def weights_in(table: Table) -> Weights | None:
    """Read the column that the table's options name as weights or as sigma."""
    columns = table.columns(table.options.weighing)
    return weights_of(table, columns[0], bool(table.options.sigma)) if columns else None


def numeric_problem(
    name: str,
    cells: dict[str, Cells],
    target: Target,
    given: Weights | None,
    left_out: dict[str, str],
    further: Sequence[Target] = (),
) -> NumericProblem:
    """Make a problem of read columns, dropping the rows with no target or no weight."""
    answers, classes = target.answers, target.classes
    for other in further:  # a row needs all of its targets
        answers = np.where(np.isnan(other.answers), np.nan, answers)
    names = [each.name for each in (target, *further)]
    weights, has_error_bars = given or (np.ones(len(answers)), False)
    if further and has_error_bars:
        raise InputError(f"{name}: sigma gives the error bars of one target, not of several")
    if classes and has_error_bars:
        raise InputError(
            f"{name}: sigma is for a regression, and the target holds classes; see task"
        )
    is_kept = ~np.isnan(answers) & (weights > 0)
    if not is_kept.any():
        raise InputError(f"{name}: the target {brief(target.name)} has no values")
    kept = slice(None) if is_kept.all() else np.flatnonzero(is_kept)
    if dropped := int(np.count_nonzero(np.isnan(answers) & (weights > 0))):
        warn(f"{name}: rows with no target are dropped ({dropped:,})")
    kind = f"classification into {len(classes):,} classes" if classes else "regression"
    roles = f"{listed(names)} from {listed(list(cells))}"
    return NumericProblem(
        name=name,
        description=f"{roles}; {kind}, {is_kept.sum():,} rows",
        inputs=tuple(cells),
        outputs=tuple(map(str, classes[len(classes) == 2 :])) or tuple(names),
        target=target.name,
        cells=tuple(each.take(kept) for each in cells.values()),
        answers=answers[kept],
        weights=weights[kept],
        classes=classes,
        notation=target.notation,
        left_out=left_out,
        dropped_rows=dropped,
        has_error_bars=has_error_bars,
        further=tuple(Cells(each.answers[kept], None, each.notation) for each in further),
    )


def target_of(
    y: Table, at: int, task: str | None, weights: Weights | None, most_classes: int = 2
) -> Target:
    """Read the target. With no `task`, up to `most_classes` different numbers are classes."""
    counts = weights.values > 0 if weights else np.True_
    task = task or ("regression" if weights and weights.are_error_bars else None)
    called, marks = f"{y.source}: the target {brief(y.names[at])}", Notation()
    if task == "regression" or (task is None and holds_numbers(y, at)):
        numbers, _, marks = numbers_of(y, at)
        if not len(known := numbers[counts & ~np.isnan(numbers)]):
            raise InputError(f"{called} has no values")
        if task or marks.time or not _has_few_values(known, most_classes):
            if (size := np.abs(known).max()) and not TARGET_SIZES[0] <= size <= TARGET_SIZES[1]:
                raise InputError(f"{called} is too near 0 or too large to square; rescale it")
            return Target(y.names[at], numbers, (), marks)
        counts = counts & ~np.isnan(numbers)
    _, places, labels, notation = labels_of(y, at, rows=counts)
    if not labels:
        raise InputError(f"{called} has no values")
    if len(labels) < 2:
        raise InputError(f"{called} has only one class; is it the right column? See --target")
    if len(labels) > min(MOST_CLASSES, max(FEW_CLASSES, len(places) / 2)):
        raise InputError(f"{called} has too many classes, {len(labels):,}; is it the right column?")
    notation = notation._replace(missing=marks.missing or notation.missing)
    return Target(y.names[at], places, labels, notation)


def _has_few_values(numbers: Numbers, most: int) -> bool:
    return len(np.unique(numbers[:1000])) <= most and 1 < len(np.unique(numbers)) <= most


def with_classes(problem: NumericProblem) -> NumericProblem:
    """Turn a regression into a classification, if its target's few numbers may be labels."""
    if problem.classes or problem.further or not _has_few_values(problem.answers, FEW_CLASSES):
        return problem
    target = labels_of(table_of(problem.answers, "y"), 0)._replace(name=problem.target)
    cells = dict(zip(problem.inputs, problem.cells, strict=True))
    weights = Weights(problem.weights, problem.has_error_bars)
    found = numeric_problem(problem.name, cells, target, weights, problem.left_out)
    return replace(found, dropped_rows=problem.dropped_rows)


def labels_of(
    y: Table, at: int, learnt: Encoding | None = None, rows: np.ndarray | np.bool_ = np.True_
) -> Target:
    """Read a column of class labels, in order. They are numbers if none loses its spelling."""
    column = y.cells[at]
    places, texts, notation = categories_of(y, at, learnt)
    places = np.where(rows, places, np.nan)
    met = np.unique(places[~np.isnan(places)]).astype(np.intp)
    labels: Sequence[Label] = [(texts or ())[place] for place in met]
    numbers = plain_numbers([str(text).replace(",", ".") for text in labels], "point")
    is_text = column.dtype == "text" or (column.dtype == "categories" and column.numbers is None)
    if np.isfinite(numbers).all() and column.dtype != "text":
        order = np.argsort(numbers, kind="stable")
        met, labels, values = met[order], [labels[x] for x in order], numbers[order].tolist()
        pairs = zip(map(str, labels), values, strict=True)
        if not is_text and all(x.replace(",", ".") in (number_text(y), repr(y)) for x, y in pairs):
            labels = list(map(int, values)) if not (numbers % 1).any() else values
    renumbered = np.full(len(texts or ()) + 1, np.nan)
    renumbered[met] = np.arange(len(met))
    answers = renumbered[np.nan_to_num(places, nan=-1).astype(np.intp)]
    return Target(y.names[at], answers, tuple(labels), notation)
