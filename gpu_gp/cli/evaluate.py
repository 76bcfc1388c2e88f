"""`gpu-gp eval`."""

import json
from typing import Any

import click

from gpu_gp.api.options import Hardware
from gpu_gp.cli.declared import JSON, GroupedCommand, declare
from gpu_gp.readers.settings import Roles


@declare({"Tables": Roles, "Hardware": Hardware})
@click.command("eval", cls=GroupedCommand)
@click.argument("problem")
@click.argument("program")
@click.option("--functions", metavar="A,B,...", help="To simplify with. Default: the program's.")
@JSON
def evaluate(
    problem: str, program: str, functions: str | None, as_json: bool, **options: Any
) -> None:
    """Prove PROGRAM right on PROBLEM, or show a case that it gets wrong.

    PROGRAM is text such as 'if(a0, d1, d0)', a file that holds it, or a saved model.
    """
    from gpu_gp.api.judging import judge
    from gpu_gp.cli import display

    verdict = judge(problem, program, functions, options)
    click.echo(json.dumps(verdict.as_dict()) if as_json else display.verdict(verdict))
