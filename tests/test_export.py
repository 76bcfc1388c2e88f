"""Each export goes through the real tool for its format."""

import csv
import io
import json
import re
import shutil
import subprocess

import numpy as np
import pytest
import sympy
from support import numbers, oracle
from support.tables import all_rows

from gpu_gp.models.export.csv import write_columns
from gpu_gp.models.export.latex import latex_name
from gpu_gp.models.formula import FormulaModel
from gpu_gp.models.model import BooleanModel
from gpu_gp.programs.tree import Forest
from gpu_gp.programs.vocabulary import Encoding, Vocabulary, spell

PLAIN = [f"p{i}" for i in range(9)]
NAMES = {
    "plain": PLAIN,
    "keywords": ["N", "E", "I", "lambda", "sin", "int", "input", "x1", "x10"],
    "odd": ["a b", "a_b", 'a"b*/', "<script>&lt;", "=1+1", "é\\", "n_0", "A[0]", "??/\n#"],
}
OUTPUTS = ["wire", "a b", "t0", "1", "out", "same", "never", "vote"]
PROGRAMS = [
    "if(p0, nand(p1, xor(p2, p3)), nor(p4, not(p5)))",
    "or(and(xor(p3, p2), p6), and(p7, not(p8)))",
    "true",
    "p8",
    "if(p1, xor(p0, p0), or(false, p2))",
    "true",
    "false",
    "xnor(maj(p2, p0, p7), maj(if(p5, p4, p3), xnor(p1, p8), if(p3, p4, p5)))",
]
X = all_rows(9)
CASES = [dict(zip(PLAIN, row, strict=True)) for row in X]
TRUTH = np.array([[oracle.value(oracle.parse(p), case) for p in PROGRAMS] for case in CASES], int)


def model_of(inputs, outputs, programs):
    lines = "\n".join(f"{spell(n)} = {p}" for n, p in zip(outputs, programs, strict=True))
    forest = Forest.read(lines, Vocabulary(tuple(inputs)), outputs)
    return BooleanModel(forest, ((0, 1),) * len(outputs), proved=True, known_wrong=False)


@pytest.fixture(params=NAMES)
def model(request):
    names = NAMES[request.param]
    programs = [re.sub(r"p(\d)", lambda p: spell(names[int(p[1])]), text) for text in PROGRAMS]
    return model_of(names, OUTPUTS, programs)


@pytest.fixture
def tool(need, tmp_path):
    def call(name, *words):
        done = subprocess.run(
            [need(shutil.which(name), name), *words], cwd=tmp_path, capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return call


def assert_abc_agrees(tool, file, netlist):
    rows = ("".join(map(str, [*x, " ", *y])) for x, y in zip(X, TRUTH, strict=True))
    file("truth.pla", "\n".join([".i 9", f".o {len(OUTPUTS)}", *rows, ".e", ""]))
    assert "Networks are equivalent" in tool("berkeley-abc", "-c", f"cec -n truth.pla {netlist}")


def test_expr_reads_back(model):
    vocabulary = Vocabulary(model.inputs)
    assert Forest.read(model.export("expr"), vocabulary, model.outputs) == model.forest
    assert np.array_equal(model.predict(X), TRUTH)


def test_python(model):
    exec(model.export("python"), module := {})
    assert np.array_equal(module["predict"](X), TRUTH) and module["INPUTS"] == list(model.inputs)
    with pytest.raises(ValueError, match="9 columns"):
        module["predict"](X[:, 1:])


def test_sympy():
    model = model_of(PLAIN, OUTPUTS, PROGRAMS)
    expressions = sympy.sympify(model.export("sympy"))
    for name, truth in zip(OUTPUTS, TRUTH.T, strict=True):
        function = sympy.lambdify(sympy.symbols(PLAIN), expressions[name], "math")
        assert [bool(function(*row)) for row in X.astype(bool).tolist()] == truth.tolist()


def test_c(model, tool, file, tmp_path):
    driver = """
        #include <stdio.h>
        int main(void) {
            int in[9], out[8];
            for (int i = 0; i < 9; i++) printf("%s|", input_names[i]);
            for (int c = 0; c < 512; c++) {
                for (int i = 0; i < 9; i++) in[i] = c >> (8 - i) & 1;
                predict(in, out);
                for (int i = 0; i < 8; i++) printf("%d", out[i]);
            }
        }
    """
    file("model.c", model.export("c") + driver)
    tool("gcc", "-std=c99", "-Wall", "-Wextra", "-Werror", "model.c")
    *names, bits = tool(str(tmp_path / "a.out")).split("|")
    assert (tuple(names), bits) == (model.inputs, "".join(map(str, TRUTH.ravel())))


def test_dot(model, tool, file):
    file("model.dot", model.export("dot"))
    nodes = json.loads(tool("dot", "-Tjson", "model.dot"))["objects"]
    drawn = [step["text"] for node in nodes for step in node["_ldraw_"] if step["op"] == "T"]
    assert {name.replace("\n", " ") for name in [*model.inputs, *OUTPUTS]} <= set(drawn)
    assert drawn.count("xor") == 2


def test_blif(model, tool, file):
    file("model.blif", model.export("blif"))
    assert_abc_agrees(tool, file, "model.blif")


def test_verilog(model, tool, file):
    file("model.v", model.export("verilog"))
    tool("yosys", "-q", "-p", "read_verilog -sv model.v; techmap; write_blif yosys.blif")
    assert_abc_agrees(tool, file, "yosys.blif")


def test_netlists_keep_names_that_tools_can_read():
    model = model_of(["busB<31>", "v[0]", "a b", "a_b"], ["v[0]"], ['"a b"'])
    assert ".inputs busB<31> v[0] a_b_ a_b\n.outputs v[0]_\n" in model.export("blif")


def test_logic_is_shared_between_outputs(model):
    assert model.export("verilog").count("^") == 4


def test_a_deep_program_exports_without_nesting(tool, file):
    model = model_of(["a"], ["y"], ["not(" * 1501 + "a" + ")" * 1501])
    exec(model.export("python"), module := {})
    assert module["predict"]([[0], [1]]).tolist() == [1, 0]
    file("model.c", model.export("c"))
    tool("gcc", "-c", "model.c")


@pytest.mark.parametrize("format", ["verilog", "blif"])
def test_a_wrong_circuit_needs_consent(cli, refusal, tmp_path, format):
    cli("run", "mux11", "--generations", 0, "--out", tmp_path)
    assert "--allow-inexact" in refusal("export", tmp_path, "--format", format)
    assert "d7" in cli("export", tmp_path, "--format", format, "--allow-inexact").stdout


@pytest.mark.parametrize(
    ("program", "cubes", "ands"),
    [
        ("or(a, b)", {"1-", "-1"}, 1),
        ("nand(a, b)", {"0-", "-0"}, 1),
        ("and(a, b)", {"11"}, 1),
        ("nor(a, b)", {"00"}, 1),
        ("xor(a, b)", {"10", "01"}, 3),
        ("xnor(a, b)", {"11", "00"}, 3),
        ("maj(a, b, c)", {"11-", "1-1", "-11"}, 4),
        ("if(a, b, c)", {"11-", "0-1"}, 3),
        ("if(a, a, b)", {"1-", "-1"}, 1),
    ],
)
def test_a_gate_in_blif_is_a_minimal_cover(tool, file, program, cubes, ands):
    file("model.blif", text := model_of("abc", ["y"], [program]).export("blif"))
    assert sorted(re.findall(r"^([-01]{2,}) 1$", text, re.MULTILINE)) == sorted(cubes)
    figures = tool("berkeley-abc", "-c", "read model.blif; strash; print_stats")
    assert re.search(rf"and = +{ands}\b", figures)


@pytest.mark.parametrize(
    ("label", "cell"),
    [
        ("a;=1+1", "a;'=1+1"),
        ("a; @b;-1", "a;' @b;'-1"),
        ('a;"=1', "a;'\"=1"),
        ("\uff1d1", "'\uff1d1"),
        ("\uff0bA1", "'\uff0bA1"),
        ("\n=1", "' =1"),
        ("-1+A1", "'-1+A1"),
        *((same, same) for same in ["a;b", "a=1", "-1.5", "+", "--", "a,=1"]),
    ],
)
def test_text_in_a_csv_is_never_a_formula(label, cell):
    write_columns({label: [label, -2]}, text := io.StringIO())
    assert list(csv.reader(text.getvalue().splitlines())) == [[cell], [cell], ["-2"]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("\N{GREEK SMALL LETTER ALPHA}", r"\alpha"),
        ("θ12", r"\theta_{12}"),
        ("ΔT", r"\mathrm{{\Delta}T}"),
        ("größe", r"\mathrm{gr\ddot{o}\text{\ss}e}"),
        ("µm²", r"\mathrm{{\mu}m{{}^{2}}}"),
        ("温", r"\mathrm{\text{[U+6E29]}}"),
    ],
)
def test_a_name_in_latex(name, text):
    assert model_of([name], ["y"], [spell(name)]).export("latex") == f"y = {text}\n"


def test_any_name_and_any_function_get_through_pdflatex(tool, file):
    codes = [*range(32, 0x500), *range(0x1E00, 0x2300), 0x6E29, 0xD55C, 0xFDFA, 0xFF3C, 0x1F600]
    names = [name for code in map(chr, codes) for name in (code, f"ç{code}{code}'²\u0301")]
    formulas = [f"${latex_name(name)}^2$\\par" for name in names]
    for name, arity in numbers.ARITIES.items():
        call, vocabulary = f"{name}({', '.join('a' * arity)})", Vocabulary(("a",), (Encoding(),))
        model = FormulaModel(Forest.read(call, vocabulary, ["y"]), "y")
        formulas.append(f"${model.export('latex').strip()}$\\par")
    assert all(map(str.isascii, formulas))
    start = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    file("names.tex", "\n".join([start, *formulas, r"\end{document}"]))
    tool("pdflatex", "-draftmode", "-halt-on-error", "-interaction=nonstopmode", "names.tex")
