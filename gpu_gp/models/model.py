"""Finished models, which need neither their problem nor the hardware that found them."""

import json
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.base import outputs_of
from gpu_gp.backends.cpu import CpuBackend
from gpu_gp.errors import InputError, some, unknown
from gpu_gp.models import FORMATS
from gpu_gp.native.machine import usable_cores
from gpu_gp.options import refusal, whole
from gpu_gp.problems.boolean import Labels
from gpu_gp.problems.cases import Bits, Cases, leaves_of, to_bits
from gpu_gp.problems.distance import Tolerance
from gpu_gp.problems.features import Numbers
from gpu_gp.programs.listing import read_listing
from gpu_gp.programs.netlist import Netlist
from gpu_gp.programs.rules import Rulebook
from gpu_gp.programs.tree import Forest, labelled
from gpu_gp.readers.files import FileName, circuit_format
from gpu_gp.readers.like import categorical_inputs
from gpu_gp.readers.settings import Layout, Roles
from gpu_gp.readers.table import Table, labels_in, numbered_names, table_of
from gpu_gp.readers.table_file import read_table
from gpu_gp.readers.truth_table import input_bits, with_buses
from gpu_gp.records import Record, header, write_whole

FORMAT_VERSION = 2  # a model that older releases can open is written as version 1
MOST_SHOWN_NODES = 500


class Genomes(NamedTuple):
    """The chromosomes or listings that a model's trees were decoded from."""

    kind: str  # "chromosome", "listing" or "definitions"
    texts: tuple[str, ...]  # by output


@dataclass(frozen=True)
class Model(ABC):
    """What a run found, with the names and labels of its problem.

    A model comes from `result.model` or from `gpu_gp.load`.

    Attributes:
        forest: The tree of each output.
        rulebook: The rules that the trees compute, if the method learnt rules.
        genomes: The chromosomes or listings that the trees came from, if there are any.
    """

    forest: Forest
    rulebook: Rulebook | None = field(default=None, kw_only=True, repr=False)
    genomes: Genomes | None = field(default=None, kw_only=True, repr=False)

    @property
    @abstractmethod
    def task(self) -> str:
        """`boolean`, `regression` or `classification`."""

    @property
    def listings(self) -> tuple[str, ...]:
        """The instructions of each output, if the method was linear GP."""
        return self.genomes.texts if self.genomes and self.genomes.kind == "listing" else ()

    @property
    def program(self) -> str:
        """The model as text, which `eval` and `start_from` read."""
        return labelled(self.forest.outputs, self.listings) if self.listings else str(self.forest)

    @property
    def size(self) -> int:
        """The number of nodes; for listings, the number of instructions and their registers."""
        return sum(read_listing(text).size for text in self.listings) or self.forest.size

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the inputs, in the order that `predict` takes an array's columns."""
        return self.forest.inputs

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the columns that it predicts."""
        return self.forest.outputs

    @property
    def shown(self) -> Forest:
        """The trees for people to read: those of `fit` without the digits that mean nothing."""
        return self.forest

    @property
    @abstractmethod
    def outcomes(self) -> list[str]:
        """The text `target=label` for each class, in the order of `predict_proba`."""

    def predict_proba(self, X: Any, **layout: Any) -> Numbers:
        """Return each class's probability for each row.

        Args:
            X: The inputs, as for `predict`.
            **layout: How to read a file, as for `predict`.

        Returns:
            An array of shape (rows, classes), in the order of `classes`. A Boolean rule set has the
                classes false and true, and the shape (rows, outputs, 2) if it has several outputs.

        Raises:
            InputError: The model is no classification or rule set, or `X` cannot be used.
        """
        raise InputError("only classifications and rule sets have probabilities")

    def explanation(self) -> dict[str, Any]:
        """Return the keys that this kind of model adds to a run's record, such as its rules."""
        if not self.genomes:
            return {}
        return {self.genomes.kind: labelled(self.forest.outputs, self.genomes.texts)}

    @abstractmethod
    def predict(self, X: Any, **layout: Any) -> NDArray[Any]:
        """Return the model's answer to each row.

        Args:
            X: A DataFrame or a table's file name, whose columns are matched to `inputs` by name; or
                an array, whose columns are matched by position.
            **layout: How to read a file: the options of `gpu-gp predict`, such as `missing`,
                `decimal` and `sheet`.

        Returns:
            Numbers, or the labels of the training table, where true and false become `bool`. The
                shape is (rows,), or (rows, outputs) for a model with several targets.

        Raises:
            InputError: An input is missing, or has a cell that cannot be read.
        """

    @abstractmethod
    def answers(self, X: Any, **layout: Any) -> dict[str, list[Any]]:
        """Return the predictions by target, spelt as in the training table.

        It takes the arguments of `predict`, and raises the same errors.
        """

    def export(self, format: str, *, allow_inexact: bool = False, module: str | None = None) -> Any:
        """Write the model as text, source code, mathematics, a drawing or a netlist.

        Args:
            format: One of those that `gpu-gp export --help` lists, such as `python` or `latex`.
            allow_inexact: Export a netlist even if it is known to be wrong on some case.
            module: The name of a Verilog module or a BLIF model. By default it is `model`.

        Returns:
            The text of the export; or for `aiger`, its bytes.

        Raises:
            InputError: The format is unknown or does not suit the model, or a netlist would be
                wrong and that is not allowed.
        """
        if format not in FORMATS:
            raise unknown("format", format, FORMATS)
        exporter = import_module(f"gpu_gp.models.export.{format}")
        if getattr(exporter, "IS_NETLIST", False):
            if not isinstance(self, BooleanModel):
                raise InputError(f"{format} is for Boolean models, and this is a {self.task}")
            if self.known_wrong and not allow_inexact:
                raise InputError(
                    "this circuit is known to be wrong on some cases; "
                    "--allow-inexact exports it anyway"
                )
        if module is not None and format not in ("verilog", "blif"):
            raise InputError("module is for verilog and blif")
        if module is not None and not re.fullmatch(r"[A-Za-z_]\w*", str(module), re.ASCII):
            raise refusal("module", "a name of letters, digits and _", module)
        lines = exporter.render(self, module) if module else exporter.render(self)
        return lines if isinstance(lines, bytes) else "\n".join(lines) + "\n"

    def pick(self, size: int) -> Self:
        """Return the model whose formula is the front's of this size, in nodes or gates.

        Raises:
            InputError: The model has no front, or none of its formulas has this size.
        """
        raise InputError("this model has no front to pick from; give a formula as text instead")

    def sympy(self) -> Any:
        """Return a SymPy expression, or a dictionary of them by output. It needs SymPy."""
        try:
            import sympy
        except ImportError as failure:
            raise InputError("this needs SymPy; install gpu-gp's sympy extra") from failure
        return sympy.sympify(self.export("sympy"))

    def _repr_latex_(self) -> str | None:
        forest = self.forest
        nodes = sum(forest.unfolded_sizes) if isinstance(forest, Netlist) else forest.size
        is_short = nodes <= MOST_SHOWN_NODES and not self.rulebook
        is_short &= all(each.body for each in forest.vocabulary.macros)
        return f"$\\displaystyle {self.export('latex').strip()}$" if is_short else None

    def to_json(self) -> str:
        """Return the text of the model's `model.json`."""
        record = self._record()
        has_notations = any("notation" in x for x in [record, *record.get("encodings", ())])
        is_new = has_notations or (self.task == "regression" and len(self.outputs) > 1)
        is_new |= any(each["fill"] is None for each in record.get("encodings", ()))
        is_new |= not all(each.body for each in self.forest.vocabulary.macros)
        version = FORMAT_VERSION if is_new or "netlist" in record else 1
        return json.dumps(header("model", version) | record, indent=1) + "\n"

    def _record(self) -> Record:
        names = self.forest.outputs
        outputs = [{"name": name} | self._output_record(at) for at, name in enumerate(names)]
        return {"task": self.task, "inputs": self.inputs, "outputs": outputs}

    def _output_record(self, at: int) -> Record:
        genome = {self.genomes.kind: self.genomes.texts[at]} if self.genomes else {}
        return {"program": str(self.forest.trees[at])} | genome

    def save(self, path: FileName) -> None:
        """Write the model to a JSON file, which `gpu_gp.load` reads.

        Args:
            path: The file name. An existing file is replaced.

        Raises:
            InputError: The file cannot be written.
        """
        write_whole(Path(path), self.to_json())

    def _table(self, X: Any, layout: dict[str, Any]) -> tuple[Table, list[int]]:
        """Read `X` as a table, and find the column of each input."""
        is_file = isinstance(X, str | PathLike)
        if is_file and circuit_format(X):
            raise InputError(
                f"{X}: predict takes a table; eval scores a model on a PLA file or netlist"
            )
        options, vocabulary = Roles(**vars(Layout.checked(layout))), self.forest.vocabulary
        if is_file:
            texts = categorical_inputs(vocabulary)
            table = read_table(X, options, self.inputs, texts, is_for_answers=True)
        else:
            table = table_of(X, "X", options)
        if not vocabulary.is_numeric and not set(self.inputs) <= set(table.names):
            table = with_buses(table)
        # Unnamed columns are called x0, x1, ..., as they were if the model learnt from such.
        has_all = set(self.inputs) <= set(table.names) and (is_file or table.is_named)
        has_names = table.is_named and (is_file or any(isinstance(x, str) for x in labels_in(X)))
        is_numbered = self.inputs == numbered_names(len(self.inputs))
        if has_all or has_names or (labels_in(X) and table.is_named and not is_numbered):
            return table, table.columns(self.inputs)
        if len(table.names) != len(self.inputs):
            raise InputError(
                f"{table.source} has {len(table.names)} unnamed columns, "
                f"but the model has {len(self.inputs)} inputs"
            )
        return table, list(range(len(self.inputs)))


@dataclass(frozen=True)
class BooleanModel(Model):
    """A model of bits.

    Attributes:
        labels: For each output, how its table wrote false and true.
        proved: Whether it is right on every case that matters.
        known_wrong: Whether it is wrong on a case that was scored, or that a proof found.
        tolerance: An approximate circuit's `max_error`, and its outputs from the lowest of `bits`.
            Then `proved` and `known_wrong` are about that bound.
        front: The smallest circuit of each depth, if the method was `circuit`.
        rising_buses: The buses that were declared as [0:3], and not as [3:0].
    """

    labels: tuple[Labels, ...] = ()
    proved: bool = False
    known_wrong: bool = False
    tolerance: Tolerance | None = None
    front: tuple[Netlist, ...] = field(default=(), repr=False)
    rising_buses: tuple[str, ...] = ()

    task = "boolean"

    @property
    def values(self) -> list[Labels]:
        """The labels as Python should see them: the words false and true become `bool`."""
        return [(False, True) if str(pair[1]).lower() == "true" else pair for pair in self.labels]

    def _record(self) -> Record:
        record = super()._record()
        for output, labels in zip(record["outputs"], self.labels, strict=True):
            output["labels"] = labels
        record |= {"proved": self.proved, "known_wrong": self.known_wrong}
        if isinstance(forest := self.forest, Netlist):
            record |= {"netlist": str(forest), "free_inverters": forest.has_free_inverters}
            record |= {"front": list(map(str, self.front))}
        record |= self.tolerance._asdict() if self.tolerance else {}
        return record | ({"rising_buses": self.rising_buses} if self.rising_buses else {})

    def _output_record(self, at: int) -> Record:
        if isinstance(self.forest, Netlist):
            return {self.genomes.kind: self.genomes.texts[at]} if self.genomes else {}
        return super()._output_record(at)

    def pick(self, size: int) -> Self:
        if not self.front:
            return super().pick(size)
        size = whole(0).convert("pick", size)
        if not (found := [each for each in self.front if each.size == size]):
            sizes = some((each.size for each in self.front), 20)
            raise InputError(f"no circuit on the front has {size} gates; they have {sizes}")
        return replace(self, forest=found[-1])

    @property
    def outcomes(self) -> list[str]:
        pairs = zip(self.outputs, self.labels, strict=True)
        return [f"{name}={label}" for name, labels in pairs for label in labels]

    def predict(self, X: Any, **layout: Any) -> NDArray[Any]:
        pairs = zip(self._bits(X, layout), self.values, strict=True)
        columns: list[NDArray[Any]] = [np.array(labels).take(bits) for bits, labels in pairs]
        if len(columns) == 1:
            return columns[0]
        is_mixed = len({column.dtype.kind for column in columns}) > 1
        return np.array(columns, object if is_mixed else None).T

    def answers(self, X: Any, **layout: Any) -> dict[str, list[Any]]:
        each = zip(self.outputs, self._bits(X, layout).tolist(), self.labels, strict=True)
        return {name: [labels[bit] for bit in bits] for name, bits, labels in each}

    def _bits(self, X: Any, layout: dict[str, Any]) -> Bits:
        """Compute the outputs on the rows of `X`, as (outputs, rows)."""
        table, columns = self._table(X, layout)
        leaves = leaves_of(input_bits(table, columns))
        unscored = np.zeros((len(self.outputs), leaves.shape[1]), np.uint64)
        cases = Cases(leaves, unscored, unscored, len(table))
        backend = CpuBackend(usable_cores())
        return to_bits(outputs_of(self.forest, cases, backend), cases.size)
