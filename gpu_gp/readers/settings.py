"""The options that say how to read a table."""

from dataclasses import dataclass

from gpu_gp.options import COLUMNS, SWITCH, Options, choice, instance, option

TASKS = "boolean", "regression", "classification"


@dataclass(frozen=True)
class Layout(Options):
    no_header: bool | None = option(
        None, SWITCH, "The first row is data, and the columns are x0, x1, ...; or it is a header."
    )
    decimal: str | None = option(
        None, choice("point", "comma"), "The decimal mark, where the numbers leave it open."
    )
    sheet: str | None = option(
        None, instance("NAME", "a sheet's name", str), "Which sheet of a spreadsheet file."
    )


@dataclass(frozen=True)
class Roles(Layout):
    target: tuple[str, ...] | None = option(
        None, COLUMNS, "A column to predict; repeat it for several. Default: the last."
    )
    inputs: tuple[str, ...] | None = option(
        None, COLUMNS, "The columns to predict from. Default: all the others."
    )
    ignore: tuple[str, ...] | None = option(
        None, COLUMNS, "A column to leave out; may be repeated."
    )
    task: str | None = option(
        None,
        choice(*TASKS),
        "Default: boolean if all columns are bits, classification for text or two values.",
    )
    weights: str | None = option(
        None, instance("COLUMN", "a column's name", str), "How much each row counts."
    )
