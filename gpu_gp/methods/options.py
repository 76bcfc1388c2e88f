"""The options that name functions and losses, which several methods share."""

import re
from collections.abc import Iterable
from typing import Any

from gpu_gp.errors import InputError, unknown
from gpu_gp.losses import LOSSES
from gpu_gp.options import NAMES, Kind, choice, or_function
from gpu_gp.primitives import CONSTANTS, FUNCTIONS, GATES


def _function_list(name: str, value: Any) -> tuple[str, ...]:
    """Names, and users' own primitives as `name=formula`, whose commas lie within brackets."""
    if isinstance(value, str):
        parts = [""]
        for piece in re.split("(,)", value):
            is_between = piece == "," and parts[-1].count("(") == parts[-1].count(")")
            parts[-1:] = [parts[-1], ""] if is_between else [parts[-1] + piece]
        value = [part.strip() for part in parts]
    elif isinstance(value, Iterable):
        value = [str(each) if hasattr(each, "formula") else each for each in value]
    return tuple(NAMES.convert(name, value))


FUNCTION_LIST = Kind("A,B,...", _function_list)
LOSS = or_function(choice(*LOSSES))


def check_functions(functions: tuple[str, ...]) -> None:
    for name in functions:
        if name not in FUNCTIONS and name not in CONSTANTS and "=" not in name:
            raise unknown("function", name, [*FUNCTIONS, *CONSTANTS])
    if set(functions) <= set(CONSTANTS):
        raise InputError("functions needs at least one of those that take arguments")


def names_of(functions: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.partition("=")[0].strip() for each in functions))


def refuse_on_bits(functions: tuple[str, ...], others: list[str]) -> None:
    """`others` are the settings in use that need numbers."""
    strays = [f"function {x!r}" for x in names_of(functions) if x not in (*GATES, *CONSTANTS)]
    for name in strays + others:
        raise InputError(f"{name} is for numbers, and this problem is Boolean; see task")
