"""The options that say how to read a table."""

from dataclasses import dataclass

from gpu_gp.options import COLUMNS, SWITCH, Options, choice, option


@dataclass(frozen=True)
class Roles(Options):
    target: tuple[str, ...] | None = option(
        None, COLUMNS, "A column to predict; repeat it for several. Default: the last."
    )
    inputs: tuple[str, ...] | None = option(
        None, COLUMNS, "The columns to predict from. Default: all the others."
    )
    ignore: tuple[str, ...] | None = option(
        None, COLUMNS, "A column to leave out; may be repeated."
    )
    no_header: bool | None = option(
        None, SWITCH, "The first row is data, and the columns are x0, x1, ...; or it is a header."
    )
    task: str | None = option(None, choice("boolean"), "What kind of target it is.")
