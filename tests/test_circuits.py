"""The circuit search, checked by an interpreter of its text and by ABC."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from support import oracle
from support.runs import essence

import gpu_gp
from gpu_gp import InputError

ADDER = "module add(input [{0}:0] a, b, input c, output [{1}:0] s); assign s = a + b + c; endmodule"


def rows_of(inputs):
    return np.arange(2**inputs)[:, None] >> np.arange(inputs) & 1


def problem_of(numbers, outputs):
    table = np.asarray(numbers)[:, None] >> np.arange(outputs) & 1
    return gpu_gp.Problem.from_arrays(rows_of(len(numbers).bit_length() - 1), table)


def interpreted(text, inputs, outputs):
    """The number that a circuit's text gives on each case."""
    lines = [line.rpartition(" = ") for line in text.splitlines()]
    trees, numbers = [(name or outputs[0], oracle.parse(x)) for name, _, x in lines], []
    for row in rows_of(len(inputs)).tolist():
        case = dict(zip(inputs, row, strict=True))
        for name, tree in trees:
            case[name] = oracle.value(tree, case)
        numbers.append(sum(int(case[name]) << at for at, name in enumerate(outputs)))
    return numbers


def numbers_of(model):
    return interpreted(model.program, model.inputs, model.outputs)


def gates_in(result):
    return set(re.findall(r"(\w+)\(", result.program)) | set(
        re.findall("true|false", result.program)
    )


COUNT = [case.bit_count() for case in range(8)]
FULL_ADDER = problem_of(COUNT, 2)
PRODUCTS = [(case & 7) * (case >> 3) for case in range(64)]


@pytest.fixture
def cec(need, tmp_path):
    def check(one, other):
        words = [need(shutil.which("berkeley-abc"), "ABC"), "-c", f"cec {one} {other}"]
        assert "are equivalent" in subprocess.check_output(words, cwd=tmp_path, text=True)

    return check


@pytest.mark.parametrize(
    ("options", "gates"),
    [
        ({}, 5),
        ({"gates": "aig"}, 7),
        ({"functions": "nand"}, 9),
        ({"functions": "nor"}, 9),
        ({"functions": "xor,and"}, 5),
        ({"functions": "xor,maj", "method": "circuit"}, 3),
        ({"functions": "and,or,not,if,xor"}, 3),
    ],
    ids=str,
)
def test_a_full_adder_takes_the_fewest_gates_known(options, gates):
    result = gpu_gp.run(FULL_ADDER, seed=1, generations=60, **options)
    assert (result.method, result.gates, result.size, result.proved) == (
        "circuit",
        gates,
        gates,
        True,
    )
    assert numbers_of(result.model) == COUNT
    assert gates_in(result) <= set(options.get("functions", "and,or,xor,not").split(","))


@pytest.mark.parametrize(
    "functions",
    ["nand", "or,not", "and,xor,true", "nor,xnor", "maj,not,false", "if,true,false", "and,nor"],
)
def test_random_functions_with_dont_cares_are_built_of_the_given_gates(functions, file):
    rng = np.random.default_rng(len(functions))
    for inputs in 1, 3, 5:
        table = rng.choice(list("01-"), (3, 2**inputs), p=[0.4, 0.4, 0.2])
        path = file("f.truth", "\n".join("".join(row[::-1]) for row in table))
        result = gpu_gp.run(path, functions=functions, generations=4, seed=1)
        found = np.array(numbers_of(result.model)) >> np.arange(3)[:, None] & 1
        assert ((found.astype(str) == table) | (table == "-")).all() and result.proved
        reads_constant = re.search(r"[(,] ?(true|false)", result.program)
        assert gates_in(result) - {"true", "false"} <= set(functions.split(","))
        assert not reads_constant or reads_constant[1] in functions


def test_gates_that_cannot_express_the_function_are_refused():
    majority = [int(each > 1) for each in COUNT]
    assert gpu_gp.run(problem_of(majority, 1), functions="and,or", generations=20).gates == 4
    for functions in "and,or", "xor,not", "not":
        with pytest.raises(InputError, match="cannot express"):
            gpu_gp.run(FULL_ADDER, functions=functions)


def test_areas_decide_between_gates():
    def built(area):
        areas = {"nand": 2, "xor": area}
        return gpu_gp.run(FULL_ADDER, functions="nand,xor", areas=areas, generations=40, seed=1)

    assert (built(3).area, built(20).area) == (12, 18)


def test_the_depth_is_bounded_and_each_circuit_of_the_front_is_right(tmp_path):
    options = {"gates": "aig", "generations": 34, "seed": 1}
    result = gpu_gp.run(problem_of(PRODUCTS, 6), max_depth=8, out=tmp_path, **options)
    assert result.depth <= 8 and result.solved
    assert all(numbers_of(model) == PRODUCTS for model in result.models)
    gates, depths = ([each[key] for each in result.front] for key in ("gates", "depth"))
    assert gates == sorted(set(gates)) and depths == sorted(set(depths), reverse=True)
    assert gpu_gp.load(tmp_path).pick(gates[-1]).forest.depth == depths[-1]
    with pytest.warns(gpu_gp.DataWarning, match="no circuit within max_depth"):
        assert not gpu_gp.run(FULL_ADDER, max_depth=1, generations=3).solved


@pytest.mark.parametrize("step", [1, -1])
def test_an_approximate_circuit_is_smaller_and_keeps_its_bound(step):
    table = (np.array(PRODUCTS)[:, None] >> np.arange(6) & 1)[:, ::step]
    problem = gpu_gp.Problem.from_arrays(rows_of(6), table)
    result = gpu_gp.run(problem, max_error=5, generations=12, seed=1)
    found = interpreted(result.program, result.model.inputs, result.model.outputs[::step])
    assert 0 < np.abs(np.subtract(found, PRODUCTS)).max() == result.worst_error <= 5
    assert result.proved and result.gates < 22
    assert "off by at most 5" in result.model.export("verilog")


def test_moves_that_fit_only_the_sample_are_undone():
    """Of 2^13 cases, a move sees 2^10, and one output is true on only a few."""
    cases = np.arange(2**13)
    numbers = (cases % 1021 == 3) + 2 * ((cases & 63) > (cases >> 7))
    model = gpu_gp.run(problem_of(numbers, 2), generations=6, seed=1).model
    assert (model.predict(rows_of(13)) @ [1, 2] == numbers).all()


def test_a_wide_adder_is_proved_and_has_the_fewest_gates_known(file, cec):
    source = file("add.v", ADDER.format(11, 12))
    given = gpu_gp.run(source, generations=0).model
    result = gpu_gp.run(source, gates="aig", generations=30, seed=1)
    assert result.proved and result.gates == 7 * 12
    file("given.blif", given.export("blif"))
    for name, suffix in ("aiger", "aig"), ("verilog", "v"), ("blif", "blif"):
        cec("given.blif", file(f"ours.{suffix}", result.model.export(name)))
    X = np.random.default_rng(1).integers(2, size=(200, 25))
    sums = X @ [*2 ** np.arange(12), *2 ** np.arange(12), 1]
    assert (result.model.predict(X) @ 2 ** np.arange(13) == sums).all()
    assert gpu_gp.run(source, max_error=100, generations=8, seed=1).worst_error <= 100
    shallow = gpu_gp.run(source, max_depth=10, generations=2, start_from=result.model, seed=1)
    assert shallow.proved and shallow.depth <= 10


def test_proofs_find_the_cases_that_no_sample_has(file):
    text = "module m(input [39:0] a, output y); assign y = &a ^ a[0] ^ a[9]; endmodule"
    result = gpu_gp.run(file("rare.v", text), generations=40, seed=1)
    X = 1 - np.eye(41, 40, dtype=int)
    assert result.proved and (result.model.predict(X) == X.all(axis=1) ^ X[:, 0] ^ X[:, 9]).all()


def test_a_run_repeats_on_any_threads_and_resumes(tmp_path):
    problem, options = problem_of(PRODUCTS, 6), {"seed": 3, "population": 3, "method": "circuit"}
    whole = gpu_gp.run(problem, generations=20, threads=1, **options)
    gpu_gp.run(problem, generations=9, threads=2, out=tmp_path, **options)
    assert essence(gpu_gp.resume(tmp_path, problem, generations=20)) == essence(whole)
    assert "Gates against depth" in gpu_gp.write_report(tmp_path).read_text()


def test_a_netlist_is_a_model_like_any_other(tmp_path, record, file):
    path = file("f.truth", "10010110\n11101000\n")
    found = record("run", path, "--functions", "nand", "--generations", 30, "--out", tmp_path / "r")
    model = gpu_gp.load(tmp_path / "r")
    assert model.program == found["program"] == found["simplified"] and "n1 = " in model.program
    for given in found["program"], tmp_path / "r", file("c.blif", model.export("blif")):
        again = record("eval", path, given)
        assert again["proved"] and again["gates"] == found["gates"]
        assert (
            record("run", path, "--functions", "nand", "--start-from", given, "--generations", 0)[
                "gates"
            ]
            == found["gates"]
        )
    evaluator = gpu_gp.Evaluator(path)
    assert evaluator.losses(evaluator.pack([found["outputs"][1]["program"]], "z1")) == 0
    assert interpreted(str(model.forest.trees[0]), model.inputs, ["z"]) == [x & 1 for x in COUNT]
    assert len(model.sympy()) == 2 and json.loads(model.to_json())["format_version"] == 2
    exec(model.export("python"), module := {})
    assert (module["predict"](rows_of(3)) @ [1, 2]).tolist() == COUNT


def test_a_deep_netlist_is_never_unfolded_unless_asked(record, file):
    lines = ["n0 = a0", *(f"n{i + 1} = and(n{i}, or(n{i}, d0))" for i in range(60))]
    text = "\n".join([*lines, "y = if(n60, d1, d0)"])
    assert record("eval", "mux3", text)["gates"] == 121
    result = gpu_gp.run("mux3", method="circuit", start_from=text, generations=5)
    assert result.gates == 3 and len(result.tree) < 12


@pytest.mark.parametrize(
    ("options", "method"),
    [({}, "circuit"), ({"max_depth": 4}, "circuit"), ({"parsimony": 1, "preset": "koza"}, "tree")]
    + [(each, "tree") for each in ({"population": 50}, {"rows": 4}, {"functions": "xor,maj"})],
    ids=str,
)
def test_the_options_choose_between_circuits_and_trees(options, method):
    assert gpu_gp.run(FULL_ADDER, generations=0, **options).method == method
