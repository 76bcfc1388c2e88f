"""Each loss on numbers, defined once, with all that the searches and the backends need of it."""

import math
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
        return self.weight == "1"

    def of(self, library: Mapping[str, Any], outputs: Any, targets: Any) -> Any:
        """Return the loss of each output, computed with the functions in `library`."""
        return evaluate(self.value, library, f=outputs, y=targets, parameter=self.parameter)

    def of_error(self, error: float) -> float:
        """Return the loss of missing a target by this much. A classification has no such loss."""
        return float(self.of(_SCALARS, error, 0.0)) if self.task == "regression" else 0.0


_SCALARS = vars(math) | {"fmin": min, "fmax": max}
_PROBABILITY = "(1 / (1 + exp(-f)))"
_VARIANCE = f"({_PROBABILITY} * (1 - {_PROBABILITY}) + 1e-4)"
_CLIPPED = "fmin(fabs(f - y), parameter)"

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
