"""A column's type comes from its cells, and what was assumed stays with the model."""

import numpy as np
import pandas
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from support.numbers import python_module

import gpu_gp
from gpu_gp import DataWarning, InputError, Problem
from gpu_gp.readers.numerals import parse_number
from gpu_gp.sklearn.estimators import SymbolicRegressor

QUICK = {"seed": 1, "generations": 5, "population": 200}
Y = [3.5, 1.25, 8, 2, 6.5, 7]


def table(file, cells, y=Y, name="t.csv"):
    return file(name, "x,y\n" + "".join(f'"{x}",{y}\n' for x, y in zip(cells, y, strict=False)))


WRITTEN = {
    "dollars": (["$2.00", "-$5.50", "$1,200.25", "($3)"], [2, -5.5, 1200.25, -3]),
    "euros": (["2,50 €", "1.200,00 €", "7 €"], [2.5, 1200, 7]),
    "percent": (["10%", "28.9%", "0", "-5 %"], [0.1, 0.289, 0, -0.05]),
    "kilograms": (["85 kg", "44kg", "7.5 kg"], [85, 44, 7.5]),
    "plural": (["1 day", "2 days", "9 days"], [1, 2, 9]),
    "fortran": (["2.89D+00", "1.251d+01", "5D-01"], [2.89, 12.51, 0.5]),
    "iso dates": (["2024-02-28", "2024-03-01", "2024-03-09"], [0, 2, 10]),
    "day first": (["28/02/2024", "01/03/2024", "09/03/2024"], [0, 2, 10]),
    "month first": (["2/28/24", "3/1/24", "3/9/24"], [0, 2, 10]),
    "dates with points": (["01.02.2024", "03.02.2024", "11.02.2024"], [0, 2, 10]),
    "month names": (["28 Feb 2024", "Mar 1, 2024", "9 March 2024"], [0, 2, 10]),
    "zones": (["2024-01-01T10:00Z", "2024-01-01T13:00+01:00", "2024-01-01T20:00Z"], [0, 2, 10]),
    "clock": (["1/13/2024 11:30 AM", "1/13/2024 12:30 PM", "1/13/2024 4:00 PM"], [0, 1, 4.5]),
    "durations": (["0:00:30", "0:02:00", "0:10:00"], [0.5, 2, 10]),
}


@pytest.mark.parametrize(("cells", "numbers"), WRITTEN.values(), ids=WRITTEN)
def test_numbers_and_times_are_read_alike_in_training_predicting_and_exports(
    file, tmp_path, cells, numbers
):
    path = table(file, cells, [2 * number + 1 for number in numbers])
    assert Problem.from_file(path).cells[0].values.tolist() == numbers
    gpu_gp.run(path, start_from="2*x + 1", generations=0, out=tmp_path / "run")
    model, expected = gpu_gp.load(tmp_path / "run"), [2 * number + 1 for number in numbers[1:]]
    assert model.predict(table(file, cells[1:], name="new.csv")) == pytest.approx(expected)
    frame = pandas.DataFrame({"other": 0, "x": cells[1:]})
    assert model.predict(frame) == pytest.approx(expected)
    assert python_module(model)["predict"](frame) == pytest.approx(expected)


@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_a_grouped_number_keeps_every_digit(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert parse_number(text, "comma" if marks[1] == "," else "point") == (cents / 100, "")


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["7.4", "<0.45", "6.1", "<0.11", "2.5", "<0.2"], "line 3, column 'x': '<0.45'"),
        (["7.4", "ND", "6.1", "ND", "2.5", "3.1"], "'ND' is no number; fix it, or use --missing"),
        (["1 kg", "2 kg", "300 g", "4 kg"], "line 4, column 'x': '300 g' is not in kg"),
        (["5k", "7k", "900", "2k"], "'900' is not in k"),
        (["2024-01-01", "2024-01-02", "soon", "2024-01-09"], "line 4, column 'x': 'soon'"),
        (["01/02/2024", "03/04/2024", "05/06/2024"], "give --dates day-first"),
    ],
)
def test_a_column_that_is_nearly_numbers_is_refused_by_line(refusal, file, cells, cause):
    assert cause in refusal("run", table(file, cells))


def test_the_ways_out(file):
    path = table(file, ["7.4", "ND", "6.1", "ND", "2.5", "3.1"])
    assert np.isnan(Problem.from_file(path, missing="ND").cells[0].values).sum() == 2
    assert len(Problem.from_file(path, categorical="x").cells[0].categories) == 5
    path = table(file, ["01/02/2024", "01/05/2024", "01/09/2024"])
    assert Problem.from_file(path, dates="month-first").cells[0].values.tolist() == [0, 3, 7]


def test_a_few_recurring_levels_are_categories(file):
    path = table(file, ["2", "3", "4", "5more"] * 5, range(20))
    assert Problem.from_file(path).cells[0].categories == ("2", "3", "4", "5more")


def test_a_model_refuses_another_unit_and_keeps_its_decimal_mark(file):
    model = gpu_gp.run(table(file, ["85 kg", "44 kg", "7 kg"]), **QUICK).model
    with pytest.raises(InputError, match="it is in lb, but the model's is in kg"):
        model.predict(table(file, ["85 lb"], name="new.csv"))
    path = file("t.csv", "area;price\n300;700\n650;1.400\n1.200;2.500\n1.500;3.100\n")
    model = gpu_gp.run(path, decimal="comma", **QUICK).model
    assert model.predict(file("new.csv", "area\n2.000\n")) == pytest.approx([4100])
    assert model.predict(file("new.csv", "area\n2.5\n")) == pytest.approx([105])


def test_all_nines_far_outside_a_column_are_empty(file, run_c):
    x = np.arange(1.0, 13) * 1.5
    path = table(file, np.r_[x, -9999, -9999, 4, 5], np.r_[2 * x, 3, 4, 999.9, 999.9])
    with pytest.warns(DataWarning) as said:
        result = gpu_gp.run(path, start_from="2*x", **QUICK)
    assert "'x': -9999 counts as empty (2 cells); see --missing" in str(said[0].message)
    assert (result.cases, result.dropped_rows) == (14, 2)
    empty, marked = result.model.predict([[np.nan], [-9999]])
    assert empty == marked == python_module(result.model)["predict"]([[-9999]])[0]
    assert run_c(result.model, [[-9999]]) == pytest.approx(empty)
    assert Problem.from_file(path, missing="").size == 16
    assert Problem.from_file(table(file, x, [*range(90, 100), 99, 99])).size == 12


@pytest.mark.parametrize(
    "labels",
    [
        ["AABB", "AaBb", "aabb"],
        ["AABB", "aabb"],
        ["3.1", "3.10", "3.2"],
        ["K", "Li", "Na"],
        ["AS", "EU", "NA"],
    ],
)
@pytest.mark.filterwarnings("error")
def test_different_labels_stay_different(file, labels):
    path = table(file, np.arange(12) / 2, labels * 6)
    assert list(Problem.from_file(path).classes) == labels


def test_merging_and_an_empty_mark_are_said(file):
    path = table(file, np.arange(12) / 2, ["Male", "male", "Female", "Male", "NA", "Female"] * 2)
    with pytest.warns(DataWarning) as said:
        assert Problem.from_file(path).classes == ("Female", "Male")
    text = " ".join(str(each.message) for each in said)
    assert "'NA' counts as empty; see --missing" in text and "'male', 'Male' are merged" in text
    assert len(Problem.from_file(path, missing="", merge_case=False).classes) == 4


def test_a_counter_that_is_the_only_input_is_used(file):
    path = file("t.csv", "element,same,y\n" + "".join(f"{z},7,{z * z}\n" for z in range(1, 9)))
    assert Problem.from_file(path).inputs == ("element",)


def test_a_frames_types_are_believed():
    hours = np.array([0, 5, 12, 30, 41, 60])
    frame = pandas.DataFrame(
        {
            "room": pandas.Categorical([101, 102] * 3),
            "zip": pandas.Categorical(["02139", "10001", None] * 2),
            "code": ["02139", "10001"] * 3,
            "when": pandas.Timestamp("2024-03-01") + pandas.to_timedelta(hours, "h"),
            "wait": pandas.to_timedelta(hours, "min"),
        }
    )
    frame["zoned"] = frame["when"].dt.tz_localize("UTC")
    problem = Problem.from_arrays(frame, Y)
    room, zip_code, code, *times = problem.cells
    assert (room.categories, zip_code.categories) == (("101", "102"), ("02139", "10001"))
    assert code.categories and [each.values.tolist() for each in times] == [hours.tolist()] * 3
    assert problem.treatment()["when"] == "time, in hours since 2024-03-01"
    model = gpu_gp.run(problem, start_from="when + wait + zoned", generations=0).model
    assert model.predict(frame[3:]).tolist() == model.predict(frame)[3:].tolist()
    assert python_module(model)["predict"](frame) == pytest.approx(model.predict(frame))


def test_a_test_problem_counts_time_as_the_training_rows_do():
    days = pandas.DataFrame({"day": pandas.date_range("2024-01-01", periods=40)})
    training, test = (
        Problem.from_arrays(days[x], np.arange(40.0)[x]) for x in (slice(30), slice(30, 40))
    )
    assert gpu_gp.run(training, test=test, **QUICK).test["r2"] == pytest.approx(1)


def test_estimators_take_masked_arrays_and_sparse_matrices():
    X = np.random.default_rng(1).uniform(1, 3, (30, 2))
    regressor = SymbolicRegressor(generations=5, population=200, random_state=0)
    sparse = scipy.sparse.csr_array(X)
    assert regressor.fit(sparse, 2 * X[:, 0]).predict(sparse) == pytest.approx(2 * X[:, 0])
    X[0, 1] = -1234
    regressor.fit(np.ma.masked_less(X, 0), 2 * X[:, 0])
    assert regressor.model_.forest.vocabulary.encodings[1].has_gaps
