"""`model.json`."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from gpu_gp.errors import InputError, using_file
from gpu_gp.names import repeated
from gpu_gp.problems.boolean import Labels
from gpu_gp.problems.problem import Label
from gpu_gp.programs.circuit import Circuit
from gpu_gp.programs.own_primitive import Primitive
from gpu_gp.programs.tokens import MOST_INPUTS
from gpu_gp.programs.tree import Tree
from gpu_gp.programs.vocabulary import Encoding, Vocabulary
from gpu_gp.readers.files import FileName, open_text
from gpu_gp.version import __version__

FORMAT = "gpu-gp model"
FORMAT_VERSION = 1
MODEL_FILE = "model.json"
Record = dict[str, Any]


@dataclass(frozen=True)
class StoredModel:
    circuit: Circuit

    @property
    def task(self) -> str:
        return "boolean"

    def to_json(self) -> str:
        head = {"format": FORMAT, "format_version": FORMAT_VERSION, "written_by": __version__}
        return json.dumps(head | self._record(), indent=1) + "\n"

    def _record(self) -> Record:
        pairs = zip(self.circuit.outputs, self.circuit.trees, strict=True)
        outputs = [{"name": name, "program": str(tree)} for name, tree in pairs]
        return {"task": self.task, "inputs": self.circuit.inputs, "outputs": outputs}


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
        labels = [_list(output, "labels", Label) for output in _list(record, "outputs", dict)]
        if any(len(pair) != 2 or type(pair[0]) is not type(pair[1]) for pair in labels):
            raise InputError("each output needs two labels of one type")
        return cls(
            _circuit(record, Vocabulary(tuple(_list(record, "inputs", str)))),
            tuple((false, true) for false, true in labels),
            _field(record, "proved", bool),
            _field(record, "known_wrong", bool),
        )


@dataclass(frozen=True)
class StoredFormula(StoredModel):
    target: str
    classes: tuple[Label, ...] = ()  # then each output is a class's log-odds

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
        return super()._record() | {
            "target": self.target,
            "classes": self.classes,
            "encodings": [encoding._asdict() for encoding in vocabulary.encodings],
            "primitives": {macro.name: macro.formula for macro in vocabulary.macros},
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        inputs, primitives = _list(record, "inputs", str), _field(record, "primitives", dict)
        encodings = tuple(map(_encoding, _list(record, "encodings", dict)))
        classes = _list(record, "classes", Label) if record["task"] == "classification" else []
        outputs = len(classes) if len(classes) > 2 else 1
        if len(encodings) != len(inputs) or len(_list(record, "outputs", dict)) != outputs:
            raise InputError("it needs an encoding for each input, and an output for each class")
        if len(classes) == 1 or len({type(label) for label in classes}) > 1:
            raise InputError("it needs two or more classes of one type")
        macros = tuple(Primitive(*pair).macro for pair in primitives.items())
        circuit = _circuit(record, Vocabulary(tuple(inputs), encodings, macros))
        return cls(circuit, _field(record, "target", str), tuple(classes))


def read_model(path: FileName, circuit: type[StoredCircuit], formula: type[StoredFormula]) -> Any:
    """From a run folder or its `model.json`, as the class that suits its task."""
    with using_file(path):
        path = Path(path, MODEL_FILE) if Path(path).is_dir() else path
    with open_text(path) as file:
        text = file.read()
    try:
        record = json.loads(text)
        if not isinstance(record, dict) or record.get("format") != FORMAT:
            raise InputError("not a gpu-gp model")
        if (version := _field(record, "format_version", int)) != FORMAT_VERSION:
            raise InputError(f"it has format version {version}, which needs a newer gpu-gp")
        if (task := _field(record, "task", str)) not in ("boolean", "regression", "classification"):
            raise InputError("its task needs a newer gpu-gp")
        return (circuit if task == "boolean" else formula).from_record(record)
    except (ValueError, RecursionError, OverflowError) as failure:
        kind = "" if isinstance(failure, InputError) else "not a whole model file: "
        raise InputError(f"{path}: {kind}{failure}") from failure


def _circuit(record: Record, vocabulary: Vocabulary) -> Circuit:
    outputs = _list(record, "outputs", dict)
    names = tuple(_field(output, "name", str) for output in outputs)
    is_repeated = any(repeated(each) is not None for each in (vocabulary.inputs, names))
    if is_repeated or len(vocabulary.features) > MOST_INPUTS:
        raise InputError("it has repeated names, or too many")
    return Circuit(names, tuple(Tree.read(_field(x, "program", str), vocabulary) for x in outputs))


def _encoding(record: Record) -> Encoding:
    categories = _field(record, "categories", list | None)
    fill = _field(record, "fill", int | float)
    if categories and repeated(_list(record, "categories", str)) is not None:
        raise InputError("it has repeated categories")
    if not math.isfinite(fill):
        raise InputError("a 'fill' is not finite")
    categories = None if categories is None else tuple(categories)
    return Encoding(categories, float(fill), _field(record, "has_gaps", bool))


def _field(record: Record, key: str, kind: Any) -> Any:
    if key not in record or not isinstance(record[key], kind):
        raise InputError(f"{key!r} is missing or of the wrong type")
    return record[key]


def _list(record: Record, key: str, kind: Any) -> list[Any]:
    items: list[Any] = _field(record, key, list)
    if not items or not all(isinstance(item, kind) for item in items):
        raise InputError(f"{key!r} is empty or holds the wrong type")
    return items
