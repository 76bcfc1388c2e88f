"""The options that choose the hardware."""

from dataclasses import dataclass

from gpu_gp.options import Options, choice, option, whole


@dataclass(frozen=True)
class Hardware(Options):
    """Only the backend can change a result, and only on numbers, through rounding."""

    backend: str = option(
        "auto", choice("auto", "cuda", "cpu", "numpy"), "auto takes a GPU where it would pay."
    )
    threads: int | None = option(
        None, whole(1), "In all; by default the usable cores. On a cluster, for each run."
    )
    device: int | None = option(None, whole(0), "Which GPU, from 0.")
