"""A column's cells as categories."""

import re
from collections import defaultdict
from unicodedata import normalize

import numpy as np

from gpu_gp.errors import some, warn
from gpu_gp.names import category_key
from gpu_gp.problems.features import Cells
from gpu_gp.programs.vocabulary import Encoding, Notation
from gpu_gp.readers.settings import Layout
from gpu_gp.readers.table import Column, Table

# Letter case counts here, since Na is sodium and Nan a name.
USUAL_MARKS = {"?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT"}
USUAL_MARKS |= {"null", "NULL"}


def categories_of(table: Table, at: int, learnt: Encoding | None = None) -> Cells:
    """The distinct cells in order, and each row's position among them; NaN if it is empty.

    For a model's `learnt` encoding nothing is merged, since its own categories decide that.
    """
    column = table.cells[at].as_text()
    uses = np.bincount(np.asarray(column.codes), minlength=len(column.texts)).tolist()
    marks = {"", *(table.options.missing or ())}
    if learnt:
        marks = (marks | USUAL_MARKS | set(learnt.notation.missing)) - set(learnt.categories or ())
    else:
        marks |= (assumed := empty_marks(column, table.options) - marks)
        if assumed - {"?"}:
            warn(f"{table.place(at)}: {some(sorted(assumed))} counts as empty; see --missing")
    texts = [text for text in column.texts if text not in marks]
    exact_case = bool(learnt) or _is_case_significant(table, at, texts)
    spellings = defaultdict[str, list[str]](list)  # the commonest is the last
    for _, text in sorted(zip(uses, column.texts, strict=True)):
        if text not in marks:
            key = re.sub(r"^([-+]?\d+)\.0*$", r"\1", normalize("NFC", text))
            spellings[key if exact_case else category_key(key)].append(text)
    groups = sorted(spellings.values(), key=lambda group: group[-1])
    if not learnt and (merged := [x for x in groups if len({normalize("NFC", y) for y in x}) > 1]):
        example = some(dict.fromkeys(merged[0]))
        warn(f"{table.place(at)}: spellings such as {example} are merged; see --no-merge-case")
    places = {text: place for place, group in enumerate(groups) for text in group}
    values = column.by_row([places.get(text, np.nan) for text in column.texts])
    notation = Notation(missing=table.options.missing or (), exact_case=exact_case)
    return Cells(values, tuple(group[-1] for group in groups), notation)


def empty_marks(column: Column, layout: Layout) -> set[str]:
    """The texts that stand for an empty cell, if the column holds categories."""
    if layout.missing is not None or column.dtype == "categories":
        return set(layout.missing or ())
    marks = USUAL_MARKS.intersection(column.texts)
    others = [text for text in column.texts[:1000] if text and text not in marks]
    for code, like in ("NA", "[A-Z]{2}"), ("na", "[a-z]{2}"):  # as North America is beside EU
        if code in marks and 2 * sum(bool(re.fullmatch(like, x)) for x in others) > len(others):
            marks.remove(code)
    return marks


def _is_case_significant(table: Table, at: int, texts: list[str]) -> bool:
    """So it is in a frame's categories, and among codes of paired letters, such as AaBb."""
    if table.options.merge_case is not None:
        return not table.options.merge_case
    are_pairs = [bool(re.fullmatch(r"(?:([a-z])\1\W?)+", x.lower())) for x in texts[:1000]]
    return table.cells[at].dtype == "categories" or 2 * sum(are_pairs) > len(are_pairs)
