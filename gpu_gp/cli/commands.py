"""The commands of `gpu-gp`, whose options are made from the fields of the settings classes."""

import io
import json
import platform
import sys
from collections.abc import Callable
from dataclasses import fields
from itertools import groupby
from pathlib import Path
from typing import Any

import click

from gpu_gp.backends.options import Hardware
from gpu_gp.engine.stop import StopRules
from gpu_gp.errors import InputError
from gpu_gp.losses import LOSS
from gpu_gp.methods.formula.settings import ParameterOptions
from gpu_gp.models import FORMATS
from gpu_gp.options import SWITCH, Options
from gpu_gp.readers.settings import Layout, Roles
from gpu_gp.runs.options import GROUPS, SCHEDULER_HELP
from gpu_gp.version import __version__

TRACKING_HELP = "Print how much each input explains the row instead."
JSON = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")
PICK = click.option(
    "--pick", metavar="SIZE", help="Use the front's entry of this many nodes or gates."
)


class GroupedOption(click.Option):
    """An option that `--help` lists under a heading."""

    heading: str


class GroupedCommand(click.Command):
    """A command whose `--help` lists its options by heading."""

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        options = [each for each in self.get_params(context) if isinstance(each, click.Option)]
        options.sort(key=lambda each: isinstance(each, GroupedOption))
        for heading, group in groupby(options, lambda each: getattr(each, "heading", "Options")):
            with formatter.section(heading):
                rows = [row for each in group if (row := each.get_help_record(context))]
                formatter.write_dl(rows)


def declare(groups: dict[str, type[Options]]) -> Callable[[click.Command], click.Command]:
    """Add an option for each field of these settings classes, which are given by heading.

    Values reach the command as typed, or as None. The settings classes check them.
    """

    def add(command: click.Command) -> click.Command:
        for heading, settings in groups.items():
            taken = {each.name for each in command.params}
            shared = [f"--{name.replace('_', '-')}" for name in settings.names() if name in taken]
            for field in (each for each in fields(settings) if each.name not in taken):
                kind, name = field.metadata["kind"], field.name.replace("_", "-")
                spelling = f"--{name}"
                if kind is SWITCH:
                    spelling += f"/--{name[3:] if name.startswith('no-') else f'no-{name}'}"
                shape: dict[str, Any] = {"metavar": kind.metavar, "help": field.metadata["help"]}
                if kind.repeats:
                    shape |= {"multiple": True, "callback": lambda _, __, values: values or None}
                option = GroupedOption([spelling], default=None, **shape)
                option.heading = f"{heading} (with {', '.join(shared)})" if shared else heading
                command.params.append(option)
        return command

    return add


@declare(GROUPS)
@click.command(cls=GroupedCommand)
@click.argument("problem")
@click.option("--runs", metavar="N", help="Run seeds S to S+N-1, then sum them up.")
@click.option("--config", metavar="FILE", help="Read options from a TOML file.")
@JSON
def run(problem: str, runs: str | None, as_json: bool, **options: Any) -> int:
    """Search for a program that solves PROBLEM.

    PROBLEM is a name that `gpu-gp problems` lists, a table, a PLA or .truth file, or a netlist.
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


@declare({"Tables": Roles, "Hardware": Hardware})
@click.command("eval", cls=GroupedCommand, context_settings={"ignore_unknown_options": True})
@click.argument("problem")
@click.argument("program")
@click.option("--functions", metavar="A,B,...", help="To simplify with, or your own NAME=FORMULA.")
@click.option("--loss", metavar=LOSS.metavar, help="On numbers, as for run.")
@click.option("--registers", metavar="integer|real", help="For a listing, as for run.")
@PICK
@JSON
def evaluate(problem: str, program: str, as_json: bool, **options: Any) -> None:
    """Score PROGRAM on PROBLEM. If that is Boolean, prove it or show a case that it gets wrong.

    PROGRAM is text such as 'if(a0, d1, d0)' or '2*x + 1', a chromosome or a listing; a file that
    holds one; or a saved model.
    """
    from gpu_gp.api.evaluation import evaluate_program
    from gpu_gp.cli import display

    functions, loss, registers = map(options.pop, ("functions", "loss", "registers"))
    scored = evaluate_program(problem, program, functions, loss, registers, options)
    click.echo(json.dumps(scored.as_dict()) if as_json else display.evaluation(scored))


@declare({"Parameters": ParameterOptions, "Tables": Roles, "Hardware": Hardware})
@click.command(cls=GroupedCommand, context_settings={"ignore_unknown_options": True})
@click.argument("table")
@click.argument("formula")
@click.option("--out", metavar="FILE", help="Save the fitted model in this JSON file.")
@JSON
def fit(table: str, formula: str, out: str | None, as_json: bool, **options: Any) -> None:
    """Fit FORMULA to TABLE by least squares, and give each parameter's standard error.

    In a FORMULA such as 'b1*(1 - exp(-b2*x))', each name that is no column is a parameter. It needs
    no starting values.
    """
    from gpu_gp.api.fitting import fit
    from gpu_gp.cli import display

    if out and Path(out).exists():
        raise InputError(f"{out} exists already; name another file")
    fitted = fit(table, formula, **options)
    if out:
        fitted.model.save(out)
    click.echo(json.dumps(fitted.as_dict()) if as_json else display.evaluation(fitted))


def _model(given: str, pick: Any) -> Any:
    from gpu_gp.models.model_file import load

    return load(given) if pick is None else load(given).pick(pick)


@declare({"Tables": Layout})
@click.command(cls=GroupedCommand)
@click.argument("model")
@click.argument("file")
@click.option("--probabilities", is_flag=True, help="Print each class's probability instead.")
@click.option("--tracking", is_flag=True, help=TRACKING_HELP)
@click.option("--interval", is_flag=True, help="Add 95% bands for a new measurement and the curve.")
@PICK
def predict(model: str, file: str, pick: str | None, **layout: Any) -> None:
    """Print MODEL's answer to each row of the table FILE, as CSV.

    MODEL is a run folder, a model.json or a formula. Columns are matched by name.
    """
    from gpu_gp.models.export.csv import write_columns
    from gpu_gp.models.formula import FormulaModel
    from gpu_gp.models.rules import RuleModel

    probabilities, tracking, interval = map(layout.pop, ("probabilities", "tracking", "interval"))
    if probabilities + tracking + interval > 1:
        raise InputError("give probabilities or tracking or interval, not both")
    loaded = _model(model, pick)
    if probabilities:
        chances = loaded.predict_proba(file, **layout)
        by_class = chances.reshape(len(chances), -1).T.tolist()
        columns = dict(zip(loaded.outcomes, by_class, strict=True))
    elif interval:
        if not isinstance(loaded, FormulaModel):
            raise InputError("interval is for a regression")
        bands, target = loaded.predict_interval(file, **layout), loaded.target
        columns = {target: bands.pop("value").tolist()}
        columns |= {f"{target}_{name}": each.tolist() for name, each in bands.items()}
    elif not tracking:
        columns = loaded.answers(file, **layout)
    elif isinstance(loaded, RuleModel):
        by_input = loaded.tracking(file, **layout).round(4).T.tolist()
        columns = dict(zip(loaded.inputs, by_input, strict=True))
    else:
        raise InputError("tracking is for rule sets, and this model is none")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as tables are read, whatever the locale
    write_columns(columns, sys.stdout)


@click.command()
@click.argument("model")
@click.option("--format", "format_name", metavar="|".join(FORMATS), default="expr")
@click.option("--allow-inexact", is_flag=True, help="Export a circuit that is known to be wrong.")
@click.option("--module", metavar="NAME", help="Name the Verilog module or the BLIF model.")
@PICK
def export(model: str, format_name: str, pick: str | None, **options: Any) -> None:
    """Print MODEL as text, source code, mathematics, a drawing, a table of rules or a netlist.

    MODEL is a run folder, a model.json or a formula.
    """
    content = _model(model, pick).export(format_name, **options)
    if isinstance(content, bytes) and sys.stdout.isatty():
        raise InputError(f"{format_name} is binary; send it to a file with >, or use aag")
    click.echo(content if isinstance(content, bytes) else content.encode(), nl=False)


@click.command()
@click.argument("folder", metavar="DIR")
@click.argument("other", metavar="[DIR]", required=False)
def report(folder: str, other: str | None) -> None:
    """Write DIR/report.html: one page, which works offline, on a run that had --out.

    The run may still be going. Given a second DIR, write a page that compares the two studies.
    """
    from gpu_gp.api.reporting import write_report

    click.echo(write_report(folder, other))


@click.command()
def problems() -> None:
    """List the built-in problems."""
    from gpu_gp.cli.layout import table
    from gpu_gp.problems.builtin import MULTIPLEXERS, PARITIES, PUBLISHED

    def row(each: Any, name: str = "", inputs: str = "") -> list[str]:
        inputs = inputs or str(len(each.inputs))
        return [name or each.name, inputs, each.method, each.preset, each.description]

    rows = [["problem", "inputs", "method", "preset", "output"]]
    rows += (row(make()) for make in MULTIPLEXERS.values())
    for _, (first, *_, last) in groupby((make() for make in PARITIES.values()), lambda x: x.preset):
        inputs = f"{len(first.inputs)} to {len(last.inputs)}"
        rows.append(row(first, f"{first.name} to {last.name}", inputs))
    click.echo(table(rows + [row(make()) for make in PUBLISHED.values()]))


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
