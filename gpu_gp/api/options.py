"""Every option of a run, in the groups that `--help` shows. Importing this is quick."""

from dataclasses import dataclass

from gpu_gp.engine.stop import StopRules
from gpu_gp.methods.tree.settings import TreeSettings
from gpu_gp.options import Options, choice, option, whole


@dataclass(frozen=True)
class Recipe(Options):
    method: str = option("tree", choice("tree"), "How to search.")
    preset: str = option("koza", choice("koza"), "A published setting; other options override it.")
    seed: int | None = option(None, whole(0), "With none, one is drawn and shown.")


@dataclass(frozen=True)
class Hardware(Options):
    """None of these changes a result."""

    backend: str = option(
        "auto", choice("auto", "cuda", "cpu", "numpy"), "auto takes a usable GPU, else the CPU."
    )
    threads: int | None = option(None, whole(1), "In all. Default and most: the usable cores.")
    device: int | None = option(None, whole(0), "Which GPU, from 0.")


GROUPS: dict[str, type[Options]] = {
    "Search": Recipe,
    "Stop rules": StopRules,
    "Hardware": Hardware,
    "Tree GP": TreeSettings,
}
