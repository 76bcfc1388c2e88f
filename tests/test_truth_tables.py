"""Truth tables as logic tools save them."""

import pytest

import gpu_gp
from gpu_gp import DataWarning, Problem

HALF_ADDER = "S = xor(A, B)\nC = and(A, B)"
ROWS = ["A B | S C", "0 0 | 0 0", "0 1 | 1 0", "1 0 | 1 0", "1 1 | 0 1"]
DIVIDED = {
    "logisim": "# Truth table\n\n" + "\n".join([ROWS[0], "~~~~~~~~~", *ROWS[1:]]),
    "tight bar": "\n".join(ROWS).replace(" | ", "|"),
    "column of bars": "\n".join(ROWS).replace(" ", ",").replace("|", '"|"'),
    "empty column": "\n".join(ROWS).replace(" ", ",").replace("|", ""),
    "markdown": "\n".join(
        f"| {row.replace('| ', ' ').replace(' ', ' | ')} |"
        for row in [ROWS[0], "--- --- --- --- ---", *ROWS[1:]]
    ),
}


@pytest.mark.parametrize("text", DIVIDED.values(), ids=DIVIDED)
def test_what_follows_the_divider_is_the_outputs(record, file, text):
    assert record("eval", file("t.txt", text), HALF_ADDER)["proved"]
    assert Problem.from_file(file("t.txt", text), target="S").inputs == ("A", "B")


@pytest.mark.parametrize("words", ["F T", "L H", "n y", "off on", "Low High"])
def test_bits_in_any_usual_spelling(cli, file, tmp_path, words):
    false, true = words.split()
    path = file("t.csv", "p,q,r\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n".translate({48: false, 49: true}))
    assert gpu_gp.run(path, seed=1, out=tmp_path / "run").proved
    assert cli("predict", tmp_path / "run", path).stdout.split() == ["r", false, true, true, false]


def test_three_levels_are_no_bits(file):
    assert Problem.from_file(file("t.csv", "a,y\nL,0\nN,1\nH,1\n")).task == "classification"


@pytest.mark.parametrize("mark", "-xX")
def test_a_dont_care_input_stands_for_both_values(record, file, mark):
    path = file("t.csv", "S,A,B,Y\n0,0,-,0\n0,1,-,1\n1,-,0,0\n1,-,1,1\n".replace("-", mark))
    with pytest.warns(DataWarning, match="both values"):
        verdict = record("eval", path, "if(S, B, A)")
    assert (verdict["cases"], verdict["proved"]) == (8, True)
    assert Problem.from_file(path, missing=mark).task == "classification"


@pytest.mark.parametrize("names", ["A[2] B[2] S[3]", "A[1..0] B[1:0] S[2..0]", "A B S"])
def test_a_bus_is_its_bits(file, names):
    sums = [(a, b, a + b) for a in range(4) for b in range(4)]
    path = file("t.txt", names + "".join(f"\n{a:02b} {b:02b} {s:03b}" for a, b, s in sums))
    result = gpu_gp.run(path, seed=1, test=path)
    assert result.proved and result.model.inputs == ("A[1]", "A[0]", "B[1]", "B[0]")
    assert (result.model.predict(path) @ [4, 2, 1]).tolist() == [s for _, _, s in sums]


@pytest.mark.parametrize("cubes", ["00 11\n", ".type fr\n00 11\n01 00\n10 00\n11 00\n"])
def test_espresso_marks_an_inverted_output(record, file, cubes):
    path = file("t.pla", ".i 2\n.o 2\n.ilb a b\n.ob y z\n#.phase 01\n" + cubes)
    with pytest.warns(DataWarning, match="'y' describe the complement"):
        assert record("eval", path, "y = or(a, b)\nz = nor(a, b)")["proved"]


@pytest.mark.parametrize("cell", ["", "NA", "2"])
def test_a_stray_cell_in_a_table_of_several_outputs_is_named(refusal, file, cell):
    path = file("t.csv", f"A,B,S,C\n0,0,0,0\n0,1,1,0\n1,{cell},1,0\n1,1,0,1\n")
    assert "line 4, column 'B'" in refusal("run", path, "--target", "S,C")


def test_a_row_of_dashes_below_the_names_adds_no_case_that_counts(record, file):
    path = file("t.csv", "A,B,S,C\n-,-,-,-\n0,0,0,0\n0,1,1,0\n1,0,1,0\n1,1,0,1\n")
    assert record("eval", path, HALF_ADDER, "--target", "S,C")["proved"]
    assert record("eval", path, "S = or(A, B)\nC = and(A, B)", "--target", "S,C")["errors"] == 1
