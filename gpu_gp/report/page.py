"""`report.html`."""

from plotly.offline import get_plotlyjs

from gpu_gp.records import Record
from gpu_gp.report import curves, findings
from gpu_gp.report.charts import ReportedRun
from gpu_gp.report.curves import RunCurve
from gpu_gp.report.playback import playback
from gpu_gp.report.words import render


def page(story: ReportedRun, courses: list[RunCurve], summary: Record | None) -> str:
    """With a `summary`, of many runs, of which `story` is the best."""
    figures = curves.of_run(story) | findings.of_result(story)
    figures |= curves.of_runs(courses) if summary else {}
    return render(
        "page.html",
        run=story.outline(),
        runs=[each.outline for each in courses],
        summary=summary,
        figures=figures,
        playback=playback(story),
        plotly=get_plotlyjs(),
    )
