import json
import math

import numpy as np
import pandas
import pytest
from support.numbers import sample

import gpu_gp
from gpu_gp import InputError, Problem

QUICK = {"seed": 1, "generations": 10, "population": 300}


def survey(rows=120):
    """One column of each awkward kind. The answer hangs on `town` and `size`."""
    rng = np.random.default_rng(1)
    town, size = rng.choice(["Oslo", "Lima", "Pune"], rows), rng.uniform(1, 3, rows).round(2)
    frame = {
        "Sample Number": np.arange(rows) + 1,
        "code": [f"N{at // 2}A{at % 2}" for at in range(rows)],
        "day": [f"2020-0{at % 9 + 1}-1{at % 7}" for at in range(rows)],
        "region": "North",
        "remarks": [f"We saw it on visit {at}." if at % 9 == 0 else None for at in range(rows)],
        "town": np.where(np.arange(rows) % 20 == 0, None, town),
        "size": np.where(np.arange(rows) % 30 == 1, np.nan, size),
        "answer": np.where(town == "Oslo", "+", np.where(size > 2, "-", "none")),
    }
    return pandas.DataFrame(frame)


@pytest.mark.parametrize(
    "labels", [["cat", "dog", "eel"], [-1, 5, 90], [False, True], ["1", "2"], [0.5, 2.5]]
)
def test_the_users_labels_come_back(labels, tmp_path):
    X = sample(90, 2)
    y = np.array(labels)[((X[:, 0] - 1) / 2 * len(labels)).astype(int)]
    result = gpu_gp.run(Problem.from_arrays(X, y, task="classification"), out=tmp_path, **QUICK)
    model = gpu_gp.load(tmp_path)
    assert model.predict(X).dtype.kind == y.dtype.kind and result.classes == labels
    assert np.mean(model.predict(X) == y) == result.accuracy > 0.93
    chances = model.predict_proba(np.r_[X, [[1e300, -1e300]]])
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    hits = chances[np.arange(90), np.searchsorted(labels, y)]
    assert result.loss == pytest.approx(-np.log(hits).mean())


def test_a_curved_boundary_is_learnt_on_every_backend(backend):
    X = sample(200, 2, low=-1, high=1)
    table = Problem.from_arrays(X, np.where(X[:, 0] * X[:, 1] > 0, "in", "out"))
    assert gpu_gp.run(table, backend=backend, **QUICK | {"population": 100}).accuracy > 0.95


@pytest.mark.filterwarnings("error")
def test_an_own_loss_gets_probabilities():
    table = Problem.from_arrays([[-1.5], [2.0]], ["no", "yes"])
    evaluator = gpu_gp.Evaluator(table, loss=lambda chances, targets: abs(chances - targets).sum())
    assert evaluator.losses(["0", "1000*x0"]).tolist() == [1, 0]


def test_columns_are_treated_by_kind_and_the_result_says_how(cli, file, tmp_path, recwarn):
    frame = survey()
    frame.loc[:2, "answer"] = None
    path = file("survey.csv", frame.to_csv(index=False))
    done = cli("run", path, "--generations", 10, "--seed", 1, "--json", "--out", tmp_path / "run")
    result = json.loads(done.stdout)
    assert result["columns"] == {
        "town": "3 categories; an empty cell is in none",
        "size": f"numbers; an empty cell counts as the median, {frame['size'][3:].median():g}",
        "Sample Number": "left out: it counts the rows",
        "code": "left out: different in every row",
        "day": "time, in days since 2020-01-10",
        "region": "left out: the same in every row",
        "remarks": "left out: free text",
    }
    assert "--inputs" in str(recwarn.pop(gpu_gp.DataWarning).message)
    assert (result["dropped_rows"], result["cases"]) == (3, 117)
    predicted = cli("predict", tmp_path / "run", path).stdout.split()[4:]
    assert np.mean(predicted == frame["answer"][3:]) == result["accuracy"] > 0.9


def test_inputs_and_programs_bring_a_column_back(record, file):
    path = file("survey.csv", survey().to_csv(index=False))
    assert Problem.from_file(path, inputs="Sample Number,day").inputs == ("Sample Number", "day")
    verdict = record("eval", path, '"Sample Number"/1000', "--target", "size")
    assert verdict["columns"]["Sample Number"] == "numbers"


@pytest.mark.parametrize(
    ("name", "values", "is_kept"),
    [
        ("x", np.arange(40), True),
        ("year", np.arange(1980, 2020), True),
        ("Reynolds number", np.arange(40) ** 3, True),
        ("rooms", np.arange(40) % 5, True),
        ("seq", np.arange(40), False),
        ("Unnamed: 0", np.arange(40), False),
        ("RECORD", np.arange(1, 41), False),
        ("time (s)", np.arange(40), True),
        ("temperature", np.arange(280, 320), True),
        ("atomic number", np.arange(40) * 7 % 40 + 1, True),
        ("ID (mm)", np.arange(40) ** 2, True),
        ("key", np.arange(40) % 12, True),
        ("when", [f"{at % 28 + 1} March 2020" for at in range(40)], True),
    ],
)
def test_a_variable_is_told_from_a_counter(name, values, is_kept):
    X = pandas.DataFrame({name: values, "other": sample(40, 1)[:, 0]})
    assert (name in Problem.from_arrays(X, X["other"] * 2).inputs) == is_kept


def test_an_unseen_category_counts_as_missing_and_case_does_not_count():
    frame = survey()
    model = gpu_gp.run(Problem.from_arrays(frame[["town", "size"]], frame["answer"]), **QUICK).model
    new = pandas.DataFrame({"size": 2.5, "town": ["Rome", None, " OSLO.", "Oslo"]})
    unseen, empty, shouted, plain = model.predict_proba(new).tolist()
    assert unseen == empty != plain == shouted


def test_codes_that_differ_only_in_case_stay_apart():
    X = pandas.DataFrame({"gene": ["AA", "Aa", "aa"] * 4, "sex": ["Male", "male", "F", "Male"] * 3})
    gene, sex = Problem.from_arrays(X, np.arange(12.0)).vocabulary.encodings
    assert (gene.categories, sex.categories) == (("AA", "Aa", "aa"), ("F", "Male"))


def test_a_model_fills_with_its_own_median_and_a_new_class_is_wrong(record, file, tmp_path):
    train = file("train.csv", "x,y\n" + "1,low\n2,low\n3,low\n8,high\n9,high\n" * 4)
    test = file("test.csv", "y,x\nlow,\nhigh,9\nhigh,10\nother,9\n")
    result = record("run", train, "--test", test, "--generations", 3, "--out", tmp_path / "run")
    assert result["test"]["accuracy"] == record("eval", test, tmp_path / "run")["accuracy"] == 0.75
    assert math.isfinite(result["test"]["loss"])


def test_held_out_rows_do_not_set_the_fill_or_the_categories():
    X = pandas.DataFrame({"v": [*np.linspace(0, 1, 11), np.nan], "k": list("aabbccddeefg")})
    table = Problem.from_arrays(X, np.arange(12.0) % 5)
    runs = gpu_gp.run_many(table, 4, holdout=0.5, generations=0, seed=1)
    assert len({run.model.forest.vocabulary.encodings for run in runs}) == 4


def test_labels_stay_text_in_a_spreadsheet(cli, file, tmp_path):
    path = file("t.csv", "x,=y\n" + "1,=1+1\n5,007\n9,-1\n" * 5)
    cli("run", path, "--generations", 5, "--out", tmp_path / "run")
    assert cli("predict", tmp_path / "run", path).stdout.split()[:4] == [
        "'=y",
        "'=1+1",
        "007",
        "-1",
    ]


@pytest.mark.parametrize(
    ("y", "cause"), [(["a"] * 50, "only one class"), ([f"n{i}" for i in range(50)], "too many")]
)
def test_a_target_that_is_no_set_of_classes_is_refused(y, cause):
    with pytest.raises(InputError, match=cause):
        Problem.from_arrays(sample(50, 1), y)
