"""The `gpu-gp` command, and how its failures reach the user.

Commands import NumPy and Numba only once they run, which keeps `--help` instant.
"""

import gc
import logging
import os
import signal
import sys
import warnings

import click

from gpu_gp.cli.evaluate import evaluate
from gpu_gp.cli.listings import info, problems
from gpu_gp.cli.models import export, predict, report
from gpu_gp.cli.run import resume, run
from gpu_gp.errors import DataWarning, InputError
from gpu_gp.version import __version__

BAD_INPUT = 2


@click.group(
    commands=[run, resume, report, evaluate, predict, export, problems, info],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="gpu-gp")
def cli() -> None:
    """Genetic programming on a GPU or a CPU. Start with: gpu-gp run mux11"""


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)  # looked up late: a live bar redirects it


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(message, file=sys.stderr)


def main() -> None:
    # We call no BLAS, whose idle threads would spin on our cores for the first 0.1 s.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(20_000)  # importing Numba would set off hundreds of collections
    logging.getLogger("gpu_gp").addHandler(_Notes())
    logging.getLogger("gpu_gp").setLevel(logging.INFO)
    warnings.showwarning = _show_warning
    warnings.simplefilter("default", DataWarning)
    status = exit_status()
    gc.freeze()  # spares the exit a last pass over all of Numba
    sys.exit(status)


def exit_status() -> int:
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
    click.echo(f"error: {' '.join(cause.splitlines())}", err=True)
    return BAD_INPUT
