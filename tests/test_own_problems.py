"""A fitness, primitives and a loop of the user's own."""

import math
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from deap import base, tools
from hypothesis import given, settings
from support import numbers
from support.runs import essence

import gpu_gp
from gpu_gp import Function, InputError, Problem
from gpu_gp.operators.epsilon_lexicase import epsilon_lexicase
from gpu_gp.operators.nsga2 import front_numbers, ranking

X = np.linspace(-1, 1, 21)
SMALL = {"population": 60, "generations": 4, "seed": 1}
QUARTIC = Problem.from_arrays(X, X**4 + X)


def errors(program):
    return abs(program(X) - X**4 - X)


def like_deaps(rows):
    kind = type("Fitness", (base.Fitness,), {"weights": (-1.0,) * rows.shape[1]})
    return [SimpleNamespace(at=at, fitness=kind(tuple(row))) for at, row in enumerate(rows)]


@pytest.mark.parametrize("objectives", [2, 3])
def test_nsga2_keeps_what_deaps_keeps(objectives):
    rng = np.random.default_rng(objectives)
    rows, tied = rng.random((200, objectives)), rng.integers(5, size=(200, objectives)) * 1.0
    for count in 60, 100, 150:
        assert set(ranking(rows)[:count]) == {x.at for x in tools.selNSGA2(like_deaps(rows), count)}
    fronts = tools.sortNondominated(like_deaps(tied), len(tied))
    assert dict(enumerate(front_numbers(tied))) == {
        x.at: n for n, f in enumerate(fronts) for x in f
    }


@pytest.mark.parametrize("epsilon", [None, 0.0, 0.3])
def test_epsilon_lexicase_picks_as_often_as_deaps(epsilon, monkeypatch):
    """With three cases there are six orders, so DEAP's chances can be worked out exactly."""
    from itertools import permutations

    rng = np.random.default_rng(1)
    rows = rng.random((14, 3)).round(1)[rng.integers(14, size=24)]
    chances, pool = Counter(), like_deaps(rows)
    monkeypatch.setattr("random.choice", lambda left: left)
    for order in permutations(range(3)):
        monkeypatch.setattr("random.shuffle", lambda x, order=order: x.__setitem__(slice(3), order))
        if epsilon is None:
            (left,) = tools.selAutomaticEpsilonLexicase(pool, 1)
        else:
            (left,) = tools.selEpsilonLexicase(pool, 1, epsilon)
        chances.update({each.at: 1 / 6 / len(left) for each in left})
    picked = epsilon_lexicase(rows, 60_000, rng, epsilon, threads=2)
    assert set(picked) == set(chances)
    assert np.bincount(picked, minlength=24) / 60_000 == pytest.approx(
        [chances[x] for x in range(24)], abs=0.008
    )


@settings(max_examples=60)
@given(numbers.trees(["x0"]))
def test_a_program_gives_the_same_on_numbers_on_arrays_and_in_a_model(tree):
    text, xs = numbers.text(tree), np.array([-2.0, 0.0, 0.5, 700.0])
    program = Problem.from_fitness(errors, ["x0"]).program(text)
    expected = [numbers.value(tree, {"x0": x}) for x in xs.tolist()]
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(program(xs), expected, rtol=1e-6)
        np.testing.assert_allclose([program(x) for x in xs.tolist()], expected, rtol=1e-6)


def test_a_batch_runs_each_program_on_its_own_states():
    softsign = gpu_gp.Primitive("softsign", "a / (1 + abs(a))")
    evolution = gpu_gp.Evolution(["x", "v"], ["add", "mul", softsign], constants=(2, 3), seed=1)
    batch = evolution.ask()[::10]
    for cases in 1, 20, 300:
        x, v = np.random.default_rng(cases).normal(size=(2, len(batch), cases))
        np.testing.assert_allclose(
            batch(x, v[0]), [p(a, v[0]) for p, a in zip(batch, x, strict=True)]
        )
    drawn = [float(x) for program in batch for x in program.nodes if x[0].isdigit() or x[0] == "-"]
    assert 2 <= min(drawn) < max(drawn) <= 3


def test_a_compiled_simulation_equals_a_loop():
    batch = gpu_gp.Evolution(["x"], "add,sub,mul", constants=(-1, 1), population=40, seed=1).ask()
    first = np.linspace(-1, 1, 300)
    update = {"x": "x + tanh(output)/4", "cost": "cost + abs(x)"}
    steps, last = batch.simulate({"cost": 0, "x": first}, update, 9, until="abs(x) > 1.5")
    x, (cost, taken) = np.tile(first, (len(batch), 1)), np.zeros((2, len(batch), 300))
    runs = taken == 0
    for _ in range(9):
        x, cost = x + runs * np.tanh(batch(x)) / 4, cost + runs * abs(x)
        taken, runs = taken + runs, runs & (abs(x) <= 1.5)
    assert (steps == taken).all() and steps.min() < 9 == steps.max()
    np.testing.assert_allclose([last["x"], last["cost"]], [x, cost], atol=1e-9)


def test_a_built_in_mutation_draws_the_problems_own_constants():
    problem = Problem.from_fitness(errors, ["x"], "add,mul", constants=[2, 5])
    result = gpu_gp.run(problem, mutation=gpu_gp.subtree_mutation, mutation_rate=1, **SMALL)
    assert {x for tree in result.population for x in tree.nodes} == {
        "add",
        "mul",
        "x",
        "2.0",
        "5.0",
    }


def test_every_form_of_a_fitness_makes_the_same_run():
    def found(fitness, **options):
        result = gpu_gp.run(Problem.from_fitness(fitness, ["x"], "add,mul", **options), **SMALL)
        return result.program, pytest.approx(result.loss), result.evaluations

    expected = found(errors)
    assert found(lambda program: errors(program).mean()) == expected
    assert found(lambda program: (errors(program).mean(), 1)) == expected
    assert found(errors, batch=True) == found(errors, workers=ThreadPoolExecutor(2)) == expected
    assert found(lambda program: list(abs(program(X) - X**4 - X)), workers=2) == expected
    evolution = gpu_gp.Evolution(["x"], "add,mul", population=60, seed=1)
    for _ in range(5):
        evolution.tell([errors(program) for program in evolution.ask()])
    assert (str(evolution.best), evolution.loss) == expected[:2]


@pytest.mark.parametrize("selection", ["tournament", "lexicase", "nsga2"])
def test_nan_ranks_last_and_a_loss_may_be_negative(selection):
    def fitness(program):
        return math.nan if "mul" in program.nodes else [-len(program), 0]

    problem = Problem.from_fitness(fitness, ["x"], "add,mul")
    result = gpu_gp.run(problem, selection=selection, **SMALL)
    assert "mul" not in result.program and result.loss == -result.size / 2
    assert np.isfinite(result.population.losses).mean() > 0.6


def test_an_error_keeps_its_traceback_and_the_checkpoint(tmp_path):
    calls = []

    def fragile(program):
        calls.append(program)
        return errors(program) * (1 / (len(calls) < 100))

    with pytest.raises(ZeroDivisionError) as failure:
        gpu_gp.run(Problem.from_fitness(fragile, ["x"]), out=tmp_path, **SMALL)
    assert failure.traceback[-1].name == "fragile"
    problem, seen = Problem.from_fitness(errors, ["x"]), []
    resumed = gpu_gp.resume(tmp_path, problem, on_generation=lambda x: seen.append(x.generation))
    assert seen[0] > 0 and essence(resumed)[1:] == essence(gpu_gp.run(problem, **SMALL))[1:]
    assert gpu_gp.write_report(tmp_path).exists()
    assert gpu_gp.load(tmp_path).predict(X[:, None]) == pytest.approx(
        problem.program(resumed.tree)(X)
    )


def test_types_hold_in_every_program_and_lazy_arguments_wait(tmp_path):
    def choose(test, yes, no):
        assert test() in (True, False)
        return (yes if test() else no)()

    functions = [
        Function(choose, takes=[bool, str, str], gives=str, lazy=True),
        Function(lambda a, b: a + b, "join", [str, str], str),
        Function(lambda text: float(len(text)), "length", [str]),
        *("lt", "add"),
    ]

    def fitness(program):
        return abs(len(program("ab", 3.0).upper()) - 14)

    problem = Problem.from_fitness(
        fitness, {"s": str, "n": float}, functions, constants=[2], gives=str
    )
    result = gpu_gp.run(problem, out=tmp_path, **SMALL)
    assert result.loss == 0 and gpu_gp.load(tmp_path).program == result.program
    with pytest.raises(InputError, match="is a Python function"):
        result.model.export("c")
    with pytest.raises(InputError, match="does not give"):
        gpu_gp.run(problem, start_from="n")


@pytest.mark.parametrize("returned", [None, "1", [[1, 2]], []], ids=repr)
def test_a_fitness_that_returns_no_score_is_refused(returned):
    with pytest.raises(InputError, match="a fitness must give"):
        gpu_gp.run(Problem.from_fitness(lambda _: returned, ["x"]), **SMALL)


@pytest.mark.parametrize("problem", ["mux6", QUARTIC], ids=["bits", "numbers"])
def test_hooks_see_the_population_and_shape_the_next(problem, tmp_path):
    seen, rivals = [], []

    def watch(progress):
        seen.append(progress.individuals)
        return progress.generation == 2

    def keep_parents(population, count, rng):
        rivals.append(len(population))
        return np.arange(count)

    options = SMALL | {"preset": "koza", "crossover": lambda a, b, rng: (b, a.subtree(0))}
    result = gpu_gp.run(problem, survival=keep_parents, on_generation=watch, **options)
    assert (result.stop_reason, result.generations, rivals) == ("callback", 2, [120, 120])
    first = seen[0]
    assert (
        first.texts() == result.population.texts()
        and first.diversity == len(set(first.texts())) / 60
    )
    by_case = first.errors.sum(axis=1) if problem == "mux6" else (first.errors**2).mean(axis=1)
    assert by_case == pytest.approx(first.losses, rel=1e-3)
    first.save(tmp_path / "trees.txt")
    for start in first, first.texts(), tmp_path / "trees.txt":
        again = gpu_gp.run(problem, preset="koza", start_population=start, generations=0)
        assert pickle.loads(pickle.dumps(again)).population.texts() == first.texts()


def test_islands_mix_only_by_migration():
    def run(migrants):
        start = {"start_population": ["d0"] * 20 + ["d1"] * 20, "mutation_rate": 0, "islands": 2}
        options = {"migrants": migrants, "migration_interval": 3, "generations": 3, "seed": 1}
        return gpu_gp.run("mux6", **start, **options).population.texts()

    assert run(0) == ["d0"] * 20 + ["d1"] * 20
    assert Counter(run(4)[:20]) == {"d0": 16, "d1": 4}


@pytest.mark.parametrize("problem", ["parity6", QUARTIC], ids=["bits", "numbers"])
def test_defined_functions_score_as_their_unfolded_model_does(problem, tmp_path):
    options = SMALL | {"adfs": "2,3", "islands": 2, "selection": "lexicase"}
    whole = gpu_gp.run(problem, **options | {"generations": 8})
    assert whole.loss == pytest.approx(whole.population.losses.min(), rel=1e-3)
    assert whole.definitions.startswith("adf0(a, b) = ")
    gpu_gp.run(problem, out=tmp_path, **options)
    assert essence(gpu_gp.resume(tmp_path, problem, generations=8)) == essence(whole)
    assert gpu_gp.load(tmp_path).explanation()["definitions"] == whole.definitions


def test_many_runs_make_a_data_frame():
    results = gpu_gp.run_many(QUARTIC, 3, preset="koza", holdout=0.3, **SMALL)
    frame = results.to_frame()
    assert list(frame.index) == [1, 2, 3] and frame.test_r2[2] == results[1].test["r2"]
