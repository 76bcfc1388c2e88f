"""Which of a table's columns are inputs, and which are targets.

The columns that cannot serve as inputs.
"""

import re

import numpy as np

from gpu_gp.errors import InputError, brief
from gpu_gp.names import repeated
from gpu_gp.problems.features import Cells
from gpu_gp.programs.vocabulary import spell
from gpu_gp.readers.categories import empty_marks
from gpu_gp.readers.table import MOST_CATEGORIES, Table

COUNTER = "it counts the rows"
_VARIABLE = re.compile(
    r"([^\W\d_]\d*|(time|year|month|week|day|hour|minute|second|age|step|cycle|generation)s?)"
    r"([ _]*[(\[].*|_[a-z]{1,3})?",
    re.IGNORECASE,
)


def reason_to_leave_out(name: str, cells: Cells) -> str | None:
    values, start = cells.values, cells.values[:100]
    if cells.categories is None and (np.diff(start) < 0).any():
        return None  # neither constant nor counting, as most columns show at once
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if np.isnan(low):
        return "empty"
    if low == high and not np.isnan(values).any():
        return "the same in every row"
    if cells.categories is None:
        counts_rows = low in (0, 1) and high == low + len(values) - 1 and len(values) > 3
        counts_rows = counts_rows and np.array_equal(values, low + np.arange(len(values)))
        is_variable = bool(_VARIABLE.fullmatch(name)) and not name.lower().endswith("_id")
        is_variable = is_variable or bool(cells.notation.time)
        return COUNTER if counts_rows and not is_variable else None
    uses, texts = np.bincount(values[~np.isnan(values)].astype(np.intp)), cells.categories
    is_rare = np.median(uses) <= 2 or uses.sum() < len(values) / 2
    words = np.mean([len(text.split()) for text in texts[:: len(texts) // 100 + 1]])
    if is_rare and len(texts) > 2 and words >= 4:
        return "free text"
    if len(texts) >= max(5, 0.9 * uses.sum()):
        return "different in every row"
    return f"over {MOST_CATEGORIES:,} categories" if len(texts) > MOST_CATEGORIES else None


SHOWN_NAMES = 8


def assign_roles(table: Table, may_be_several: bool = False) -> tuple[list[int], list[int]]:
    """The input columns and the target columns.

    The target is the last by default. If there `may_be_several`, they follow the table's divider.
    """
    roles = table.options
    targets, inputs, ignored = map(table.named, (roles.target, roles.inputs, roles.ignore))
    given = targets + inputs + ignored + table.columns([roles.weights] if roles.weights else [])
    if (twice := repeated(table.names[at] for at in given)) is not None:
        raise InputError(f"column {brief(twice)} is in two of target, inputs, ignore and weights")
    free = sorted(set(range(len(table.names))).difference(given))
    if not targets:
        if not free:
            raise InputError(f"{table.source}: no column is left to be the target")
        last_bus = next((x for x in table.buses.values() if table.names[free[-1]] in x), [])
        first = (table.first_output if may_be_several else None) or free[-1] - len(last_bus[1:])
        targets = [at for at in free if at >= first] or free[-1:]
        free = free[: -len(targets)]
        last = table.cells[targets[0]]
        marks = empty_marks(last, table.options)
        is_empty = last.is_blank() | last.holds(text in marks for text in last.texts)
        if len(targets) == 1 and is_empty.mean() > 0.5:
            raise InputError(
                f"{table.source}: the last column, {brief(table.names[targets[0]])}, "
                "is mostly empty; name the target with --target"
            )
    if may_be_several and table.first_output:
        free = [at for at in free if at < table.first_output]  # other outputs are no inputs
    if not (inputs := inputs or free):
        raise InputError(f"{table.source}: no column is left to be an input")
    return inputs, targets


def listed(names: list[str]) -> str:
    spelled = [spell(name) for name in names]
    if len(names) > SHOWN_NAMES:
        return f"{len(names):,} columns, {spelled[0]} to {spelled[-1]}"
    return ", ".join(spelled)
