from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings, strategies
from support import oracle

import gpu_gp
from gpu_gp.backends import choice as hardware
from gpu_gp.operators.options import MUTATIONS


def populations(problem, generations, **options):
    """Each generation's population but the last."""
    seen = []

    def watch(population, count, rng):
        seen.append(population)
        return gpu_gp.double_tournament(population, count, rng)

    gpu_gp.run(problem, backend="cpu", selection=watch, generations=generations, **options)
    return seen


def course(result):
    return [(row.program, row.evaluations, row.population) for row in result.history]


def test_koza_matches_the_published_distribution():
    options = {"seed": 1, "backend": "cpu", "threads": 1}  # a second thread gains little here
    summary = gpu_gp.run_many("mux11", runs=40, **options).summary()
    assert summary["solved"] >= 38
    assert 13 <= summary["median_generations"] <= 16
    assert summary["median_evaluations"] == pytest.approx(49_675, rel=0.1)
    assert 45 <= summary["median_size"] <= 70
    bloated = gpu_gp.run_many("mux11", runs=8, **options, parsimony=1).summary()
    assert bloated["median_size"] > 1.5 * summary["median_size"]


def test_a_solution_is_right_by_the_oracle():
    result = gpu_gp.run("mux11", seed=1)
    assert (result.stop_reason, result.solved, result.proved) == ("target", True, True)
    assert oracle.errors(oracle.parse(result.program), result.tree.inputs, oracle.multiplexer) == 0


def test_a_seed_gives_one_run_on_every_backend(backend):
    options = {"seed": 5, "population": 301, "generations": 8}
    expected = course(gpu_gp.run("mux11", backend="numpy", **options))
    assert course(gpu_gp.run("mux11", backend=backend, **options)) == expected


@pytest.mark.parametrize("problem", ["mux11", "parity14"])
def test_a_seed_gives_one_run_on_any_number_of_threads(monkeypatch, problem):
    monkeypatch.setattr(hardware, "usable_cores", lambda: 16)
    first, *others = (
        course(gpu_gp.run(problem, seed=2, backend="cpu", threads=threads, generations=6))
        for threads in (1, 2, 7)
    )
    assert others == [first, first]


def test_initial_trees_are_ramped_and_distinct():
    trees = list(populations("mux11", 1, seed=1)[0])
    assert len(set(trees)) == len(trees) == 4000
    assert Counter(tree.depth for tree in trees[::2]) == dict.fromkeys(range(2, 7), 400)
    assert {tree.depth for tree in trees[1::2]} == set(range(1, 7))


@settings(max_examples=150)
@given(
    seed=strategies.integers(0, 2**63 - 1),
    max_nodes=strategies.integers(1, 60),
    max_depth=strategies.integers(0, 9),
    population=strategies.integers(2, 40),
    crossover=strategies.sampled_from(["koza", "uniform"]),
    mutation=strategies.sets(strategies.sampled_from(MUTATIONS), min_size=1).map(sorted),
    functions=strategies.sets(strategies.sampled_from(list(oracle.FUNCTIONS)), min_size=1).map(
        sorted
    ),
)
def test_every_tree_keeps_the_limits_and_has_its_true_loss(**options):
    for population in populations("parity5", 5, mutation_rate=0.6, **options):
        for tree, loss in zip(population, population.losses, strict=True):
            assert len(tree) <= options["max_nodes"] and tree.depth <= options["max_depth"]
            assert set(tree.nodes) <= {*options["functions"], *tree.inputs}
            assert loss == oracle.errors(oracle.parse(str(tree)), tree.inputs, oracle.even_parity)


def test_lopsided_children_have_their_true_loss():
    chain = "xor(not(d1), " * 40 + "d0" + ")" * 40
    options = {"population": 20, "max_depth": 99, "mutation_rate": 0.5, "functions": "xor,not"}
    for population in populations("parity5", 4, seed=1, mutation=lambda *_: chain, **options):
        expected = [
            oracle.errors(oracle.parse(str(tree)), tree.inputs, oracle.even_parity)
            for tree in population
        ]
        assert population.losses.tolist() == expected


def test_the_best_ever_is_returned_without_elitism():
    result = gpu_gp.run(
        "mux11", seed=3, population=20, elitism=False, mutation_rate=1, tournament_size=1
    )
    minima = [row.population.minimum for row in result.history]
    assert result.loss == min(minima) < minima[-1]
    assert gpu_gp.Evaluator("mux11").losses(result.program)[0] == result.loss


def test_the_best_survives_with_elitism():
    result = gpu_gp.run("mux11", seed=3, population=20, mutation_rate=1, tournament_size=1)
    assert all(row.population.minimum == row.loss for row in result.history)


@pytest.mark.parametrize(("parsimony", "share"), [(1, 0.5), (1.4, 0.6), (2, 0.75)])
def test_double_tournament_prefers_the_smaller_as_published(parsimony, share):
    class Even:
        losses, sizes = np.int64([3, 3]), np.int32([5, 9])

    picked = gpu_gp.double_tournament(Even, 50_000, np.random.default_rng(1), parsimony=parsimony)
    assert (picked == 0).mean() == pytest.approx(share, abs=0.01)


def test_built_in_mutations_do_what_they_say():
    rng = np.random.default_rng(1)
    tree = populations("mux11", 1, seed=1, population=10)[0][0].adopt("if(a0, and(d0, d1), d2)")
    assert {str(gpu_gp.hoist_mutation(tree, rng)) for _ in range(20)} == {"and(d0, d1)"}
    assert {len(gpu_gp.shrink_mutation(tree, rng)) for _ in range(50)} == {1, 4}
    for _ in range(200):
        assert np.count_nonzero(np.array(gpu_gp.point_mutation(tree, rng).nodes) != tree.nodes) == 1
        assert (
            len(gpu_gp.wrap_mutation(tree, rng))
            > len(tree)
            > len(gpu_gp.unwrap_mutation(tree, rng))
        )
        grown = gpu_gp.subtree_mutation(tree, rng)
        assert grown != tree and grown.depth <= 6
    leaf = tree.subtree(0)
    assert gpu_gp.hoist_mutation(leaf, rng) == gpu_gp.shrink_mutation(leaf, rng) == leaf


def test_the_built_in_selection_can_be_passed_as_a_function():
    options = {"seed": 4, "generations": 4}
    passed = gpu_gp.run("mux11", selection=gpu_gp.double_tournament, **options)
    assert course(passed) == course(gpu_gp.run("mux11", **options))


def test_a_users_mutation_reaches_the_population_within_the_limits():
    options = {"seed": 1, "population": 50, "generations": 2, "mutation_rate": 0.5}
    assert gpu_gp.run("mux11", mutation=lambda *_: oracle.MUX11, **options).program == oracle.MUX11
    assert gpu_gp.run("mux11", mutation=lambda *_: oracle.MUX11, max_nodes=39, **options).size < 40


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"selection": lambda *_: [0]}, "must return 50 whole numbers"),
        ({"selection": lambda *_: [50] * 50}, "from 0 to 49"),
        ({"selection": lambda *_: [0.5] * 50}, "whole numbers"),
        ({"mutation": lambda *_: None}, "a tree or its text"),
        ({"mutation": lambda *_: "xor(a0, a1)"}, "'xor'; add it to functions"),
        ({"selection": gpu_gp.double_tournament, "parsimony": 2}, "parsimony has no effect"),
    ],
)
def test_a_faulty_operator_is_named(options, cause):
    with pytest.raises(gpu_gp.InputError, match=cause):
        gpu_gp.run("mux11", seed=1, population=50, **options)
