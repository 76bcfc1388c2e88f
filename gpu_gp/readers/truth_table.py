"""A table of two-valued cells as a Boolean problem."""

import logging
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from gpu_gp.errors import InputError, brief
from gpu_gp.names import repeated
from gpu_gp.problems.cases import Bits, cases_of
from gpu_gp.problems.problem import Labels, Problem
from gpu_gp.programs.text import spell
from gpu_gp.readers.settings import Roles
from gpu_gp.readers.table import Table

BLANK, UNREADABLE = 2, 3
WORD_PAIRS = [("false", "true"), ("no", "yes")]
_MEANINGS = {word: bit for pair in WORD_PAIRS for bit, word in enumerate(pair)}
_MEANINGS |= dict.fromkeys(["", "-", "?", "x", "na", "n/a", "<na>", "nan", "none", "null"], BLANK)
SHOWN_NAMES = 8
log = logging.getLogger(__name__)


def _meaning(text: str) -> int:
    with suppress(ValueError):
        if float(text) in (0, 1):
            return int(float(text))
    return _MEANINGS.get(text.lower(), UNREADABLE)


def _bits(table: Table, columns: Sequence[int], highest: int, way_out: str) -> NDArray[np.uint8]:
    meanings = np.fromiter(map(_meaning, table.texts), np.uint8)
    bits: NDArray[np.uint8] = meanings[table.cells[:, columns]]
    if (bits > highest).any():
        row, at = divmod(int((bits > highest).argmax()), len(columns))
        text = table.texts[table.cells[row, columns[at]]]
        raise InputError(
            f"{table.place(row, columns[at])}: {brief(text) if text else 'an empty cell'} "
            f"is not 0/1, true/false or yes/no{way_out}"
        )
    return bits


def input_bits(table: Table, columns: Sequence[int], way_out: str = "") -> Bits:
    return _bits(table, columns, 1, way_out).astype(np.bool_)


def assign_roles(table: Table, roles: Roles) -> tuple[list[int], list[int]]:
    """The input columns and the target columns."""
    targets, inputs, ignored = (
        _named_columns(table, names or ()) for names in (roles.target, roles.inputs, roles.ignore)
    )
    given = targets + inputs + ignored
    if (twice := repeated(table.names[at] for at in given)) is not None:
        raise InputError(f"column {brief(twice)} is in two of target, inputs and ignore")
    free = sorted(set(range(len(table.names))).difference(given))
    if not targets:
        if not free:
            raise InputError(f"{table.source}: no column is left to be the target")
        targets = [free.pop()]
        if (_bits(table, targets, UNREADABLE, "") == BLANK).mean() > 0.5:
            raise InputError(
                f"{table.source}: the last column, {brief(table.names[targets[0]])}, "
                "is mostly empty; name the target with --target"
            )
    if not (inputs := inputs or free):
        raise InputError(f"{table.source}: no column is left to be an input")
    return inputs, targets


def _named_columns(table: Table, given: Sequence[str]) -> list[int]:
    """A name may stand for several, separated by commas, unless a column is called just that."""
    parts = ([name] if name in table.names else name.split(",") for name in given)
    return table.columns(list(dict.fromkeys(name.strip() for part in parts for name in part)))


def truth_table(name: str, x: Table, inputs: list[int], y: Table, targets: list[int]) -> Problem:
    """Columns `inputs` of `x` and `targets` of `y`. A blank target is a don't-care."""
    answers = _bits(y, targets, BLANK, "; the target must be Boolean (see --target)")
    care = answers != BLANK
    if not care.any(axis=0).all():
        empty = y.names[targets[care.any(axis=0).argmin()]]
        raise InputError(f"{y.source}: the target {brief(empty)} has no values")
    rows = cases_of(input_bits(x, inputs, "; fix it, or --ignore the column"), answers == 1, care)
    is_complete = int(rows.distinct_inputs().max()) + 1 == 2 ** len(inputs)
    input_names, outputs = [x.names[at] for at in inputs], [y.names[at] for at in targets]
    roles = f"{_listed(outputs)} from {_listed(input_names)}"
    if x is y and (ignored := sorted(set(range(len(x.names))).difference(inputs, targets))):
        roles += f", ignoring {_listed([x.names[at] for at in ignored])}"
    if blanks := np.count_nonzero(~care):
        log.info("%s: blank target cells count as don't-cares (%d)", y.source, blanks)
    return Problem(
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


def _listed(names: list[str]) -> str:
    spelled = [spell(name) for name in names]
    if len(names) > SHOWN_NAMES:
        return f"{len(names):,} columns, {spelled[0]} to {spelled[-1]}"
    return ", ".join(spelled)


def _labels(table: Table, column: int) -> Labels:
    """The column's own words for false and true, even if it uses only one of them."""
    texts = [table.texts[code] for code in np.unique(table.cells[:, column])]
    word = next(text for text in texts if _meaning(text) < BLANK)
    for false, true in WORD_PAIRS:
        if word.lower() in (false, true):
            style = str.upper if word.isupper() else str.title if word.istitle() else str.lower
            return style(false), style(true)
    return 0, 1
