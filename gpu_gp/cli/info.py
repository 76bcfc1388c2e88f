"""`gpu-gp problems` and `gpu-gp info`."""

import platform
from itertools import groupby

import click

from gpu_gp.version import __version__


@click.command()
def problems() -> None:
    """List the built-in problems."""
    from gpu_gp.cli.layout import table
    from gpu_gp.problems.builtin import MULTIPLEXERS, PARITIES, PUBLISHED

    rows = [["problem", "inputs", "method", "preset", "output"]]
    for each in (make() for make in MULTIPLEXERS.values()):
        rows.append([each.name, str(len(each.inputs)), "tree", each.preset, each.description])
    for preset, group in groupby((make() for make in PARITIES.values()), lambda x: x.preset):
        first, *_, last = group
        names, inputs = f"{first.name} to {last.name}", f"{len(first.inputs)} to {len(last.inputs)}"
        rows.append([names, inputs, "tree", preset, first.description])
    for other in (make() for make in PUBLISHED.values()):
        rows.append(
            [other.name, str(len(other.inputs)), other.method, other.preset, other.description]
        )
    click.echo(table(rows))


@click.command()
def info() -> None:
    """Show the backends and devices, and why one is unusable."""
    import numba
    import numpy

    from gpu_gp.cli.layout import table
    from gpu_gp.native.cache import cache_folder
    from gpu_gp.native.machine import usable_cores

    click.echo(
        f"gpu-gp {__version__} on Python {platform.python_version()}, "
        f"NumPy {numpy.__version__}, Numba {numba.__version__}\n"
    )
    rows = [
        ["backend", "state", "detail"],
        *_cuda_rows(),
        ["cpu", "usable", f"{usable_cores()} cores, {platform.machine()}"],
        ["numpy", "usable", "the plain reference"],
    ]
    folder = cache_folder() or "no folder; set GPU_GP_CACHE_DIR"
    click.echo(f"{table(rows)}\n\nCompiled code is kept in {folder}")


def _cuda_rows() -> list[list[str]]:
    from gpu_gp.backends.choice import cuda_backend
    from gpu_gp.backends.driver import NoGpu, gpus

    try:
        devices = gpus()
    except NoGpu as reason:
        return [["cuda", "unusable", str(reason)]]
    rows = []
    for device in range(len(devices)):
        try:
            rows.append(["cuda", "usable", f"device {device}: {cuda_backend(device).hardware}"])
        except NoGpu as reason:
            rows.append(["cuda", "unusable", f"device {device}: {reason}"])
    return rows
