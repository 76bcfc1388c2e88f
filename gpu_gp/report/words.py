"""The text of a page, from the keys of `--json`. Templates escape all of it."""

import math
from functools import cache
from pathlib import PurePath
from typing import Any

import jinja2

from gpu_gp.engine.stop import ENDINGS
from gpu_gp.names import printable
from gpu_gp.records import Record
from gpu_gp.wording import duration, figure, percent

MOST_CHARACTERS = 100_000


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("gpu_gp.report"), autoescape=True, trim_blocks=True
    )
    templates.filters |= {"figure": _figure, "duration": duration, "percent": percent}
    templates.filters |= {
        "printable": lambda value: printable(str(value)),
        "cut": cut,
        "title": title,
    }
    templates.globals |= {"ending": ending, "facts": facts, "summary_facts": summary_facts}
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates


def title(problem: str) -> str:
    """Without its folder, as a page is passed around."""
    return printable(PurePath(problem).name)


def cut(text: str, most: int = MOST_CHARACTERS) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _figure(value: float | None) -> str:
    return figure(math.inf if value is None else value)


def ending(run: Record) -> str:
    if run["solved"]:
        return "Solved and proved" if run.get("proved") else "Solved"
    return ENDINGS.get(run["stop_reason"], "Not finished")


def facts(run: Record) -> dict[str, str]:
    found = _scores(run, "", name := run.get("loss_name", "loss"))
    found |= _scores(run.get("test") or {}, "test ", name)
    found |= {key: _figure(run[key]) for key in ("fitness", "rules") if key in run}
    found["size"] = _figure(run["size"])
    if run.get("simplified_size", run["size"]) != run["size"]:
        found["simplified"] = _figure(run["simplified_size"])
    found |= {key: _figure(run[key]) for key in ("generations", "evaluations")}
    return found | {"time": duration(run["seconds"])}


def _scores(scores: Record, lead: str, loss_name: str) -> dict[str, str]:
    if "errors" in scores:
        right = scores["cases"] - scores["errors"]
        return {f"{lead}cases right": f"{right:,} of {scores['cases']:,}"}
    found = {f"{lead}R-square": _figure(scores["r2"])} if "r2" in scores else {}
    found |= {f"{lead}accuracy": percent(scores["accuracy"])} if "accuracy" in scores else {}
    if "loss" in scores:
        found[lead + loss_name] = _figure(scores["loss"])
    return found


def summary_facts(summary: Record) -> dict[str, str]:
    found = {"solved": f"{summary['solved']:,} of {summary['runs']:,}"}
    for key, value in summary.items():
        if key.startswith(("median_", "mean_")) and value is not None:
            name = key.replace("_", " ").replace("r2", "R-square").replace("seconds", "time")
            name += " when solved" * (key.startswith("median_") and key != "median_loss")
            text = _figure(round(value) if key == "median_evaluations" else value)
            found[name] = duration(value) if key == "median_seconds" else text
    return found
