"""Each loss on numbers, defined once, with all that the searches and the backends need of it."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from gpu_gp.errors import InputError, unknown
from gpu_gp.options import Kind, number, or_function
from gpu_gp.primitives import evaluate


@dataclass(frozen=True)
class Loss:
    """A loss, as formulas over an output f, its target y and the loss's `parameter`.

    The formulas are in the syntax that Python and C share. Near f, a change d in the output costs
    about `weight * (residual - d)^2` plus a constant, which is what the fitting minimises.
    """

    name: str
    value: str
    weight: str  # may use `tiny`, a difference too small to matter
    residual: str
    task: str = "regression"  # in a classification, f is a log-odds
    power: int = 2  # a small error costs in proportion to this power of it
    parameter: float | None = None  # its default, if it has one; always above 0
    variance_power: int = 0  # it expects errors whose variance grows as this power of the target
    is_sum: bool = False  # it adds up the rows, where others average them

    def __str__(self) -> str:
        return self.name if self.parameter is None else f"{self.name}={self.parameter!r}"

    @property
    def formulas(self) -> tuple[str, str, str]:
        return self.value, self.weight, self.residual

    @property
    def code(self) -> int:
        """The number by which compiled code knows it."""
        return [each.value for each in LOSSES.values()].index(self.value)

    @property
    def is_quadratic(self) -> bool:
        """Whether one least-squares step finds the best weights."""
        return not re.search(r"\bf\b", self.weight)

    def of(self, library: Mapping[str, Any], outputs: Any, targets: Any) -> Any:
        """Return the loss of each output, computed with the functions in `library`."""
        return evaluate(self.value, library, f=outputs, y=targets, parameter=self.parameter)

    def of_error(self, error: float, target: float = 1.0) -> float:
        """Return the loss of just missing a target of this size. A classification has none."""
        if self.variance_power:
            return float((error / target) ** 2 * target ** (2 - self.variance_power))
        return float(self.of(_SCALARS, error, 0.0)) if self.task == "regression" else 0.0

    def fault_in(self, targets: Any) -> str | None:
        """Say what it needs of the targets, if they fall short."""
        if self.variance_power == 1 and (targets.min() < 0 or not targets.any()):
            return "counts, none of which is negative"
        return "targets other than 0" if self.variance_power == 2 and not targets.all() else None


_SCALARS = vars(math) | {"fmin": min, "fmax": max}
_PROBABILITY = "(1 / (1 + exp(-f)))"
_VARIANCE = f"({_PROBABILITY} * (1 - {_PROBABILITY}) + 1e-4)"
_CLIPPED = "fmin(fabs(f - y), parameter)"
# A deviance is undefined for outputs of the wrong sign, so it goes on there as a steep line. Very
# near the target it is a square, since the logarithm would lose its digits.
_RATE, _RATIO = "fmax(f, 1e-9 * y + 1e-300)", "fmax(f / y, 1e-9)"
_RELATIVE, _IS_NEAR = "((f - y) / y)", "fabs(f - y) < 1e-5 * fabs(y)"
_POISSON = f"2 * (y * log(fmax(y, 1e-300) / {_RATE}) - y + 2 * {_RATE} - f)"
_GAMMA = f"2 * (1 / {_RATIO} - 1 + log({_RATIO}) + ({_RATIO} - f / y))"

# The first loss for a task is its default.
LOSSES = {
    loss.name: loss
    for loss in (
        Loss("mse", "(f - y) * (f - y)", "1", "y - f"),
        Loss("mae", "fabs(f - y)", "1 / (fabs(f - y) + tiny)", "y - f", power=1),
        Loss(
            "log_loss",
            "(f + fabs(f)) / 2 - y * f + log(1 + exp(-fabs(f)))",
            f"{_VARIANCE} / 2",
            f"(y - {_PROBABILITY}) / {_VARIANCE}",
            task="classification",
        ),
        Loss(
            "huber",
            f"{_CLIPPED} * (fabs(f - y) - {_CLIPPED} / 2)",
            "parameter / (2 * fmax(fabs(f - y), parameter))",
            "y - f",
            parameter=1.0,
        ),
        Loss("relative", f"{_RELATIVE} * {_RELATIVE}", "1 / (y * y)", "y - f", variance_power=2),
        Loss(
            "poisson",
            f"where({_IS_NEAR}, (f - y) * {_RELATIVE}, {_POISSON})",
            "1 / (fabs(f) + tiny)",
            "y - f",
            variance_power=1,
        ),
        Loss(
            "gamma",
            f"where({_IS_NEAR}, {_RELATIVE} * {_RELATIVE}, {_GAMMA})",
            "1 / (f * f + 1e-8 * y * y)",
            "y - f",
            variance_power=2,
        ),
    )
}
MSE, LOG_LOSS = LOSSES["mse"], LOSSES["log_loss"]
SSE = replace(MSE, name="sse", is_sum=True)


def _loss(option: str, value: Any) -> Loss:
    """Read a loss's name, which `=` and its parameter may follow."""
    if isinstance(value, Loss):
        return value
    name, has_parameter, parameter = str(value).partition("=")
    if (loss := LOSSES.get(name.strip())) is None:
        raise unknown(option, value, LOSSES)
    if not has_parameter:
        return loss
    if loss.parameter is None:
        raise InputError(f"the loss {loss.name} has no parameter")
    return replace(loss, parameter=number(1e-100, 1e100).convert(f"{name}'s parameter", parameter))


_SPELLINGS = (name + ("[=X]" if loss.parameter else "") for name, loss in LOSSES.items())
LOSS = or_function(Kind("|".join(_SPELLINGS), _loss))
