"""The formats by name. Importing this is quick."""

from importlib import import_module
from typing import TYPE_CHECKING

from gpu_gp.errors import InputError, unknown

if TYPE_CHECKING:
    from gpu_gp.models.model_file import StoredModel

FORMATS = ("expr", "python", "c", "sympy", "latex", "dot", "csv", "verilog", "blif")
HARDWARE_FORMATS = ("verilog", "blif")


def export(model: "StoredModel", format: str, allow_inexact: bool) -> str:
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)
    if format in HARDWARE_FORMATS and model.task != "boolean":
        raise InputError(f"{format} is for Boolean models, and this is a {model.task}")
    if format in HARDWARE_FORMATS and getattr(model, "known_wrong", False) and not allow_inexact:
        raise InputError(
            "this circuit is known to be wrong on some cases; --allow-inexact exports it anyway"
        )
    if format == "expr":
        return f"{model.program}\n"
    lines: list[str] = import_module(f"gpu_gp.models.export.{format}").render(model)
    return "\n".join(lines) + "\n"
