"""A Python module that needs only NumPy, and holds only the helpers that its model calls."""

import inspect
import re
from collections.abc import Iterable

import numpy as np

from gpu_gp.models.export._gates import used_features, wire
from gpu_gp.models.formula import FormulaModel
from gpu_gp.models.model import BooleanModel
from gpu_gp.names import bit_of, category_key, category_places
from gpu_gp.primitives import LIBRARY
from gpu_gp.programs.computing import LARGEST_CELL, quotient
from gpu_gp.programs.vocabulary import Encoding
from gpu_gp.readers.numerals import (
    SECONDS_IN,
    USUAL_MARKS,
    marked_numbers,
    parse_number,
    parse_time,
)
from gpu_gp.records import finite

_COPIED = bit_of, category_key, category_places, parse_number, parse_time, quotient
_HELPERS = {
    "columns": '''
def columns(X):
    """A DataFrame's columns are matched with INPUTS by name, and an array's by position."""
    labels = {{str(label).casefold(): label for label in getattr(X, "columns", ())}}
    labels |= {{str(label): label for label in getattr(X, "columns", ())}}
    if {is_named}:
        return [np.asarray(X[labels.get(x, labels.get(x.casefold(), x))]) for x in INPUTS]
    X = X if isinstance(X, np.ndarray) else np.asarray(X, object)
    if X.ndim != 2 or X.shape[1] != len(INPUTS):
        raise ValueError(f"X must have {{len(INPUTS)}} columns")
    return list((np.where(X.mask, None, X.data) if np.ma.is_masked(X) else X).T)
''',
    "bits": """
def bits(column):
    found = column if column.dtype.kind in "biuf" else np.array([bit_of(str(x)) for x in column])
    if not ((found == 0) | (found == 1)).all():
        raise ValueError("each input must be 0 or 1, false or true")
    return found == 1
""",
    "where": """
def where(condition, yes, no):
    return np.where(condition, yes * 1.0, no * 1.0)
""",
    "numbers": f"""
def numbers(column, read=float, marks=()):
    if column.dtype.kind in "biuf":
        return column.astype(float)
    words = dict.fromkeys({USUAL_MARKS!r}, np.nan) | {{"false": 0, "true": 1}}
    texts = ("" if str(cell).strip() in marks else str(cell).strip() for cell in column)
    return np.array([words[x.lower()] if x.lower() in words else read(x) for x in texts], float)
""",
    "amounts": """
def amounts(column, decimal, unit, marks, marked):
    def read(text):
        value, found = parse_number(text, decimal)
        value, found = (value, found) if value == value else (float(text), "")
        if found and found.removesuffix("s") != unit.removesuffix("s"):
            raise ValueError(f"{text!r} is not in the model's unit")
        return value

    values, is_float = numbers(column, read, marks), [isinstance(x, float) for x in column]
    values[is_float] = column[is_float]
    return np.where(np.isin(values, marked), np.nan, values)
""",
    "seconds": """
def seconds(column, kind, dates, marks):
    def read(text):
        value, found = parse_time(text, dates)
        if found != kind:
            raise ValueError(f"{text!r} is no {kind}")
        return value

    if column.dtype.kind == "m":
        return column / np.timedelta64(1, "s")
    return numbers(column.astype(str), read, marks)
""",
    "positions": """
def positions(column, categories, exact_case):
    texts = ["" if x is None or isinstance(x, float) and x != x else str(x).strip() for x in column]
    places = np.array(category_places(texts, categories, exact_case))
    return np.where(places < 0, np.nan, places)
""",
    "magnitude": """
def magnitude(a):
    return np.abs(a)
""",
    "whole": f"""
def whole(column):
    if not ((column == np.rint(column)) & (np.abs(column) <= {LARGEST_CELL})).all():
        raise ValueError("inputs must be whole numbers within {LARGEST_CELL:,}")
    return column.astype(number)
""",
    "flagged": '''
def flagged(outputs, failed):
    """NaN on the rows that divide by zero."""
    return np.where(failed, np.nan, outputs.astype(object)) if np.any(failed) else outputs
''',
}
_HELPERS |= {x: f"{x} = np.vectorize(math.{x}, [float])" for x in LIBRARY if not hasattr(np, x)}
_IMPORTS = {
    r"\bmath\.": "import math",
    r"\bre\.": "import re",
    r"\bsuppress\(": "from contextlib import suppress",
    r"\bdatetime\.": "from datetime import UTC, datetime",
    r"return nan,": "from math import nan",
    r"\bSequence\[": "from collections.abc import Sequence",
    r": Any\b": "from typing import Any",
    r"\bnormalize\(": "from unicodedata import normalize",
}
_REGRESSION = """

def predict(X):
    return outputs(X){}"""
_CLASSIFICATION = """

def predict_proba(X):
    scores = np.clip(np.nan_to_num(outputs(X)), -1e300, 1e300)
    logs = -np.logaddexp(0, np.vstack([scores, -scores]) if len(scores) == 1 else -scores)
    odds = np.exp(logs - logs.max(axis=0))
    return (odds / odds.sum(axis=0)).T


def predict(X):
    return np.array(CLASSES)[predict_proba(X).argmax(axis=1)]"""


def render(model: BooleanModel | FormulaModel) -> list[str]:
    inputs = list(model.forest.inputs)
    if isinstance(model, FormulaModel):
        names, body = [f"OUTPUTS = {list(model.outputs)!a}"], "\n".join(_on_numbers(model))
        names += [f"ASSUMPTIONS = {finite(model.assumptions)!a}"] if model.assumptions else []
        names += [f"CLASSES = {model.values!a}"] if model.classes else []
    else:
        names, body = [f"OUTPUTS = {list(model.forest.outputs)!a}"], "\n".join(_on_bits(model))
    is_named = "labels and set(labels) != set(map(str, range(len(INPUTS))))"
    if inputs == [f"x{at}" for at in range(len(inputs))]:
        is_named = "set(INPUTS) <= set(labels)"
    helpers = {each.__name__: inspect.getsource(each) for each in _COPIED} | _HELPERS
    helpers["columns"] = helpers["columns"].format(is_named=is_named)
    called = _called(body, helpers)
    code = "\n\n\n".join([*(text.strip() for x, text in helpers.items() if x in called), body])
    functions = sorted(_called(body, dict.fromkeys(LIBRARY, "")) - helpers.keys())
    if re.search(r"\bnumber[()]", code):
        functions.append(f"{model.forest.vocabulary.value_type} as number")
    imports = [line for pattern, line in _IMPORTS.items() if re.search(pattern, code)]
    return [
        f'"""A {model.task.replace("boolean", "Boolean")} model, exported by gpu-gp."""',
        "",
        *([*imports, ""] if imports else []),
        "import numpy as np",
        *([f"from numpy import {', '.join(functions)}"] if functions else []),
        "",
        f"INPUTS = {inputs!a}",
        *names,
        "\n",
        code,
    ]


def _called(code: str, helpers: dict[str, str]) -> set[str]:
    """Return the helpers that the code calls, directly or through others."""
    found = set(re.findall(r"(?<![\w.])(\w+)\(", code)).intersection(helpers)
    others = {name: text for name, text in helpers.items() if name not in found}
    return found.union(*(_called(helpers[name], others) for name in found))


def _on_bits(model: BooleanModel) -> Iterable[str]:
    forest = model.forest
    gates, roots = wire(forest, ["false", "true", *(f"x[{i}]" for i in range(len(forest.inputs)))])
    columns = [
        f"np.where({root}, {true!a}, {false!a})"
        for root, (false, true) in zip(roots, model.values, strict=True)
    ]
    is_mixed = len({type(false) for false, _ in model.values}) > 1
    several = f"np.array([{', '.join(columns)}]{', dtype=object' if is_mixed else ''}).T"
    return [
        "def predict(X):",
        '    """X has a row for each case, and a column of 0 or 1 for each of INPUTS."""',
        "    x = [bits(column) for column in columns(X)]",
        "    false, true = np.zeros(len(X), bool), np.ones(len(X), bool)",
        *(f"    {gate.name} = {gate.formula}" for gate in gates),
        f"    return {columns[0] if len(columns) == 1 else several}",
    ]


def _reading(column: str, encoding: Encoding) -> str:
    """Write the expression that turns a column into numbers as `predict` does."""
    decimal, unit, marks, time, origin, dates, exact_case = encoding.notation
    if encoding.categories is not None:
        return f"positions({column}, {list(encoding.categories)!a}, {exact_case})"
    if time:
        zero = parse_time(origin)[0] if origin else 0
        seconds = f"seconds({column}, {time!r}, {dates!r}, {marks!a})"
        return f"({seconds} - {zero!r}) / {SECONDS_IN[unit]}"
    if decimal or unit or marks:
        return f"amounts({column}, {decimal!r}, {unit!a}, {marks!a}, {marked_numbers(marks)})"
    return f"numbers({column})"


def _on_numbers(model: FormulaModel) -> Iterable[str]:
    forest, vocabulary, reading = model.forest, model.forest.vocabulary, {}
    for at, (column, test, category) in used_features(forest):
        encoding, cells = vocabulary.encodings[column], f"cells{column}"
        filling = (
            "np.nan" if vocabulary.is_integer or np.isnan(encoding.fill) else repr(encoding.fill)
        )
        reading[cells] = _reading(f"given[{column}]", encoding)
        reading[f"x{at}"] = {
            "is": f"({cells} == {category}) * 1.0",
            "missing": f"np.isnan({cells}) * 1.0",
            None: f"np.where(np.isnan({cells}), {filling}, {cells})",
        }[test]
    leaves = ["number(0)", "number(1)", *(f"x{at}" for at in range(len(vocabulary.features)))]
    gates, roots = wire(forest, leaves, number="number({!r})")
    body = ["given = columns(X)", *(f"{name} = {value}" for name, value in reading.items())]
    ending = f"return np.array([np.full(len(X), each) for each in [{', '.join(roots)}]])"
    if vocabulary.is_integer:
        body += [f"{name} = whole({name})" for name in reading if name[0] == "x"]
        body.append("failed = False")
        ending = f"return [flagged(np.full(len(X), {roots[0]}), failed)]"
    for gate in gates:
        if gate.may_fail:
            body.append(f"failed = failed | ({gate.operands[-1]} == 0)")
        body.append(f"{gate.name} = {gate.formula}")
    return [
        '@np.errstate(all="ignore")',
        "def outputs(X):",
        '    """X has a row for each case and a column for each of INPUTS; NaN is empty."""',
        *(f"    {line}" for line in [*body, ending]),
        _CLASSIFICATION if model.classes else _REGRESSION.format(".T" if roots[1:] else "[0]"),
    ]
