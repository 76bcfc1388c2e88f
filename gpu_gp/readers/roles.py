"""Which of a table's columns are inputs, and which are targets."""

from gpu_gp.errors import InputError, brief
from gpu_gp.names import repeated
from gpu_gp.programs.vocabulary import spell
from gpu_gp.readers.categories import empty_marks
from gpu_gp.readers.table import Table

SHOWN_NAMES = 8


def assign_roles(table: Table, may_be_several: bool = False) -> tuple[list[int], list[int]]:
    """The input columns and the target columns.

    The target is the last by default. If there `may_be_several`, they follow the table's divider.
    """
    roles = table.options
    targets, inputs, ignored = map(table.named, (roles.target, roles.inputs, roles.ignore))
    given = targets + inputs + ignored + table.columns([roles.weights] if roles.weights else [])
    if (twice := repeated(table.names[at] for at in given)) is not None:
        raise InputError(f"column {brief(twice)} is in two of target, inputs, ignore and weights")
    free = sorted(set(range(len(table.names))).difference(given))
    if not targets:
        if not free:
            raise InputError(f"{table.source}: no column is left to be the target")
        last_bus = next((x for x in table.buses.values() if table.names[free[-1]] in x), [])
        first = (table.first_output if may_be_several else None) or free[-1] - len(last_bus[1:])
        targets = [at for at in free if at >= first] or free[-1:]
        free = free[: -len(targets)]
        last = table.cells[targets[0]]
        marks = empty_marks(last, table.options)
        is_empty = last.is_blank() | last.holds(text in marks for text in last.texts)
        if len(targets) == 1 and is_empty.mean() > 0.5:
            raise InputError(
                f"{table.source}: the last column, {brief(table.names[targets[0]])}, "
                "is mostly empty; name the target with --target"
            )
    if may_be_several and table.first_output:
        free = [at for at in free if at < table.first_output]  # other outputs are no inputs
    if not (inputs := inputs or free):
        raise InputError(f"{table.source}: no column is left to be an input")
    return inputs, targets


def listed(names: list[str]) -> str:
    spelled = [spell(name) for name in names]
    if len(names) > SHOWN_NAMES:
        return f"{len(names):,} columns, {spelled[0]} to {spelled[-1]}"
    return ", ".join(spelled)
