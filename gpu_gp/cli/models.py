"""`gpu-gp predict` and `gpu-gp export`."""

import csv
import sys

import click

from gpu_gp.export.formats import FORMATS
from gpu_gp.names import printable

_FORMULA_STARTS = tuple("=+-@\t\r")


@click.command()
@click.argument("model")
@click.argument("file")
@click.option("--no-header/--header", default=None, help="Whether the first row is data.")
def predict(model: str, file: str, no_header: bool | None) -> None:
    """Print MODEL's answer to each row of the table FILE, as CSV.

    MODEL is a run folder or its model.json. Columns are matched by name.
    """
    from gpu_gp.api.model import load

    loaded = load(model)
    columns = [
        map([_inert(label) for label in labels].__getitem__, bits.tolist())
        for bits, labels in zip(loaded.answers(file, no_header), loaded.labels, strict=True)
    ]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_inert, loaded.outputs))
    writer.writerows(zip(*columns, strict=True))


def _inert(cell: object) -> str:
    """Text that a spreadsheet will not run as a formula, nor a terminal obey."""
    text = printable(str(cell))
    return f"'{text}" if str(cell).startswith(_FORMULA_STARTS) else text


@click.command()
@click.argument("model")
@click.option("--format", "format_name", metavar="|".join(FORMATS), default="expr")
@click.option("--allow-inexact", is_flag=True, help="Export a circuit that is known to be wrong.")
def export(model: str, format_name: str, allow_inexact: bool) -> None:
    """Print MODEL as program text, source code, a drawing or a netlist.

    MODEL is a run folder or its model.json.
    """
    from gpu_gp.api.model import load

    click.echo(load(model).export(format_name, allow_inexact=allow_inexact).encode(), nl=False)
