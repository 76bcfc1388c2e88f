import itertools
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sympy
from support import numbers, oracle
from support.numbers import python_module
from support.tables import all_rows

import gpu_gp
from gpu_gp import InputError, Primitive
from gpu_gp.models.formula import FormulaModel
from gpu_gp.programs.tree import Forest
from gpu_gp.programs.vocabulary import Encoding, Vocabulary, spell

CLASHING = ["N", "E", "I", "lambda", "sin", "int", "input", "x1", "x10"]
ODD = ["a b", "a_b", 'a"b*/', "rate %", "'); import os #", "\\input{x}", "t0", "größe", "x0"]
STORED = Path(__file__).with_name("stored") / "classifier-1.json"


def model_of(text, inputs=("a", "b", "c")):
    macros = (Primitive("softsign", "a / (1 + abs(a))").macro,)
    vocabulary = Vocabulary(tuple(inputs), (Encoding(),) * len(inputs), macros)
    return FormulaModel(Forest.read(text, vocabulary, ["y"]), "y")


def run_python(model, X):
    return python_module(model)["predict"](X)


def run_sympy(model, X):
    expression, symbols = sympy.sympify(model.export("sympy")), map(sympy.Symbol, model.inputs)
    rows = (dict(pairs) for pairs in map(zip, itertools.repeat(list(symbols)), X.tolist()))
    return np.array([float(expression.subs(row)) for row in rows])


@pytest.fixture(params=["predict", "python", "c", "sympy"])
def run(request):
    runners = {"predict": FormulaModel.predict, "python": run_python, "sympy": run_sympy}
    return runners.get(request.param) or request.getfixturevalue("run_c")


@pytest.mark.parametrize("name", numbers.FUNCTIONS)
def test_each_primitive_means_the_same_in_every_export(name, run_c):
    # A cell cannot be infinite or NaN, so each operand is a ratio of two.
    cells = [
        {"inf": (1, 0), "-inf": (-1, 0), "nan": (0, 0)}.get(str(x), (x, 1)) for x in numbers.SPECIAL
    ]
    tree = (
        name,
        *[("div", "a", "b"), ("div", "c", "d"), ("div", "e", "f")][: numbers.ARITIES[name]],
    )
    X = np.array(
        [
            [*one, *other, *cells[at % 10]]
            for at, (one, other) in enumerate(itertools.product(cells, cells), 3)
        ]
    )
    model = model_of(numbers.text(tree), "abcdef")
    expected = [numbers.value(tree, dict(zip("abcdef", row, strict=True))) for row in X.tolist()]
    for found in model.predict(X), run_python(model, X), run_c(model, X):
        np.testing.assert_allclose(found, expected, 1e-15)
    tame = numbers.sample(3, 6)
    if name in oracle.FUNCTIONS:  # true and false in every combination
        tame = np.insert(all_rows(3) - 0.5, [1, 2, 3], 1, axis=1)
    np.testing.assert_allclose(run_sympy(model, tame), model.predict(tame), 1e-12)
    assert model.export("latex").count("{") == model.export("latex").count("}") > 0


def test_constants_keep_every_digit(run):
    X = np.array([[1e5, 0, 0], [2e5, 0, 0]])
    model = model_of("1.2345678901234567e-13*a^2 - -1/3")
    np.testing.assert_allclose(run(model, X), 1.2345678901234567e-13 * X[:, 0] ** 2 + 1 / 3, 1e-15)
    assert r"1.2345678901234566 \times 10^{-13}" in model.export("latex").replace("567 ", "566 ")


def test_a_constant_program_gives_a_value_for_each_row(run):
    assert run(model_of("2.5"), np.ones((3, 3))).tolist() == [2.5] * 3


def test_an_own_primitive_is_written_out(run):
    assert run(model_of("softsign(softsign(a))*b"), np.array([[1.0, 3, 0]] * 2)) == pytest.approx(
        [1, 1]
    )


@pytest.mark.parametrize("names", [CLASHING, ODD])
def test_any_names_are_distinct_inputs(run, names):
    model = model_of(" + ".join(f"{2**at}*{spell(name)}" for at, name in enumerate(names)), names)
    assert run(model, np.eye(9)).tolist() == [2**at for at in range(9)]


def test_names_stay_text_in_drawings_and_latex(need):
    model = model_of(" + ".join(map(spell, ODD)) + " - 2.5", ODD)
    draw = [need(shutil.which("dot"), "Graphviz"), "-Tjson"]
    drawing = json.loads(subprocess.check_output(draw, input=model.export("dot").encode()))
    assert sum(each.get("shape") == "plaintext" for each in drawing["objects"]) == 10
    assert r"\mathrm{\backslash{}input\{x\}}" in model.export("latex")
    assert r"\mathrm{rate\ \%}" in model.export("latex")


def test_latex_brackets_only_where_needed():
    text = model_of("(a + 1)*-2 - sqrt(b/c)^2 - (a - exp(b))").export("latex")
    assert text == (
        r"y = \left(a + 1\right) \cdot \left(-2\right) - {\left(\sqrt{\frac{b}{c}}\right)}^{2}"
        r" - \left(a - \exp\left(b\right)\right)" + "\n"
    )


@pytest.mark.parametrize(
    ("program", "text"),
    [
        ("tan(a)", r"\tan\left(a\right)"),
        ("atan(a)", r"\arctan\left(a\right)"),
        ("erf(a)", r"\operatorname{erf}\left(a\right)"),
        ("xnor(a, b)", r"\operatorname{xnor}\left(a, b\right)"),
        ("maj(a, b, c)", r"\operatorname{maj}\left(a, b, c\right)"),
    ],
)
def test_a_function_has_its_usual_name_in_latex(program, text):
    assert model_of(program).export("latex") == f"y = {text}\n"


def test_a_deep_formula_uses_temporaries_or_is_refused(run_c):
    model, X = model_of("softsign(" * 1500 + "a" + ")" * 1500), np.ones((2, 3))
    for found in model.predict(X), run_python(model, X), run_c(model, X):
        assert found == pytest.approx([1 / 1501] * 2)
    for each, format in (
        (model, "latex"),
        (model, "sympy"),
        (model_of("sin(" * 300 + "a" + ")" * 300), "sympy"),
    ):
        with pytest.raises(InputError, match="export it as python"):
            each.export(format)


def test_a_stored_classifier_opens_and_exports_with_its_categories_and_gaps(run_c):
    model = gpu_gp.load(STORED)
    rows = [["Oslo", 1], ["LIMA", 4], ["Lima", None], ["Rome", 1], [None, 9]]
    assert model.predict(rows).tolist() == ["cat", "dog", "eel", "eel", "dog"]
    assert run_python(model, rows).tolist() == model.predict(rows).tolist()
    np.testing.assert_allclose(
        python_module(model)["predict_proba"](rows), model.predict_proba(rows)
    )
    coded = [[1, 1], [0, 4], [0, np.nan], [7, 1], [np.nan, 9]]
    np.testing.assert_allclose(run_c(model, coded, 3), model.predict_proba(rows))
    assert set(sympy.sympify(model.export("sympy"))) == {"cat", "dog", "eel"}
    assert json.loads(model.to_json()) | {"written_by": ""} == json.loads(STORED.read_text()) | {
        "written_by": ""
    }


@pytest.mark.parametrize("key", ["encodings", "classes", "target", "primitives", "task", "outputs"])
@pytest.mark.parametrize("value", [None, [], ["a"], [{}], {"f": 1}])
def test_a_damaged_model_is_refused(refusal, file, key, value):
    path = file("model.json", json.dumps(json.loads(STORED.read_text()) | {key: value}))
    assert str(path) in refusal("export", path)


def test_hardware_formats_are_for_bits(refusal):
    assert "for Boolean models" in refusal("export", STORED, "--format", "verilog")


def test_predicting_needs_no_gpu_library():
    code = f"import gpu_gp, sys; gpu_gp.load({str(STORED)!r}).predict([['Oslo', 1]]); "
    assert (
        subprocess.check_output([sys.executable, "-c", code + "print('cupy' in sys.modules)"])
        == b"False\n"
    )


def test_a_boolean_model_exports_to_sympy_and_latex():
    model = gpu_gp.run("mux3", seed=1).model
    a0, d0, d1 = sympy.symbols("a0 d0 d1")
    assert not sympy.satisfiable(sympy.sympify(model.export("sympy")) ^ sympy.ITE(a0, d1, d0))
    assert "a_{0}" in model.export("latex")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_model_that_an_editor_saved_again_predicts_the_same(file, encoding):
    text = json.dumps(json.loads(STORED.read_text()), indent="\t", sort_keys=True)
    text = text.replace("Oslo", "Malmö").replace("\n", "\r\n")
    model = gpu_gp.load(file("model.json", text.encode(encoding)))
    assert model.predict([["Malmö", 1], ["Lima", 4]]).tolist() == ["cat", "dog"]
