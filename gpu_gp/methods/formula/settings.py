"""The options of the search for a formula, and of fitting a given one."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from gpu_gp.operators.options import TreeOptions
from gpu_gp.options import (
    COLUMNS,
    SWITCH,
    Kind,
    Options,
    by_name,
    choice,
    instance,
    number,
    option,
    refusal,
    whole,
)


def _ends(name: str, value: Any) -> list[float]:
    """Read `LOW:HIGH` or a pair, either end of which may be left open."""
    with suppress(ValueError, TypeError):
        ends = value.split(":") if isinstance(value, str) else value
        pairs = zip(ends, (-math.inf, math.inf), strict=True)
        low, high = (end if each in (None, "") else float(each) for each, end in pairs)
        if low <= high and low < math.inf and high > -math.inf:
            return [low, high]
    raise refusal(name, "LOW:HIGH, such as 0:1 or 0:", value)


def _units(name: str, value: Any) -> Any:
    """Read `auto`, or a unit for each column."""
    return value if value == "auto" else _BY_COLUMN.convert(name, value)


_BY_COLUMN = by_name("COLUMN=UNIT,...", Kind("UNIT", lambda _, value: str(value) or "1"))


@dataclass(frozen=True)
class ParameterOptions(Options):
    bounds: dict[str, list[float]] | None = option(
        None,
        by_name("NAME=LOW:HIGH,...", Kind("LOW:HIGH", _ends)),
        "The range of a parameter. Either end may be left out.",
    )
    group: str | None = option(
        None,
        instance("COLUMN", "a column's name", str),
        "Give each value of this column constants of its own.",
    )


@dataclass(frozen=True)
class Knowledge(ParameterOptions):
    """What the user knows of the formula."""

    template: str | None = option(
        None,
        instance("FORMULA", "text", str),
        "A form such as 'm*exp(f(v)) + c'. New functions are searched for, and new names fitted.",
    )
    units: Any = option(
        None,
        Kind(f"auto|{_BY_COLUMN.metavar}", _units),
        "The columns' units, or auto for the table's own. Formulas then keep to them.",
    )
    dimensional_constants: bool | None = option(None, SWITCH, "Let numbers have units too.")
    increasing: tuple[str, ...] | None = option(
        None, COLUMNS, "An input that the formula never falls with; may be repeated."
    )
    decreasing: tuple[str, ...] | None = option(
        None, COLUMNS, "An input that the formula never rises with; may be repeated."
    )
    positive: bool | None = option(None, SWITCH, "The formula is above 0.")
    require: tuple[str, ...] | None = option(
        None, COLUMNS, "An input that the formula must use; may be repeated."
    )
    no_intercept: bool | None = option(None, SWITCH, "The formula has no constant term.")
    max_nesting: int | None = option(
        None, whole(0, 100), "The most functions such as exp and sin within each other."
    )
    costs: dict[str, float] | None = option(
        None,
        by_name("FUNCTION=NATS,...", number(0, 1e6)),
        "What each use of a function costs beyond its usual price, of about 2.5 for sin.",
    )

    @property
    def assumptions(self) -> dict[str, Any]:
        """Those of these options that are set."""
        given = {name: getattr(self, name) for name in Knowledge.names()}
        return {name: x for name, x in given.items() if x is not None and x is not False}


@dataclass(frozen=True)
class FormulaSettings(Knowledge, TreeOptions):
    noise: str | None = option(
        None,
        choice("auto", "constant", "proportional", "counts", "heavy-tailed"),
        "The kind of noise in a regression's target. Default: auto, unless a loss is given.",
    )

    def needs(self) -> dict[str, tuple[bool, str]]:
        is_set = {name: (getattr(self, name) is not None, "set") for name in Knowledge.names()}
        return super().needs() | is_set | {"noise": (bool(self.noise), "it is a regression")}
