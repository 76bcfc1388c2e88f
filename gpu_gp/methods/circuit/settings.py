"""The settings of the circuit search."""

from dataclasses import dataclass

from gpu_gp.errors import InputError
from gpu_gp.operators.options import FUNCTION_LIST, check_functions, refuse_on_bits
from gpu_gp.options import Options, by_name, choice, number, option, whole

DEFAULT_STOPS = {"stagnation": 200, "time_limit": 180}


@dataclass(frozen=True)
class CircuitSettings(Options):
    population: int | None = option(None, whole(1, 1024), "Circuits. Default: one for each core.")
    functions: tuple[str, ...] | None = option(None, FUNCTION_LIST, "The gates that it may use.")
    max_depth: int | None = option(None, whole(0, 10**6), "The most gates on any path.")
    gates: str | None = option(
        None,
        choice("aig", "xaig"),
        "Count ANDs, or ANDs and XORs, with inversions free. Default: xaig, or --functions.",
    )
    areas: dict[str, float] | None = option(
        None,
        by_name("GATE=AREA,...", number(1e-3, 1e6)),
        "What each gate of --functions costs. Default: 1.",
    )
    max_error: int | None = option(
        None, whole(0), "The outputs are a binary number, which may be off by this much."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.functions and self.gates:
            raise InputError("give gates or functions, not both")
        if self.functions:
            check_functions(self.functions)
            refuse_on_bits(self.functions, [])
        for name in self.areas or ():
            if name not in (self.functions or ()):
                raise InputError(f"areas has {name!r}; add it to functions")
        areas = [(self.areas or {}).get(name, 1) for name in self.functions or ["and"]]
        if max(areas) > 1000 * min(areas):
            raise InputError("no gate's area can be over 1,000 times another's")
