import ctypes
import itertools
import math
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import sympy
from hypothesis import given, settings, strategies
from support.rules import messy

import gpu_gp
from gpu_gp.backends.choice import named_backend
from gpu_gp.losses import SSE
from gpu_gp.methods.linear.fights import Machine, breed_winners, lower_all, replace_losers
from gpu_gp.methods.linear.genome import LinearPopulation
from gpu_gp.methods.linear.settings import LinearSettings
from gpu_gp.models.user_programs import model_of, with_registers
from gpu_gp.programs.listing import read_listing
from gpu_gp.programs.packed import empty_programs

LEAST = -(2**63)
TO_LEAST = "null I0; inc I0; " + "add I0,I0; " * 63
STORED = Path(__file__).with_name("stored") / "listing-1.json"
ROWS = [[3, 2, 1], [-7, 2, 5], [9, -4, 2**52 + 1], [1, -1, -(2**40)]]
PROBLEM = with_registers(gpu_gp.Problem.from_arrays(ROWS, [0, 1, 2, 3]), "integer")
SMALL = {"method": "linear", "population": 200, "fights": 300, "generations": 3, "seed": 1}
EDGES = [  # with the output on ROWS[1], worked out by hand
    ("", 0),
    ("inc I3; ret; inc I3; div I3,I4; ret", 1),
    ("div I3,I0,I1", -3),
    ("div I3,I0,I3", None),
    ("div I0,I3; inc I3", None),
    ("sub I4,I1,I1; div I3,I0,I4; sub I3,I3", None),
    (TO_LEAST + "dec I3; div I3,I0,I3", LEAST),
    (TO_LEAST + "div I4,I1,I1; sub I4,I3,I4; div I3,I0,I4", LEAST),
    (TO_LEAST + "abs I3,I0", LEAST),
    (TO_LEAST + "dec I0; set I3,I0", 2**63 - 1),
    (TO_LEAST + "mul I3,I0,I1", 0),
    ("set I3,I2; " + "mul I3,I3; " * 5, (5**32 + 2**63) % 2**64 - 2**63),
    ("exchange I0,I3; noop; abs I3; null I0", 7),
]


def machine(text, inputs):
    """The register machine, sharing nothing with gpu-gp. None if it divides by zero."""
    registers = dict.fromkeys(range(40), 0) | dict(enumerate(inputs))
    for name, *words in (
        each.replace(",", " ").split() for each in text.split(";") if each.strip()
    ):
        places = [int(word[1:]) for word in words]
        if name == "ret":
            break
        if name == "noop":
            continue
        *_, a, b = [0, *(registers[at] for at in places)]
        if name == "div" and b == 0:
            return None
        if name == "exchange":
            registers[places[1]] = a
        results = {"inc": b + 1, "dec": b - 1, "null": 0, "abs": abs(b), "set": b, "exchange": b}
        results |= {"add": a + b, "sub": a - b, "mul": a * b}
        value = results[name] if name != "div" else abs(a) // abs(b) * (1 if a * b > 0 else -1)
        registers[places[0]] = (value + 2**63) % 2**64 - 2**63
    return registers[len(inputs)]


def listings(registers=5, most=14):
    counts = {"inc": [1], "dec": [1], "null": [1], "abs": [1, 2], "set": [2], "exchange": [2]}
    counts |= {"noop": [0]} | {name: [2, 3] for name in ("add", "sub", "mul", "div")}
    every = [
        f"{name} {','.join(f'I{at}' for at in places)}"
        for name, some in counts.items()
        for count in some
        for places in itertools.product(range(registers), repeat=count)
    ]
    return strategies.lists(strategies.sampled_from(every), max_size=most).map("; ".join)


def packed(texts, inputs=3):
    shape = Machine.of(LinearSettings(population=4, max_size=400, spare_registers=24), inputs)
    population, programs = (
        LinearPopulation.empty(len(texts), 400),
        empty_programs(len(texts), 201, 1),
    )
    for row, text in enumerate(texts):
        population.put(row, read_listing(text))
    lower_all(population, shape, shape.buffer(), programs)
    return programs


def check_on_backend(backend, texts):
    outputs = [[machine(text, row) for row in ROWS] for text in texts]
    expected = [
        math.inf if None in x else sum((float(f) - y) ** 2 for y, f in enumerate(x))
        for x in outputs
    ]
    found = named_backend(backend, 2).losses(packed(texts), PROBLEM.rows(SSE, "int64", [0]))
    np.testing.assert_allclose(found, expected, 1e-15)


@pytest.mark.parametrize(
    ("text", "loss", "size"),
    [
        ("inc I1; inc I0; inc I0; inc I2; inc I2; add I0,I1; add I3,I2,I0; ret", 0, 18),
        (
            "inc I0; inc I2; inc I1; add I2,I0; add I1,I2; inc I1; exchange I1,I3; inc I3; ret",
            0,
            20,
        ),
        (
            "inc I3; inc I1; add I3,I0; add I3,I1; add I3,I1; div I2,I0; add I3,I2; add I3,I2; ret",
            1,
            23,
        ),
        ("inc I1; inc I1; exchange I1,I3; add I0,I3; add I3,I0; ret", 3, 14),
    ],
)
def test_published_listings(record, backend, text, loss, size):
    found = record("eval", "register-sum", text)
    assert (found["loss"], found["size"], found["program"]) == (loss, size, text)
    assert loss or found["formula"] == "I0 + I1 + I2 + 5"
    run = gpu_gp.run("register-sum", **SMALL | {"generations": 0}, start_from=text, backend=backend)
    assert run.history[0].population.minimum == loss


def test_edge_cases_on_every_backend(backend):
    assert [machine(text, ROWS[1]) for text, _ in EDGES] == [value for _, value in EDGES]
    # A loss is a float, so only a difference shows the last bits.
    wraps = TO_LEAST + "set I3,I0; dec I3; add I3,I0"
    check_on_backend(backend, [wraps, *(text for text, _ in EDGES)])


@given(strategies.lists(listings(), min_size=1, max_size=5))
def test_any_listing_agrees_with_the_machine_on_every_backend(backend, texts):
    check_on_backend(backend, texts)


def test_slots_are_used_again_and_too_many_values_make_a_program_invalid(backend):
    check_on_backend(backend, ["add I3,I0; inc I1; sub I3,I1; " * 20])
    assert packed(["; ".join(f"inc I{at}" for at in range(32))], inputs=20).lengths.tolist() == [0]


def exact(outputs):
    return [None if each != each else int(each) for each in outputs]


@settings(max_examples=200)
@given(listings())
def test_any_listing_unfolds_to_a_formula_that_computes_the_same(text):
    model, expected = model_of([read_listing(text)], PROBLEM), [machine(text, row) for row in ROWS]
    assert exact(model.predict(ROWS).tolist()) == expected
    exec(model.export("python"), module := {})
    assert exact(module["predict"](np.array(ROWS)).tolist()) == expected
    assert read_listing(model.export("expr")) == read_listing(text)


@pytest.mark.parametrize(("text", "value"), EDGES, ids=range(len(EDGES)))
def test_edge_cases_in_every_export(need, tmp_path, text, value):
    model_of([read_listing(text)], PROBLEM).save(tmp_path / "model.json")
    model = gpu_gp.load(tmp_path)
    exec(model.export("python"), module := {})
    assert exact(model.predict(ROWS[1:2])) == exact(module["predict"](ROWS[1:2])) == [value]
    flags = "-Wall -Werror -std=c99 -O2 -fsanitize=undefined -fsanitize-undefined-trap-on-error"
    build = [need(shutil.which("gcc"), "gcc"), *flags.split(), "-shared", "-fPIC", "-xc", "-"]
    subprocess.run([*build, "-o", tmp_path / "a.so"], input=model.export("c").encode(), check=True)
    row, output = np.array(ROWS[1]), np.zeros(1, np.int64)
    failed = ctypes.CDLL(tmp_path / "a.so").predict(row.ctypes, output.ctypes)
    assert (None if failed else output[0]) == value
    assert sympy_value(model, ROWS[1]) == value


def sympy_value(model, row):
    expression = sympy.sympify(model.export("sympy")).xreplace(
        dict(zip(sympy.symbols("x:3"), map(sympy.Integer, row), strict=True))
    )
    return expression if expression.is_integer else None


def test_each_mutant_challenges_one_loser():
    shape = Machine.of(LinearSettings(), 3)
    population, mutants = LinearPopulation.empty(8, 50), LinearPopulation.empty(4, 50)
    for row in range(8):
        population.put(row, read_listing("noop; " * row))
    population.losses[:] = [5, 9, 5, 1, 7, 7, 7, 7]
    groups = np.array([[0, 1, 2, 3], [7, 6, 5, 4]])
    breed_winners(population, groups, shape, 1, mutants, empty_programs(4, 26, 1), 1)
    assert groups.tolist() == [[3, 0, 2, 1], [4, 5, 6, 7]]
    assert (abs(mutants.counts - [3, 0, 4, 5]) <= 1).all()
    mutants.losses[:], mutants.sizes[:] = [6, 6, 7, 7], [1, 1, 6, 8]
    replace_losers(population, groups, mutants)
    assert population.losses.tolist() == [5, 6, 5, 1, 7, 7, 7, 7]
    assert population.sizes.tolist() == [1, 1, 3, 4, 5, 6, 6, 8]


def test_the_register_sum_is_solved_at_the_published_length():
    result = gpu_gp.run("register-sum", seed=1, generations=5)
    assert (result.loss, result.formula, result.evaluations) == (0, "I0 + I1 + I2 + 5", 2_550_000)
    assert result.size <= 19 and result.listing == result.program


def test_integers_give_one_run_on_every_backend(backend):
    large = replace(PROBLEM, answers=np.array([1e15, 3, -7e12, 5]))
    for problem in "register-sum", large:
        found, wanted = (
            gpu_gp.run(problem, **SMALL, backend=x, threads=n)
            for x, n in ((backend, 1), ("cpu", 2))
        )
        assert (found.listing, found.history[-1].population) == (
            wanted.listing,
            wanted.history[-1].population,
        )


def test_a_table_of_whole_numbers_gets_integer_registers(cli, record, file, tmp_path):
    rows = [(a, b, int(a / b) + a) for a in range(-9, 10) for b in (2, 3, -4)]
    path = file("a.csv", "p,q,r\n" + "".join(f"{a},{b},{y}\n" for a, b, y in rows))
    result = record("run", path, "--method", "linear", "--seed", 1, "--out", tmp_path / "run")
    assert (result["loss"], result["formula"]) == (0, "p + quotient(p, q)")
    new = file("b.csv", "q,p\n2,-101\n0,1\n")
    assert cli("predict", tmp_path / "run", new).stdout.split() == ["r", "-151", "nan"]
    assert (
        "no whole number" in cli("predict", tmp_path / "run", file("c.csv", "p,q\n1.5,2\n")).stderr
    )
    assert record("eval", path, tmp_path / "run")["size"] == result["size"]
    assert record("eval", path, result["program"], "--registers", "real")["loss"] > 0


def test_other_tables_get_real_registers_and_a_scaled_output(record, file):
    X = np.random.default_rng(0).uniform(1, 2, (50, 3))
    problem = gpu_gp.Problem.from_arrays(X, 2.5 * X[:, 0] / (X[:, 1] + 1) - 7)
    result = gpu_gp.run(problem, method="linear", seed=1)
    assert result.solved and result.stop_reason == "target"
    assert result.formula == "2.5*(x0/(x1 + 1)) - 7" and result.program.endswith("ret 2.5,-7")


def test_classes_get_a_listing_each():
    X, y = messy(300, 1)
    result = gpu_gp.run(gpu_gp.Problem.from_arrays(X, y), method="linear", seed=1, generations=5)
    assert result.accuracy == (result.model.predict(X) == y).mean() > 0.65
    assert [line.split(" = ")[0] for line in result.listing.splitlines()] == [
        '"@dog"',
        "cat",
        "eel",
    ]


def test_a_stored_listing_opens():
    model = gpu_gp.load(STORED)
    assert model.predict([[7, -2], [9, 3]]).tolist() == [-2, 4]
    assert (model.program, model.size) == ("div I2,I0,I1; inc I2; ret", 7)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"integer"', '"real"'),
        ("quotient", "div"),
        ("1.0)", "1.5)"),
        ("add(", "add(-"),
        ("inc I2", "jump"),
    ],
)
def test_a_damaged_listing_is_refused(refusal, file, old, new):
    path = file("model.json", STORED.read_text().replace(old, new))
    assert str(path) in refusal("export", path)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "mux6", "--method", "linear"], "is Boolean"),
        (["run", "polynomial", "--preset", "parrot", "--registers", "integer"], "whole numbers"),
        (["run", "register-sum", "--registers", "integer", "--scaling"], "real registers"),
        (["run", "register-sum", "--instructions", "jump"], "'jump'"),
        (["run", "register-sum", "--start-from", "inc I7"], "spare_registers"),
        (["eval", "register-sum", "inc I0; add I1"], "2 or 3 registers"),
        (["eval", "register-sum", "inc I0; add I1,5"], "I0 to I511"),
        (["eval", "register-sum", "inc I0; ret 2,1"], "real registers"),
        (["eval", "register-sum", "mul I3,I0,I1; " + "mul I0,I3; mul I3,I0; " * 30], "nodes"),
    ],
)
def test_bad_settings_and_listings_are_refused(refusal, words, cause):
    assert cause in refusal(*words)
