"""Folders that another release wrote.

Release 0.1.0 wrote those in `stored`, and read `histories.json` back from them. What a seed finds
after resuming one may change, so nothing here depends on that.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.numbers import python_module
from support.runs import SEARCHES, essence

import gpu_gp
from gpu_gp.storage.checkpoint import archived

STORED = Path(__file__).with_name("stored")
HISTORIES = json.loads((STORED / "runs-1/histories.json").read_text())
OPERATIONS_1 = """not copy neg inv square sqrt exp log log10 exp10 sin cos tanh abs plog psqrt
    and or xor nand nor add sub mul div pow min max pdiv gt lt ge le if"""
NAMES_1 = {"operations": {x: at for at, x in enumerate(OPERATIONS_1.split())}, "first_leaf": 64}
POPULATION = "tokens", "genes", "code", "genomes", "losses", "costs", "constants", "owners"
GENE_CONSTANT = 2**16 - 1  # this token and all above it are numbers


def opened(folder):
    """A checkpoint's record, and its arrays by name."""
    with np.load(folder / "checkpoint.npz") as archive:
        arrays = {f"{name}.npy": archive[name] for name in archive if name != "index.json"}
        return json.loads(archive["index.json"]), arrays


def entries(node):
    """Each key of a JSON value, at any depth, after the record that has it."""
    if isinstance(node, dict):
        yield from ((node, key) for key in node)
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from entries(child)


def array_at(owner, key, arrays):
    """In either format; None if something else is there."""
    value = owner[key] if isinstance(owner[key], dict) else {}
    return arrays.get(value.get("$array") or value.get("array") or value.get("rows"))


def symbols_of(genes, settings):
    """Without the digits that follow them. A tail is one longer than the head can use."""
    head = settings["head_length"]
    return genes[..., : (genes.shape[2] + head) // 2 if settings.get("constants") else None]


def population(folder, settings, names=None):
    """The arrays that hold the individuals and their losses, with names in place of tokens."""
    record, arrays = opened(folder)
    names, found = names or record["tokens"], {key: [] for key in POPULATION}
    meanings = {x: name for name, x in (names["operations"] | names["primitives"]).items()}
    meanings |= {names["first_leaf"] + at: f"leaf {at}" for at in range(1000)}
    for owner, key in entries(record["state"]):
        if key in found and (array := array_at(owner, key, arrays)) is not None:
            array = array.astype(object)
            if key in ("tokens", "genes"):
                part = symbols_of(array, settings) if key == "genes" else array
                part.flat = [x if x >= GENE_CONSTANT else meanings[x] for x in part.flat]
            found[key].append(array.tolist())
    assert any(found[key] for key in POPULATION[:4])
    return found


def assert_saved_again_unchanged(folder, problem=None, primitives=None):
    """A new stop rule makes it write today's format, though no generation is left to run."""
    settings = json.loads((folder / "run.json").read_text())["settings"]
    before = population(folder, settings, NAMES_1 | {"primitives": primitives or {}})
    result = gpu_gp.resume(folder, problem, generations=2, stagnation=999)
    assert opened(folder)[0]["format_version"] > 1 and population(folder, settings) == before
    return result


@pytest.mark.parametrize("name", [name for name in SEARCHES if name != "circuit"])
def test_a_released_run_keeps_its_history_best_and_population_and_goes_on(name, tmp_path):
    folder, problem = shutil.copytree(STORED / "runs-1" / name, tmp_path / name), SEARCHES[name][0]
    stored, (record, arrays) = json.loads((folder / "result.json").read_text()), opened(folder)
    table = array_at(record["history"]["dict"], "table", arrays)
    assert stored.items() >= gpu_gp.resume(folder, problem).as_dict().items()
    assert 'id="answers"' in gpu_gp.write_report(folder).read_text()
    again = assert_saved_again_unchanged(folder, problem)
    resumed = gpu_gp.resume(folder, problem, generations=5)
    for history in again.history[:], resumed.history[:3]:
        rows = [[x.generation, x.evaluations, x.loss, x.size, x.program] for x in history]
        assert rows == HISTORIES[name]
        assert [list(x.population) for x in history] == table[:, 5:].tolist()
    assert [each.generation for each in resumed.history] == list(range(6))


@pytest.mark.parametrize("name", [name for name in SEARCHES if name != "circuit"])
def test_a_checkpoint_resumes_though_the_table_of_primitives_had_another_order(name, tmp_path):
    problem, options = SEARCHES[name]
    first = gpu_gp.run(problem, **options, seed=1, generations=2, out=tmp_path / "ours")
    folder = shutil.copytree(tmp_path / "ours", tmp_path / "theirs")
    record, arrays = opened(folder)

    # That release had the operations in reverse, after one that we lack, and its leaves further on.
    names = record["tokens"]
    count, first_leaf = len(names["operations"]), names["first_leaf"]
    names["operations"] = {"new": 0} | {x: count - at for x, at in names["operations"].items()}
    names["first_leaf"] += 7

    def theirs(tokens):
        return [
            x if x >= GENE_CONSTANT else x + 7 if x >= first_leaf else count - x for x in tokens
        ]

    for owner, key in list(entries(record)):
        array = array_at(owner, key, arrays)
        if key in ("tokens", "genes") and array is not None:
            part = symbols_of(array, first.settings) if key == "genes" else array
            part.flat = np.array(theirs(part.ravel().tolist()), part.dtype)
        elif key in ("best", "front", "tree") and isinstance(owner[key], list):
            owner[key] = list(map(theirs, owner[key]))
        if array is not None:
            owner[key] = array
    (folder / "checkpoint.npz").write_bytes(archived("checkpoint", record))

    resumed = [gpu_gp.resume(each, generations=4) for each in (folder, tmp_path / "ours")]
    assert essence(resumed[0]) == essence(resumed[1])


@pytest.mark.parametrize("name", ["formula", "gep"])
def test_a_users_primitive_and_column_keep_names_that_are_built_in_since(name, tmp_path, record):
    """These runs have the primitive `tan=a/(1 + abs(a))`, and a column called erf."""
    table = shutil.copytree(STORED / "names-1", tmp_path / "copy") / "table.csv"
    folder, rows = table.with_name(name), np.loadtxt(table, delimiter=",", skiprows=1)
    (x, erf, y), X = rows.T, rows[:, :2]
    expected, model = 3 * x / (1 + abs(x)) + erf, gpu_gp.load(folder)
    loss = pytest.approx(np.mean((expected - y) ** 2))
    assert model.predict(table) == pytest.approx(expected)
    assert python_module(model)["predict"](X) == pytest.approx(expected)
    assert "tan" not in model.export("sympy") + model.export("latex")
    assert record("eval", table, folder)["loss"] == loss

    assert_saved_again_unchanged(folder, primitives={"tan": 40})
    resumed = gpu_gp.resume(folder, generations=4)
    assert "tan(x)" in resumed.program and resumed.loss < 1.5 * loss.expected
    assert np.mean((gpu_gp.load(folder).predict(X) - y) ** 2) == pytest.approx(resumed.loss)
    options = {"config": folder / "config.toml", "start_from": STORED / "names-1" / name}
    assert gpu_gp.run(table, **options, generations=0).loss < 1.5 * loss.expected


@pytest.mark.parametrize("method", ["formula", "gep"])
def test_a_users_primitive_is_never_taken_for_the_built_in_of_its_name(method, refusal):
    table, folder = STORED / "names-1/table.csv", STORED / "names-1" / method
    words = "--method", method, "--functions", "add,mul,tan", "--start-from", folder
    assert "add tan=a/(1 + abs(a)) to functions" in refusal("run", table, *words)
    with pytest.raises(gpu_gp.InputError, match="its own tan"):
        gpu_gp.Evaluator(table).losses(gpu_gp.load(folder).forest.trees)
