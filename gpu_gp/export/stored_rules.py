"""The part of `model.json` that holds rules, in the user's names."""

from gpu_gp.errors import InputError, brief
from gpu_gp.export.records import Record, field_of, list_of, number_of
from gpu_gp.programs.rules import COMPARISONS, TESTS, Condition, Rule, Rulebook, Subgroup
from gpu_gp.programs.vocabulary import Encoding, Vocabulary


def output_record(rulebook: Rulebook, output: int, vocabulary: Vocabulary) -> Record:
    rules = [
        {
            "if": [_condition_record(each, vocabulary) for each in conditions],
            "weight": weight,
            "false_rows": false,
            "true_rows": true,
        }
        for conditions, weight, (false, true) in rulebook.rules[output]
    ]
    return {"rows": rulebook.rows[output], "rules": rules}


def _condition_record(condition: Condition, vocabulary: Vocabulary) -> Record:
    record: Record = {"input": vocabulary.inputs[condition.input], "test": condition.test}
    return record | (
        {"value": condition.operand(vocabulary)} if condition.test in COMPARISONS else {}
    )


def explanation_record(rulebook: Rulebook, inputs: tuple[str, ...]) -> Record:
    return {
        "importance": dict(zip(inputs, rulebook.importance, strict=True)),
        "subgroups": [
            {"inputs": [inputs[at] for at in each.inputs], "share": each.share}
            for each in rulebook.subgroups
        ],
    }


def read_rulebook(record: Record, vocabulary: Vocabulary) -> Rulebook:
    places, by_output = {name: at for at, name in enumerate(vocabulary.inputs)}, []
    for output in list_of(record, "outputs", dict):
        rules = tuple(_rule(each, places, vocabulary) for each in list_of(output, "rules", dict))
        if rules[-1].conditions or not all(rule.conditions for rule in rules[:-1]):
            raise InputError("an output's last rule, and no other, must have no conditions")
        by_output.append(rules)
    shares = field_of(record, "importance", dict)
    subgroups = (
        Subgroup(
            tuple(_place(x, places) for x in list_of(each, "inputs", str)), number_of(each, "share")
        )
        for each in list_of(record, "subgroups", dict, least=0)
    )
    importance = tuple(number_of(shares, name) for name in vocabulary.inputs)
    rows = tuple(number_of(output, "rows") for output in record["outputs"])
    return Rulebook(tuple(by_output), rows, importance, tuple(subgroups))


def _place(name: str, places: dict[str, int]) -> int:
    if name not in places:
        raise InputError(f"{brief(name)} is not among its inputs")
    return places[name]


def _rule(record: Record, places: dict[str, int], vocabulary: Vocabulary) -> Rule:
    conditions = (_condition(x, places, vocabulary) for x in list_of(record, "if", dict, least=0))
    matched = number_of(record, "false_rows"), number_of(record, "true_rows")
    if min(matched) < 0:
        raise InputError("a rule matches fewer than no rows")
    return Rule(tuple(conditions), number_of(record, "weight"), matched)


def _condition(record: Record, places: dict[str, int], vocabulary: Vocabulary) -> Condition:
    at, test = _place(field_of(record, "input", str), places), field_of(record, "test", str)
    categories, _, has_gaps, _ = vocabulary.encodings[at] if vocabulary.is_numeric else Encoding()
    value = record.get("value")
    if test not in COMPARISONS:
        if test in TESTS and has_gaps:
            return Condition(at, test)
    elif categories is not None:
        if test in ("=", "!=") and value in categories:
            return Condition(at, test, categories.index(value))
    elif vocabulary.is_numeric or (test == "=" and value in (0, 1)):
        return Condition(at, test, number_of(record, "value"))
    raise InputError(f"a rule's test of {brief(vocabulary.inputs[at])} does not suit that input")
