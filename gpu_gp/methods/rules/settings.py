"""The settings of rule learning."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from gpu_gp.options import FRACTION, WEIGHT, WEIGHTS, Options, number, option, refusal, whole

MOST_CONDITIONS = 64


def _attribute_weights(name: str, value: Any) -> dict[str, float] | tuple[float, ...]:
    """By name, as a mapping or as text such as `a=3,b=0`; or one number for each input."""
    if isinstance(value, str) or hasattr(value, "items"):
        return dict(WEIGHTS.convert(name, value))
    if not isinstance(value, Iterable):
        raise refusal(name, "weights by name, or one for each input", value)
    return tuple(WEIGHT.convert(name, each) for each in value)


def default_stops(bits: int) -> dict[str, Any]:
    """The more inputs a Boolean problem has, the longer its first rule can take to show."""
    return {"stagnation": 15 + bits // 16, "time_limit": 180}


@dataclass(frozen=True)
class RuleSettings(Options):
    population: int | None = option(
        None, whole(2, 10**7), "Rules bred in each generation. Default: by the number of inputs."
    )
    max_conditions: int | None = option(
        None, whole(1, MOST_CONDITIONS), "The most in a rule. Default: log2 of the rows."
    )
    attribute_weights: dict[str, float] | tuple[float, ...] | None = option(
        None,
        WEIGHTS._replace(convert=_attribute_weights),
        "How likely each input is to matter; 1 unless given, and 0 leaves it out.",
    )
    covering_rate: float = option(0.1, FRACTION, "The share of rules made afresh from a row.")
    crossover_rate: float = option(0.1, FRACTION, "The share of the others that have two parents.")
    pruning: float = option(
        1.0, number(0, 100), "Scales what a rule must explain to be kept; more gives fewer rules."
    )
