import zipfile

import numpy as np
import openpyxl
import pytest

from gpu_gp import Evaluator, Problem

CLEAN = "width,depth,y\n1.5,-2,0.25\n2.25,1200.5,3\n0.125,7,-4.5\n"
NUMBERS = [[1.5, 2.25, 0.125], [-2, 1200.5, 7], [0.25, 3, -4.5]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED_AS = {
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "quoted decimal commas": '"' + EUROPEAN.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "tabs and commas": EUROPEAN.replace(";", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "cr": EUROPEAN.replace("\n", "\r"),
    "title": "Trial 7\n\n" + EUROPEAN,
    "title with a comma": "Trial 7, spring\nUnits:,mm\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "padded": CLEAN.replace(",", " ,  "),
    "typeset minus": CLEAN.replace("-", "\u2212"),
    "ledger minus": CLEAN.replace("-2", "(2)").replace("-4.5", "4.5-"),
    "totals": CLEAN + "Total,1205.5,-1.25\n",
    "exponents": CLEAN.replace("0.125", "1.25E-1"),
}


def numbers_in(path, **roles):
    problem = Problem.from_file(path, **roles)
    return [*Evaluator(problem, "numpy").outputs(problem.inputs).tolist(), problem.answers.tolist()]


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_as_people_save_it(file, text):
    assert numbers_in(file("t.csv", text)) == NUMBERS


@pytest.mark.parametrize("mark", ".,")
def test_a_long_table_is_read_to_the_bit(file, mark):
    values = np.random.default_rng(1).normal(size=(6000, 2)) * [1, 1e5]
    lines = [f"{a!r};{b!r}".replace(".", mark) for a, b in values.tolist()]
    assert numbers_in(file("t.csv", "\n".join(["a;y", *lines, "1;NA"]))) == values.T.tolist()


def test_a_spreadsheet_file(tmp_path, refusal, file):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    for row in [["Trial 7"], [], ["width", "depth", "y"], *zip(*NUMBERS, strict=True)]:
        book.active.append([None, *row])
    book.create_sheet("notes")
    book.save(path)
    assert numbers_in(path) == NUMBERS
    book["notes"].append(["read me"])
    book.save(path)
    assert numbers_in(path) == NUMBERS
    book["notes"].append(["a", "b"])
    book.save(path)
    assert "choose one with --sheet" in refusal("run", path)
    assert numbers_in(path, sheet="Sheet") == NUMBERS
    assert "bad.xlsx: " in refusal("run", file("bad.xlsx", CLEAN))


def test_an_ambiguous_mark_is_asked_for(file, refusal):
    path = file("t.csv", "a;y\n1,250;3\n2,500;4\n7;5\n")
    assert "'2,500' could hold a decimal mark or a thousands mark" in refusal("run", path)
    assert numbers_in(path, decimal="comma")[0] == [1.25, 2.5, 7]
    assert numbers_in(path, decimal="point")[0] == [1250, 2500, 7]
    assert numbers_in(file("u.csv", "a;y\n1.250;3,5\n900;4\n7;5\n"))[0] == [1250, 900, 7]
    for text in "a;y\n1.250;3\n2.500;4\n7;5\n", "a\ty\n1.250\t3\n900\t4\n7\t5\n":
        assert "give --decimal" in refusal("run", file("u.csv", text))
    assert numbers_in(file("u.csv", "a y\n1.250 3\n2.500 4\n7.000 5\n"))[0] == [1.25, 2.5, 7]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (CLEAN + "1O.5,1,1\n", [], "line 5, column 'width': '1O.5' is no number"),
        (CLEAN + "1,inf,1\n", [], "line 5, column 'depth': 'inf' is not finite"),
        (CLEAN + "1,1,#DIV/0!\n", [], "column 'y': '#DIV/0!' is no number"),
        (CLEAN + "1,1,1e200\n", [], "too large to square"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", [], "the first row looks like data"),
        (CLEAN.encode("utf-16-le"), [], "NUL bytes"),
        (CLEAN.replace("1200", "1\0\0" + "0"), [], "line 3, column 'depth'"),
        (CLEAN, ["--weights", "depth"], "line 2, column 'depth': '-2' is no weight"),
        ("x,a,y\n1,u,2\n2,v,3\n3,w,5\n", ["--target", "y,a"], "all be bits, or all be numbers"),
        ("x,y\n1,a\n2,b\n", ["--task", "regression"], "line 2, column 'y': 'a' is no number"),
    ],
)
def test_a_bad_table_gets_its_line_and_cause(refusal, file, content, options, cause):
    assert cause in refusal("run", file("bad.csv", content), *options)


@pytest.mark.parametrize(
    ("rows", "task"),
    [
        ("0,1\n1,0\n", "boolean"),
        ("0,1\n2,0\n", "classification"),
        ("0,a\n1,b\n1,c\n", "classification"),
        ("0,1\n1,2\n1,3\n", "regression"),
    ],
)
def test_the_task_follows_from_the_cells(file, rows, task):
    assert Problem.from_file(file("t.csv", "x,y\n" + rows)).task == task


@pytest.mark.filterwarnings("error")
def test_an_infinity_among_whole_numbers_is_refused_and_nothing_more(refusal, file):
    path = file("t.csv", "count,y\ninf,1.5\n,2.5\n,4\n")
    assert "'inf' is not finite" in refusal("run", path)


def test_an_opendocument_sheet(tmp_path):
    cell = '<table:table-cell office:value-type="float" office:value="{}"/>'
    rows = ("".join(map(cell.format, row)) for row in [(1, 2.5), (2, 4.5), (4, 8.5)])
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(path := tmp_path / "t.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="data">{body}</table:table>')
    assert Problem.from_file(path, no_header=True).answers.tolist() == [2.5, 4.5, 8.5]
