import logging
import signal
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import gpu_gp
from gpu_gp.cli import watching as stopping
from gpu_gp.engine.deadline import GRACE, watch_signals
from gpu_gp.fitting.samples import Samples
from gpu_gp.methods.formula.island import IslandBreeder
from gpu_gp.methods.rules import search as rule_search
from gpu_gp.methods.rules.logistic import Logistic
from gpu_gp.native import compiler


def unsolvable(**options):
    """Parity cannot be built from `and` alone."""
    return gpu_gp.run("parity5", **{"seed": 1, "population": 20, "functions": "and"} | options)


@pytest.mark.parametrize(("options", "last"), [({}, 50), ({"generations": 0}, 0)])
def test_generations(options, last):
    result = unsolvable(**options)
    assert (result.stop_reason, result.generations) == ("generations", last)
    assert [row.generation for row in result.history] == list(range(last + 1))


def test_an_evaluation_limit_lifts_the_generation_limit():
    result = unsolvable(evaluations=3000)
    assert result.stop_reason == "evaluations" and result.generations > 50
    assert result.history[-2].evaluations < 3000 <= result.evaluations


def test_a_time_limit_lifts_the_generation_limit():
    result = unsolvable(time_limit=0.05)
    assert (result.stop_reason, result.settings["generations"]) == ("time", None)
    assert result.seconds >= 0.05 > max((row.seconds for row in result.history[:-1]), default=0)


def test_stagnation():
    result = unsolvable(stagnation=7)
    losses = [row.loss for row in result.history]
    assert (result.stop_reason, losses.count(result.loss)) == ("stagnation", 8)


def test_a_population_that_only_copies_itself_still_ends():
    result = unsolvable(evaluations=10**9, crossover_rate=0, mutation_rate=0)
    assert (result.stop_reason, result.evaluations) == ("stagnation", 20)


def test_a_target_above_zero_is_not_a_solution():
    result = gpu_gp.run("mux11", seed=1, target_loss=400)
    assert (result.stop_reason, result.solved, result.proved) == ("target", False, False)
    assert result.history[-2].loss > 400 >= result.loss


def test_ctrl_c_returns_the_runs_so_far():
    def interrupt(progress):
        if progress.generation == 3:
            signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    results = gpu_gp.run_many("mux11", runs=5, seed=1, on_generation=interrupt)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert [(each.stop_reason, each.generations) for each in results] == [("interrupted", 3)]
    assert results.summary()["runs"] == 0


def test_grown_generations_count_for_more_only_under_the_default_stagnation(monkeypatch):
    monkeypatch.setattr("gpu_gp.methods.formula.island.CHILDREN", 50)
    usual = gpu_gp.run(noisy_line(), seed=1)
    own = gpu_gp.run(noisy_line(), seed=1, stagnation=300)
    steps = np.diff([each.evaluations for each in own.history])
    assert set(steps) == {50, 100, 200} and usual.stop_reason == own.stop_reason == "stagnation"
    assert usual.generations < 300 <= own.generations and usual.evaluations >= 300 * 50


@pytest.fixture
def clock(monkeypatch):
    """A clock that moves only when it is told to, and that can press Ctrl-C at a given time."""
    fake = SimpleNamespace(now=0.0, ctrl_c_at=np.inf)

    def spend(seconds):
        fake.now += seconds
        if fake.now - seconds < fake.ctrl_c_at <= fake.now:
            signal.raise_signal(signal.SIGINT)

    def charge(owner, name, seconds):
        work = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: (spend(seconds), work(*given))[1])

    fake.spend, fake.charge = spend, charge
    monkeypatch.setattr(compiler, "time", SimpleNamespace(perf_counter=lambda: fake.now))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield fake
    signal.signal(signal.SIGINT, before)


def classes(count):
    y = np.arange(5 * count) % count
    X = np.column_stack([y, np.zeros(len(y))]) + np.random.default_rng(0).random((len(y), 2))
    return gpu_gp.Problem.from_arrays(X, [f"k{each:02}" for each in y])


def noisy_line():
    x, noise = np.random.default_rng(0).random((2, 60))
    return gpu_gp.Problem.from_arrays(x[:, None], 3 * x + 1 + noise / 10)


def slow_loss(clock, seconds):
    def loss(outputs, targets):
        clock.spend(seconds)
        return np.abs(outputs - targets).mean()

    return loss


@pytest.mark.parametrize("seconds", [0.001, 0.01])
@pytest.mark.parametrize("preset", ["auto", "koza"])
def test_a_slow_loss_keeps_the_time_limit(clock, preset, seconds):
    loss = slow_loss(clock, seconds)
    result = gpu_gp.run(noisy_line(), seed=1, preset=preset, loss=loss, time_limit=2)
    assert result.stop_reason == "time" and 1.5 <= clock.now <= 2.2
    assert result.loss < (0.03 if preset == "auto" else np.inf)


@pytest.mark.parametrize("method", ["tree", "gep", "linear", "rules"])
@pytest.mark.parametrize("reason", ["time", "interrupted"])
def test_classes_that_a_run_does_not_reach_get_their_share_of_the_rows(clock, method, reason):
    clock.charge(*((Logistic, "fit") if method == "rules" else (Samples, "__init__")), 0.05)
    clock.ctrl_c_at = 0.5 if reason == "interrupted" else np.inf
    result = gpu_gp.run(classes(80), seed=1, method=method, time_limit=2)
    assert result.stop_reason == reason and clock.now <= min(2.2, clock.ctrl_c_at + 1)
    assert result.loss < np.log(80) + 0.05
    assert result.model.forest.trees[-1].tokens == result.model.forest.trees[-2].tokens


def test_every_class_gets_a_linear_fit_before_any_is_bred_for(clock):
    clock.charge(IslandBreeder, "advance", 1)
    result = gpu_gp.run(classes(12), seed=1, time_limit=2)
    assert clock.now == 2 and len(result.model.forest.trees[-1]) > 1


def test_rules_leave_time_to_score_as_many_nodes_as_they_have(clock, monkeypatch):
    monkeypatch.setattr("gpu_gp.methods.rules.method.VOTE_SECONDS_PER_ROW_AND_NODE", 0.0005)
    clock.charge(rule_search, "_statistics", 0.5)  # once in each generation
    X = np.random.default_rng(0).random((100, 2))
    problem = gpu_gp.Problem.from_arrays(X, np.where(X[:, 0] > 0.5, "yes", "no"))
    result = gpu_gp.run(problem, seed=1, method="rules", time_limit=5)
    scoring = 0.0005 * 100 * max(row.size for row in result.history)
    assert result.stop_reason == "time" and scoring > 1
    assert clock.now + scoring == pytest.approx(5, abs=0.5)


@pytest.mark.parametrize("ctrl_c_at", [0.5, 2.5], ids=["searching", "finishing"])
def test_ctrl_c_cuts_a_step_short_and_resume_does_it_again(clock, tmp_path, ctrl_c_at):
    problem, loss = noisy_line(), slow_loss(clock, 0.001)
    clock.ctrl_c_at = ctrl_c_at
    cut = gpu_gp.run(problem, seed=1, loss=loss, generations=3, out=tmp_path)
    assert cut.stop_reason == "interrupted" and clock.now < ctrl_c_at + GRACE + 0.1
    resumed = gpu_gp.resume(tmp_path, problem, loss=loss)
    whole = gpu_gp.run(problem, seed=1, loss=loss, generations=3)
    assert (resumed.stop_reason, resumed.evaluations) == ("generations", whole.evaluations)
    assert (resumed.program, resumed.loss) == (whole.program, whole.loss)


def test_a_signal_is_acknowledged_while_the_main_thread_is_busy(monkeypatch, caplog):
    monkeypatch.setattr(stopping, "PATIENCE", 0)
    is_said = threading.Event()
    monkeypatch.setattr(caplog.handler, "emit", lambda record: is_said.set())
    with (
        caplog.at_level(logging.INFO, "gpu_gp"),
        watch_signals(signal.SIGTERM),
        stopping.acknowledging_signals(),
    ):
        signal.raise_signal(signal.SIGTERM)
        assert is_said.wait(60)
