"""The columns that cannot serve as inputs."""

import re

import numpy as np

from gpu_gp.problems.features import Cells
from gpu_gp.readers.table import MOST_CATEGORIES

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
