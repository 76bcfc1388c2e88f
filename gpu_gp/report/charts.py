"""What Plotly's figures share. A figure is its JSON: `data` and `layout`.

What a report is made from.
"""

import html
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gpu_gp.engine.history import History
from gpu_gp.models.model import Model
from gpu_gp.names import printable
from gpu_gp.records import Record
from gpu_gp.report.words import cut


class ReportedRun(NamedTuple):
    """Of one seed. A run that has not ended has nothing past its history."""

    problem: str
    seed: int
    settings: Record
    history: History
    result: Record | None = None
    model: Model | None = None
    sample: Record | None = None

    def outline(self) -> Record:
        """Its result, or as many of the same keys as are known."""
        last = self.history[-1]
        return self.result or (
            {"problem": self.problem, "seed": self.seed, "settings": self.settings}
            | {"stop_reason": "unfinished", "solved": False, "generations": last.generation}
            | {key: getattr(last, key) for key in ("evaluations", "seconds", "loss", "size")}
        )


BLUE, ORANGE, GREY, PALE, RED = "#2563eb", "#d97706", "#94a3b8", "#e8eef7", "#dc2626"
LONGEST_LABEL = 28


def chart(
    traces: list[Record], x: Record | None = None, y: Record | None = None, **layout: Any
) -> Record:
    axis = {"automargin": True, "zeroline": False, "gridcolor": "#edf0f4"}
    return {
        "data": traces,
        "layout": {
            "xaxis": axis | (x or {}),
            "yaxis": axis | (y or {}),
            "height": 300,
            "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#334155"},
            "showlegend": sum("name" in each for each in traces) > 1,
            "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        }
        | layout,
    }


def titled(text: str, **axis: Any) -> Record:
    return {"title": {"text": label(text), "standoff": 8}} | axis


def ticked(names: list[Any], most: int = LONGEST_LABEL, **axis: Any) -> Record:
    """An axis of names, at 0, 1, ... Plotly would take some names for numbers or dates."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [label(x, most) for x in names]}
    return ticks | {"showgrid": False} | axis


def label(text: object, most: int = LONGEST_LABEL) -> str:
    """Plotly reads some HTML in its text."""
    return html.escape(cut(printable(str(text)), most), quote=False)


def line(x: ArrayLike, y: ArrayLike, colour: str, width: float = 2, **trace: Any) -> Record:
    style = {"color": colour, "width": width, "shape": "hv"}
    mode = "lines" if np.size(x) > 1 else "markers"
    return {"x": np.asarray(x).tolist(), "y": numbers(y), "mode": mode, "line": style} | trace


def numbers(values: ArrayLike, digits: int = 6) -> list[float | None]:
    """Short in JSON, and with a gap for one that is not finite."""
    listed = np.asarray(values, np.float64).tolist()
    return [float(f"{each:.{digits}g}") if abs(each) < 1e300 else None for each in listed]


def scale_for(values: ArrayLike) -> Record:
    """Logarithmic, for positive values far apart."""
    finite = np.asarray(values, np.float64)[np.isfinite(np.asarray(values, np.float64))]
    is_wide = len(finite) and 0 < 30 * finite.min() < finite.max()
    return {"type": "log", "exponentformat": "power"} if is_wide else {"rangemode": "tozero"}
