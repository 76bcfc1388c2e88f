"""`load`.

`model.json`.

The part of `model.json` that holds rules, in the user's names.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from gpu_gp.errors import InputError, brief, reading, using_file
from gpu_gp.models.model import BooleanModel, FormulaModel, Model
from gpu_gp.names import repeated
from gpu_gp.problems.boolean import Labels
from gpu_gp.problems.problem import Label
from gpu_gp.programs.computing import is_integer_program
from gpu_gp.programs.listing import read_listing
from gpu_gp.programs.own_primitive import Primitive
from gpu_gp.programs.rules import COMPARISONS, TESTS, Condition, Rule, Rulebook, Subgroup, forest_of
from gpu_gp.programs.tokens import MOST_INPUTS
from gpu_gp.programs.tree import Forest, Tree, labelled
from gpu_gp.programs.vocabulary import Encoding, Notation, Vocabulary
from gpu_gp.readers.files import FileName, read_text
from gpu_gp.readers.numerals import SECONDS_IN, parse_time
from gpu_gp.readers.settings import TASKS, Layout
from gpu_gp.records import Record, check_format, field_of, header, list_of, number_of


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


FORMAT_VERSION = 2  # a model with no notations is written as version 1, which older releases open
MODEL_FILE = "model.json"


class Genomes(NamedTuple):
    """What a circuit's trees were expressed or unfolded from."""

    kind: str  # "chromosome" or "listing"
    texts: tuple[str, ...]  # by output


@dataclass(frozen=True)
class StoredModel:
    forest: Forest
    rulebook: Rulebook | None = field(default=None, kw_only=True, repr=False)  # behind `circuit`
    genomes: Genomes | None = field(default=None, kw_only=True, repr=False)

    @property
    def listings(self) -> tuple[str, ...]:
        return self.genomes.texts if self.genomes and self.genomes.kind == "listing" else ()

    @property
    def program(self) -> str:
        """Text that reads back as this model."""
        return labelled(self.forest.outputs, self.listings) if self.listings else str(self.forest)

    @property
    def size(self) -> int:
        """Nodes; or for listings, instructions and their registers."""
        return sum(read_listing(text).size for text in self.listings) or self.forest.size

    @property
    def task(self) -> str:
        return "boolean"

    def to_json(self) -> str:
        record = self._record()
        has_notations = any("notation" in x for x in [record, *record.get("encodings", ())])
        version = FORMAT_VERSION if has_notations else 1
        return json.dumps(header("model", version) | record, indent=1) + "\n"

    def _record(self) -> Record:
        forest, book, outputs = self.forest, self.rulebook, []
        for at, (name, tree) in enumerate(zip(forest.outputs, forest.trees, strict=True)):
            body = output_record(book, at, forest.vocabulary) if book else {"program": str(tree)}
            genome = {self.genomes.kind: self.genomes.texts[at]} if self.genomes else {}
            outputs.append({"name": name} | body | genome)
        record = {"task": self.task, "inputs": forest.inputs, "outputs": outputs}
        return record | (explanation_record(book, forest.inputs) if book else {})


@dataclass(frozen=True)
class StoredForest(StoredModel):
    labels: tuple[Labels, ...]
    proved: bool
    known_wrong: bool  # on a case that was scored, or that a proof found

    @property
    def values(self) -> list[Labels]:
        """The labels as Python should see them: the words false and true become `bool`."""
        return [(False, True) if str(pair[1]).lower() == "true" else pair for pair in self.labels]

    def _record(self) -> Record:
        record = super()._record()
        for output, labels in zip(record["outputs"], self.labels, strict=True):
            output["labels"] = labels
        return record | {"proved": self.proved, "known_wrong": self.known_wrong}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        labels = [list_of(output, "labels", Label) for output in list_of(record, "outputs", dict)]
        if any(len(pair) != 2 or type(pair[0]) is not type(pair[1]) for pair in labels):
            raise InputError("each output needs two labels of one type")
        forest, rulebook = _body(record, Vocabulary(tuple(list_of(record, "inputs", str))))
        return cls(
            forest,
            tuple((false, true) for false, true in labels),
            field_of(record, "proved", bool),
            field_of(record, "known_wrong", bool),
            rulebook=rulebook,
            genomes=_genomes(record),
        )


@dataclass(frozen=True)
class StoredFormula(StoredModel):
    target: str
    classes: tuple[Label, ...] = ()  # then each output is a class's log-odds
    notation: Notation = field(default=Notation(), kw_only=True, repr=False)  # the target's

    @property
    def task(self) -> str:
        return "classification" if self.classes else "regression"

    @property
    def values(self) -> list[Any]:
        """The classes as Python should see them: the words false and true become `bool`."""
        is_truth = [str(label).lower() for label in self.classes] == ["false", "true"]
        return [False, True] if is_truth else list(self.classes)

    def _record(self) -> Record:
        vocabulary = self.forest.vocabulary
        return (
            super()._record()
            | {
                "target": self.target,
                "classes": self.classes,
                "encodings": list(map(_encoding_record, vocabulary.encodings)),
                "primitives": {macro.name: macro.formula for macro in vocabulary.macros},
            }
            | _notation_record(self.notation)
            | ({"registers": "integer"} if vocabulary.is_integer else {})
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        inputs, primitives = list_of(record, "inputs", str), field_of(record, "primitives", dict)
        encodings = tuple(map(_encoding, list_of(record, "encodings", dict)))
        classes = list_of(record, "classes", Label) if record["task"] == "classification" else []
        outputs = len(classes) if len(classes) > 2 else 1
        if len(encodings) != len(inputs) or len(list_of(record, "outputs", dict)) != outputs:
            raise InputError("it needs an encoding for each input, and an output for each class")
        if len(classes) == 1 or len({type(label) for label in classes}) > 1:
            raise InputError("it needs two or more classes of one type")
        is_integer = "registers" in record
        if is_integer and (record["registers"] != "integer" or classes or primitives):
            raise InputError("its registers can only be integer, and only in a plain regression")
        macros = tuple(Primitive(*pair).macro for pair in primitives.items())
        forest, rulebook = _body(record, Vocabulary(tuple(inputs), encodings, macros, is_integer))
        return cls(
            forest,
            field_of(record, "target", str),
            tuple(classes),
            notation=_notation(record),
            rulebook=rulebook,
            genomes=_genomes(record),
        )


def read_model(path: FileName, kind: Callable[[bool, bool], Any]) -> Any:
    """From a run folder or its `model.json`, as a `kind(is_boolean, has_rules)`."""
    text = read_text(path := _model_file(Path(path)))
    with reading(path, "model"):
        record = json.loads(text)
        check_format(record, "model", FORMAT_VERSION)
        if (task := field_of(record, "task", str)) not in TASKS:
            raise InputError("its task needs a newer gpu-gp")
        if task == "regression" and _has_rules(record):
            raise InputError("a regression cannot have rules")
        return kind(task == "boolean", _has_rules(record)).from_record(record)


def _model_file(path: Path) -> Path:
    with using_file(path):
        if not path.is_dir():
            return path
        if not (path / MODEL_FILE).exists() and (seeds := sorted(path.glob("seed-*"))):
            raise InputError(f"{path} holds a run for each seed; name one, such as {seeds[0]}")
    return path / MODEL_FILE


def _genomes(record: Record) -> Genomes | None:
    for kind in "chromosome", "listing":
        if kind in record["outputs"][0]:
            texts = tuple(field_of(output, kind, str) for output in record["outputs"])
            return Genomes(
                kind, texts if kind != "listing" else tuple(map(str, map(read_listing, texts)))
            )
    return None


def _has_rules(record: Record) -> bool:
    return "rules" in list_of(record, "outputs", dict)[0]


def _body(record: Record, vocabulary: Vocabulary) -> tuple[Forest, Rulebook | None]:
    outputs = list_of(record, "outputs", dict)
    names = tuple(field_of(output, "name", str) for output in outputs)
    is_repeated = any(repeated(each) is not None for each in (vocabulary.inputs, names))
    if is_repeated or len(vocabulary.features) > MOST_INPUTS:
        raise InputError("it has repeated names, or too many")
    if _has_rules(record):
        rulebook = read_rulebook(record, vocabulary)
        return forest_of(rulebook.rules, names, vocabulary), rulebook
    trees = (Tree.read(field_of(output, "program", str), vocabulary) for output in outputs)
    forest = Forest(names, tuple(trees))
    if vocabulary.is_integer and not is_integer_program(forest.trees[0]):
        raise InputError("its program is not one of integers")
    return forest, None


def _encoding(record: Record) -> Encoding:
    categories = field_of(record, "categories", list | None)
    if categories and repeated(list_of(record, "categories", str)) is not None:
        raise InputError("it has repeated categories")
    categories = None if categories is None else tuple(categories)
    fill, has_gaps = number_of(record, "fill"), field_of(record, "has_gaps", bool)
    return Encoding(categories, fill, has_gaps, _notation(record))


def _encoding_record(encoding: Encoding) -> Record:
    record = {name: value for name, value in encoding._asdict().items() if name != "notation"}
    return record | _notation_record(encoding.notation)


def _notation_record(notation: Notation) -> Record:
    assumed = {name: value for name, value in notation._asdict().items() if value}
    return {"notation": assumed} if assumed else {}


def _notation(owner: Record) -> Notation:
    record = Notation(missing=[])._asdict() | owner.get("notation", {})  # type: ignore[arg-type]
    notation = Notation(**record | {"missing": tuple(list_of(record, "missing", str, least=0))})
    Layout(decimal=notation.decimal, dates=notation.dates)
    field_of(record, "unit", str)
    field_of(record, "exact_case", bool)
    is_time = notation.time in ("date", "duration") and notation.unit in SECONDS_IN
    if (notation.time and not is_time) or (
        notation.origin and parse_time(notation.origin)[1] != "date"
    ):
        raise InputError("the notation of a time needs a unit of time, and a date as its origin")
    return notation


def load(path: FileName) -> Model:
    """A saved model, from a run folder or its `model.json`."""
    model: Model = read_model(path, _kind)
    return model


def _kind(is_boolean: bool, has_rules: bool) -> type[Model]:
    if not has_rules:
        return BooleanModel if is_boolean else FormulaModel
    from gpu_gp.models.rules import RuleList, RuleVote

    return RuleList if is_boolean else RuleVote
