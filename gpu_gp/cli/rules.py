"""Rule sets as text for people."""

import sys
from typing import Any

from gpu_gp.cli.layout import INDENT, table
from gpu_gp.models.rules import RuleList, RuleModel
from gpu_gp.names import printable
from gpu_gp.programs.vocabulary import spell
from gpu_gp.readers.roles import listed
from gpu_gp.wording import counted, percent

MOST_RULES_ON_PER_TERMINAL, MOST_INPUTS = 40, 12


def result(model: RuleModel) -> list[str]:
    rules, is_list = model.rules, isinstance(model, RuleList)
    how = "the first that matches decides" if is_list else "each that matches adds its weight"
    shown = rules[:MOST_RULES_ON_PER_TERMINAL] if sys.stdout.isatty() else rules
    header = ["then", *["weight"] * (not is_list), "rows", "coverage", "accuracy", "if"]
    rows = [_cells(rule, len(model.outputs) > 1) for rule in shown]
    lines = ["", f"{counted(len(rules), 'rule')}; {how}:"]
    lines.append(table([header, *([row[key] for key in header] for row in rows)]))
    if hidden := len(rules) - len(shown):
        lines.append(f"... and {hidden:,} more; --json, a pipe, or `export --format csv` has all.")
    return lines + _importance(model.importance) + _subgroups(model.subgroups)


def _cells(rule: dict[str, Any], names_target: bool) -> dict[str, str]:
    label = printable(str(rule["class"]))
    return {
        "then": f"{spell(rule['target'])} = {label}" if names_target else label,
        "weight": f"{rule['weight']:+.2f}",
        "rows": f"{rule['rows']:,}",
        "coverage": f"{rule['coverage']:.2%}",
        "accuracy": "" if rule["accuracy"] is None else percent(rule["accuracy"]),
        "if": rule["if"],
    }


def _importance(importance: dict[str, float]) -> list[str]:
    shares = [f"{INDENT}{share:6.1%}  {spell(name)}" for name, share in importance.items()]
    if len(shares) > MOST_INPUTS:
        shares[MOST_INPUTS:] = [f"{INDENT}... and {len(shares) - MOST_INPUTS:,} more"]
    return ["", "Importance:", *shares] if shares else ["", "No input tells enough to be used."]


def _subgroups(subgroups: list[dict[str, Any]]) -> list[str]:
    lines = [f"{INDENT}{each['share']:6.1%}  {listed(each['inputs'])}" for each in subgroups]
    return ["", "Rows, by the inputs that explain them:", *lines] if len(lines) > 1 else []
