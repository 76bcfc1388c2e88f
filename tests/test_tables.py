import gzip

import numpy as np
import pandas
import pytest
from support.tables import all_rows, csv_text

import gpu_gp
from gpu_gp import Evaluator, InputError, Problem

CLEAN = "a,b,y\n0,0,0\n0,1,0\n1,0,1\n1,1,0\n"
HEADER, _, BODY = CLEAN.partition("\n")
RIGHT = "and(a, not(b))"
SAVED_AS = {
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "padded": CLEAN.replace(",", " , "),
    "quoted": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "title": "Gate test,,\n,,\n" + CLEAN,
    "excel separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "decimals": CLEAN.replace("0", "0.0").replace("1", "1.0"),
    "words": CLEAN.replace("0", "FALSE").replace("1", "TRUE"),
    "yes and no": CLEAN.replace("0", "no").replace("1", "Yes"),
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_as_people_save_it(record, file, text):
    for path in file("t [1].csv", text), file("t.csv.GZ", gzip.compress(text.encode())):
        verdict = record("eval", path, RIGHT)
        assert (verdict["cases"], verdict["proved"]) == (4, True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows of data"),
        (HEADER, "no rows of data"),
        (BODY, "line 1: the first row looks like data"),
        (CLEAN + "\n1,1\n", "line 7: expected 3 cells, as on line 1, but found 2"),
        (CLEAN + "1,1,0,1\n", "line 6: expected 3 cells"),
        (CLEAN + '1,"1,0\n1,1,0\n', "line 6: unexpected end of data"),
        (CLEAN + "1,2,0\n", "line 6, column 'b': '2' is not 0/1"),
        (CLEAN + "1,,0\n", "line 6, column 'b': an empty cell"),
        (CLEAN + "1,1,maybe\n", "line 6, column 'y': 'maybe'"),
        ("a,a,y\n" + BODY, "two columns are called 'a'"),
        ("a,y,note\n0,1,\n1,0,\n", "'note', is mostly empty"),
        ("y\n0\n1\n", "no column is left to be an input"),
        (b"PK\x03\x04\x14\x00\x06\x00\x81\x8d\x00\x01" * 9, "not text"),
    ],
)
def test_a_malformed_table_gets_its_line_and_cause(refusal, file, content, cause):
    assert cause in refusal("run", file("bad.csv", content), "--task", "boolean")


@pytest.mark.parametrize("content", [gzip.compress(CLEAN.encode())[:-12], CLEAN.encode()])
def test_a_broken_gzip_file_is_refused(refusal, file, content):
    assert "bad.csv.gz: " in refusal("run", file("bad.csv.gz", content))


def test_roles(file, refusal):
    path = file("t.csv", 'id,a,b,"p,q",y\n7,0,0,1,0\n8,1,1,0,1\n')
    problem = Problem.from_file(path, ignore="id")
    assert (problem.inputs, problem.outputs) == (("a", "b", "p,q"), ("y",))
    problem = Problem.from_file(path, target=["p,q", "Y"], inputs="b,a")
    assert (problem.inputs, problem.outputs) == (("b", "a"), ("p,q", "y"))
    assert Problem.from_file(file("bare.csv", BODY), no_header=True).outputs == ("x2",)
    assert Problem.from_file(file("bare.csv", "0,1,2\n" + BODY), no_header=False).outputs == ("2",)
    assert "no column 'idd'; did you mean 'id'" in refusal("run", path, "--ignore", "idd")
    assert "in two of" in refusal("run", path, "--target", "a", "--inputs", "a,b")
    assert "is for tables" in refusal("run", "mux6", "--target", "a0")


def test_several_targets_with_dont_cares(record, file):
    path = file("t.csv", "a,b,sum,carry\n0,0,0,0\n0,1,1,-\n1,0,1,\n1,1,0,1\n")
    result = record("run", path, "--target", "sum", "--target", "carry", "--seed", 1)
    summary = [(each["name"], each["cases"], each["size"]) for each in result["outputs"]]
    assert summary == [("sum", 4, 1), ("carry", 2, 0)] and result["proved"]
    lines = "\n".join(result["program"].splitlines()[::-1])
    assert record("eval", path, lines, "--target", "sum,carry")["proved"]
    evaluator = Evaluator(Problem.from_file(path, target="sum,carry"))
    assert evaluator.losses(evaluator.pack(["a", "true"], output="carry")).tolist() == [0, 1]


def test_contradictory_rows_stop_at_the_majority(record, file):
    result = record("run", file("t.csv", CLEAN + "1,0,1\n1,0,0\n"), "--seed", 1)
    expected = {"stop_reason": "target", "errors": 1, "cases": 6, "proved": False, "solved": False}
    assert result.items() >= expected.items()


def test_a_partial_table_with_a_contradiction_stops_at_the_majority(record, file):
    result = record("run", file("t.csv", "a,b,y\n0,0,0\n0,1,1\n1,0,1\n1,0,1\n1,0,0\n"), "--seed", 1)
    assert (result["stop_reason"], result["errors"]) == ("target", 1)


def test_repeated_rows_do_not_make_a_table_complete(record, file):
    verdict = record("eval", file("t.csv", "a,b,y\n0,0,0\n0,0,0\n1,0,1\n1,1,0\n"), RIGHT)
    assert (verdict["cases"], verdict["solved"], verdict["proved"]) == (4, True, False)


@pytest.mark.parametrize("rows", [1, 4, 63, 64, 65, 2049, 8193])
def test_unused_bits_never_count(backend, rows):
    X = np.random.default_rng(rows).integers(2, size=(rows, 3))
    evaluator = Evaluator(Problem.from_arrays(X, X[:, 1]), backend)
    losses = evaluator.losses(["x1", "not(x1)", "true"])
    assert losses.tolist() == [0, rows, np.count_nonzero(X[:, 1] == 0)]


def test_each_program_meets_its_own_target(backend):
    X = all_rows(14)
    evaluator = Evaluator(Problem.from_arrays(X, X[:, :3]), backend)
    assert evaluator.losses(evaluator.pack(["x2", "x0"], output="y2")).tolist() == [0, 2**13]


@pytest.mark.parametrize(
    "arrange",
    [np.asfortranarray, np.float32, np.bool_, np.ndarray.tolist, lambda x: x.repeat(2, 0)[::2]],
)
def test_any_kind_of_array_reads_the_same(arrange):
    X = all_rows(3)
    evaluator = Evaluator(Problem.from_arrays(arrange(X), arrange(X[:, 0] & X[:, 2])))
    assert evaluator.losses(["and(x0, x2)", "x1"]).tolist() == [0, 4]


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        ([[0, 1], [1, 0]], [1], "X has 2 rows, but y has 1"),
        ([[0, 1], [1, np.nan]], [1, 0], "X, row 1, column 'x1'"),
        ([[0, 1], [1, 0]], [1, 0.5], "y, row 1, column 'y': '0.5'"),
        ([[0, 1], [1]], [1, 0], "differ in length"),
        ([], [], "must have rows"),
    ],
)
def test_bad_arrays_name_the_cause(X, y, cause):
    with pytest.raises(InputError, match=cause):
        Problem.from_arrays(X, y, task="boolean")


def test_dataframes_keep_their_names_and_labels():
    frame = pandas.DataFrame(all_rows(3), columns=["a b", "a_b", "rate %"])
    answer = (frame["a b"] > frame["rate %"]).map({True: "yes", False: "no"}).rename("ok?")
    model = gpu_gp.run(Problem.from_arrays(frame, answer), seed=1).model
    assert model.outputs == ("ok?",)
    assert model.predict(frame[frame.columns[::-1]]).tolist() == answer.tolist()
    with pytest.raises(InputError, match="no column 'a b'"):
        model.predict(frame.drop(columns="a b"))


def test_a_test_file_is_matched_by_name_and_never_steers(record, file):
    X = all_rows(6)
    train = file("train.csv", csv_text([*"abcdef", "y"], np.c_[X, X[:, 0] ^ X[:, 4]][::3]))
    flipped = np.c_[X, X[:, 0] ^ X[:, 4] ^ (np.arange(64) < 5)][:, ::-1]
    test = file("test.csv", csv_text(["y", *"fedcba"], flipped))
    result = record("run", train, "--test", test, "--seed", 1)
    assert result["test"].items() >= {"errors": 5, "cases": 64}.items()
    assert result["program"] == record("run", train, "--seed", 1)["program"]


def test_a_holdout_is_stratified_and_unseen():
    X = all_rows(8)
    y = np.arange(256) % 4 == 0
    result = gpu_gp.run(
        Problem.from_arrays(X, y), holdout=0.25, functions="and,false", generations=3, seed=1
    )
    assert (result.program, result.errors, result.cases) == ("false", 48, 192)
    assert (result.test["errors"], result.test["cases"]) == (16, 64)


def test_a_holdout_that_is_wrong_is_no_proof():
    X = all_rows(4)
    runs = gpu_gp.run_many(Problem.from_arrays(X, X.all(axis=1)), runs=8, seed=1, holdout=0.5)
    assert all(run.solved and run.proved == (run.test["errors"] == 0) for run in runs)
    assert not all(run.proved for run in runs)
