"""`gpu-gp predict`, `export` and `report`: the commands on what a run has kept.

`gpu-gp eval`.
"""

import io
import json
import sys
from typing import TYPE_CHECKING, Any

import click

from gpu_gp.backends.options import Hardware
from gpu_gp.cli.options import JSON, GroupedCommand, declare
from gpu_gp.errors import InputError
from gpu_gp.losses import LOSS
from gpu_gp.models import FORMATS
from gpu_gp.readers.settings import Layout, Roles


@declare({"Tables": Roles, "Hardware": Hardware})
@click.command("eval", cls=GroupedCommand, context_settings={"ignore_unknown_options": True})
@click.argument("problem")
@click.argument("program")
@click.option("--functions", metavar="A,B,...", help="To simplify with, or your own NAME=FORMULA.")
@click.option("--loss", metavar=LOSS.metavar, help="On numbers, as for run.")
@click.option("--registers", metavar="integer|real", help="For a listing, as for run.")
@JSON
def evaluate(
    problem: str,
    program: str,
    functions: str | None,
    loss: str | None,
    registers: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Score PROGRAM on PROBLEM. If that is Boolean, prove it or show a case that it gets wrong.

    PROGRAM is text such as 'if(a0, d1, d0)' or '2*x + 1', a chromosome or a listing; a file that
    holds one; or a saved model.
    """
    from gpu_gp.api.evaluation import evaluate_program
    from gpu_gp.cli import display

    scored = evaluate_program(problem, program, functions, loss, registers, options)
    click.echo(json.dumps(scored.as_dict()) if as_json else display.evaluation(scored))


if TYPE_CHECKING:
    from gpu_gp.models.model import Model


@declare({"Tables": Layout})
@click.command(cls=GroupedCommand)
@click.argument("model")
@click.argument("file")
@click.option("--probabilities", is_flag=True, help="Print each class's probability instead.")
@click.option(
    "--tracking", is_flag=True, help="Print how much each input explains the row instead."
)
def predict(model: str, file: str, probabilities: bool, tracking: bool, **layout: Any) -> None:
    """Print MODEL's answer to each row of the table FILE, as CSV.

    MODEL is a run folder or its model.json. Columns are matched by name.
    """
    from gpu_gp.models.export.csv import write_columns
    from gpu_gp.models.model_file import load

    if probabilities and tracking:
        raise InputError("give probabilities or tracking, not both")
    loaded = load(model)
    if probabilities:
        chances = loaded.predict_proba(file, **layout)
        columns = dict(
            zip(loaded.outcomes, chances.reshape(len(chances), -1).T.tolist(), strict=True)
        )
    else:
        columns = _tracking(loaded, file, layout) if tracking else loaded.answers(file, **layout)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as tables are read, whatever the locale
    write_columns(columns, sys.stdout)


def _tracking(model: "Model", file: str, layout: dict[str, Any]) -> dict[str, list[Any]]:
    from gpu_gp.models.rules import RuleModel

    if not isinstance(model, RuleModel):
        raise InputError("tracking is for rule sets, and this model is none")
    return dict(zip(model.inputs, model.tracking(file, **layout).round(4).T.tolist(), strict=True))


@click.command()
@click.argument("model")
@click.option("--format", "format_name", metavar="|".join(FORMATS), default="expr")
@click.option("--allow-inexact", is_flag=True, help="Export a circuit that is known to be wrong.")
def export(model: str, format_name: str, allow_inexact: bool) -> None:
    """Print MODEL as text, source code, mathematics, a drawing, a table of rules or a netlist.

    MODEL is a run folder or its model.json.
    """
    from gpu_gp.models.model_file import load

    click.echo(load(model).export(format_name, allow_inexact=allow_inexact).encode(), nl=False)


@click.command()
@click.argument("folder", metavar="DIR")
def report(folder: str) -> None:
    """Write DIR/report.html: one page, which works offline, on a run that had --out.

    The run may still be going.
    """
    from gpu_gp.api.reporting import write_report

    click.echo(write_report(folder))
