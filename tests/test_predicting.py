"""A row out for each row in, columns by name, and a warning for whatever changes the answer."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas
import pytest
from support.numbers import python_module, sample

import gpu_gp
from gpu_gp import DataWarning, Problem
from gpu_gp.sklearn.estimators import SymbolicRegressor

QUICK = {"seed": 1, "generations": 5, "population": 200}


@pytest.fixture
def doubling(file):
    return gpu_gp.run(file("t.csv", "x,y\n1,2\n2,4\n5,10\n"), **QUICK).model


@pytest.mark.parametrize(
    "text", ['x\n1\n""\n3\n', "x\n1\n\n3\n", "x,k\n1,a\n,\n3,b\n,\n", "Title\nk;X\na;1\nb;\nc;3\n"]
)
def test_an_empty_row_gets_its_answer(doubling, file, text):
    with pytest.warns(DataWarning, match="count as the median|passed over"):
        assert doubling.predict(file("new.csv", text)) == pytest.approx([2, 4, 6])


def test_no_row_is_taken_for_a_total_by_its_numbers(doubling, file):
    path = file("new.csv", "x,z\n1.25,7.125\n2.5,1.5\n4.125,3.25\n7.875,11.875\n")
    assert len(doubling.predict(path)) == 4


def test_columns_with_numbers_for_names_are_matched_by_them(file):
    frame = pandas.DataFrame(sample(30, 2), columns=[450, 550])
    y, swapped = 2 * frame[450] - frame[550], frame[[550, 450]]
    model = gpu_gp.run(Problem.from_arrays(frame, y), **QUICK).model
    regressor = SymbolicRegressor(generations=5, population=200, random_state=0).fit(frame, y)
    for predict in model.predict, regressor.predict, python_module(model)["predict"]:
        assert predict(swapped) == pytest.approx(y) == predict(frame.to_numpy())
    assert model.predict(file("new.csv", swapped.to_csv(index=False))) == pytest.approx(y)


def test_an_exported_circuit_matches_columns_by_name(file):
    model = gpu_gp.run(file("t.csv", "a,b,y\n0,0,0\n0,1,0\n1,0,1\n1,1,0\n"), seed=1).model
    frame = pandas.DataFrame({"b": [0, 1], "a": [1, 0]})
    assert python_module(model)["predict"](frame).tolist() == [1, 0]


def test_an_export_has_only_what_its_model_needs(doubling):
    names = {name for name, value in python_module(doubling).items() if callable(value)}
    assert names == {"number", "columns", "numbers", "outputs", "predict"}


def test_an_unseen_category_is_said_even_if_training_had_gaps():
    frame = pandas.DataFrame({"k": ["a", "b", None] * 4})
    model = gpu_gp.run(Problem.from_arrays(frame, [1.0, 5, 9] * 4), **QUICK).model
    with pytest.warns(DataWarning, match="'c' counts as empty") as said:
        model.predict(pandas.DataFrame({"k": ["a", "c"]}))
    assert said[0].filename == __file__


def test_the_command_prints_each_warning_as_one_plain_line(file):
    path = file("t.csv", "Trial 7\nx,y\n1,2\n2,4\n5,10\n")
    command = [sys.executable, "-m", "gpu_gp", "eval", path, "2*x"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert said == f"{path}, line 1: passed over, as a title or notes; see --skip-rows\n"


def test_a_test_files_labels_are_matched_or_refused(record, refusal, file):
    def table(name, low, high):
        return file(name, "x,y\n" + f"1,{low}\n2,{low}\n8,{high}\n9,{high}\n" * 3)

    words = "run", "--generations", 3, "--seed", 1, "--test"
    result = record(*words, table("b.csv", 0, 1), table("a.csv", "no", "yes"))
    assert result["test"]["accuracy"] == 1
    said = refusal(*words, table("b.csv", "F", "M"), table("a.csv", "female", "male"))
    assert "'F', 'M' is none of the model's, 'female', 'male'" in said


def test_a_test_file_is_read_as_the_training_table_was(record, file):
    training = file("a.csv", "day,y\n2024-01-01,10%\n2024-01-05,14%\n2024-01-11,20%\n")
    test = file("b.csv", "y;day\n30%;21.01.2024\n40%;31.01.2024\n")
    result = record("run", training, "--test", test, "--generations", 3, "--seed", 1)
    assert result["test"]["loss"] < 1e-20 and np.isclose(result["test"]["r2"], 1)


@pytest.mark.parametrize("name", ["mixed", "letters"])
def test_a_run_of_the_first_release_predicts_and_goes_on_as_it_read_its_table(tmp_path, name):
    """Today these tables have other inputs, categories, empty cells and tasks."""
    folder = shutil.copytree(Path(__file__).with_name("stored") / "tables-1", tmp_path / "copy")
    table, expected = folder / f"{name}.csv", json.loads((folder / "predictions.json").read_text())
    model = gpu_gp.load(folder / name)
    assert model.predict(table).tolist() == pytest.approx(expected[name])
    for generations in 3, 4:
        resumed = gpu_gp.resume(folder / name, generations=generations, target_loss=0)
        assert resumed.model.forest.vocabulary.features == model.forest.vocabulary.features
    table.write_text(table.read_text() + table.read_text().splitlines()[-1])
    with pytest.raises(gpu_gp.InputError, match="differs from the data"):
        gpu_gp.resume(folder / name)
