"""Fit the parameters of a user's own formula, as `gpu-gp fit` does."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from gpu_gp.backends.choice import acquire
from gpu_gp.backends.options import Hardware
from gpu_gp.errors import InputError, brief, warn
from gpu_gp.fitting.groups import Groups, grouped_by
from gpu_gp.fitting.parameters import ParameterFit, bounds_for, fitted_by_group
from gpu_gp.losses import MSE
from gpu_gp.methods.formula.settings import ParameterOptions
from gpu_gp.models.formula import FormulaModel
from gpu_gp.models.user_programs import names_in
from gpu_gp.native.streams import generator
from gpu_gp.options import instance, refuse_strays
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import BaseProblem
from gpu_gp.programs.forms import Form
from gpu_gp.programs.tree import with_name
from gpu_gp.readers.files import FileName
from gpu_gp.readers.settings import Roles
from gpu_gp.readers.sources import as_problem
from gpu_gp.scores.evaluation import Evaluation, Solution
from gpu_gp.scores.scoring import on_numbers


def fit(
    problem: FileName | BaseProblem,
    formula: str,
    *,
    bounds: Mapping[str, tuple[float | None, float | None]] | str | None = None,
    group: str | None = None,
    **options: Any,
) -> Evaluation:
    """Fit a formula's parameters by least squares. It needs no starting values.

    Args:
        problem: A table's file name, or a `Problem`.
        formula: Text such as `b1*(1 - exp(-b2*x))`, in which each name that is no column is a
            parameter. A leading `y =` names the target.
        bounds: The least and the greatest value of some parameters, where None is no bound.
        group: A column. Each of its values gets parameters of its own.
        **options: The options for reading a table, such as `target` and `sigma`, and `backend`,
            `threads` and `device`.

    Returns:
        The fit, whose `parameters` give each name's `value`, `error` and `interval`, and whose
            `model` predicts, plots and exports.

    Raises:
        InputError: The formula or the data cannot be used, or no values make it finite on all rows.

    Example:
        >>> gpu_gp.fit("examples/pendulum.csv", "2*pi*sqrt(length/g)").parameters["g"]["value"]
    """
    given = {name: value for name, value in options.items() if value is not None}
    refuse_strays(given, [*Roles.names(), *Hardware.names()])
    settings = ParameterOptions.checked({"bounds": bounds, "group": group})
    hardware = Hardware.picked(given)
    target, text = with_name(instance("", "text", str).convert("formula", formula))
    if isinstance(problem, str | PathLike):
        given = {"task": "regression", "target": target} | given
    needed = names_in(text) | ({group} if group else set())
    table = _rows_to_fit(as_problem(problem, Roles.picked(given), needed), needed)
    table = grouped_by(table, group) if group else table
    form, groups = Form.read(text, table.vocabulary), Groups.of(table, group)
    backend, _ = acquire(hardware, table)
    whole = ParameterFit.of(form, table, bounds_for(form.names, table, settings.bounds), backend)
    fitted = groups.joined(form, fitted_by_group(whole, groups.rows, generator(0)))
    assumptions = {"template": text} | {k: x for k, x in vars(settings).items() if x}
    model = FormulaModel.of(table, [fitted.tree], assumptions=assumptions)
    scored = on_numbers(Solution(model, MSE, form=fitted), table, None, backend.name)
    if scored.parameters is None:
        count = len(fitted.names)
        raise InputError(f"{count} parameters need more than {table.size} rows, or error bars")
    return scored


def _rows_to_fit(problem: BaseProblem, names: set[str]) -> NumericProblem:
    """Keep the columns that a formula names, and the rows in which none of those is empty."""
    if not isinstance(problem, NumericProblem) or problem.classes or len(problem.outputs) > 1:
        raise InputError(f"fit needs one target of numbers, which {problem.name} does not have")
    folded = {name.casefold() for name in names}
    for name in problem.inputs:
        if name not in names and name.casefold() in folded:
            warn(f"the formula does not use the column {brief(name)}, since letter case counts")
    used = [at for at, name in enumerate(problem.inputs) if name in names] or [0]
    inputs, cells = tuple(problem.inputs[x] for x in used), tuple(problem.cells[x] for x in used)
    problem = replace(problem, inputs=inputs, cells=cells, left_out={})
    is_whole = ~np.isnan([each.values for each in cells]).any(axis=0)
    if not is_whole.any():
        raise InputError(f"{problem.name}: no row has all of the formula's inputs")
    if not is_whole.all():
        warn(f"{problem.name}: rows with an empty input are dropped ({(~is_whole).sum():,})")
    return problem.take(np.flatnonzero(is_whole))
