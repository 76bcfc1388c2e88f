"""The `gpu-gp` command, and how its failures reach the user.

Commands import NumPy and Numba only once they run, which keeps `--help` instant.
"""

import errno
import gc
import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from gpu_gp.cli.commands import evaluate, export, fit, info, predict, problems, report, resume, run
from gpu_gp.errors import DataWarning, InputError
from gpu_gp.version import __version__

BAD_INPUT = 2
WRITE_ERRORS = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EPIPE


@contextmanager
def _writing_output() -> Iterator[None]:
    """Report a full disk or a closed pipe like any other file that cannot be written."""
    try:
        yield
        if sys.stdout:
            sys.stdout.flush()
    except OSError as failure:
        if failure.errno not in WRITE_ERRORS:
            raise
        target = failure.filename or "the output"
        raise InputError(f"could not write {target}: {failure.strerror}") from failure


class _Commands(click.Group):
    """Catches a failed write before click does, which would end in silence on a closed pipe."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _writing_output():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _writing_output():
            return super().invoke(ctx)


@click.group(
    cls=_Commands,
    commands=[run, fit, resume, report, evaluate, predict, export, problems, info],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="gpu-gp")
def cli() -> None:
    """Genetic programming on a GPU or a CPU. Start with: gpu-gp run mux11"""


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a note is not worth a run
            print(record.getMessage(), file=sys.stderr)  # looked up late: a live bar redirects it


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    logging.getLogger("gpu_gp").warning("%s", message)


def main() -> None:
    """Run the command line, with notes and warnings on standard error, and exit."""
    # We call no BLAS, whose idle threads would spin on our cores for the first 0.1 s.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(20_000)  # importing Numba would set off hundreds of collections
    logging.getLogger("gpu_gp").addHandler(_Notes())
    logging.getLogger("gpu_gp").setLevel(logging.INFO)
    warnings.showwarning = _show_warning
    warnings.simplefilter("default", DataWarning)
    status = exit_status()
    _drop_unwritten_output()
    if "pyslang" not in sys.modules:  # which would list every frozen object as a leak
        gc.freeze()  # spares the exit a last pass over all of Numba
    sys.exit(status)


def _drop_unwritten_output() -> None:
    """Discard output that cannot be written, or Python would report that again as it exits."""
    for stream in filter(None, [sys.__stdout__, sys.__stderr__]):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def exit_status() -> int:
    """Run the command, print any failure as one line, and return the exit status."""
    try:
        return int(cli.main(prog_name="gpu-gp", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as request:
        request.show()
        return BAD_INPUT
    except click.Abort:
        return 128 + signal.SIGINT
    except click.ClickException as failure:
        return _refuse(failure.format_message())
    except InputError as failure:
        return _refuse(str(failure))
    except MemoryError:
        return _refuse("out of memory; lower --population or --max-nodes, or give less data")


def _refuse(cause: str) -> int:
    with suppress(OSError):
        click.echo(f"error: {' '.join(cause.splitlines())}", err=True)
    return BAD_INPUT
