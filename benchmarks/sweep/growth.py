"""Each step at a usual size, and with ten times as much of each thing in turn.

A step takes its sizes as keywords, and returns the call to time.
"""

import inspect
import io
import shutil
from contextlib import redirect_stdout
from functools import partial
from itertools import count

import numpy as np
from inputs import (
    JOBS,
    SCRATCH,
    csv_file,
    frame,
    least_time,
    netlist_file,
    pla_file,
    problem,
    program,
    split,
)

import gpu_gp
from gpu_gp.api.evaluation import evaluate_program
from gpu_gp.cli.main import cli
from gpu_gp.models import FORMATS

MOST_GROWTH = 15  # ten, and what leaving the cache costs
GATES, ARITHMETIC = ["and", "or", "xor"], ["add", "sub", "mul"]
NETLISTS = "aag", "aiger", "blif", "verilog"
POPULATIONS = {"tree": 1000, "gep": 200, "linear": 2000, "rules": 20_000}
folders = (SCRATCH / f"run{number}" for number in count())


def search(method, task, rows=5000, inputs=20, population=1):
    """With fewer inputs, the larger Boolean table would be complete, which is another job."""
    options = {"method": method, "population": population * POPULATIONS[method], "seed": 1}
    return partial(gpu_gp.run, problem(task, rows, inputs), **options, generations=8)


def circuit(rows=100, population=2):
    options = {"method": "circuit", "population": population, "generations": 8, "seed": 1}
    return partial(gpu_gp.run, problem("boolean", rows, 16), **options)


def read_netlist(suffix, gates=3000):
    return partial(gpu_gp.Problem.from_file, netlist_file(gates, suffix))


def plain_trees(option, population=500, rows=100):
    options = {"islands": {"islands": 4}, "adfs": {"adfs": "2,3"}}.get(
        option, {"selection": option}
    )
    options |= {"preset": "koza", "population": population, "generations": 5, "seed": 1}
    return partial(gpu_gp.run, problem("regression", rows, 5), **options)


def own_fitness(form, population=500, cases=100):
    x = np.linspace(-1, 1, cases)
    given = gpu_gp.Problem.from_fitness(lambda f: abs(f(x) - x**3), ["x"], batch=form == "batch")
    return partial(gpu_gp.run, given, population=population, generations=5, seed=1)


def koza(population=4000, max_nodes=100):
    options = {"population": population, "max_nodes": max_nodes, "max_initial_depth": 9}
    return partial(gpu_gp.run, "mux11", **options, generations=5, seed=1)


def read_table(task, rows=50_000, inputs=20):
    return partial(gpu_gp.Problem.from_file, csv_file(task, rows, inputs))


def read_wide_table(task, inputs=2000):
    return read_table(task, 200, inputs)


def read_frame(task, rows=50_000, inputs=20):
    return partial(gpu_gp.Problem.from_arrays, *split(frame(task, rows, inputs)))


def read_pla(cubes=1000, inputs=24):
    path = pla_file(cubes, inputs)
    return lambda: gpu_gp.Problem.from_file(path).cases


def _text(task, nodes, seed=0, is_chain=False, inputs=12):
    leaves = [f"v{at}" for at in range(inputs - 1)] + ["1.5", "0.25"] * (task != "boolean")
    return program(nodes, leaves, GATES if task == "boolean" else ARITHMETIC, seed, is_chain)


def pack_text(task, programs=1000, nodes=50, inputs=200):
    texts = [_text(task, nodes, seed, inputs=inputs) for seed in range(programs)]
    return partial(gpu_gp.Evaluator(problem(task, 100, inputs)).pack, texts)


def evaluate(task, programs=1000, nodes=50, rows=5000):
    scorer = gpu_gp.Evaluator(problem(task, rows, 12))
    return partial(scorer.losses, scorer.pack([_text(task, nodes, x) for x in range(programs)]))


def _model(task, nodes, is_chain=False, inputs=12):
    path, text = next(folders), _text(task, nodes, 0, is_chain)
    options = {"preset": "koza", "population": 2, "max_nodes": 2 * nodes, "max_depth": nodes}
    options |= {"functions": GATES if task == "boolean" else ARITHMETIC, "start_from": text}
    model = gpu_gp.run(problem(task, 100, inputs), **options, generations=0).model
    forest = type(model.forest).read(text, model.forest.vocabulary, model.forest.outputs)
    without = {} if task == "boolean" else {"uncertainty": None}
    type(model)(**vars(model) | {"forest": forest} | without).save(path)
    return path


def predict(task, rows=50_000, nodes=100):
    return partial(gpu_gp.load(_model(task, nodes)).predict, split(frame(task, rows, 12))[0])


def _quietly(*words):
    with redirect_stdout(io.StringIO()):
        cli.main(list(map(str, words)), standalone_mode=False)


def predict_file(task, rows=50_000):
    return partial(_quietly, "predict", _model(task, 100), csv_file(task, rows, 12))


def predict_rules(rows=50_000):
    model = gpu_gp.run(problem("classification", 5000, 12), method="rules", seed=1).model
    return partial(model.predict, split(frame("classification", rows, 12))[0])


def load(task, nodes=5000, inputs=500):
    return partial(gpu_gp.load, _model(task, nodes, inputs=inputs))


def export(task, format, is_chain, nodes=5000):
    if format == "sympy" and is_chain:
        return None
    model = gpu_gp.load(_model(task, nodes, is_chain))
    return partial(model.export, format, allow_inexact=True)


def evaluate_text(task, is_chain, nodes=5000):
    """With simplifying, on bits."""
    path, text = str(csv_file(task, 1000, 12)), _text(task, nodes // 5, 0, is_chain)
    return lambda: evaluate_program(path, text, None, None, None, {}).as_dict()


def prove(inputs=6):
    text = "true"
    for at in range(inputs):
        text = f"xor(d{at}, {text})"
    return lambda: evaluate_program(f"parity{inputs}", text, None, None, None, {}).as_dict()


def _kept(**options):
    return gpu_gp.run_many("mux11", **options, seed=1, out=(folder := next(folders))) and folder


def resume(population=4000, runs=1):
    folder = _kept(runs=runs, population=population, generations=5)

    def call():
        gpu_gp.resume(shutil.copytree(folder, next(folders)), generations=6, threads=1)

    return call


def report(runs=10, generations=100):
    folder = _kept(runs=runs, population=20, generations=generations)
    return partial(gpu_gp.write_report, folder)


def steps():
    yield from (partial(search, *job) for job in JOBS if job[0] in POPULATIONS)
    yield from (partial(plain_trees, each) for each in ("lexicase", "nsga2", "islands", "adfs"))
    yield from (partial(own_fitness, each) for each in ("single", "batch"))
    yield from (partial(read_netlist, each) for each in ("v", "blif", "aag", "aig"))
    for task in "boolean", "regression":
        for step in read_table, read_wide_table, read_frame, pack_text, evaluate:
            yield partial(step, task)
        yield from (partial(step, task) for step in (predict, predict_file, load))
        for is_chain in False, True:
            yield partial(evaluate_text, task, is_chain)
            for format in FORMATS:
                if format != "csv" and (task == "boolean" or format not in NETLISTS):
                    yield partial(export, task, format, is_chain)
    yield from map(partial, (circuit, koza, read_pla, predict_rules, prove, resume, report))


def main(pattern):
    for step in steps():
        words = ["chain" if each is True else each for each in step.args if each]
        name = " ".join([step.func.__name__.replace("_", " "), *words])
        if pattern in name and (call := step()):
            usual, line = least_time(call, 0.2), ""
            for size in inspect.signature(step).parameters.values():
                growth = least_time(step(**{size.name: 10 * size.default}), 0.2) / usual
                line += f"  {size.name} {growth:.1f}x{' <<' * (growth > MOST_GROWTH)}"
            print(f"{name:36}{usual * 1000:9.1f} ms{line}", flush=True)
