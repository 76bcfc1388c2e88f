"""From a name, a file or arrays to a problem."""

import logging
import os
from collections.abc import Container
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from gpu_gp.errors import InputError, brief, unknown
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.builtin import BUILT_IN
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import Problem, check_input_count
from gpu_gp.problems.rows import Numbers
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.readers.files import FileName, is_pla
from gpu_gp.readers.numeric_table import (
    answers_of,
    are_labels,
    cells_of,
    numeric_problem,
    weights_of,
    with_classes,
)
from gpu_gp.readers.pla import read_pla
from gpu_gp.readers.roles import assign_roles
from gpu_gp.readers.screening import holds_numbers, reason_to_leave_out
from gpu_gp.readers.settings import Roles
from gpu_gp.readers.table import Table, table_of
from gpu_gp.readers.table_file import read_table
from gpu_gp.readers.truth_table import is_boolean, truth_table

NO_ROLES = Roles()
log = logging.getLogger(__name__)


def as_problem(
    problem: FileName | Problem,
    roles: Roles = NO_ROLES,
    needed: Container[str] = (),
    prefers_classes: bool = False,
) -> AnyProblem:
    """A built-in name wins over a file of that name, which `./` in front reaches.

    Columns that are `needed` are never left out. With `prefers_classes`, a target of a few
    numbers is a classification, unless the user says otherwise.
    """
    if isinstance(problem, BooleanProblem | NumericProblem):
        if prefers_classes and isinstance(problem, NumericProblem) and roles.task != "regression":
            problem = with_classes(problem)
        return _as_it_is(problem, roles, "a Problem has its columns already")
    if not isinstance(problem, str | PathLike):
        raise InputError(f"a problem is a name, a file or a gpu_gp.Problem, not {brief(problem)}")
    if isinstance(problem, str) and problem in BUILT_IN:
        return _as_it_is(BUILT_IN[problem](), roles, f"{problem} is built in")
    if str(problem) == Path(problem).stem and not os.path.exists(problem):  # noqa: PTH110
        raise unknown("problem or file", str(problem), BUILT_IN)
    return from_file(problem, roles, needed, prefers_classes)


def from_file(
    path: FileName, roles: Roles, needed: Container[str] = (), prefers_classes: bool = False
) -> AnyProblem:
    if is_pla(path):
        return _as_it_is(read_pla(path), roles, f"{path} is a PLA file")
    table = read_table(path, roles)
    inputs, targets = assign_roles(table, roles)
    weights = weights_of(table, table.columns([roles.weights])[0]) if roles.weights else None
    needed = table.names if roles.inputs else needed
    task = roles.task
    if prefers_classes and not task and are_labels(table.cells[targets[0]].numbers):
        task = "classification"
    return _problem(str(path), table, inputs, table, targets, weights, task, needed)


def from_arrays(inputs: Any, targets: Any, weights: Any, roles: Roles) -> AnyProblem:
    x, y = table_of(inputs, "X"), table_of(targets, "y")
    weighing = None if weights is None else table_of(weights, "weights")
    for other in y, weighing:
        if other is not None and len(other) != len(x):
            raise InputError(f"X has {len(x):,} rows, but {other.source} has {len(other):,}")
    if not y.is_named:
        names = ["y"] if len(y.names) == 1 else [f"y{i}" for i in range(len(y.names))]
        y = replace(y, names=tuple(names))
    if weighing is not None and len(weighing.names) > 1:
        raise InputError("weights must have one number for each row")
    numbers = None if weighing is None else weights_of(weighing, 0)
    ins, outs = (list(range(len(table.names))) for table in (x, y))
    # Columns with no names are matched by position, so all must stay.
    return _problem("arrays", x, ins, y, outs, numbers, roles.task, () if x.is_named else x.names)


def _problem(
    name: str,
    x: Table,
    inputs: list[int],
    y: Table,
    targets: list[int],
    weights: Numbers | None,
    task: str | None,
    needed: Container[str],
) -> AnyProblem:
    check_input_count(len(inputs))
    if task == "boolean" and weights is not None:
        raise InputError("weights are for regression and classification")
    may_be_boolean = task is None and weights is None
    if task == "boolean" or (may_be_boolean and is_boolean(x, inputs, y, targets)):
        return truth_table(name, x, inputs, y, targets)
    reasons = {at: reason_to_leave_out(x, at) for at in inputs if x.names[at] not in needed}
    inputs = [at for at in inputs if not reasons.get(at)] or inputs
    left_out = {
        x.names[at]: reason for at, reason in reasons.items() if reason and at not in inputs
    }
    if left_out:
        notes = ", ".join(f"{brief(column)} ({reason})" for column, reason in left_out.items())
        log.info("%s: left out, unless --inputs names them: %s", x.source, notes)
        if may_be_boolean and is_boolean(x, inputs, y, targets):
            return truth_table(name, x, inputs, y, targets)
    if len(targets) > 1:
        raise InputError(f"{y.source}: only a table of bits can have several targets; give one")
    cells = {x.names[at]: cells_of(x, at, holds_numbers(x, at)) for at in inputs}
    answers, classes = answers_of(y, targets[0], task, weights)
    return numeric_problem(name, cells, y.names[targets[0]], answers, classes, weights, left_out)


def _as_it_is(problem: AnyProblem, roles: Roles, reason: str) -> AnyProblem:
    for name, value in vars(roles).items():
        if value is not None and (name, value) != ("task", problem.task):
            raise InputError(f"{name} is for tables, and {reason}")
    return problem
