"""Results as small cards with no script, which any notebook shows and keeps."""

import numpy as np

from gpu_gp.engine.history import History
from gpu_gp.records import Record
from gpu_gp.report.charts import scale_for
from gpu_gp.report.curves import columns_of
from gpu_gp.report.words import render

SPARK_POINTS = 120


def run_card(run: Record, history: History) -> str:
    return render("card.html", run=run, spark=_spark(history))


def runs_card(summary: Record, runs: list[Record]) -> str:
    return render("card.html", summary=summary, runs=runs)


def _spark(history: History) -> str:
    """The loss by generation, as SVG points in a box of 100 by 100."""
    columns = columns_of(history, SPARK_POINTS)
    is_finite = np.isfinite(columns["loss"])
    x, y = columns["generation"][is_finite], columns["loss"][is_finite]
    if len(x) < 2:
        return ""
    y = np.log(y) if scale_for(y).get("type") == "log" else y
    pairs = zip(100 * x / x[-1], 100 * (y.max() - y) / (np.ptp(y) or 1), strict=True)
    return " ".join(f"{across:.1f},{down:.1f}" for across, down in pairs)
