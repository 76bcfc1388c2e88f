import random

import numpy as np
import pytest
from hypothesis import given, strategies
from support import oracle
from support.tables import all_rows, pla_text, textbook_multiplexer

import gpu_gp
from gpu_gp.backends import choice as hardware
from gpu_gp.operators.lexicase import lexicase
from gpu_gp.problems.cases import to_words


@pytest.mark.parametrize(("problem", "nodes"), [("mux20", 46), ("mux37", 94), ("mux70", 190)])
def test_multiplexers_are_proved_and_shown_small(problem, nodes):
    # The widest would take a thousand generations, so it starts with two leaves to mend.
    start = textbook_multiplexer(6).replace("d17", "d5").replace("d40", "d9")
    result = gpu_gp.run(problem, seed=1, start_from=start if problem == "mux70" else None)
    assert result.proved and result.size <= 1.25 * nodes and result.size <= result.evolved_size
    tree, rng = oracle.parse(result.program), random.Random(1)
    for _ in range(2000):
        case = {name: rng.getrandbits(1) for name in result.model.inputs}
        assert oracle.value(tree, case) == oracle.multiplexer(case)


@pytest.mark.parametrize(
    ("inputs", "outputs", "function"),
    [
        (11, 1, lambda x: x.bit_count() % 2),
        (8, 5, lambda x: x // 16 + x % 16),
        (6, 6, lambda x: x // 8 * (x % 8)),
        (20, 1, lambda x: x == 0xABCDE),
    ],
    ids=["parity", "adder", "multiplier", "needle"],
)
def test_arithmetic_is_proved(file, inputs, outputs, function):
    text = pla_text(inputs, outputs, function) if inputs < 20 else f".i 20\n.o 1\n{0xABCDE:b} 1\n"
    result = gpu_gp.run(file("circuit.pla", text), method="tree", seed=1)
    cases = [*range(min(2**inputs, 4096)), 0xABCDE % 2**inputs]
    answers = result.model.predict([[case >> i & 1 for i in range(inputs)][::-1] for case in cases])
    words = answers.reshape(len(cases), -1) @ 2 ** np.arange(outputs)[::-1]
    assert result.proved and words.tolist() == list(map(function, cases))


@pytest.mark.parametrize("problem", ["parity7", "mux37"])
def test_a_seed_gives_one_run_on_every_backend_and_thread_count(monkeypatch, backend, problem):
    monkeypatch.setattr(hardware, "usable_cores", lambda: 16)

    def course(**options):
        result = gpu_gp.run(problem, seed=3, generations=12, population=700, **options)
        return result.program, [(row.program, row.population) for row in result.history]

    assert course(backend=backend, threads=5) == course(backend="cpu", threads=1)


@pytest.mark.parametrize("preset", ["auto", "koza"])
def test_a_counterexample_joins_the_cases_and_the_search_goes_on(preset):
    rare = "a0"
    for i in range(31):
        rare = f"and(d{i}, {rare})"
    nearly = f"if({rare}, not({textbook_multiplexer(5)}), {textbook_multiplexer(5)})"
    assert gpu_gp.Evaluator("mux37").losses(nearly)[0] == 0
    options = {"start_from": nearly, "max_depth": 40, "population": 300, "seed": 1}
    result = gpu_gp.run("mux37", preset=preset, **options)
    assert result.history[0].loss > 0 and result.generations > 0 and result.proved
    unfinished = gpu_gp.run("mux37", preset=preset, generations=0, **options)
    assert not unfinished.proved and unfinished.stop_reason == "generations"


def test_a_start_is_kept_even_if_it_differs_from_a_constant_only_on_a_rare_case(file):
    needle = "x00"
    for i in range(1, 20):
        needle = f"and(x{i:02}, {needle})"
    result = gpu_gp.run(
        file("one.pla", f".i 20\n.o 1\n{'1' * 20} 1\n"), method="tree", start_from=needle, seed=1
    )
    assert (result.proved, result.generations) == (True, 0)


def test_rows_is_all_that_the_search_sees():
    result = gpu_gp.run("mux37", rows=20, seed=1)
    assert (result.solved, result.cases, result.proved) == (True, 20, False)
    assert result.test["accuracy"] < 0.7
    assert gpu_gp.run("mux20", rows=3000, seed=1).proved


def test_noise_in_a_sample_is_not_learnt_by_heart():
    rng = np.random.default_rng(1)
    X = rng.integers(2, size=(2400, 24))
    truth = X[:, 3] & X[:, 7] | X[:, 11] & (X[:, 2] ^ X[:, 20])
    noisy = truth ^ (rng.random(len(X)) < 0.1)
    result = gpu_gp.run(gpu_gp.Problem.from_arrays(X[:400], noisy[:400]), seed=1, generations=500)
    assert result.size < 20 and np.array_equal(result.model.predict(X[400:]), truth[400:])


def test_a_small_partial_table_is_fitted_exactly_but_not_proved():
    rng = np.random.default_rng(1)
    X, y = rng.permutation(all_rows(7))[:90], rng.integers(2, size=90)
    result = gpu_gp.run(gpu_gp.Problem.from_arrays(X, y), seed=1)
    assert (result.solved, result.proved) == (True, False)
    assert np.array_equal(result.model.predict(X), y)


def test_a_bare_run_ends_by_itself():
    result = gpu_gp.run("parity6", functions="and", population=2, seed=1)
    assert (result.stop_reason, result.solved) == ("stagnation", False)


@pytest.mark.parametrize(
    "options",
    [
        {"selection": "tournament"},
        {"selection": gpu_gp.double_tournament},
        {"mutation": gpu_gp.wrap_mutation, "population": 300},
        {"elitism": True, "sample_size": 5000},
        {"preset": "koza", "selection": "lexicase"},
    ],
)
def test_the_parts_of_the_presets_mix(options):
    assert gpu_gp.run("mux6", **{"preset": "auto", "seed": 1} | options).proved


@given(strategies.integers(1, 150), strategies.integers(1, 130), strategies.integers(0, 2**32))
def test_lexicase_picks_no_dominated_tree_and_the_smallest_of_equals(trees, cases, seed):
    rng = np.random.default_rng(seed)
    wrong = (rng.random((trees, cases)) < 0.4)[rng.integers(trees, size=trees)]
    sizes = rng.integers(1, 50, trees).astype(np.int32)
    for picked in lexicase(to_words(wrong), sizes, 20, 5000, rng, threads=1):
        no_worse = (wrong <= wrong[picked]).all(axis=1)
        assert (wrong[no_worse] == wrong[picked]).all() and sizes[picked] == sizes[no_worse].min()


def test_lexicase_gives_specialists_their_share():
    wrong = np.array([[0, 1, 1, 1], [1, 0, 0, 0]], bool)
    picked = lexicase(to_words(wrong), np.int32([1, 1]), 20_000, 9, np.random.default_rng(1), 1)
    assert (picked == 0).mean() == pytest.approx(0.25, abs=0.015)


def test_the_deap_preset_follows_the_published_curve(cli):
    runs = gpu_gp.run_many("mux6", runs=100, seed=1, preset="deap")
    first, last = (
        np.mean([64 - run.history[at].population.mean for run in runs]) for at in (0, -1)
    )
    assert first == pytest.approx(33, abs=0.5) and last == pytest.approx(55, abs=3)
    assert max(row.best.depth for run in runs for row in run.history) == 5
    log = cli("run", "mux6", "--preset", "deap", "--seed", 1).stdout.partition("gen ")[2].split()
    assert log[:7] == ["nevals", "avg", "std", "min", "max", "0", "500"]
    assert float(log[7]) == pytest.approx(64 - runs[0].history[0].population.mean, abs=0.01)
