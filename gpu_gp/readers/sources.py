"""From a name, a file or arrays to a problem."""

import os
from collections.abc import Container
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from gpu_gp.errors import InputError, brief, unknown, warn
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.builtin import BUILT_IN
from gpu_gp.problems.features import Numbers
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import BaseProblem, check_input_count
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.readers.categories import categories_of
from gpu_gp.readers.files import FileName, is_pla
from gpu_gp.readers.frames import labels_in, table_of
from gpu_gp.readers.numeric_table import (
    FEW_CLASSES,
    numeric_problem,
    target_of,
    weights_of,
    with_classes,
)
from gpu_gp.readers.pla import read_pla
from gpu_gp.readers.roles import COUNTER, assign_roles, reason_to_leave_out
from gpu_gp.readers.settings import Roles
from gpu_gp.readers.table import Table
from gpu_gp.readers.table_file import read_table
from gpu_gp.readers.truth_table import check_input_bits, is_boolean, truth_table, with_buses
from gpu_gp.readers.values import holds_numbers, numbers_of

NO_ROLES = Roles()


def as_problem(
    problem: FileName | BaseProblem,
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
    needed = table.names if roles.inputs else needed
    if roles.task in (None, "boolean") and not roles.weights:
        bits = with_buses(table)
        if bits.buses or bits.first_output:  # these mean something only in a truth table
            inputs, targets = assign_roles(bits, may_be_several=True)
            if roles.task or is_boolean(
                bits, inputs[1:], bits, targets
            ):  # the first may be an index
                return _problem(str(path), bits, inputs, bits, targets, None, needed)
    inputs, targets = assign_roles(table)
    weights = weights_of(table, table.columns([roles.weights])[0]) if roles.weights else None
    most_classes = FEW_CLASSES if prefers_classes else 2
    return _problem(str(path), table, inputs, table, targets, weights, needed, most_classes)


def from_arrays(inputs: Any, targets: Any, weights: Any, roles: Roles) -> AnyProblem:
    x = table_of(inputs, "X", roles)
    y = table_of(targets, "y", replace(roles, categorical=None))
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
    ignored, named = x.named(roles.ignore), x.named(roles.inputs)
    ins = named or [at for at in range(len(x.names)) if at not in ignored]
    # Columns with no names may be matched by position, so all must stay.
    has_names = any(isinstance(label, str) for label in labels_in(inputs))
    needed = x.names if named or not has_names else ()
    return _problem("arrays", x, ins, y, list(range(len(y.names))), numbers, needed)


def _problem(
    name: str,
    x: Table,
    inputs: list[int],
    y: Table,
    targets: list[int],
    weights: Numbers | None,
    needed: Container[str],
    most_classes: int = 2,
) -> AnyProblem:
    check_input_count(len(inputs))
    if (task := x.options.task) == "boolean" and weights is not None:
        raise InputError("weights are for regression and classification")
    may_be_boolean = task is None and weights is None
    if task == "boolean" or (may_be_boolean and is_boolean(x, inputs, y, targets)):
        return truth_table(name, x, inputs, y, targets)
    cells = {at: (numbers_of if holds_numbers(x, at) else categories_of)(x, at) for at in inputs}
    optional = [at for at in inputs if x.names[at] not in needed and at not in x.categorical]
    reasons = {at: reason_to_leave_out(x.names[at], cells[at]) for at in optional}
    counters = [at for at, reason in reasons.items() if reason == COUNTER]
    inputs = [at for at in inputs if not reasons.get(at)] or counters or inputs
    if left_out := {x.names[at]: str(reasons[at]) for at in sorted(cells.keys() - inputs)}:
        notes = ", ".join(f"{brief(column)} ({reason})" for column, reason in left_out.items())
        warn(f"{x.source}: left out, unless --inputs names them: {notes}")
        if may_be_boolean and is_boolean(x, inputs, y, targets):
            return truth_table(name, x, inputs, y, targets)
    if len(targets) > 1:
        check_input_bits(x, inputs, reason := "only a table of bits can have several targets")
        raise InputError(f"{y.source}: {reason}; give one")
    target = target_of(y, targets[0], task, weights, most_classes)
    return numeric_problem(
        name, {x.names[at]: cells[at] for at in inputs}, target, weights, left_out
    )


def _as_it_is(problem: AnyProblem, roles: Roles, reason: str) -> AnyProblem:
    for name, value in vars(roles).items():
        if value is not None and (name, value) != ("task", problem.task):
            raise InputError(f"{name} is for tables, and {reason}")
    return problem
