"""The live bar, which appears on a terminal only."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from gpu_gp.api.plan import Plan
from gpu_gp.engine.progress import Progress


class NoBar:
    def update(self, progress: Progress) -> None:
        pass

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Make way for a finished run's output."""
        yield


class LiveBar(NoBar):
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
