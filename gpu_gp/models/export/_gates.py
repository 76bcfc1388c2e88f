"""What the exporters share: a model's distinct gates, under names that a language can take."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gpu_gp.errors import InputError
from gpu_gp.models.model import BooleanModel
from gpu_gp.primitives import ON_INTEGERS, OPERANDS, OPERATIONS, Operation
from gpu_gp.programs.infix import Text
from gpu_gp.programs.tokens import FIRST_INPUT, token_number
from gpu_gp.programs.tree import Forest
from gpu_gp.programs.vocabulary import Feature

MOST_CHARACTERS = 1_000_000
_OPERAND = re.compile(rf"\b[{''.join(OPERANDS)}]\b")


class Gate(NamedTuple):
    """One operation of a model, with the names of its result and its operands."""

    name: str
    operation: Operation
    operands: list[str]
    template: str

    @property
    def may_fail(self) -> bool:
        """Whether it divides integers, so that its last operand must not be 0."""
        return self.template == ON_INTEGERS["div"]

    @property
    def formula(self) -> str:
        return _OPERAND.sub(lambda x: self.operands[OPERANDS.index(x[0])], self.template)


def wire(
    forest: Forest, leaves: Sequence[str], prefix: str = "t", number: str = "({!r})"
) -> tuple[list[Gate], list[str]]:
    """Return the distinct gates and each output's signal, given the names of the leaves.

    The leaves are false, true and the features. `prefix` starts the name of a gate, and `number` is
    the format of a constant.
    """
    (gates, roots), wired = forest.netlist(), []
    names = [*leaves, *(f"{prefix}{at}" for at in range(len(gates)))]

    def name(signal: int) -> str:
        return number.format(token_number(-signal)) if signal < 0 else names[signal]

    for at, (opcode, operands) in enumerate(gates, len(leaves)):
        operation = OPERATIONS[opcode]
        template = operation.in_terms_of(forest.vocabulary.value_type)
        wired.append(Gate(names[at], operation, list(map(name, operands)), template))
    return wired, list(map(name, roots))


def used_features(forest: Forest) -> list[tuple[int, Feature]]:
    """Return the features that the trees read, each with its position."""
    tokens = {token for tree in forest.trees for token in tree.tokens}
    features = enumerate(forest.vocabulary.features)
    return [(at, feature) for at, feature in features if FIRST_INPUT + at in tokens]


def within_length(text: Text) -> Text:
    """Refuse text that grew too long, as it can in formats with no temporary variables."""
    if len(text) > MOST_CHARACTERS:
        raise InputError("this model is too long to write as one formula; export it as python")
    return text


def port_names(forest: Forest) -> tuple[list[str], list[str], str]:
    """Return distinct names for the inputs and the outputs, and a prefix that none starts with.

    A name is kept if netlist tools can read it; otherwise it gets `_` for each odd character.
    """
    given = [*forest.inputs, *forest.outputs]
    cleaned = [re.sub(r"[^\w$<>\[\].:+-]|^[.$]|^$", "_", name, flags=re.ASCII) for name in given]
    reserved, ports = set(given), dict[str, None]()
    for original, name in zip(given, cleaned, strict=True):
        while name in ports or (name != original and name in reserved):
            name += "_"
        ports[name] = None
    names = list(ports)
    longest = max((len(name) for name in names if name.startswith("n_")), default=0)
    return names[: len(forest.inputs)], names[len(forest.inputs) :], f"n{'_' * longest}_"


def caption(model: BooleanModel) -> str:
    """Say in a line what a netlist is."""
    if model.tolerance:
        error = model.tolerance.max_error
        return f"An approximate circuit, off by at most {error}, exported by gpu-gp."
    return "A Boolean model, exported by gpu-gp."
