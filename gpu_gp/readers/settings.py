"""The options that say how to read a table."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from gpu_gp.errors import InputError
from gpu_gp.options import COLUMNS, SWITCH, Kind, Options, choice, instance, option, refusal, whole

TASKS = "boolean", "regression", "classification"
FOR_ARRAYS = ["inputs", "ignore", "categorical", "missing", "decimal", "dates", "merge_case"]


def _marks(name: str, value: Any) -> tuple[str, ...]:
    """Read one mark or several. Commas separate them, except in a number such as -999,9."""
    given = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    parts = (re.split(r",(?!\d\d?$)|(?<!\d{3}),", str(each)) for each in given)
    return tuple(dict.fromkeys(mark.strip() for part in parts for mark in part))


def _encoding(name: str, value: Any) -> str:
    try:
        "".encode(value)
    except (LookupError, TypeError, ValueError):
        raise refusal(name, "an encoding's name, such as cp1251", value) from None
    return str(value)


@dataclass(frozen=True)
class Layout(Options):
    """The options that say how a file writes its table."""

    no_header: bool | None = option(
        None, SWITCH, "The first row is data, and the columns are x0, x1, ...; or it is a header."
    )
    skip_rows: int | None = option(None, whole(0), "How many lines stand above the header.")
    keep_rows: bool | None = option(
        None, SWITCH, "Take rows that look like totals or comments as data."
    )
    missing: tuple[str, ...] | None = option(
        None,
        Kind("TEXT", _marks, repeats=True),
        "What stands for an empty cell, in place of NA, -9999 and the like; may be repeated.",
    )
    decimal: str | None = option(
        None, choice("point", "comma"), "The decimal mark, where the numbers leave it open."
    )
    dates: str | None = option(
        None, choice("day-first", "month-first"), "The order, where the dates leave it open."
    )
    encoding: str | None = option(
        None, Kind("NAME", _encoding), "For text that is not UTF-8, UTF-16 or Windows-1252."
    )
    sheet: str | None = option(
        None, instance("NAME", "a sheet's name", str), "Which sheet of a spreadsheet file."
    )


@dataclass(frozen=True)
class Roles(Layout):
    """The layout, with the options that say what each column is for."""

    target: tuple[str, ...] | None = option(
        None, COLUMNS, "A column to predict; repeat it for several. Default: the last."
    )
    inputs: tuple[str, ...] | None = option(
        None, COLUMNS, "The columns to predict from. Default: all the others."
    )
    ignore: tuple[str, ...] | None = option(
        None, COLUMNS, "A column to leave out; may be repeated."
    )
    categorical: tuple[str, ...] | None = option(
        None, COLUMNS, "A column of categories, whatever its cells look like; may be repeated."
    )
    merge_case: bool | None = option(
        None, SWITCH, "Whether Male and male are one category. Default: for words, not for codes."
    )
    task: str | None = option(
        None,
        choice(*TASKS),
        "Default: boolean if all columns are bits, classification for text or two values.",
    )
    weights: str | None = option(
        None, instance("COLUMN", "a column's name", str), "How much each row counts."
    )
    sigma: str | None = option(
        None,
        instance("COLUMN", "a column's name", str),
        "Each target's error bar: one standard deviation.",
    )

    @property
    def weighing(self) -> list[str]:
        """The name of the column that weighs the rows, if there is one."""
        if self.weights and self.sigma:
            raise InputError("give weights or sigma, not both")
        return [name for name in (self.weights, self.sigma) if name]
