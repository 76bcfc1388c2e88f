"""Rules as rows for people, in the user's names."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from gpu_gp.models.model_file import StoredForest, StoredFormula, StoredModel
from gpu_gp.programs.rules import COMPARISONS, Condition
from gpu_gp.programs.text.infix import number_text
from gpu_gp.programs.vocabulary import Vocabulary, quote, spell


def rule_table(model: StoredModel) -> list[dict[str, Any]]:
    assert model.rulebook and isinstance(model, StoredForest | StoredFormula)
    table, vocabulary = [], model.forest.vocabulary
    for output, rules in enumerate(model.rulebook.rules):
        total = model.rulebook.rows[output] or 1
        for conditions, weight, matched in rules:
            is_one_sided = isinstance(model, StoredFormula) and len(model.classes) > 2
            says = int(weight > 0 or is_one_sided)
            if isinstance(model, StoredForest):
                target, label = model.forest.outputs[output], model.values[output][says]
            else:
                target, label = model.target, model.values[output if is_one_sided else says]
            default = "always" if vocabulary.is_numeric else "otherwise"
            table.append(
                {"if": conditions_text(conditions, vocabulary) or default}
                | {"target": target, "class": label}
                | {"weight": weight if is_one_sided else abs(weight), "rows": round(sum(matched))}
                | {"coverage": sum(matched) / total}
                | {"accuracy": matched[says] / sum(matched) if sum(matched) else None}
            )
    return table


def conditions_text(conditions: Sequence[Condition], vocabulary: Vocabulary) -> str:
    """Two bounds on one input become an interval."""
    phrases = []
    for at, group in groupby(sorted(conditions), lambda each: each.input):
        name, tests = spell(vocabulary.inputs[at]), list(group)
        lower, upper = ([each for each in tests if each.test == sign] for sign in (">", "<="))
        if lower and upper:
            phrases.append(
                f"{number_text(lower[0].value)} < {name} <= {number_text(upper[0].value)}"
            )
            tests = [each for each in tests if each not in (lower[0], upper[0])]
        phrases += [f"{name} {each.test}{_operand_text(each, vocabulary)}" for each in tests]
    return " and ".join(phrases)


def _operand_text(condition: Condition, vocabulary: Vocabulary) -> str:
    if condition.test not in COMPARISONS:
        return ""
    operand = condition.operand(vocabulary)
    return f" {quote(operand) if isinstance(operand, str) else number_text(operand)}"
