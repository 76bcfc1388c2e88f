"""Command-line options made from the fields of settings classes, and listed in their groups."""

from collections.abc import Callable
from dataclasses import fields
from itertools import groupby
from typing import Any

import click

from gpu_gp.options import SWITCH, Options

JSON = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")


class GroupedOption(click.Option):
    heading: str


class GroupedCommand(click.Command):
    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        options = [each for each in self.get_params(context) if isinstance(each, click.Option)]
        options.sort(key=lambda each: isinstance(each, GroupedOption))
        for heading, group in groupby(options, lambda each: getattr(each, "heading", "Options")):
            with formatter.section(heading):
                rows = [row for each in group if (row := each.get_help_record(context))]
                formatter.write_dl(rows)


def declare(groups: dict[str, type[Options]]) -> Callable[[click.Command], click.Command]:
    """Values reach the command as typed, or as None; the settings classes check them."""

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
