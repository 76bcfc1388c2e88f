"""A Python module that needs only NumPy."""

import inspect

from gpu_gp.export.signals import used_features, wire
from gpu_gp.export.stored import StoredCircuit, StoredFormula
from gpu_gp.names import category_key
from gpu_gp.primitives import LIBRARY
from gpu_gp.programs.integers import LARGEST_CELL, quotient
from gpu_gp.readers.column import NO_NUMBER

_HELPERS = f"""

def where(condition, yes, no):
    return np.where(condition, yes * 1.0, no * 1.0)


def text(cell):
    return repr(float(cell)).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()


def numbers(column):
    if column.dtype.kind in "biuf":
        return column.astype(float)
    words = dict.fromkeys({NO_NUMBER!r}, "nan") | {{"false": "0", "true": "1"}}
    return np.array([float(words.get(cell.lower(), cell)) for cell in map(text, column)])


{inspect.getsource(category_key)}

def positions(column, categories):
    known = {{category_key(category): at for at, category in enumerate(categories)}}
    return np.array([known.get(category_key(text(cell)), np.nan) for cell in column])

"""
_INTEGER_HELPERS = f"""
{inspect.getsource(quotient).replace(": Any", "").replace(" -> Any", "")}

def magnitude(a):
    return np.abs(a)


def whole(column):
    if not ((column == np.rint(column)) & (np.abs(column) <= {LARGEST_CELL})).all():
        raise ValueError("inputs must be whole numbers within {LARGEST_CELL:,}")
    return column.astype(number)


def flagged(outputs, failed):
    \"""NaN on the rows that divide by zero.\"""
    return np.where(failed, np.nan, outputs.astype(object)) if np.any(failed) else outputs

"""
_REGRESSION = """

def predict(X):
    return outputs(X)[0]"""
_CLASSIFICATION = """

def predict_proba(X):
    scores = np.clip(np.nan_to_num(outputs(X)), -1e300, 1e300)
    logs = -np.logaddexp(0, np.vstack([scores, -scores]) if len(scores) == 1 else -scores)
    odds = np.exp(logs - logs.max(axis=0))
    return (odds / odds.sum(axis=0)).T


def predict(X):
    return np.array(CLASSES)[predict_proba(X).argmax(axis=1)]"""


def render(model: StoredCircuit | StoredFormula) -> list[str]:
    return _on_numbers(model) if isinstance(model, StoredFormula) else _on_bits(model)


def _on_bits(model: StoredCircuit) -> list[str]:
    circuit = model.circuit
    gates, roots = wire(
        circuit, ["false", "true", *(f"x[{i}]" for i in range(len(circuit.inputs)))]
    )
    columns = [
        f"np.where({root}, {true!a}, {false!a})"
        for root, (false, true) in zip(roots, model.values, strict=True)
    ]
    is_mixed = len({type(false) for false, _ in model.values}) > 1
    several = f"np.array([{', '.join(columns)}]{', dtype=object' * is_mixed}).T"
    return [
        '"""A Boolean model, exported by gpu-gp."""',
        "",
        "import numpy as np",
        "",
        f"INPUTS = {list(circuit.inputs)!a}",
        f"OUTPUTS = {list(circuit.outputs)!a}",
        "",
        "",
        "def predict(X):",
        '    """X has a row for each case, and a column of 0 or 1 for each of INPUTS."""',
        "    X = np.asarray(X)",
        "    if X.ndim != 2 or X.shape[1] != len(INPUTS) or not ((X == 0) | (X == 1)).all():",
        '        raise ValueError(f"X must have {len(INPUTS)} columns of 0 or 1")',
        "    x = np.ascontiguousarray(X.T == 1)",
        "    false, true = np.zeros(len(X), bool), np.ones(len(X), bool)",
        *(f"    {gate.name} = {gate.formula}" for gate in gates),
        f"    return {columns[0] if len(columns) == 1 else several}",
    ]


def _on_numbers(model: StoredFormula) -> list[str]:
    circuit, vocabulary, reading = model.circuit, model.circuit.vocabulary, {}
    for at, (column, test, category) in used_features(circuit):
        categories, fill, _ = vocabulary.encodings[column]
        filling = "np.nan" if vocabulary.is_integer else repr(fill)
        cells = f"numbers(X[:, {column}])"
        if categories is not None:
            cells = f"positions(X[:, {column}], {list(categories)!a})"
        reading[f"cells{column}"] = cells
        reading[f"x{at}"] = {
            "is": f"where(cells{column} == {category}, 1, 0)",
            "missing": f"where(np.isnan(cells{column}), 1, 0)",
            None: f"where(np.isnan(cells{column}), {filling}, cells{column})",
        }[test]
    leaves = ["number(0)", "number(1)", *(f"x{at}" for at in range(len(vocabulary.features)))]
    gates, roots = wire(circuit, leaves, number="number({!r})")
    is_integer, body = (
        vocabulary.is_integer,
        [f"{name} = {value}" for name, value in reading.items()],
    )
    ending = f"return np.array([np.full(len(X), each) for each in [{', '.join(roots)}]])"
    if is_integer:
        body += [
            *(f"{name} = whole({name})" for name in reading if name[0] == "x"),
            "failed = False",
        ]
        ending = f"return [flagged(np.full(len(X), {roots[0]}), failed)]"
    for gate in gates:
        body += [f"failed = failed | ({gate.operands[-1]} == 0)"] * gate.may_fail
        body.append(f"{gate.name} = {gate.formula}")
    return [
        f'"""A {model.task} model, exported by gpu-gp."""',
        "",
        "from unicodedata import normalize",
        "",
        "import numpy as np",
        f"from numpy import {', '.join(sorted(set(LIBRARY) - {'where'}))}",
        f"from numpy import {vocabulary.value_type} as number",
        "",
        f"INPUTS = {list(circuit.inputs)!a}",
        f"OUTPUTS = {[model.target]!a}",
        *[f"CLASSES = {model.values!a}"] * bool(model.classes),
        _HELPERS + _INTEGER_HELPERS * is_integer,
        '@np.errstate(all="ignore")',
        "def outputs(X):",
        '    """X has a row for each case and a column for each of INPUTS; NaN is empty."""',
        "    X = X if isinstance(X, np.ndarray) else np.asarray(X, object)",
        "    if X.ndim != 2 or X.shape[1] != len(INPUTS):",
        '        raise ValueError(f"X must have {len(INPUTS)} columns")',
        *(f"    {line}" for line in [*body, ending]),
        _CLASSIFICATION if model.classes else _REGRESSION,
    ]
