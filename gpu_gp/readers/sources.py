"""Make a problem of a name, a file or arrays, choosing the inputs and the targets of a table."""

import os
import re
from collections.abc import Container
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np

from gpu_gp.errors import InputError, brief, unknown, warn
from gpu_gp.names import repeated
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.builtin import BUILT_IN
from gpu_gp.problems.features import Cells
from gpu_gp.problems.fitness import FitnessProblem
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import BaseProblem, check_input_count
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.readers.files import FileName, circuit_format
from gpu_gp.readers.netlists import read_circuit
from gpu_gp.readers.numeric_table import (
    FEW_CLASSES,
    Weights,
    numeric_problem,
    target_of,
    weights_in,
    weights_of,
    with_classes,
)
from gpu_gp.readers.settings import Roles
from gpu_gp.readers.table import MOST_CATEGORIES, Table, labels_in, table_of
from gpu_gp.readers.table_file import read_table
from gpu_gp.readers.truth_table import check_input_bits, is_boolean, truth_table, with_buses
from gpu_gp.readers.values import categories_of, empty_category_marks, holds_numbers, numbers_of

NO_ROLES = Roles()
COUNTER = "it counts the rows"
_VARIABLE = re.compile(
    r"([^\W\d_]\d*|(time|year|month|week|day|hour|minute|second|age|step|cycle|generation)s?)"
    r"([ _]*[(\[].*|_[a-z]{1,3})?",
    re.IGNORECASE,
)


def as_problem(
    problem: FileName | BaseProblem,
    roles: Roles = NO_ROLES,
    needed: Container[str] = (),
    prefers_classes: bool = False,
) -> AnyProblem:
    """Return the problem that the user named. A built-in name wins over a file, unless `./` leads.

    Columns that are `needed` are never left out. With `prefers_classes`, a target of a few
    numbers is a classification, unless the user says otherwise.
    """
    if isinstance(problem, FitnessProblem):
        return _as_it_is(cast(Any, problem), roles, "this problem has a fitness")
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
    """Read a table or a circuit as a problem. The arguments are those of `as_problem`."""
    if name := circuit_format(path):
        kind = "a PLA file" if name == "pla" else "a circuit"
        return _as_it_is(read_circuit(path), roles, f"{path} is {kind}")
    table = read_table(path, roles)
    needed = table.names if roles.inputs else needed
    if roles.task in (None, "boolean") and not roles.weighing:
        bits = with_buses(table)
        if bits.buses or bits.first_output:  # these mean something only in a truth table
            inputs, targets = assign_roles(bits, may_be_several=True)
            # The first input may be an index.
            if roles.task or is_boolean(bits, inputs[1:], bits, targets):
                return _problem(str(path), bits, inputs, bits, targets, None, needed)
    inputs, targets = assign_roles(table)
    weights = weights_in(table)
    most_classes = FEW_CLASSES if prefers_classes else 2
    return _problem(str(path), table, inputs, table, targets, weights, needed, most_classes)


def from_arrays(inputs: Any, targets: Any, weights: Any, sigma: Any, roles: Roles) -> AnyProblem:
    """Make a problem of arrays or DataFrames."""
    x = table_of(inputs, "X", roles)
    y = table_of(targets, "y", replace(roles, categorical=None))
    if weights is not None and sigma is not None:
        raise InputError("give weights or sigma, not both")
    given = {"weights": weights, "sigma": sigma}
    weighing = next((table_of(x, name) for name, x in given.items() if x is not None), None)
    for other in y, weighing:
        if other is not None and len(other) != len(x):
            raise InputError(f"X has {len(x):,} rows, but {other.source} has {len(other):,}")
    if not y.is_named:
        names = ["y"] if len(y.names) == 1 else [f"y{i}" for i in range(len(y.names))]
        y = replace(y, names=tuple(names))
    if weighing is not None and len(weighing.names) > 1:
        raise InputError(f"{weighing.source} must have one number for each row")
    numbers = None if weighing is None else weights_of(weighing, 0, sigma is not None)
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
    weights: Weights | None,
    needed: Container[str],
    most_classes: int = 2,
) -> AnyProblem:
    """Make a Boolean or a numeric problem of these columns, without those that tell nothing."""
    check_input_count(len(inputs))
    if (task := x.options.task) == "boolean" and weights is not None:
        raise InputError(
            "weights are for regression and classification, and sigma is for regression"
        )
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
    target, *further = (target_of(y, at, task, weights, most_classes) for at in targets)
    if further and any(each.classes for each in (target, *further)):
        check_input_bits(x, inputs, reason := "several targets must all be bits, or all be numbers")
        raise InputError(f"{y.source}: {reason}; give one, or --task regression")
    by_name = {x.names[at]: cells[at] for at in inputs}
    return numeric_problem(name, by_name, target, weights, left_out, further)


def _as_it_is(problem: AnyProblem, roles: Roles, reason: str) -> AnyProblem:
    """Return a problem that is no table, after refusing any table option."""
    for name, value in vars(roles).items():
        if value is not None and (name, value) != ("task", problem.task):
            raise InputError(f"{name} is for tables, and {reason}")
    return problem


def reason_to_leave_out(name: str, cells: Cells) -> str | None:
    """Say why a column cannot serve as an input, if it cannot."""
    values, start = cells.values, cells.values[:100]
    if cells.categories is None and (np.diff(start) < 0).any():
        return None  # neither constant nor counting, as most columns show at once
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if np.isnan(low):
        return "empty"
    if low == high and not np.isnan(values).any():
        return "the same in every row"
    if cells.categories is None:
        counts_rows = low in (0, 1) and high == low + len(values) - 1 and len(values) > 3
        counts_rows = counts_rows and np.array_equal(values, low + np.arange(len(values)))
        is_variable = bool(_VARIABLE.fullmatch(name)) and not name.lower().endswith("_id")
        is_variable = is_variable or bool(cells.notation.time)
        return COUNTER if counts_rows and not is_variable else None
    uses, texts = np.bincount(values[~np.isnan(values)].astype(np.intp)), cells.categories
    is_rare = np.median(uses) <= 2 or uses.sum() < len(values) / 2
    words = np.mean([len(text.split()) for text in texts[:: len(texts) // 100 + 1]])
    if is_rare and len(texts) > 2 and words >= 4:
        return "free text"
    if len(texts) >= max(5, 0.9 * uses.sum()):
        return "different in every row"
    return f"over {MOST_CATEGORIES:,} categories" if len(texts) > MOST_CATEGORIES else None


def assign_roles(table: Table, may_be_several: bool = False) -> tuple[list[int], list[int]]:
    """Return the input columns and the target columns.

    The target is the last by default. If there `may_be_several`, they follow the table's divider.
    """
    roles = table.options
    targets, inputs, ignored = map(table.named, (roles.target, roles.inputs, roles.ignore))
    given = targets + inputs + ignored + table.columns(roles.weighing)
    if (twice := repeated(table.names[at] for at in given)) is not None:
        raise InputError(
            f"column {brief(twice)} is in two of target, inputs, ignore and weights or sigma"
        )
    free = sorted(set(range(len(table.names))).difference(given))
    if not targets:
        if not free:
            raise InputError(f"{table.source}: no column is left to be the target")
        last_bus = next((x for x in table.buses.values() if table.names[free[-1]] in x), [])
        first = (table.first_output if may_be_several else None) or free[-1] - len(last_bus[1:])
        targets = [at for at in free if at >= first] or free[-1:]
        free = free[: -len(targets)]
        last = table.cells[targets[0]]
        marks = empty_category_marks(last, table.options)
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
