"""A figure of a regression's fit and its residuals. It needs the `plot` extra."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpu_gp.errors import InputError
from gpu_gp.models.uncertainty import LEVEL, Uncertainty
from gpu_gp.native.streams import generator
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.computing import compute
from gpu_gp.programs.tree import Tree

MOST_POINTS, CURVE_POINTS = 5000, 500


def figure(tree: Tree, uncertainty: Uncertainty | None, problem: NumericProblem) -> Any:
    """Draw against the formula's input if it has only one, and else against its output."""
    try:
        from matplotlib.figure import Figure
    except ImportError as failure:
        raise InputError("a plot needs Matplotlib; install gpu-gp's plot extra") from failure

    rows = problem.part(generator(0).permutation(problem.size)[:MOST_POINTS])
    outputs, drawing = compute(tree, rows.features, rows.size), Figure(layout="constrained")
    upper, lower = drawing.subplots(2, sharex=True, height_ratios=(3, 1))
    used = list({each for each in map(tree.vocabulary.feature_of, tree.tokens) if each})
    if len(used) == 1 and not used[0].test:
        at = used[0].input
        x = rows.cells[at].values
        label = rows.inputs[at]
        grid = rows.part(np.zeros(CURVE_POINTS, int))
        line = np.linspace(*rows.cells[at].ends(), CURVE_POINTS)
        grid = replace(
            grid,
            cells=tuple(x._replace(values=line) if x is grid.cells[at] else x for x in grid.cells),
        )
        upper.plot(line, curve := compute(tree, grid.features, CURVE_POINTS), label="formula")
        if uncertainty:
            _, half = uncertainty.half_widths(grid.features, curve, LEVEL)
            upper.fill_between(
                line, curve - half, curve + half, alpha=0.3, label=f"{LEVEL:.0%} band"
            )
    else:
        x, label = outputs, f"{problem.target} by the formula"
        upper.plot(*[[np.nanmin(x), np.nanmax(x)]] * 2, label="formula")
    dots = {"yerr": rows.weights**-0.5 if problem.has_error_bars else None, "fmt": "k.", "lw": 0.8}
    upper.errorbar(x, rows.answers, label="data", **dots)
    lower.errorbar(x, rows.answers - outputs, **dots)
    lower.axhline(0)
    upper.set_ylabel(problem.target, parse_math=False)
    lower.set_xlabel(label, parse_math=False)
    lower.set_ylabel("residual")
    upper.legend()
    return drawing
