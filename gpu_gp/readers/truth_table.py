"""A table of two-valued cells as a Boolean problem."""

import logging
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpu_gp.errors import InputError, brief
from gpu_gp.problems.boolean import BooleanProblem, Labels
from gpu_gp.problems.cases import Bits, cases_of
from gpu_gp.readers.column import NO_NUMBER, Column
from gpu_gp.readers.roles import listed
from gpu_gp.readers.table import Table

BLANK, UNREADABLE = 2, 3
WORD_PAIRS = [("false", "true"), ("no", "yes")]
_MEANINGS = {word: bit for pair in WORD_PAIRS for bit, word in enumerate(pair)}
_MEANINGS |= dict.fromkeys([*NO_NUMBER, "x"], BLANK)
log = logging.getLogger(__name__)


def _meanings(column: Column) -> NDArray[np.uint8]:
    numbers = column.numbers
    words = [_MEANINGS.get(text.lower(), UNREADABLE) for text in column.texts]
    others = column.by_text(np.array(words, np.uint8), UNREADABLE)
    return np.where((numbers == 0) | (numbers == 1), numbers == 1, others)


def is_boolean(x: Table, inputs: list[int], y: Table, targets: list[int]) -> bool:
    answers = (_meanings(y.cells[at]) for at in targets)
    return all(each.max() <= BLANK for each in answers) and all(
        _meanings(x.cells[at]).max() <= 1 for at in inputs
    )


def _bits(table: Table, columns: Sequence[int], highest: int, way_out: str) -> NDArray[np.uint8]:
    bits = np.array([_meanings(table.cells[at]) for at in columns])
    for at, column in zip(columns, bits, strict=True):
        table.refuse_first(at, column > highest, f"is not 0/1, true/false or yes/no{way_out}")
    return bits.T


def input_bits(table: Table, columns: Sequence[int], way_out: str = "") -> Bits:
    return _bits(table, columns, 1, way_out).astype(np.bool_)


def target_bits(table: Table, columns: Sequence[int]) -> tuple[Bits, Bits]:
    """With where they count."""
    answers = _bits(table, columns, BLANK, "; the target must be Boolean (see --target)")
    return answers == 1, answers != BLANK


def truth_table(
    name: str, x: Table, inputs: list[int], y: Table, targets: list[int]
) -> BooleanProblem:
    """Columns `inputs` of `x` and `targets` of `y`. A blank target is a don't-care."""
    answers, care = target_bits(y, targets)
    if not care.any(axis=0).all():
        empty = y.names[targets[care.any(axis=0).argmin()]]
        raise InputError(f"{y.source}: the target {brief(empty)} has no values")
    rows = cases_of(input_bits(x, inputs, "; fix it, or --ignore the column"), answers, care)
    is_complete = int(rows.distinct_inputs().max()) + 1 == 2 ** len(inputs)
    input_names, outputs = [x.names[at] for at in inputs], [y.names[at] for at in targets]
    roles = f"{listed(outputs)} from {listed(input_names)}"
    if x is y and (ignored := sorted(set(range(len(x.names))).difference(inputs, targets))):
        roles += f", ignoring {listed([x.names[at] for at in ignored])}"
    if blanks := np.count_nonzero(~care):
        log.info("%s: blank target cells count as don't-cares (%d)", y.source, blanks)
    return BooleanProblem(
        name=name,
        description=f"{roles}; a {'complete' if is_complete else 'partial'} table "
        f"of {rows.size:,} rows",
        inputs=tuple(input_names),
        outputs=tuple(outputs),
        source=rows,
        is_sample=not is_complete,
        is_provable=is_complete,
        labels={y.names[at]: _labels(y, at) for at in targets},
    )


def _labels(table: Table, column: int) -> Labels:
    """The column's own words for false and true, even if it uses only one of them."""
    cells = table.cells[column]
    word = cells.text(int((_meanings(cells) < BLANK).argmax()))
    for false, true in WORD_PAIRS:
        if word.lower() in (false, true):
            style = str.upper if word.isupper() else str.title if word.istitle() else str.lower
            return style(false), style(true)
    return 0, 1
