"""Each interface, as a multiple of the time of the engine beneath it."""

from functools import partial

from inputs import JOBS, command, csv_file, frame, least_time, problem, program, split

import gpu_gp
from gpu_gp.losses import MSE
from gpu_gp.runs.plan import make_plan
from gpu_gp.runs.run import Run
from gpu_gp.sklearn.estimators import RuleClassifier, SymbolicClassifier, SymbolicRegressor

SIZES = {"small": (300, 8), "large": (100_000, 30)}
SECONDS = 2  # for each search, about
MOST_RATIO = 1.2


def ratio(seconds, engine):
    return f"{seconds / engine:7.2f}x{'<<' if seconds > MOST_RATIO * engine else '  '}"


def engine(plan):
    (run := Run(plan, 1)).advance(lambda _: False)
    run.result()


def estimator(method, task, generations):
    options = {"generations": generations, "random_state": 1}
    if method == "rules":
        return RuleClassifier(**options)
    return (SymbolicRegressor if task == "regression" else SymbolicClassifier)(
        method=method, **options
    )


def searches(method, task, rows, inputs):
    """`run` and the estimators start from a DataFrame. The command also starts up and reads."""
    rows = min(rows, 1000) if method == "circuit" else rows  # it learns each row by heart
    X, y = split(frame(task, rows, inputs))
    given, path = problem(task, rows, inputs), csv_file(task, rows, inputs)
    options = {"method": method, "seed": 1}
    options["generations"] = gpu_gp.run(given, **options, time_limit=SECONDS).generations
    words = [word for name, value in options.items() for word in (f"--{name}", value)]
    calls = [
        partial(engine, make_plan(given, options)),
        lambda: gpu_gp.run(gpu_gp.Problem.from_arrays(X, y), **options),
        partial(command, "run", path, *words),
    ]
    if task != "boolean":
        calls.append(partial(estimator(method, task, options["generations"]).fit, X, y))
    base, *others = map(least_time, calls)
    return f"{base:7.2f}s" + "".join(ratio(each, base) for each in others)


def evaluator(task, rows, inputs):
    """`losses` of packed programs beside the backend alone, then with packing from text."""
    scorer = gpu_gp.Evaluator(given := problem(task, rows, inputs))
    functions = ["and", "or", "xor"] if task == "boolean" else ["add", "sub", "mul"]
    texts = [program(61, given.inputs[:-1], functions, seed) for seed in range(2000)]
    packed, backend = scorer.pack(texts), scorer._backend
    if task == "boolean":
        base = least_time(partial(backend.errors, packed, given.cases))
    else:
        base = least_time(partial(backend.losses, packed, given.rows(MSE, "float32", [0])))
    packing = least_time(partial(scorer.pack, texts)) / len(texts) / 61
    losses = ratio(least_time(partial(scorer.losses, packed)), base)
    return f"{base * 1000:6.2f}ms{losses} packing text: {packing * 1e9:.0f} ns a node"


def main(pattern):
    print(f"{'':36}{'engine':>8}{'run':>8}{'command':>10}{'estimator':>12}")
    rows = {f"{method} {task}": partial(searches, method, task) for method, task in JOBS}
    rows |= {f"Evaluator {task}": partial(evaluator, task) for task in ("boolean", "regression")}
    for name, measure in rows.items():
        for size, shape in SIZES.items():
            if pattern in f"{name} {size}":
                print(f"{name:30}{size:6}{measure(*shape)}", flush=True)
