"""`gpu-gp run` and `gpu-gp resume`."""

from typing import Any

import click

from gpu_gp.backends.options import Hardware
from gpu_gp.cli.options import JSON, GroupedCommand, declare
from gpu_gp.engine.stop import StopRules
from gpu_gp.runs.options import GROUPS, SCHEDULER_HELP


@declare(GROUPS)
@click.command(cls=GroupedCommand)
@click.argument("problem")
@click.option("--runs", metavar="N", help="Run seeds S to S+N-1, then sum them up.")
@click.option("--config", metavar="FILE", help="Read options from a TOML file.")
@JSON
def run(problem: str, runs: str | None, as_json: bool, **options: Any) -> int:
    """Search for a program that solves PROBLEM.

    PROBLEM is a name that `gpu-gp problems` lists, a table (CSV or TSV), or a PLA file.
    """
    from gpu_gp.cli.watching import watch
    from gpu_gp.runs.checkpointer import starting

    with starting(problem, runs, options) as checkpointer:
        return watch(checkpointer, as_json)


@declare({"Stop rules": StopRules, "Hardware": Hardware})
@click.command(cls=GroupedCommand)
@click.argument("folder", metavar="DIR")
@click.argument("problem", required=False)
@click.option("--test", metavar="FILE", help="Where the test file is, if it has moved.")
@click.option("--scheduler", metavar="ADDRESS", help=SCHEDULER_HELP)
@JSON
def resume(folder: str, problem: str | None, as_json: bool, **options: Any) -> int:
    """Go on from the folder of a run that had --out.

    Limits count from the run's first start, and a new one on generations, evaluations or time
    replaces the old ones. Name PROBLEM only if its file has moved.
    """
    from gpu_gp.cli.watching import watch
    from gpu_gp.runs.checkpointer import resuming

    with resuming(folder, problem, options) as checkpointer:
        return watch(checkpointer, as_json)
