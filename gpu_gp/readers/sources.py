"""From a name, a file or arrays to a problem."""

import os
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from gpu_gp.errors import InputError, brief, unknown
from gpu_gp.problems.builtin import BUILT_IN
from gpu_gp.problems.problem import Problem
from gpu_gp.readers.files import FileName, is_pla
from gpu_gp.readers.pla import read_pla
from gpu_gp.readers.settings import Roles
from gpu_gp.readers.table import read_table, table_of
from gpu_gp.readers.truth_table import assign_roles, truth_table

NO_ROLES = Roles()


def as_problem(problem: FileName | Problem, roles: Roles = NO_ROLES) -> Problem:
    """A built-in name wins over a file of that name, which `./` in front reaches."""
    if isinstance(problem, Problem):
        _refuse_roles(roles, "a Problem has its columns already")
        return problem
    if not isinstance(problem, str | PathLike):
        raise InputError(f"a problem is a name, a file or a gpu_gp.Problem, not {brief(problem)}")
    if isinstance(problem, str) and problem in BUILT_IN:
        _refuse_roles(roles, f"{problem} is built in")
        return BUILT_IN[problem]()
    if str(problem) == Path(problem).stem and not os.path.exists(problem):  # noqa: PTH110
        raise unknown("problem or file", str(problem), BUILT_IN)
    return from_file(problem, roles)


def from_file(path: FileName, roles: Roles) -> Problem:
    if is_pla(path):
        _refuse_roles(roles, f"{path} is a PLA file")
        return read_pla(path)
    table = read_table(path, roles.no_header)
    inputs, targets = assign_roles(table, roles)
    return truth_table(str(path), table, inputs, table, targets)


def from_arrays(inputs: Any, targets: Any) -> Problem:
    x, y = table_of(inputs, "X"), table_of(targets, "y")
    if len(x.cells) != len(y.cells):
        raise InputError(f"X has {len(x.cells):,} rows, but y has {len(y.cells):,}")
    if not y.is_named:
        names = ["y"] if len(y.names) == 1 else [f"y{i}" for i in range(len(y.names))]
        y = replace(y, names=tuple(names))
    return truth_table("arrays", x, list(range(len(x.names))), y, list(range(len(y.names))))


def _refuse_roles(roles: Roles, reason: str) -> None:
    for name, value in vars(roles).items():
        if value is not None and name != "task":
            raise InputError(f"{name} is for tables, and {reason}")
