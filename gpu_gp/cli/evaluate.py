"""`gpu-gp eval`."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from gpu_gp.api.options import Hardware
from gpu_gp.cli.declared import JSON, GroupedCommand, declare
from gpu_gp.errors import reading


@declare({"Hardware": Hardware})
@click.command("eval", cls=GroupedCommand)
@click.argument("problem")
@click.argument("program")
@JSON
def evaluate(problem: str, program: str, as_json: bool, **options: Any) -> None:
    """Prove PROGRAM right on PROBLEM, or show a case that it gets wrong.

    PROGRAM is text such as 'if(a0, d1, d0)', or a file that holds it.
    """
    from gpu_gp.api.judging import judge
    from gpu_gp.api.plan import as_problem
    from gpu_gp.cli import display

    target = as_problem(problem)
    if program not in target.inputs and os.path.exists(program):  # noqa: PTH110 (text may be long)
        with reading(program):
            program = Path(program).read_text(encoding="utf-8-sig")
    given = {name: value for name, value in options.items() if value is not None}
    verdict = judge(target, program, Hardware(**given))
    click.echo(json.dumps(asdict(verdict)) if as_json else display.verdict(verdict))
