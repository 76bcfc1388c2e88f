"""Format figures and text as people read them."""

import math


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:,.1f} s"


def figure(value: float) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.6g}" if math.isfinite(value) else "not finite"


def percent(share: float) -> str:
    """Write a share as a percentage, rounded down so that only all is 100%."""
    return f"{min(math.floor(share * 10_000 + 1e-9), 10_000 - (share < 1)) / 100:.2f}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def cut(text: str, most: int = 100_000) -> str:
    """Shorten text to this many characters, the last of which is then an ellipsis."""
    return text if len(text) <= most else text[: most - 1] + "…"
