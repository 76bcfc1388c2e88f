"""`gpu-gp eval`."""

import json
from typing import Any

import click

from gpu_gp.api.options import Hardware
from gpu_gp.cli.declared import JSON, GroupedCommand, declare
from gpu_gp.readers.settings import Roles


@declare({"Tables": Roles, "Hardware": Hardware})
@click.command("eval", cls=GroupedCommand, context_settings={"ignore_unknown_options": True})
@click.argument("problem")
@click.argument("program")
@click.option("--functions", metavar="A,B,...", help="To simplify with, or your own NAME=FORMULA.")
@click.option("--loss", metavar="mse|mae|log_loss", help="On numbers, as for run.")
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
    from gpu_gp.api.judging import judge
    from gpu_gp.api.result import finite
    from gpu_gp.cli import display

    verdict = judge(problem, program, functions, loss, registers, options)
    click.echo(json.dumps(finite(verdict.as_dict())) if as_json else display.verdict(verdict))
