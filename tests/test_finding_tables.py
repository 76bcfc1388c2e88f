"""The table is the block of like rows, whatever stands around it."""

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpu_gp import DataWarning, InputError, Problem
from gpu_gp.readers import files

ROWS = [[2.89, 1.83, 5.2887], [4.17, 2.24, 9.3408], [1.53, 4.21, 6.4413], [8.34, 7.4, 61.716]]
ROWS += [[7.12, 2.78, 19.7936]]
BODY = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
SPACED, NAMES = BODY.replace(",", "  "), "current,voltage,power\n"
TOTALS = ",".join(f"{total:.4f}" for total in np.sum(ROWS, axis=0)) + "\n"
AVERAGES = ",".join(f"{mean:.2f}" for mean in np.mean(ROWS, axis=0)) + "\n"
LOGGED = "".join(f"{at},{row}\n" for at, row in enumerate(BODY.split()))
AROUND = {
    "units": NAMES + "A,V,W\n" + BODY,
    "units in brackets": NAMES + "[amps],[volts],[watts]\n" + BODY,
    "logger": f'"TOA5","Site 1","1234","Table1"\nRECORD,{NAMES}RN,A,V,W\n,Avg,Avg,Avg\n{LOGGED}',
    "preamble": "Model,DMM-100\nSerial,1234\nRange,10\n\n" + NAMES + BODY,
    "preamble as wide": "Model,DMM-100,rev B\nOperator,Lab A,day shift\n" + NAMES + BODY,
    "long preamble": "".join(f"key {at},{at}\n" for at in range(25)) + NAMES + BODY,
    "groups of names": "inputs,,output\n" + NAMES + BODY,
    "comments": "# bench 2, cold start, morning\n# units: A, V, W\n" + NAMES + BODY,
    "comment with a quote": '# 5" tube\n' + NAMES + BODY,
    "commented rows": NAMES + BODY.replace("\n", "\n#32,40,99.5\n", 2),
    "row names": NAMES + "".join(f'"r{row}\n'.replace(",", '",', 1) for row in LOGGED.split()),
    "labelled header": "Measured in 1998.\nb1 = 1 2 3\n\nData: current voltage power\n" + SPACED,
    "totals": NAMES + BODY + TOTALS,
    "totals first": NAMES + TOTALS + BODY,
    "totals and averages": NAMES + BODY + TOTALS + AVERAGES,
    "totals in another language": NAMES + BODY + "Summe," + TOTALS.partition(",")[2],
    "totals above a source": NAMES + BODY + TOTALS + "\nSource: bench 2, 2024\n",
    "padded source": NAMES + BODY + "Source: bench 2,,\n",
}
SAVED_BY = {
    "savetxt": "# current voltage power\n" + SPACED,
    "markdown": "```\n"
    + "".join(f"| {x.replace(',', ' | ')} |\n" for x in [NAMES[:-1], "---,:-:,--:", *BODY.split()])
    + "```\n",
}


def cells_of(problem):
    return np.column_stack([*(each.values for each in problem.cells), problem.answers]).tolist()


@pytest.mark.parametrize("text", AROUND.values(), ids=AROUND)
def test_what_stands_around_the_table_is_passed_over_and_said(file, text):
    with pytest.warns(DataWarning, match="passed over|left out"):
        problem = Problem.from_file(file("t.csv", text))
    assert (*problem.inputs, problem.target) == ("current", "voltage", "power")
    assert cells_of(problem) == ROWS


@pytest.mark.parametrize("text", SAVED_BY.values(), ids=SAVED_BY)
def test_a_table_as_programs_print_it(file, text):
    problem = Problem.from_file(file("t.txt", text))
    assert problem.inputs == ("current", "voltage") and cells_of(problem) == ROWS


def test_a_row_of_units_is_kept(record, file):
    columns = record("eval", file("t.csv", AROUND["units"]), "current*voltage")["columns"]
    assert columns["voltage"] == "numbers, in V" and columns["power"].endswith("in W")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig", "utf-8"])
def test_excels_encodings(file, encoding):
    problem = Problem.from_file(file("t.csv", ("Temp (°C),µm,y\n" + BODY).encode(encoding)))
    assert problem.inputs == ("Temp (°C)", "µm") and cells_of(problem) == ROWS


def test_another_encoding_is_named_and_a_late_accent_is_read(file):
    path = file("t.csv", ("ток,b,y\n" + BODY).encode("cp1251"))
    assert Problem.from_file(path, encoding="cp1251").inputs[0] == "ток"
    path = file("t.csv", ("k,y\n" + "a,1\nb,2\n" * 50_000 + "café,3\n").encode("cp1252"))
    assert Problem.from_file(path).cells[0].categories == ("a", "b", "café")


@pytest.mark.parametrize(
    "text",
    [
        "x,y\n1,2\n2,4\n3,6\n6,12\n",  # the last is a sum by chance
        "a,b,y\n-1,-1,3\n-1,1,5\n1,-1,7\n1,1,9\n0,0,6\n",  # a design's centre point
        "colour,y\n#ff0000,1.5\n#00ff00,2.5\n#ff0000,3\n#00ff00,7\n",
        "kind,x,y\nTotal,1,2\nPart,2,5\nPart,3,4\nTotal,4,9\n",
    ],
)
@pytest.mark.filterwarnings("error")
def test_rows_of_data_all_stay(file, text):
    assert Problem.from_file(file("t.csv", text)).size == text.count("\n") - 1


def test_the_options_overrule_it(file):
    assert Problem.from_file(file("t.csv", AROUND["totals"]), keep_rows=True).size == 6
    path = file("t.csv", "a,b,c\n1,2,3\n3,4,5\n5,6,7\n" + NAMES + BODY)
    with pytest.raises(InputError, match="line 5"):
        Problem.from_file(path)
    assert cells_of(Problem.from_file(path, skip_rows=4)) == ROWS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,y\na,oops\nb,2.5\nc,3.5\nd,4\n", "line 2, column 'y': 'oops'"),
        (NAMES + "1,2\n" + BODY, "line 2: expected 3 cells"),
        (NAMES + BODY + "see above\n" + BODY, "line 7: expected 3 cells"),
        (NAMES + BODY + "\n" + NAMES + BODY, "line 8, column 'current'"),
        ("current,voltage\n" + BODY, "line 2: expected 2 cells"),
    ],
)
def test_no_row_that_may_be_data_is_passed_over(refusal, file, text, cause):
    assert cause in refusal("run", file("t.csv", text))


def test_a_spreadsheets_merged_cells_errors_and_hidden_sheets(tmp_path, refusal):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    for row in ["group", "x", "y"], *([None, 1.5 * at, at**2] for at in range(6)):
        book.active.append(row)
    book.active["A2"], book.active["A5"] = "north", "south"
    for cells in "A2:A4", "A5:A7":
        book.active.merge_cells(cells)
    for row in ["a", "b"], [1, 2]:
        (book["old"] if "old" in book else book.create_sheet("old")).append(row)
    book["old"].sheet_state = "hidden"
    book.save(path)
    assert Problem.from_file(path).cells[0].values.tolist() == [0, 0, 0, 1, 1, 1]
    book.active["B3"] = "#DIV/0!"
    book.save(path)
    assert "line 3, column 'x': '#DIV/0!' is no number" in refusal("run", path)


def test_a_spreadsheets_text_takes_the_decimal_option_and_its_numbers_do_not(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    for row in ["x", "y"], [1.125, "2,250"], [2.375, "4,750"], [3.625, "7,250"]:
        book.active.append(row)
    book.save(path)
    assert cells_of(Problem.from_file(path, decimal="point"))[0] == [1.125, 2250]
    assert cells_of(Problem.from_file(path, decimal="comma"))[0] == [1.125, 2.25]


ODD_LINES = ["", "# note, b", "7.5,,1", 'NA,"two\nlines",2', ' 8 , "p" ,3', "1e3,p,4,", ",,"]
BAD_LINES = ["1,2", "x1,p,2", '1,"p,2', "1,p,2,3", "1_0,p,2"]


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.integers(3, 3000), st.sampled_from(ODD_LINES * 3 + BAD_LINES)), max_size=3
    ),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_small_and_large_blocks_read_alike(tmp_path_factory, changes, line_end):
    """A file of one block never reaches Arrow, and one of many blocks does."""
    lines = ["x,k,y", *(f"{at / 7},{'pqr'[at % 3]},{at % 11}" for at in range(3000))]
    for at, line in changes:
        lines.insert(at, line)
    path = tmp_path_factory.mktemp("blocks") / "t.csv"
    path.write_bytes(line_end.join(lines).encode())

    def read():
        try:
            problem = Problem.from_file(path)
        except InputError as failure:
            return str(failure)
        return repr(cells_of(problem)), problem.cells[1].categories

    whole = read()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "FIRST_BLOCK", 4000)
        patch.setattr(files, "LARGEST_BLOCK", 4000)
        assert read() == whole
