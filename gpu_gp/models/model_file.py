"""Read and check a `model.json`."""

import json
import math
import os
import re
from pathlib import Path

from gpu_gp.errors import InputError, brief, reading, using_file
from gpu_gp.models.formula import FormulaModel
from gpu_gp.models.model import FORMAT_VERSION, BooleanModel, Genomes, Model
from gpu_gp.models.rules import RuleList, RuleVote
from gpu_gp.models.uncertainty import Uncertainty
from gpu_gp.names import repeated
from gpu_gp.problems.distance import Tolerance
from gpu_gp.problems.problem import Label
from gpu_gp.programs.computing import is_integer_program
from gpu_gp.programs.forms import unknown_names
from gpu_gp.programs.listing import read_listing
from gpu_gp.programs.netlist import Netlist
from gpu_gp.programs.parsing import Primitive
from gpu_gp.programs.rules import COMPARISONS, TESTS, Condition, Rule, Rulebook, Subgroup, forest_of
from gpu_gp.programs.tokens import MOST_INPUTS
from gpu_gp.programs.tree import Forest, Tree, with_name
from gpu_gp.programs.vocabulary import Encoding, Macro, Notation, Vocabulary
from gpu_gp.programs.wiring import read_netlist
from gpu_gp.readers.files import FileName, read_text
from gpu_gp.readers.numerals import SECONDS_IN, parse_time
from gpu_gp.readers.settings import TASKS, Layout
from gpu_gp.records import Record, check_format, field_of, list_of, number_of

MODEL_FILE = "model.json"
_FORMULA = re.compile(r"(?s)\A(?!\.{0,2}/|~|.*\.json\Z).*[*^(=+]")


def load(path: FileName) -> Model:
    """Open a saved model.

    Args:
        path: A run folder, a `model.json` file, or a formula such as `y = 2*x + 1`.

    Returns:
        The model, which can predict and export without its problem.

    Raises:
        InputError: The file is missing or damaged, or needs a newer gpu-gp.
    """
    if isinstance(path, str) and _FORMULA.search(path) and not os.path.exists(path):  # noqa: PTH110
        return _of_formula(path)
    text = read_text(path := _model_file(Path(path)))
    with reading(path, "model"):
        record = json.loads(text)
        check_format(record, "model", FORMAT_VERSION)
        if (task := field_of(record, "task", str)) not in TASKS:
            raise InputError("its task needs a newer gpu-gp")
        if task == "regression" and _has_rules(record):
            raise InputError("a regression cannot have rules")
        return _boolean_model(record) if task == "boolean" else _formula_model(record)


def _of_formula(formula: str) -> FormulaModel:
    """Make a regression of text, whose names are its inputs. An empty cell gives no number."""
    target, text = with_name(formula)
    if not (inputs := tuple(unknown_names(text, Vocabulary((), ())))):
        raise InputError(f"the formula {brief(formula)} has no inputs")
    vocabulary = Vocabulary(inputs, (Encoding(fill=math.nan),) * len(inputs))
    forest = Forest((target or "y",), (Tree.read(text, vocabulary),))
    return FormulaModel(forest, forest.outputs[0])


def _boolean_model(record: Record) -> BooleanModel:
    labels = [list_of(output, "labels", Label) for output in list_of(record, "outputs", dict)]
    if any(len(pair) != 2 or type(pair[0]) is not type(pair[1]) for pair in labels):
        raise InputError("each output needs two labels of one type")
    forest, rulebook = _body(record, read_vocabulary(record, is_numeric=False))
    tolerance, front = None, list[Netlist]()
    if "max_error" in record:
        tolerance = Tolerance(
            field_of(record, "max_error", int), tuple(list_of(record, "bits", int))
        )
        if sorted(tolerance.bits) != list(range(len(labels))):
            raise InputError("its bits must list each output once")
    if isinstance(forest, Netlist):
        shared = forest.vocabulary, forest.outputs, forest.has_free_inverters
        front = [read_netlist(text, *shared) for text in list_of(record, "front", str, least=0)]
    return (RuleList if rulebook else BooleanModel)(
        forest,
        tuple((false, true) for false, true in labels),
        field_of(record, "proved", bool),
        field_of(record, "known_wrong", bool),
        tolerance,
        tuple(front),
        tuple(list_of(record, "rising_buses", str)) if "rising_buses" in record else (),
        rulebook=rulebook,
        genomes=_genomes(record),
    )


def _formula_model(record: Record) -> FormulaModel:
    vocabulary = read_vocabulary(record, is_numeric=True)
    classes = list_of(record, "classes", Label) if record["task"] == "classification" else []
    count = len(list_of(record, "outputs", dict))
    if classes and count != (len(classes) if len(classes) > 2 else 1):
        raise InputError("it needs an output for each class")
    if len(classes) == 1 or len({type(label) for label in classes}) > 1:
        raise InputError("it needs two or more classes of one type")
    if vocabulary.is_integer and classes:
        raise InputError("integer registers are only for a regression")
    forest, rulebook = _body(record, vocabulary)
    front, uncertainty = record.get("front", ()), record.get("uncertainty")
    return (RuleVote if rulebook else FormulaModel)(
        forest,
        field_of(record, "target", str),
        tuple(classes),
        notation=_notation(record),
        ranges=_ranges(record, vocabulary),
        front=tuple(Tree.read(text, vocabulary) for text in front),
        uncertainty=uncertainty and Uncertainty.read(uncertainty, forest.trees[0]),
        assumptions=field_of(record, "assumptions", dict) if "assumptions" in record else {},
        rulebook=rulebook,
        genomes=_genomes(record),
    )


def _ranges(record: Record, vocabulary: Vocabulary) -> dict[str, tuple[float, float]]:
    ranges = field_of(record, "ranges", dict) if "ranges" in record else {}
    ends = {name: list_of(ranges, name, int | float) for name in ranges}
    if not set(ends) <= set(vocabulary.inputs) or any(len(pair) != 2 for pair in ends.values()):
        raise InputError("each of its ranges needs an input and two ends")
    return {name: (float(low), float(high)) for name, (low, high) in ends.items()}


def read_vocabulary(record: Record, is_numeric: bool) -> Vocabulary:
    """Read what `vocabulary_record` wrote."""
    inputs = tuple(list_of(record, "inputs", str))
    if not is_numeric:
        return Vocabulary(inputs)
    encodings = tuple(map(_encoding, list_of(record, "encodings", dict)))
    if len(encodings) != len(inputs):
        raise InputError("it needs an encoding for each input")
    macros = tuple(
        Macro(name, "", x, ()) if x in (1, 2, 3) else Primitive(name, x).macro
        for name, x in field_of(record, "primitives", dict).items()
    )
    is_integer = "registers" in record
    if is_integer and (record["registers"] != "integer" or macros):
        raise InputError("its registers can only be integer, and only with no own primitives")
    return Vocabulary(inputs, encodings, macros, is_integer)


def _rulebook(record: Record, vocabulary: Vocabulary) -> Rulebook:
    """Read the rules of each output, with their importance and subgroups."""
    places, by_output = {name: at for at, name in enumerate(vocabulary.inputs)}, []
    for output in list_of(record, "outputs", dict):
        rules = tuple(_rule(each, places, vocabulary) for each in list_of(output, "rules", dict))
        if rules[-1].conditions or not all(rule.conditions for rule in rules[:-1]):
            raise InputError("an output's last rule, and no other, must have no conditions")
        by_output.append(rules)
    shares, subgroups = field_of(record, "importance", dict), []
    for each in list_of(record, "subgroups", dict, least=0):
        inputs = tuple(_place(name, places) for name in list_of(each, "inputs", str))
        subgroups.append(Subgroup(inputs, number_of(each, "share")))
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


def _model_file(path: Path) -> Path:
    with using_file(path):
        if not path.is_dir():
            return path
        if not (path / MODEL_FILE).exists() and (seeds := sorted(path.glob("seed-*"))):
            raise InputError(f"{path} holds a run for each seed; name one, such as {seeds[0]}")
    return path / MODEL_FILE


def _genomes(record: Record) -> Genomes | None:
    for kind in "chromosome", "listing", "definitions":
        if kind in record["outputs"][0]:
            texts = tuple(field_of(output, kind, str) for output in record["outputs"])
            checked = map(str, map(read_listing, texts)) if kind == "listing" else texts
            return Genomes(kind, tuple(checked))
    return None


def _has_rules(record: Record) -> bool:
    return "rules" in list_of(record, "outputs", dict)[0]


def _body(record: Record, vocabulary: Vocabulary) -> tuple[Forest, Rulebook | None]:
    """Read the model's trees, or its rules and the trees that compute them."""
    outputs = list_of(record, "outputs", dict)
    names = tuple(field_of(output, "name", str) for output in outputs)
    is_repeated = any(repeated(each) is not None for each in (vocabulary.inputs, names))
    if is_repeated or len(vocabulary.features) > MOST_INPUTS:
        raise InputError("it has repeated names, or too many")
    if _has_rules(record):
        rulebook = _rulebook(record, vocabulary)
        return forest_of(rulebook.rules, names, vocabulary), rulebook
    if "netlist" in record and not vocabulary.is_numeric:
        text, is_free = field_of(record, "netlist", str), field_of(record, "free_inverters", bool)
        return read_netlist(text, vocabulary, names, is_free), None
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
    fill = math.nan if record["fill"] is None else number_of(record, "fill")
    has_gaps = field_of(record, "has_gaps", bool)
    return Encoding(categories, fill, has_gaps, _notation(record))


def _notation(owner: Record) -> Notation:
    record = Notation(missing=[])._asdict() | owner.get("notation", {})  # type: ignore[arg-type]
    notation = Notation(**record | {"missing": tuple(list_of(record, "missing", str, least=0))})
    Layout(decimal=notation.decimal, dates=notation.dates)
    field_of(record, "unit", str)
    field_of(record, "exact_case", bool)
    is_time = notation.time in ("date", "duration") and notation.unit in SECONDS_IN
    origin = notation.origin
    if (notation.time and not is_time) or (origin and parse_time(origin)[1] != "date"):
        raise InputError("the notation of a time needs a unit of time, and a date as its origin")
    return notation
