"""Run folders, saved models and predictions."""

import csv
import json
import pickle
from pathlib import Path

import pytest
from support import oracle
from support.runs import UNTIMED
from support.tables import all_rows, csv_text

import gpu_gp

STORED = Path(__file__).with_name("stored") / "model-1.json"


def test_a_format_1_model_opens():
    model = gpu_gp.load(STORED)
    assert model.predict(all_rows(2)).tolist() == [[0, "no"], [1, "no"], [1, "no"], [0, "yes"]]
    assert json.loads(model.to_json()).keys() == json.loads(STORED.read_text()).keys()


@pytest.mark.parametrize("preset", ["koza", "deap", "auto"])
def test_a_run_folder_repeats_its_run(record, tmp_path, preset):
    first = record("run", "mux11", "--preset", preset, "--population", 200, "--out", tmp_path / "a")
    again = record("run", "mux11", "--config", tmp_path / "a/config.toml")
    assert again | UNTIMED == first | UNTIMED
    assert gpu_gp.load(tmp_path / "a").program == first["program"]
    assert record("eval", "mux11", tmp_path / "a")["errors"] == first["errors"]
    with (tmp_path / "a/history.csv").open() as history:
        last = list(csv.DictReader(history))[-1]
    assert (int(last["generation"]), int(last["loss"])) == (first["generations"], first["loss"])


def test_no_run_is_overwritten(cli, refusal, tmp_path):
    cli("run", "mux6", "--seed", 4, "--runs", 2, "--out", tmp_path)
    kept = {path: path.read_bytes() for path in tmp_path.rglob("?*.*")}
    assert sorted(path.name for path in tmp_path.glob("*/")) == ["seed-4", "seed-5"]
    for words in ["--out", tmp_path], ["--out", tmp_path / "seed-4", "--runs", 1]:
        assert "already holds" in refusal("run", "mux3", *words)
    assert "model.json" in refusal("run", "mux3", "--out", tmp_path / "seed-4/model.json")
    assert kept == {path: path.read_bytes() for path in tmp_path.rglob("?*.*")}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:100], "not a whole model file"),
        (lambda text: "[" * 10**5, "not a whole model file"),
        (lambda text: "{}", "not a gpu-gp model"),
        (lambda text: text.replace('version": 1', 'version": 3'), "needs a newer gpu-gp"),
        (lambda text: text.replace('"a", ', "3, "), "'inputs'"),
        (lambda text: text.replace("xor(a", "xor(c"), "unknown input 'c'"),
        (lambda text: text.replace("[0, 1]", "[0]"), "two labels"),
    ],
)
def test_a_damaged_model_is_refused(refusal, file, change, cause):
    assert cause in refusal("export", file("model.json", change(STORED.read_text())))


def test_predict_matches_columns_by_name(cli, refusal, file):
    rows = file("rows.csv", "note,B IN,a\nfirst,yes,0\nsecond,1,true\n")
    assert cli("predict", STORED, rows).stdout == "sum,carry\n1,no\n0,yes\n"
    assert "no column 'b in'" in refusal("predict", STORED, file("less.csv", "a,b\n0,1\n"))
    assert cli("predict", STORED, file("bare.csv", "1,1\n"), "--no-header").stdout.endswith(
        "0,yes\n"
    )


@pytest.mark.parametrize("words", [("no", "yes"), ("FALSE", "TRUE"), ("0", "1")])
def test_labels_come_back_and_a_header_is_no_formula(cli, file, tmp_path, words):
    table = file("t.csv", csv_text(["a", "=1+1"], [[0, words[1]], [1, words[0]]]))
    cli("run", table, "--out", tmp_path / "run")
    assert cli("predict", tmp_path / "run", table).stdout.split() == ["'=1+1", *words[::-1]]


def test_a_constant_model_answers_every_row():
    result = gpu_gp.run(gpu_gp.Problem.from_arrays(all_rows(2), [True] * 4), seed=1)
    assert result.program == "true" and result.model.predict([[0, 1]] * 3).tolist() == [True] * 3


def test_results_pickle_and_models_save(tmp_path):
    result = gpu_gp.run("mux6", seed=1)
    assert pickle.loads(pickle.dumps(result)).as_dict() == result.as_dict()
    result.model.save(tmp_path / "kept.json")
    assert gpu_gp.load(tmp_path / "kept.json") == result.model


@pytest.mark.parametrize("preset", ["koza", "auto"])
def test_start_from_text_or_a_model(record, refusal, tmp_path, preset):
    words = "run", "mux11", "--preset", preset, "--start-from"
    assert record(*words, oracle.MUX11, "--out", tmp_path)["generations"] == 0
    assert record(*words, tmp_path)["generations"] == 0
    assert "max_nodes is 9" in refusal(*words, tmp_path, "--max-nodes", 9)
    assert "add it to functions" in refusal(*words, "xor(a0, d0)")
    assert "No such file" in refusal(*words, "missing.txt")


@pytest.mark.parametrize(
    "words",
    [
        "sequence",
        "sequence --no-constants --linking mul",
        "sunspots --preset auto --population 20",
        "mux6 --method gep --population 20",
        "register-sum --population 40 --fights 50",
        "polynomial --method linear --population 40 --fights 50",
        "mux6 --method rules --population 50 --attribute-weights a0=2",
    ],
)
def test_a_run_folder_repeats_the_run_of_any_method(record, tmp_path, words):
    first = record("run", *words.split(), "--generations", 3, "--seed", 1, "--out", tmp_path)
    again = record("run", words.split()[0], "--config", tmp_path / "config.toml")
    assert first | UNTIMED == again | UNTIMED
    assert record("eval", words.split()[0], tmp_path)["loss"] == first["loss"]


def test_a_label_beyond_64_bits_comes_back(file):
    record = json.loads((Path(__file__).parent / "stored" / "model-1.json").read_text())
    record["outputs"][0]["labels"] = [0, 2**70]
    model = gpu_gp.load(file("model.json", json.dumps(record)))
    assert model.predict([[0, 1], [1, 1]]).tolist() == [[2**70, "no"], [0, "yes"]]


def test_a_folder_of_many_runs_points_to_one_of_them(refusal, tmp_path):
    results = gpu_gp.run_many("mux3", 2, seed=4, out=tmp_path)
    assert f"such as {tmp_path / 'seed-4'}" in refusal("export", tmp_path)
    assert repr(results).startswith("[Result(problem='mux3', seed=4, stop_reason='target'")
