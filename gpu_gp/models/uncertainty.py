"""The standard errors of a formula's parameters, and the bands around its predictions."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpu_gp.errors import InputError
from gpu_gp.problems.features import ROWS_AT_A_TIME, Features, Numbers
from gpu_gp.programs.forms import FIXED, Form
from gpu_gp.programs.tokens import FIRST_NUMBER
from gpu_gp.programs.tree import Tree
from gpu_gp.records import Record, field_of, list_of, number_of

LEVEL = 0.95


@dataclass(frozen=True)
class Uncertainty:
    """What least squares tells of the parameters, if the formula is nearly linear in them."""

    form: Form
    factors: tuple[tuple[float, ...], ...]  # times its own transpose, it is the covariance
    undetermined: tuple[str, ...]  # the parameters that the data cannot tell apart
    freedom: float | None  # the degrees of freedom of the noise's size; None if that was given
    variance: float  # of a new measurement, where the output is 1
    variance_power: int  # of the output, by which that grows

    def parameters(self) -> dict[str, dict[str, Any]]:
        """Return each parameter's `value`, standard `error` and 95% `interval`."""
        found, times = {}, self._quantile(LEVEL)
        each = zip(self.form.names, self.form.values.tolist(), self.factors, strict=True)
        for name, value, factors in each:
            error = math.inf if name in self.undetermined else math.hypot(*factors)
            interval = [value - times * error, value + times * error]
            found[name] = {"value": value, "error": error, "interval": interval}
        return found

    @np.errstate(all="ignore")
    def rounded(self) -> Tree:
        """Return the formula with as few digits as leave its fit the same."""
        factors = np.array(self.factors, ndmin=2)
        scales = np.linalg.norm(factors, axis=1, keepdims=True)
        if self.undetermined or not (scales.size and scales.all()):
            return self.form.tree
        # Each error as it would be if the other parameters were known.
        errors = scales[:, 0] / np.linalg.norm(np.linalg.pinv(factors / scales), axis=0)
        return self.form.shortened(errors).tree

    @np.errstate(all="ignore")
    def half_widths(self, features: Features, outputs: Numbers, level: float) -> list[Numbers]:
        """Return how far a new measurement, and the true curve, may lie from each output."""
        factors, variances = np.array(self.factors, ndmin=2).T, np.zeros(len(outputs))
        for first in range(0, len(outputs) if factors.size else 0, ROWS_AT_A_TIME):
            rows = slice(first, first + ROWS_AT_A_TIME)
            slopes = self.form.slopes(features.take(rows), len(outputs[rows]))
            variances[rows] = np.square(factors @ slopes).sum(axis=0)
        noise = self.variance * np.abs(outputs) ** self.variance_power
        return [self._quantile(level) * np.sqrt(each) for each in (variances + noise, variances)]

    def _quantile(self, level: float) -> float:
        from scipy.special import stdtrit

        return float(stdtrit(self.freedom or math.inf, (1 + level) / 2))

    def record(self) -> Record:
        others = {key: value for key, value in vars(self).items() if key != "form"}
        return {"names": self.form.names, "places": self.form.places} | others

    @classmethod
    def read(cls, record: Record, tree: Tree) -> "Uncertainty":
        names, places = list_of(record, "names", str, 0), list_of(record, "places", int, 0)
        factors = np.array(list_of(record, "factors", list, 0), np.float64)
        is_whole = len(places) == sum(token >= FIRST_NUMBER for token in tree.tokens)
        is_whole &= set(places) - {FIXED} == set(range(len(names))) and len(factors) == len(names)
        if not (is_whole and np.isfinite(factors).all()):
            raise InputError("its uncertainty does not suit its formula")
        return cls(
            Form(tree, tuple(places), tuple(names)),
            tuple(map(tuple, factors.tolist())),
            tuple(list_of(record, "undetermined", str, 0)),
            field_of(record, "freedom", int | float | None),
            number_of(record, "variance"),
            field_of(record, "variance_power", int),
        )
