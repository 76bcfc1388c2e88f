"""Settings as dataclass fields that carry their own help text and check.

Keywords, TOML files and the command line all read these fields, so an option is declared once.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

from gpu_gp.errors import InputError, brief, unknown

LARGEST_WHOLE = 2**63 - 1  # TOML's and NumPy's


class Kind(NamedTuple):
    """A kind of value. `convert(name, value)` takes it typed or as text, and checks it."""

    metavar: str
    convert: Callable[[str, Any], Any]
    repeats: bool = False  # on the command line


def option(default: Any, kind: Kind, help: str) -> Any:
    """Declare a field of an `Options` class, with its kind of value and its help."""
    return field(default=default, metadata={"kind": kind, "help": help})


@dataclass(frozen=True)
class Options:
    """Checks every field on construction. None stands for a setting that is off or unset."""

    def __post_init__(self) -> None:
        for each in fields(self):
            if (value := getattr(self, each.name)) is not None:
                object.__setattr__(self, each.name, each.metadata["kind"].convert(each.name, value))

    @classmethod
    def names(cls) -> list[str]:
        return [each.name for each in fields(cls)]

    @classmethod
    def checked(cls, given: Mapping[str, Any]) -> Self:
        """Make the settings of a user's keywords, of which None means the default."""
        refuse_strays(given, cls.names())
        return cls(**{name: value for name, value in given.items() if value is not None})

    @classmethod
    def among(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the entries of `given` that belong to this class."""
        return {name: given[name] for name in cls.names() if name in given}

    @classmethod
    def picked(cls, given: Mapping[str, Any]) -> Self:
        """Make the settings of those entries of `given` that belong to this class."""
        return cls(**cls.among(given))

    def needs(self) -> dict[str, tuple[bool, str]]:
        """Say, for each setting that depends on others, if it has an effect and what it needs."""
        return {}

    def unused(self) -> dict[str, str]:
        """Return the settings that the others leave without effect, each with what it needs."""
        return {name: needed for name, (is_met, needed) in self.needs().items() if not is_met}


def refuse_strays(given: Iterable[str], known: list[str]) -> None:
    """Raise an error for the first given option that is not among the known ones."""
    for name in given:
        if name not in known:
            raise unknown("option", name, known)


def refusal(name: str, expected: str, value: object) -> InputError:
    """Return the error for an option whose value is not what was expected."""
    return InputError(f"{name} must be {expected}, not {brief(value)}")


def whole(least: int, most: int = LARGEST_WHOLE) -> Kind:
    """Return the kind of a whole number within these bounds."""

    def convert(name: str, value: Any) -> int:
        with suppress(ValueError):
            is_whole = isinstance(value, Integral | str) and not isinstance(value, bool)
            if is_whole and least <= int(value) <= most:
                return int(value)
        highest = "2^63 - 1" if most == LARGEST_WHOLE else f"{most:,}"
        raise refusal(name, f"a whole number from {least} to {highest}", value)

    return Kind("N", convert)


def number(least: float, most: float = math.inf) -> Kind:
    """Return the kind of a finite number within these bounds."""

    def convert(name: str, value: Any) -> float:
        with suppress(ValueError, OverflowError):
            is_number = isinstance(value, Real | str) and not isinstance(value, bool)
            if is_number and least <= float(value) <= most and math.isfinite(float(value)):
                return float(value)
        bounds = f"from {least:g} to {most:g}" if most < math.inf else f"of at least {least:g}"
        raise refusal(name, f"a number {bounds}", value)

    return Kind("X", convert)


def choice(*known: str) -> Kind:
    """Return the kind of a name that is one of these."""

    def convert(name: str, value: Any) -> str:
        if not isinstance(value, str) or value not in known:
            raise unknown(name, value, known)
        return value

    return Kind("|".join(known), convert)


def weights(*known: str) -> Kind:
    """Return the kind of shares of these alternatives: a mapping, or text such as `a=3,b=1`."""

    def convert(name: str, value: Any) -> dict[str, float]:
        if not isinstance(value, Mapping):
            value = [x if "=" in x else f"{x}=1" for x in NAMES.convert(name, value)]
        shares: dict[str, float] = WEIGHTS.convert(name, value)
        for key in shares:
            choice(*known).convert(name, key)
        if not any(shares.values()):
            raise refusal(name, "given at least one weight above 0", value)
        return shares

    return WEIGHTS._replace(convert=convert)


def by_name(metavar: str, kind: Kind) -> Kind:
    """Return the kind of a value for each of some names: a mapping, or text such as `a=3,b=1`."""

    def convert(name: str, value: Any) -> dict[str, Any]:
        if not hasattr(value, "items"):
            parts = [part.rpartition("=") for part in NAMES.convert(name, value)]
            if not all(key.strip() for key, _, _ in parts):
                raise refusal(name, f"like {metavar}", value)
            value = {key.strip(): each.strip() for key, _, each in parts}
            if len(value) < len(parts):
                raise InputError(f"{name} gives one name two values")
        return {str(key): kind.convert(f"{name} of {key}", each) for key, each in value.items()}

    return Kind(metavar, convert)


def instance(metavar: str, expected: str, *kinds: type) -> Kind:
    """Return the kind of a value of one of these types, other than empty text."""

    def convert(name: str, value: Any) -> Any:
        if not isinstance(value, kinds) or (isinstance(value, str) and not value):
            raise refusal(name, expected, value)
        return value

    return Kind(metavar, convert)


def or_function(kind: Kind) -> Kind:
    """Extend a kind to take the user's own Python function too."""
    return kind._replace(convert=lambda name, x: x if callable(x) else kind.convert(name, x))


def _names(name: str, value: Any) -> tuple[str, ...]:
    parts = [part.strip() for part in value.split(",")] if isinstance(value, str) else value
    if isinstance(parts, Iterable):
        parts = list(parts)
        if parts and all(isinstance(part, str) and part for part in parts):
            return tuple(dict.fromkeys(parts))
    raise refusal(name, "one or more names, separated by commas", value)


def _columns(name: str, value: Any) -> tuple[str, ...]:
    """Read column names. They are not split at commas, which a name may hold."""
    return _names(name, [value] if isinstance(value, str) else value)


NAMES = Kind("A,B,...", _names)
COLUMNS = Kind("COLUMN", _columns, repeats=True)
SWITCH = instance("", "true or false", bool)
FRACTION = number(0, 1)
WEIGHT = number(0, 1e100)
WEIGHTS = by_name("NAME=WEIGHT,...", WEIGHT)
