import signal

import pytest

import gpu_gp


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
