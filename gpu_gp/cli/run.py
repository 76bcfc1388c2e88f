"""`gpu-gp run`."""

import json
import signal
from typing import Any

import click

from gpu_gp.api.options import GROUPS
from gpu_gp.cli.declared import JSON, GroupedCommand, declare
from gpu_gp.engine.interrupts import watch_signals
from gpu_gp.options import whole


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
    from gpu_gp.api.plan import make_plan
    from gpu_gp.api.result import Result, Results
    from gpu_gp.api.running import NotSaved, run_seeds
    from gpu_gp.cli import display
    from gpu_gp.cli.progress_bar import progress_bar

    count = None if runs is None else whole(1).convert("runs", runs)
    plan, results = make_plan(problem, options), Results()

    def show(result: Result, in_full: bool) -> None:
        if as_json:
            click.echo(json.dumps(result.as_dict()))
        elif in_full:
            click.echo(display.result(result))
        else:
            click.echo(display.result_row(result, with_header=len(results) == 1))

    with watch_signals(signal.SIGTERM) as interrupt:
        if not as_json:
            click.echo(display.heading(plan, count or 1))
        try:
            with progress_bar(plan, count or 1) as bar:
                for result in run_seeds(plan, count, bar.update):
                    results.append(result)
                    with bar.aside():
                        show(result, in_full=not count or result.stop_reason == "interrupted")
        except NotSaved as failure:
            show(failure.result, in_full=True)
            raise
        if count:
            click.echo(display.summary(results), err=as_json)
    return 128 + interrupt.received if interrupt.received else 0
