"""Every option of a run, in the groups that `--help` shows, and quick to import."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

from gpu_gp.backends.options import Hardware
from gpu_gp.engine.stop import StopRules
from gpu_gp.methods.registry import METHODS, PRESET_METHODS
from gpu_gp.options import FRACTION, Options, choice, instance, option, whole
from gpu_gp.readers.settings import Roles

SCHEDULER_HELP = "Spread the runs over this Dask cluster."


@dataclass(frozen=True)
class RunOptions(Options):
    """The options that choose the search and where it is kept."""

    method: str | None = option(
        None, choice(*METHODS), "How to search. Default: the preset's, or the problem's."
    )
    preset: str | None = option(
        None,
        choice(*PRESET_METHODS, "auto"),
        "A published setting, or auto, our best. Default: the problem's.",
    )
    seed: int | None = option(None, whole(0), "With none, one is drawn and shown.")
    start_from: Any = option(
        None,
        instance("PROGRAM", "a program", object),
        "Put a program or a model in the first generation.",
    )
    out: Any = option(
        None,
        instance("DIR", "a folder", str, PathLike),
        "Keep the model, settings, history and a checkpoint here.",
    )
    scheduler: Any = option(None, instance("ADDRESS", "an address", object), SCHEDULER_HELP)


@dataclass(frozen=True)
class Split(Options):
    """The options that choose the training rows and the test rows."""

    rows: int | None = option(None, whole(1), "Learn from this many random cases and nothing else.")
    holdout: float | None = option(
        None, FRACTION._replace(metavar="FRACTION"), "Keep this share of the rows to test on."
    )
    test: Any = option(
        None, instance("FILE", "a file", object), "Score the result on these rows too."
    )


GROUPS: dict[str, type[Options]] = {
    "Search": RunOptions,
    "Tables": Roles,
    "Training and test rows": Split,
    "Stop rules": StopRules,
    "Hardware": Hardware,
    **{each.heading: each.settings for each in METHODS.values()},
}
