"""The settings and presets of linear GP, whose defaults are `parrot`'s."""

from dataclasses import dataclass
from typing import Any

from gpu_gp.errors import InputError, unknown
from gpu_gp.options import NAMES, SWITCH, Options, choice, option, whole

INSTRUCTIONS = (
    *("inc", "dec", "null", "abs", "add", "sub", "mul", "div"),
    *("set", "exchange", "noop", "ret"),
)
REGISTERS = choice("integer", "real")
MOST_INSTRUCTIONS_IN_ALL = 2**28

PRESETS: dict[str, dict[str, Any]] = {
    "parrot": {"generations": 50},
    "auto": {
        "population": 4000,
        "fights": 10_000,
        "max_size": 100,
        "max_nodes": 200,
        "spare_registers": 2,
        "instructions": ("inc", "dec", "abs", "add", "sub", "mul", "div", "set", "exchange"),
        "scaling": True,
        "stagnation": 100,
        "time_limit": 60,
    },
}


@dataclass(frozen=True)
class LinearSettings(Options):
    population: int = option(50_000, whole(4, 10**7), "Programs alive at a time.")
    max_nodes: int = option(2**18, whole(1, 2**18), "The most in a program's unfolded formula.")
    fights: int = option(250_000, whole(1, 10**9), "Fights of four programs in each generation.")
    max_size: int = option(
        50,
        whole(1, 10_000),
        "The longest program; an instruction counts 1 and 1 for each register.",
    )
    instructions: tuple[str, ...] = option(INSTRUCTIONS, NAMES, f"From {', '.join(INSTRUCTIONS)}.")
    registers: str | None = option(
        None, REGISTERS, "Default: integer for a regression on whole numbers."
    )
    spare_registers: int = option(0, whole(0, 24), "Besides the inputs and the output.")
    scaling: bool = option(False, SWITCH, "Fit a slope and an intercept to a real output.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in self.instructions:
            if name not in INSTRUCTIONS:
                raise unknown("instruction", name, INSTRUCTIONS)
        if self.population * self.max_size > MOST_INSTRUCTIONS_IN_ALL:
            raise InputError(
                f"population times max_size can be at most {MOST_INSTRUCTIONS_IN_ALL:,}; lower one"
            )
