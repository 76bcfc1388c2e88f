"""Which of a table's columns are inputs, and which are targets."""

from collections.abc import Sequence

from gpu_gp.errors import InputError, brief
from gpu_gp.names import repeated
from gpu_gp.programs.vocabulary import spell
from gpu_gp.readers.settings import Roles
from gpu_gp.readers.table import Table

SHOWN_NAMES = 8


def assign_roles(table: Table, roles: Roles) -> tuple[list[int], list[int]]:
    """The input columns and the target columns."""
    targets, inputs, ignored = (
        _named_columns(table, names or ()) for names in (roles.target, roles.inputs, roles.ignore)
    )
    given = targets + inputs + ignored + table.columns([roles.weights] if roles.weights else [])
    if (twice := repeated(table.names[at] for at in given)) is not None:
        raise InputError(f"column {brief(twice)} is in two of target, inputs, ignore and weights")
    free = sorted(set(range(len(table.names))).difference(given))
    if not targets:
        if not free:
            raise InputError(f"{table.source}: no column is left to be the target")
        targets = [free.pop()]
        if table.cells[targets[0]].is_empty.mean() > 0.5:
            raise InputError(
                f"{table.source}: the last column, {brief(table.names[targets[0]])}, "
                "is mostly empty; name the target with --target"
            )
    if not (inputs := inputs or free):
        raise InputError(f"{table.source}: no column is left to be an input")
    return inputs, targets


def _named_columns(table: Table, given: Sequence[str]) -> list[int]:
    """A name may stand for several, separated by commas, unless a column is called just that."""
    parts = ([name] if name in table.names else name.split(",") for name in given)
    return table.columns(list(dict.fromkeys(name.strip() for part in parts for name in part)))


def listed(names: list[str]) -> str:
    spelled = [spell(name) for name in names]
    if len(names) > SHOWN_NAMES:
        return f"{len(names):,} columns, {spelled[0]} to {spelled[-1]}"
    return ", ".join(spelled)
