"""Printing a job's runs as they end."""

import json
import logging
import signal

import click

from gpu_gp.api.result import Result, Results
from gpu_gp.api.runs.job import Job
from gpu_gp.api.runs.keeper import NotSaved
from gpu_gp.api.runs.seeds import results_of
from gpu_gp.cli import display
from gpu_gp.cli.progress_bar import progress_bar
from gpu_gp.cli.stopping import acknowledging_signals
from gpu_gp.engine.interrupts import watch_signals

log = logging.getLogger(__name__)


def watch(job: Job, as_json: bool) -> int:
    """Returns the exit status."""
    results = Results()

    def show(result: Result, in_full: bool) -> None:
        if as_json:
            text = json.dumps(result.as_dict())
        elif in_full:
            text = display.result(result)
        else:
            text = display.result_row(result, with_header=len(results) == 1)
        try:
            click.echo(text)
        except OSError as failure:
            is_saved = job.plan.recipe.out is not None and any(result is x for x in results)
            if not (is_saved or isinstance(failure, BrokenPipeError)):
                click.echo(text, err=True)  # this is the only copy
            raise

    with watch_signals(signal.SIGTERM) as interrupt, acknowledging_signals():
        if not as_json:
            click.echo(display.heading(job.plan, len(job.seeds)))
        if job.finished:
            log.info(_finished_before(job))
        try:
            with progress_bar(job.plan, len(job.seeds)) as bar:
                for result in results_of(job, bar.update, sees_all=False):
                    results.append(result)
                    with bar.aside():
                        show(result, in_full=not job.runs)
        except NotSaved as failure:
            show(failure.result, in_full=True)
            raise
        except KeyboardInterrupt:
            log.info("Interrupted.")
            return 128 + (interrupt.received or signal.SIGINT)
        if job.runs and interrupt.received and results and not as_json:
            best = min(results, key=lambda each: (each.loss, each.size))
            click.echo(f"\nThe best so far is seed {best.seed}.\n{display.result(best)}")
        if job.runs:
            click.echo(display.summary(results), err=as_json)
    if interrupt.received and job.plan.recipe.out is not None:
        log.info("`gpu-gp resume %s` goes on from here.", job.plan.recipe.out)
    return 128 + interrupt.received if interrupt.received else 0


def _finished_before(job: Job) -> str:
    if len(job.finished) < len(job.seeds):
        return f"{len(job.finished):,} of {len(job.seeds):,} runs had finished, and are not redone."
    return "Nothing was left to do; a new limit, such as --generations, would take it further."
