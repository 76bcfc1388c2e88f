"""Each loss on numbers, defined once, as formulas over a program's output f and its target y."""

from typing import NamedTuple


class Loss(NamedTuple):
    """Near f, a change d in the output costs about `weight * (residual - d)^2`, plus a constant."""

    value: str
    weight: str  # may use `tiny`, a difference too small to matter
    residual: str


_CHANCE = "(1 / (1 + exp(-f)))"
_SPREAD = f"({_CHANCE} * (1 - {_CHANCE}) + 1e-4)"

# A loss's code is its position.
LOSSES = {
    "mse": Loss("(f - y) * (f - y)", "1", "y - f"),
    "mae": Loss("fabs(f - y)", "1 / (fabs(f - y) + tiny)", "y - f"),
    "log_loss": Loss(  # f is a log-odds
        "(f + fabs(f)) / 2 - y * f + log(1 + exp(-fabs(f)))",
        f"{_SPREAD} / 2",
        f"(y - {_CHANCE}) / {_SPREAD}",
    ),
}
LOSS_CODES = {name: code for code, name in enumerate(LOSSES)}
SUMS = {"sse": "mse"}  # these add up what the others average
