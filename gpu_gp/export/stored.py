"""`model.json`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from gpu_gp.errors import InputError, using_file
from gpu_gp.names import repeated
from gpu_gp.problems.problem import Label, Labels
from gpu_gp.programs.circuit import Circuit
from gpu_gp.programs.text import Vocabulary
from gpu_gp.programs.tokens import MOST_INPUTS
from gpu_gp.programs.tree import Tree
from gpu_gp.readers.files import FileName, open_text
from gpu_gp.version import __version__

FORMAT = "gpu-gp model"
FORMAT_VERSION = 1
MODEL_FILE = "model.json"


@dataclass(frozen=True)
class StoredModel:
    circuit: Circuit
    labels: tuple[Labels, ...]
    proved: bool
    known_wrong: bool  # on a case that was scored, or that a proof found

    @property
    def values(self) -> list[Labels]:
        """The labels as Python should see them: the words false and true become `bool`."""
        return [(False, True) if str(pair[1]).lower() == "true" else pair for pair in self.labels]

    def to_json(self) -> str:
        outputs = zip(self.circuit.outputs, self.circuit.trees, self.labels, strict=True)
        record = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "written_by": __version__,
            "task": "boolean",
            "inputs": self.circuit.inputs,
            "outputs": [
                {"name": name, "program": str(tree), "labels": labels}
                for name, tree, labels in outputs
            ],
            "proved": self.proved,
            "known_wrong": self.known_wrong,
        }
        return json.dumps(record, indent=1) + "\n"

    @classmethod
    def load(cls, path: FileName) -> Self:
        """From a run folder or its `model.json`."""
        with using_file(path):
            path = Path(path, MODEL_FILE) if Path(path).is_dir() else path
        with open_text(path) as file:
            text = file.read()
        try:
            return cls._from_record(json.loads(text))
        except (ValueError, RecursionError) as failure:
            kind = "" if isinstance(failure, InputError) else "not a whole model file: "
            raise InputError(f"{path}: {kind}{failure}") from failure

    @classmethod
    def _from_record(cls, record: Any) -> Self:
        if not isinstance(record, dict) or record.get("format") != FORMAT:
            raise InputError("not a gpu-gp model")
        if (version := _field(record, "format_version", int)) != FORMAT_VERSION:
            raise InputError(f"it has format version {version}, which needs a newer gpu-gp")
        inputs, outputs = _list(record, "inputs", str), _list(record, "outputs", dict)
        names = [_field(output, "name", str) for output in outputs]
        labels = [_list(output, "labels", Label) for output in outputs]
        if any(repeated(each) is not None for each in (inputs, names)) or len(inputs) > MOST_INPUTS:
            raise InputError("it has repeated names, or too many")
        if any(len(pair) != 2 or type(pair[0]) is not type(pair[1]) for pair in labels):
            raise InputError("each output needs two labels of one type")
        vocabulary = Vocabulary(tuple(inputs))
        trees = (vocabulary.read(_field(output, "program", str)) for output in outputs)
        return cls(
            Circuit(tuple(names), tuple(Tree(tuple(tokens), vocabulary) for tokens in trees)),
            tuple((false, true) for false, true in labels),
            _field(record, "proved", bool),
            _field(record, "known_wrong", bool),
        )


def _field(record: dict[str, Any], key: str, kind: Any) -> Any:
    if not isinstance(record.get(key), kind):
        raise InputError(f"{key!r} is missing or of the wrong type")
    return record[key]


def _list(record: dict[str, Any], key: str, kind: Any) -> list[Any]:
    items: list[Any] = _field(record, key, list)
    if not items or not all(isinstance(item, kind) for item in items):
        raise InputError(f"{key!r} is empty or holds the wrong type")
    return items
