"""`gpu-gp predict` and `gpu-gp export`."""

import csv
import io
import re
import sys
from functools import cache
from typing import Any

import click

from gpu_gp.cli.declared import GroupedCommand, declare
from gpu_gp.export.formats import FORMATS
from gpu_gp.names import printable
from gpu_gp.readers.settings import Layout

_LIKE_A_FORMULA = re.compile(r"[=@\t\r]|[-+](?![-+]*$|[\d.]+$)")


@declare({"Tables": Layout})
@click.command(cls=GroupedCommand)
@click.argument("model")
@click.argument("file")
def predict(model: str, file: str, **layout: Any) -> None:
    """Print MODEL's answer to each row of the table FILE, as CSV.

    MODEL is a run folder or its model.json. Columns are matched by name.
    """
    from gpu_gp.api.model import load

    answers = load(model).answers(file, **layout)
    columns = [
        map(_inert, cells) if isinstance(cells[0], str) else cells for cells in answers.values()
    ]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as tables are read, whatever the locale
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_inert, answers))
    writer.writerows(zip(*columns, strict=True))


@cache
def _inert(cell: str) -> str:
    """Text that a spreadsheet will not run as a formula, nor a terminal obey."""
    return "'" * bool(_LIKE_A_FORMULA.match(cell)) + printable(cell)


@click.command()
@click.argument("model")
@click.option("--format", "format_name", metavar="|".join(FORMATS), default="expr")
@click.option("--allow-inexact", is_flag=True, help="Export a circuit that is known to be wrong.")
def export(model: str, format_name: str, allow_inexact: bool) -> None:
    """Print MODEL as program text, source code, mathematics, a drawing or a netlist.

    MODEL is a run folder or its model.json.
    """
    from gpu_gp.api.model import load

    click.echo(load(model).export(format_name, allow_inexact=allow_inexact).encode(), nl=False)
