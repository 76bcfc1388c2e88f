"""Tables as CSV that is safe to open in a spreadsheet: a model's rules, and its answers."""

import csv
import io
import re
from collections.abc import Mapping
from functools import cache
from typing import Any, TextIO

from gpu_gp.errors import InputError
from gpu_gp.models.model import Model
from gpu_gp.models.rules import RuleModel
from gpu_gp.names import printable

# A formula starts with one of these, or its full-width form. It may also follow a semicolon, where
# many locales split a line whatever its quotes. A cell of mere signs, or a signed number, is safe.
_SIGNS = "-+=@\uff0d\uff0b\uff1d\uff20"
_FORMULA_STARTS = re.compile(rf'(?:^(?![-+]+$|[-+][\d.]+$)|(?<=;))(?=[ "]*[{_SIGNS}])')


def render(model: Model) -> list[str]:
    if not isinstance(model, RuleModel):
        raise InputError("csv is for rule sets, and this model is none")
    rules, text = model.rules, io.StringIO()
    write_columns({key: [rule[key] for rule in rules] for key in rules[0]}, text)
    return [text.getvalue().removesuffix("\n")]


def write_columns(columns: Mapping[str, list[Any]], file: TextIO) -> None:
    """Write named columns as CSV."""
    inert = cache(_inert)
    cells = [map(inert, each) if str in map(type, each) else each for each in columns.values()]
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_inert, columns))
    writer.writerows(zip(*cells, strict=True))


def _inert(cell: Any) -> Any:
    """Escape text, so that a spreadsheet will not run it as a formula, nor a terminal obey it."""
    if not isinstance(cell, str):
        return cell
    return _FORMULA_STARTS.sub("'", printable(cell))
