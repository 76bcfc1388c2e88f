"""`model.json`."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from gpu_gp.errors import InputError, reading, using_file
from gpu_gp.export.records import Record, check_format, field_of, header, list_of, number_of
from gpu_gp.export.stored_rules import explanation_record, output_record, read_rulebook
from gpu_gp.names import repeated
from gpu_gp.problems.boolean import Labels
from gpu_gp.problems.problem import Label
from gpu_gp.programs.circuit import Circuit, labelled
from gpu_gp.programs.integers import is_integer_program
from gpu_gp.programs.listing import read_listing
from gpu_gp.programs.own_primitive import Primitive
from gpu_gp.programs.rules import Rulebook, circuit_of
from gpu_gp.programs.tokens import MOST_INPUTS
from gpu_gp.programs.tree import Tree
from gpu_gp.programs.vocabulary import Encoding, Notation, Vocabulary
from gpu_gp.readers.files import FileName, read_text
from gpu_gp.readers.numerals import SECONDS_IN, parse_time
from gpu_gp.readers.settings import TASKS, Layout

FORMAT_VERSION = 2  # a model with no notations is written as version 1, which older releases open
MODEL_FILE = "model.json"


class Genomes(NamedTuple):
    """What a circuit's trees were expressed or unfolded from."""

    kind: str  # "chromosome" or "listing"
    texts: tuple[str, ...]  # by output


@dataclass(frozen=True)
class StoredModel:
    circuit: Circuit
    rulebook: Rulebook | None = field(default=None, kw_only=True, repr=False)  # behind `circuit`
    genomes: Genomes | None = field(default=None, kw_only=True, repr=False)

    @property
    def listings(self) -> tuple[str, ...]:
        return self.genomes.texts if self.genomes and self.genomes.kind == "listing" else ()

    @property
    def program(self) -> str:
        """Text that reads back as this model."""
        return labelled(self.circuit.outputs, self.listings) if self.listings else str(self.circuit)

    @property
    def size(self) -> int:
        """Nodes; or for listings, instructions and their registers."""
        return sum(read_listing(text).size for text in self.listings) or self.circuit.size

    @property
    def task(self) -> str:
        return "boolean"

    def to_json(self) -> str:
        record = self._record()
        has_notations = any("notation" in x for x in [record, *record.get("encodings", ())])
        version = FORMAT_VERSION if has_notations else 1
        return json.dumps(header("model", version) | record, indent=1) + "\n"

    def _record(self) -> Record:
        circuit, book, outputs = self.circuit, self.rulebook, []
        for at, (name, tree) in enumerate(zip(circuit.outputs, circuit.trees, strict=True)):
            body = output_record(book, at, circuit.vocabulary) if book else {"program": str(tree)}
            genome = {self.genomes.kind: self.genomes.texts[at]} if self.genomes else {}
            outputs.append({"name": name} | body | genome)
        record = {"task": self.task, "inputs": circuit.inputs, "outputs": outputs}
        return record | (explanation_record(book, circuit.inputs) if book else {})


@dataclass(frozen=True)
class StoredCircuit(StoredModel):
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
        circuit, rulebook = _body(record, Vocabulary(tuple(list_of(record, "inputs", str))))
        return cls(
            circuit,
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
        vocabulary = self.circuit.vocabulary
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
        circuit, rulebook = _body(record, Vocabulary(tuple(inputs), encodings, macros, is_integer))
        return cls(
            circuit,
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


def _body(record: Record, vocabulary: Vocabulary) -> tuple[Circuit, Rulebook | None]:
    outputs = list_of(record, "outputs", dict)
    names = tuple(field_of(output, "name", str) for output in outputs)
    is_repeated = any(repeated(each) is not None for each in (vocabulary.inputs, names))
    if is_repeated or len(vocabulary.features) > MOST_INPUTS:
        raise InputError("it has repeated names, or too many")
    if _has_rules(record):
        rulebook = read_rulebook(record, vocabulary)
        return circuit_of(rulebook.rules, names, vocabulary), rulebook
    trees = (Tree.read(field_of(output, "program", str), vocabulary) for output in outputs)
    circuit = Circuit(names, tuple(trees))
    if vocabulary.is_integer and not is_integer_program(circuit.trees[0]):
        raise InputError("its program is not one of integers")
    return circuit, None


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
