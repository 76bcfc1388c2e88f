import itertools

import numpy as np
import pandas
import pytest
from hypothesis import given, settings, strategies
from support import oracle
from support.rules import genotypes, learn, messy

import gpu_gp
from gpu_gp.methods.rules import goal
from gpu_gp.methods.rules.conditions import conditions_on_cells, round_number
from gpu_gp.methods.rules.matching import columns_of
from gpu_gp.problems.cases import to_bits
from gpu_gp.problems.features import Cells
from gpu_gp.runs.plan import make_plan

SHORT = {"generations": 2, "population": 300}


def conditions(result):
    return [rule["if"] for rule in result.rule_table[:-1]]


@pytest.mark.parametrize(("bits", "rows"), [(2, 500), (4, 5000), (6, 20_000)])
def test_a_multiplexer_is_proved_from_a_sample(bits, rows):
    result = gpu_gp.run(f"mux{bits + 2**bits}", method="rules", rows=rows, seed=1)
    assert (result.proved, result.stop_reason, result.cases) == (True, "target", rows)
    assert result.rules == 2**bits + 1
    assert set(list(result.importance)[:bits]) == {f"a{i}" for i in range(bits)}


def test_the_learner_sees_the_sample_alone():
    options = {"method": "rules", "rows": 1500, "seed": 1}
    leaves, targets, _, size = make_plan("mux37", options).divided(1)[0].cases
    sampled = gpu_gp.run("mux37", **options)
    alone = learn(to_bits(leaves[2:], size).T, to_bits(targets[0], size), task="boolean")
    assert sampled.tree.tokens == alone.tree.tokens and sampled.evaluations == alone.evaluations


def test_too_few_rows_prove_nothing():
    result = gpu_gp.run("mux37", method="rules", rows=60, seed=1, generations=3)
    assert not result.proved and result.test["errors"] > 1000


@settings(max_examples=15)
@given(strategies.lists(oracle.trees("abcde"), min_size=1, max_size=3))
def test_any_complete_table_comes_out_exact(trees):
    cases = oracle.all_cases("abcde")
    y = [[int(oracle.value(tree, case)) for tree in trees] for case in cases]
    result = learn(pandas.DataFrame(cases), y, task="boolean")
    assert result.proved
    for line, tree in zip(result.model.export("expr").splitlines(), trees, strict=True):
        found = oracle.parse(line.split(" = ")[-1])
        assert all(oracle.value(found, case) == oracle.value(tree, case) for case in cases)


def test_parity_gets_a_rule_for_each_row_that_needs_one():
    assert gpu_gp.run("parity9", method="rules", seed=1).proved


def test_large_whole_weights_are_no_evidence():
    X, rng = genotypes(500, 10)
    assert learn(X, rng.integers(2, size=500), rng.integers(1000, 2000, 500), **SHORT).rules == 1


def test_dont_cares_are_free(file):
    path = file("a.pla", ".i 3\n.o 1\n.type fr\n111 1\n110 1\n000 0\n010 0\n.e\n")
    result = gpu_gp.run(path, method="rules", seed=1)
    assert (result.proved, result.rules, result.size <= 2) == (True, 2, True)


def test_a_seed_gives_the_same_rules_on_every_backend_and_thread_count(backend):
    for problem, rows in ("mux11", 700), (gpu_gp.Problem.from_arrays(*messy(300, 1)), None):
        options = {"method": "rules", "rows": rows, "seed": 3, **SHORT}
        found = gpu_gp.run(problem, backend=backend, threads=1, **options)
        assert found.rule_table == gpu_gp.run(problem, backend="cpu", **options).rule_table
        assert found.rules > 3


def test_threads_do_not_change_a_large_run():
    X, y = messy(20_000, 2)
    one, two = (learn(X, y, threads=threads, generations=1) for threads in (1, 2))
    assert one.model.to_json() == two.model.to_json()


def test_two_attributes_that_matter_only_together_are_found_among_hundreds():
    X, rng = genotypes(1200, 300)
    result = learn(X, (X[:, 7] > 0) ^ (X[:, 250] > 0) ^ (rng.random(1200) < 0.2), holdout=0.25)
    assert set(list(result.importance)[:2]) == {"x7", "x250"}
    assert result.rules <= 6 and result.test["accuracy"] > 0.75


def test_tracking_tells_subgroups_apart():
    X, rng = genotypes(3000, 10)
    has, in_first = X > 0, X[:, 9] > 0
    y = np.where(in_first, has[:, 0] ^ has[:, 1], has[:, 2] ^ has[:, 3]) ^ (rng.random(3000) < 0.05)
    model = learn(X, y).model
    shares = model.tracking(X, y)
    assert shares[in_first, :2].sum() > 5 * shares[in_first, 2:9].sum()
    assert shares[~in_first, 2:4].sum() > 5 * shares[~in_first][:, [0, 1, 4, 5, 6, 7, 8]].sum()
    assert set(shares.sum(axis=1).round(9)) <= {0, 1}
    largest = {tuple(each["inputs"]) for each in model.subgroups[:2]}
    assert largest == {("x0", "x1", "x9"), ("x2", "x3", "x9")}


@pytest.mark.parametrize("task", ["classification", "boolean"])
def test_noise_gives_no_rules(task):
    rng = np.random.default_rng(1)
    result = learn(rng.integers(2, size=(1000, 12)), rng.random(1000) < 0.3, task=task)
    assert result.rules == 1 and result.stop_reason == "stagnation"


def test_an_interval_is_one_rule_with_round_ends():
    x = np.repeat(np.arange(0, 100, 2.0), 60)
    result = learn(pandas.DataFrame({"dose": x}), (x > 20) & (x < 60))
    assert "21 < dose <= 59" in conditions(result) and result.accuracy == 1


def test_a_rare_class_is_found():
    X = np.random.default_rng(0).random((8000, 4))
    y = (X[:, 0] > 0.9) & (X[:, 1] > 0.9)
    predicted = learn(X[:6000], y[:6000]).model.predict(X[6000:])
    assert (predicted & y[6000:]).sum() > 0.8 * (predicted | y[6000:]).sum()


def test_a_large_table_is_thinned_but_counted_whole(monkeypatch):
    monkeypatch.setattr(goal, "MOST_NICHES", 500)
    X = np.c_[np.arange(5000) < 50, np.arange(5000) % 2, np.random.default_rng(0).random(5000)]
    result = learn(X, np.where(X[:, 0], 2, X[:, 1]), generations=3)
    assert result.accuracy == 1
    assert {rule["rows"] for rule in result.rule_table if rule["class"] == 2} == {50, 5000}


def test_a_vote_is_fitted_to_all_rows_and_not_only_to_those_with_a_niche(monkeypatch, backend):
    monkeypatch.setattr(goal, "MOST_NICHES", 300)
    rng = np.random.default_rng(0)
    X = np.c_[rng.random(30_000) < 0.5, rng.random(30_000) < 0.5, rng.random(30_000)]
    y = rng.random(30_000) < 1 / (1 + np.exp(1 - 2 * X[:, 0] - 0.4 * X[:, 1]))
    problem = gpu_gp.Problem.from_arrays(X, np.where(y, "yes", "no"))
    options = {"generations": 1, "population": 200, "backend": backend, "seed": 1}
    model = gpu_gp.run(problem, method="rules", **options).model
    chances = model.predict_proba(np.array([[0, 0, 0.5], [0, 1, 0.5], [1, 0, 0.5]]))[:, 1]
    assert np.log(chances / (1 - chances)) == pytest.approx([-1, -0.6, 1], abs=0.07)


@pytest.mark.parametrize("values", [9, 10, 50, 2000])
def test_columns_on_two_digits_give_every_threshold_exactly(values):
    cells = np.random.default_rng(values).integers(values, size=3000) / 7
    cells[::13] = np.nan
    offered = conditions_on_cells(0, Cells(cells), 1)
    leaves, operands = columns_of(offered, cells)
    a, b, c = to_bits(leaves, len(cells))[operands.T]
    assert (np.where(a, b, c) == [each.holds(cells) for each in offered]).all()


def test_an_empty_cell_can_be_the_signal():
    x = np.where(np.arange(200) % 3, np.arange(200.0) ** 2, np.nan)
    result = learn(pandas.DataFrame({"lab": x}), np.isnan(x))
    assert result.accuracy == 1 and conditions(result)[0].startswith("lab is ")


def test_every_rule_of_a_vote_favours_its_class_alone():
    X, y = messy(2000, 3)
    for rule in learn(X, y).rule_table:
        assert rule["if"] == "always" or rule["accuracy"] > (y == rule["class"]).mean()


def test_limits_and_priors_are_kept():
    result = gpu_gp.run("mux11", method="rules", max_conditions=2, attribute_weights="d0=0,a0=5")
    assert max(text.count(" and ") for text in conditions(result)) == 1
    assert "d0" not in result.importance
    X, y = messy(1000, 1)
    assert learn(X, y, pruning=10).rules < learn(X, y).rules < learn(X, y, pruning=0.1).rules


def test_a_prior_chooses_between_twins():
    x = np.random.default_rng(0).integers(2, size=200)
    for weights, chosen in ([100, 1], "x0"), ([1, 100], "x1"):
        assert list(learn(np.c_[x, x], x, attribute_weights=weights).importance) == [chosen]


def test_whole_weights_are_counts_and_order_does_not_matter():
    X, y = messy(200, 4)
    counts = np.random.default_rng(0).integers(1, 4, 200)
    rows = np.arange(200).repeat(counts)[::-1]
    assert learn(X, y, counts).rule_table == learn(X.iloc[rows], y[rows]).rule_table


@pytest.mark.parametrize("scale", [1e-200, 0.01, 1e6, 1e200])
def test_weights_of_any_size_tip_the_balance(scale):
    X = np.array(list(itertools.product([0, 1], [0, 1])) * 50)
    weights = np.where(X[:, 0] == X[:, 1], 9, 1) * scale
    assert learn(X[:, :1], X[:, 1], weights).model.predict([[0], [1]]).tolist() == [0, 1]


@pytest.mark.parametrize("X", [[[1.0]] * 5, [[np.nan]] * 5, [["a"]] * 5])
def test_inputs_that_tell_nothing_give_the_majority(X):
    result = learn(X, [1, 1, 1, 0, 0], time_limit=60)
    assert (result.rules, result.generations, result.model.predict(X).tolist()) == (1, 0, [1] * 5)


def test_a_tiny_table_is_fitted():
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert learn(X, list("abba")).model.predict(X).tolist() == list("abba")


def test_a_target_of_a_few_numbers_is_a_classification(record, file):
    path = file(
        "a.csv", "x,y\n" + "".join(f"{i},{['007', '5', '90'][i // 20]}\n" for i in range(60))
    )
    assert record("run", path, "--method", "rules")["classes"] == ["5", "007", "90"]
    x = np.arange(60)
    assert learn(x, x // 20 - 1, task=None).classes == [-1, 0, 1]


@given(
    strategies.lists(
        strategies.floats(allow_nan=False, allow_infinity=False),
        min_size=2,
        max_size=2,
        unique=True,
    )
)
def test_a_threshold_tells_any_two_numbers_apart(pair):
    assert min(pair) <= round_number(min(pair), max(pair)) < max(pair)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("mux6 --method rules --max-nodes 9", "max_nodes is for method tree"),
        ("mux6 --max-conditions 3", "max_conditions is for method rules"),
        ("mux6 --method rules --preset koza", "for method tree"),
        ("mux6 --method rules --start-from d0", "start_from"),
        ("mux6 --method rules --attribute-weights d9=2", "'d9'"),
        ("mux6 --method rules --attribute-weights d0=-1", "from 0"),
        ("mux6 --method rules --attribute-weights d0", "NAME=WEIGHT"),
        ("mux6 --method rules --attribute-weights d0=1,d0=2", "two values"),
        ("mux6 --mutation wrap=1,wrap=2", "two values"),
        ("mux3 --method rules --attribute-weights a0=0,d0=0,d1=0", "all 0"),
        ("examples/pendulum.csv --method rules", "is a regression"),
    ],
)
def test_what_rules_cannot_use_is_refused(refusal, words, cause):
    assert cause in refusal("run", *words.split())
