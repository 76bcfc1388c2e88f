import csv
import io
import json
import math
import pickle
from pathlib import Path

import numpy as np
import pandas
import pytest
import sympy
from hypothesis import given, settings, strategies
from support import oracle
from support.rules import holds, learn, messy

import gpu_gp

STORED = Path(__file__).with_name("stored")
VOTE, LIST = STORED / "rule-vote-1.json", STORED / "rule-list-1.json"


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


@settings(max_examples=6)
@given(strategies.integers(0, 1000), strategies.booleans())
def test_a_vote_is_what_its_table_says(seed, has_two_classes):
    X, y = messy(600, seed)
    y = np.where(y == "cat", y, "eel") if has_two_classes else y
    model, fresh = learn(X, y, generations=2).model, messy(100, seed + 1)[0]
    for rule in model.rules:
        matched = np.array([holds(rule["if"], row) for row in X.to_dict("records")])
        assert (rule["rows"], rule["coverage"]) == (matched.sum(), matched.mean())
        assert rule["accuracy"] == (y[matched] == rule["class"]).mean()
    for row, chances in zip(fresh.to_dict("records"), model.predict_proba(fresh), strict=True):
        votes = dict.fromkeys(model.classes, 0)
        for rule in model.rules:
            votes[rule["class"]] += rule["weight"] * holds(rule["if"], row)
        odds = np.exp(list(votes.values()))
        odds = odds if has_two_classes else odds / (1 + odds)
        np.testing.assert_allclose(chances, odds / odds.sum())


@settings(max_examples=6)
@given(strategies.integers(0, 1000))
def test_a_list_is_what_its_table_says(seed):
    rng = np.random.default_rng(seed)
    X = pandas.DataFrame(rng.integers(2, size=(2000, 7)), columns=list("abcdefg"))
    y = (X.to_numpy() @ rng.normal(size=7) + rng.normal(0, 0.3, 2000) > 0).astype(int)
    model, cases = learn(X, y, task="boolean", generations=3).model, oracle.all_cases("abcdefg")
    program, rules = oracle.parse(model.export("expr").strip()), model.rules
    deciding = [next(rule for rule in rules if holds(rule["if"], case)) for case in cases]
    expected = [rule["class"] for rule in deciding]
    assert [oracle.value(program, case) for case in cases] == expected
    assert model.predict(pandas.DataFrame(cases)).tolist() == expected
    sureness = [1 / (1 + math.exp(-rule["weight"])) for rule in deciding]
    np.testing.assert_allclose(model.predict_proba(pandas.DataFrame(cases)).max(axis=1), sureness)


def test_a_vote_saves_loads_and_exports(tmp_path, run_c):
    X, y = messy(600, 1)
    result = learn(X, y, out=tmp_path / "run")
    model, chances = gpu_gp.load(tmp_path / "run"), result.model.predict_proba(X)
    assert model == result.model == pickle.loads(pickle.dumps(result)).model
    assert model.explanation() == result.model.explanation()
    exec(model.export("python"), module := {})
    np.testing.assert_allclose(module["predict_proba"](X.to_numpy()), chances)
    categories = model.forest.vocabulary.encodings[2].categories
    coded = X.assign(**{"and": X["and"].map(dict(zip(categories, range(3), strict=True)))})
    np.testing.assert_allclose(run_c(model, coded.to_numpy(float), 3), chances)
    assert set(sympy.sympify(model.export("sympy"))) == {"cat", "@dog", "eel"}
    again = gpu_gp.run(gpu_gp.Problem.from_arrays(X, y), config=tmp_path / "run" / "config.toml")
    assert again.model == model


def test_a_list_is_proved_again_from_its_export(cli, record, tmp_path):
    shown = cli(
        "run",
        "mux11",
        "--method",
        "rules",
        "--out",
        tmp_path,
        "--attribute-weights",
        "a0=2",
        "--seed",
        1,
    )
    assert "a0 = 1 and a1 = 0 and a2 = 1 and d5 = " in shown.stdout and "otherwise" in shown.stdout
    assert record("eval", "mux11", tmp_path)["proved"]
    assert record("eval", "mux11", cli("export", tmp_path).stdout)["proved"]
    assert "module model" in cli("export", tmp_path, "--format", "verilog").stdout


def test_a_stored_vote_opens(cli, file):
    rows = "CLASS,city,dose\nill,Oslo,5\nwell,Oslo,5\n,Lima,\n,Rome,2\n,,2.5\n"
    model, path = gpu_gp.load(VOTE), file("new.csv", rows)
    assert model.predict(path).tolist() == ["ill", "ill", "well", "well", "ill"]
    chances = csv_rows(cli("predict", VOTE, path, "--probabilities").stdout)
    scores = [math.log(float(row["class=ill"]) / float(row["class=well"])) for row in chances]
    assert scores == pytest.approx([3, 3, -4, -1, 2])
    tracked = cli("predict", VOTE, path, "--tracking").stdout.split()
    assert tracked[0] == "dose,city"
    assert tracked[1:3] == ["0.8571,0.1429", "0.0,0.0"]
    assert cli("export", VOTE, "--format", "csv").stdout.splitlines() == [
        "if,target,class,weight,rows,coverage,accuracy",
        "2 < dose <= 8,class,ill,3.0,40,0.4,0.75",
        '"city = ""Oslo""",class,ill,1.0,50,0.5,0.6',
        "dose is empty,class,well,3.0,10,0.1,1.0",
        "always,class,well,1.0,100,1.0,0.6",
    ]


def test_a_stored_list_opens():
    model = gpu_gp.load(LIST)
    assert model.predict([[0, 0], [0, 1], [1, 0], [1, 1]]).tolist() == ["no", "yes", "yes", "no"]
    assert [rule["if"] for rule in model.rules] == [
        "a = 0 and b = 0",
        "a = 1 and b = 1",
        "otherwise",
    ]


@pytest.mark.parametrize("path", [VOTE, LIST])
def test_stored_rules_are_written_back_whole(path):
    assert json.loads(gpu_gp.load(path).to_json()) | {"written_by": "0.1.0"} == json.loads(
        path.read_text()
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"input": "dose"', '"input": "does"'),
        ('"value": "Oslo"', '"value": "Rome"'),
        ('"value": 2', '"value": "2"'),
        ('"value": 2', '"value": NaN'),
        ('"test": "="', '"test": ">"'),
        ('"test": ">"', '"test": ">="'),
        ('"has_gaps": true', '"has_gaps": false'),
        ('"if": []', '"if": [{"input": "dose", "test": "is empty"}]'),
        ('"weight": 3', '"weight": 1e999'),
        ('"false_rows": 30', '"false_rows": -10'),
        ('"classification"', '"regression"'),
        ('"importance"', '"other"'),
    ],
)
def test_damaged_rules_are_refused(refusal, file, old, new):
    assert old in VOTE.read_text()
    path = file("model.json", VOTE.read_text().replace(old, new))
    assert str(path) in refusal("export", path)


def test_names_and_labels_stay_text_in_a_spreadsheet(cli, tmp_path):
    X, y = messy(600, 1)
    X.assign(**{"+y": y}).to_csv(path := tmp_path / "in.csv", index=False)
    assert cli("run", path, "--method", "rules", "--out", tmp_path / "run").returncode == 0
    for words in ["--probabilities"], ["--tracking"], []:
        assert cli("predict", tmp_path / "run", path, *words).stdout[0] == "'"
    rules = csv_rows(cli("export", tmp_path / "run", "--format", "csv").stdout)
    assert not {rule[key][0] for rule in rules for key in ("if", "target", "class")} & set("=+-@")


def test_other_models_have_no_rules(refusal, file):
    model, rows = STORED / "model-1.json", file("a.csv", "a,b in\n0,1\n")
    assert "for rule sets" in refusal("export", model, "--format", "csv")
    assert "for rule sets" in refusal("predict", model, rows, "--tracking")
    assert "have probabilities" in refusal("predict", model, rows, "--probabilities")
