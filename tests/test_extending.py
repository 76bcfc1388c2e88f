"""A selection scheme, an export and a method are each added in one place.

The tables are read once, on import, so each addition is made in a process of its own.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import r2_score
from support.numbers import python_module
from support.rules import messy
from support.runs import PENDULUM, essence

import gpu_gp
from gpu_gp.methods.registry import METHODS

MODEL = Path(__file__).with_name("stored") / "model-1.json"
SCHEME = """
from gpu_gp.operators.selection import SELECTIONS, Scheme

def best(population, count, rng, settings, threads):
    return [population.losses.argmin()] * count

SELECTIONS["best"] = Scheme(best)
"""
REGISTRATION = """
from dataclasses import dataclass

from gpu_gp import methods
from gpu_gp.methods.registry import METHODS, Registration
from gpu_gp.options import Options, option, whole

@dataclass(frozen=True)
class CountSettings(Options):
    stride: int = option(1, whole(1), "What each generation adds.")

METHODS["count"] = Registration(CountSettings, "Counting")
methods.__path__.append(".")  # where the test keeps its folder
"""
METHOD = """
from gpu_gp.engine.loop import NO_STATISTICS, Generation
from gpu_gp.methods.base import Method
from gpu_gp.methods.registry import METHODS
from gpu_gp.models.formula import FormulaModel
from gpu_gp.programs.tree import Forest
from gpu_gp.scores.evaluation import Solution

class CountSearch:
    form = "count 1"

    def __init__(self, problem, stride):
        self.problem, self.stride = problem, stride

    def guess(self, count):
        best = Forest.read(str(count), self.problem.vocabulary, self.problem.outputs)
        loss = float(((self.problem.answers - count) ** 2).mean())
        return Generation(count, 1, best, loss, NO_STATISTICS)

    def start(self): return self.guess(0)
    def step(self, previous, number): return self.guess(previous.search_state + self.stride)
    def finish(self, last): return list(last.best.trees)
    def stored(self, state): return {"count": state}
    def restored(self, stored): return stored["count"]

class METHOD(Method):
    name = "count"

    @classmethod
    def prepared(cls, problem, preset, start_from, given):
        return cls(problem, preset, METHODS["count"].settings(**given), None, {"generations": 1})

    def summary(self): return "whole numbers"

    def search(self, training, backend, threads, seed):
        return CountSearch(training, self.settings.stride)

    def solution(self, training, found, seconds):
        return Solution(FormulaModel.of(training, found), training.checked_loss(None))
"""


@pytest.fixture
def after(tmp_path):
    """Runs some code and then commands, in one new process, and returns what they print."""

    def call(code, *commands):
        code += f"""
import sys
from gpu_gp.cli.main import exit_status

for command in {commands!r}:
    sys.argv[1:] = command.split()
    assert not exit_status()
"""
        done = subprocess.run(
            [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return call


def test_a_selection_scheme_is_one_entry(after, tmp_path):
    def best(population, count, rng):
        return [population.losses.argmin()] * count

    words = "run mux11 --selection best --population 50 --seed 1 --generations 2 --out run"
    assert "nsga2|best" in after(SCHEME, "run --help", words, "resume run --generations 4")
    found = json.loads((tmp_path / "run/result.json").read_text())
    expected = gpu_gp.run("mux11", selection=best, population=50, seed=1, generations=4)
    assert (found["program"], found["evaluations"]) == (expected.program, expected.evaluations)
    assert found["settings"]["selection"] == "best" and "tournament_size" not in found["settings"]


def test_an_export_is_one_file(after, tmp_path):
    package = shutil.copytree(Path(gpu_gp.__file__).parent, tmp_path / "gpu_gp")
    (package / "models/export/inputs.py").write_text("def render(model): return model.inputs")
    shutil.copy(MODEL, tmp_path / "model.json")
    printed = after("", "export --help", "export model.json --format inputs")
    assert "|inputs|" in printed
    assert printed.endswith("\n".join(["", *json.loads(MODEL.read_text())["inputs"], ""]))


def test_a_method_is_one_folder_and_one_entry(after, file, tmp_path):
    file("count/method.py", METHOD)
    file("table.csv", "x,y\n1,11.5\n2,12\n3,12.5\n")
    words = "run table.csv --method count --stride 3 --out run"
    printed = after(REGISTRATION, "run --help", words, "resume run --generations 4", "report run")
    assert all(text in printed for text in ("Counting:", "--stride", "y = 3\n", "y = 12\n"))
    assert gpu_gp.load(tmp_path / "run").predict([[5]]).tolist() == [12]


@pytest.mark.parametrize("method", [name for name in METHODS if name != "circuit"])
def test_every_method_learns_saves_resumes_and_reports(method, tmp_path):
    if METHODS[method].prefers_classes:
        X, y = messy(100, 1)
    else:
        X, y = np.hsplit(np.loadtxt(PENDULUM, delimiter=",", skiprows=1), [2])
    problem, options = gpu_gp.Problem.from_arrays(X, y.ravel()), {"population": 30, "seed": 1}
    gpu_gp.run(problem, method=method, **options, generations=1, out=tmp_path)
    result = gpu_gp.resume(tmp_path, problem, generations=3)
    assert essence(result) == essence(gpu_gp.run(problem, method=method, **options, generations=3))
    predictions = gpu_gp.load(tmp_path).predict(X)
    assert python_module(result.model)["predict"](X) == pytest.approx(predictions)
    if METHODS[method].prefers_classes:
        assert result.accuracy == np.mean(predictions == y) > 0.6
    else:
        assert result.r2 == pytest.approx(r2_score(y, predictions)) and result.r2 > 0.9
    assert 'id="answers"' in gpu_gp.write_report(tmp_path).read_text()
