"""Follow a plan's runs: show their progress, and print each as it ends."""

import json
import logging
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import click

from gpu_gp.cli import display
from gpu_gp.engine.deadline import watch_signals
from gpu_gp.engine.loop import Progress
from gpu_gp.runs.checkpointer import Checkpointer, NotSaved
from gpu_gp.runs.plan import Plan
from gpu_gp.runs.result import Result, Results
from gpu_gp.runs.seeds import results_of

PATIENCE = 0.5  # seconds; a quicker stop needs no notice
NOTHING_LEFT = "Nothing was left to do; a new limit, such as --generations, would take it further."
log = logging.getLogger(__name__)


@contextmanager
def acknowledging_signals() -> Iterator[None]:
    """Print a notice if the work inside goes on after Ctrl-C or SIGTERM.

    Python runs a signal handler only between the main thread's calls, and one call into the
    compiler can take seconds. It writes to the wakeup socket at once, so another thread listens
    there.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    (reader, writer), has_ended = socket.socketpair(), threading.Event()
    writer.setblocking(False)
    listener = threading.Thread(target=_listen, args=[reader, has_ended], daemon=True)
    with reader, writer:
        listener.start()
        before = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
        try:
            yield
        finally:
            signal.set_wakeup_fd(before)
            has_ended.set()
            writer.shutdown(socket.SHUT_WR)
            listener.join()


def _listen(reader: socket.socket, has_ended: threading.Event) -> None:
    while received := reader.recv(1):
        if received[0] in (signal.SIGINT, signal.SIGTERM):
            if not has_ended.wait(PATIENCE):
                log.info("Stopping as soon as this step ends.")
            return


class NoBar:
    """Stands in for the progress bar where standard error is no terminal."""

    def update(self, progress: Progress) -> None:
        pass

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Make way for a finished run's output."""
        yield


class LiveBar(NoBar):
    """A progress bar on standard error, which vanishes when the runs end."""

    def __init__(self, plan: Plan, runs: int) -> None:
        from rich import console, progress, table

        self.stop, self.runs, self.finished = plan.stop, runs, 0
        self.live = progress.Progress(
            progress.SpinnerColumn(),
            progress.BarColumn(bar_width=16),
            progress.TextColumn("{task.description}", table_column=table.Column(no_wrap=True)),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self.task = self.live.add_task("starting", total=runs)

    def update(self, progress: Progress) -> None:
        run = f"run {self.finished + 1}/{self.runs}  " if self.runs > 1 else ""
        self.live.update(
            self.task,
            completed=self.finished + self.stop.share_used(progress),
            description=f"{run}generation {progress.generation}  loss {progress.loss:,.7g}  "
            f"size {progress.size}  {progress.seconds:.1f} s",
        )

    @contextmanager
    def aside(self) -> Iterator[None]:
        self.finished += 1
        self.live.stop()
        yield
        if self.finished < self.runs:
            self.live.start()


@contextmanager
def progress_bar(plan: Plan, runs: int) -> Iterator[NoBar]:
    if not sys.stderr.isatty():
        yield NoBar()
        return
    bar = LiveBar(plan, runs)
    with bar.live:
        yield bar


def watch(checkpointer: Checkpointer, as_json: bool) -> int:
    """Run every seed, print the results, and return the exit status."""
    plan, results = checkpointer.plan, Results()
    runs, finished = len(plan.seeds), len(checkpointer.finished)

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
            is_saved = plan.out is not None and any(result is x for x in results)
            if not (is_saved or isinstance(failure, BrokenPipeError)):
                click.echo(text, err=True)  # this is the only copy
            raise

    with watch_signals(signal.SIGTERM) as interrupt, acknowledging_signals():
        if not as_json:
            click.echo(display.heading(plan, runs))
        if finished == runs:
            log.info(NOTHING_LEFT)
        elif finished:
            log.info(f"{finished:,} of {runs:,} runs had finished, and are not redone.")
        try:
            with progress_bar(plan, runs) as bar:
                for result in results_of(checkpointer, bar.update, sees_all=False):
                    results.append(result)
                    with bar.aside():
                        show(result, in_full=not plan.runs)
        except NotSaved as failure:
            show(failure.result, in_full=True)
            raise
        except KeyboardInterrupt:
            log.info("Interrupted.")
            return 128 + (interrupt.received or signal.SIGINT)
        if plan.runs and interrupt.received and results and not as_json:
            best = min(results, key=lambda each: (each.loss, each.size))
            click.echo(f"\nThe best so far is seed {best.seed}.\n{display.result(best)}")
        if plan.runs:
            click.echo(display.summary(results), err=as_json)
    if interrupt.received and plan.out is not None:
        log.info("`gpu-gp resume %s` goes on from here.", plan.out)
    return 128 + interrupt.received if interrupt.received else 0
