"""How many laws are found: `laws.py FILE SUITE [NOISE [SECONDS [NAME ...]]]`.

Each gets 2,000 rows and one thread, for each of $SEEDS seeds. A SUITE that ends in `+units` is told
the `units` of the inputs and of the `target`, which the file gives as powers of m, s, kg, K and V.
One that ends in `+operon` is given to Operon instead.

FILE is JSON, whose formulas are trusted and evaluated. Each of its `laws` has a `suite`, a `name`,
a `formula` and `inputs` of the form `[uniform|log|integer, low, high, +|-|both]`. NOISE is
Gaussian, as a share of the target's root mean square.

A law is found if, with its exponents fixed and its other numbers refitted to clean rows from wider
ranges, the formula is exact to 1e-9 on 99% of those rows, and none of its numbers vanishes.
Operon is spared the last condition, since it always has an intercept.
"""

import json
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from common import SEEDS
from scipy.optimize import least_squares

import gpu_gp
from gpu_gp.fitting.rounding import numbers_of, with_numbers
from gpu_gp.primitives import POW
from gpu_gp.programs.computing import compute
from gpu_gp.programs.tokens import FIRST_NUMBER

ROWS = 2000
BASE_UNITS = "m", "s", "kg", "K", "V"


def column(kind, low, high, sign, count, is_wide, rng):
    if kind == "log":
        sizes = 10 ** rng.uniform(np.log10(low) - is_wide, np.log10(high) + is_wide, count)
    else:
        high += is_wide * (high - low)
        sizes = (
            rng.integers(low, high, count) if kind == "integer" else rng.uniform(low, high, count)
        )
    return sizes * (rng.choice([-1.0, 1.0], count) if sign == "both" else float(f"{sign}1"))


def table(law, is_wide, rng):
    columns = {name: column(*x, 40 * ROWS, is_wide, rng) for name, x in law["inputs"].items()}
    y = eval(law["formula"], vars(np) | columns)
    kept = np.flatnonzero((abs(y) > 1.18e-38) & (abs(y) < 3.4e38))[:ROWS]
    return np.array([each[kept] for each in columns.values()]), y[kept]


def is_found(tree, features, y, least_factor):
    numbers, tokens = numbers_of(tree), (*tree.tokens, 0)
    free = np.array(
        [tokens[at + 1] != POW for at, x in enumerate(tokens) if x >= FIRST_NUMBER], bool
    )

    def errors(factors):
        moved = numbers.copy()
        moved[free] *= factors
        found = compute(with_numbers(tree, moved), features, len(y)) / y - 1
        return np.clip(np.nan_to_num(found, nan=1e3), -1e3, 1e3)

    factors, tight = np.ones(free.sum()), {"xtol": 1e-15, "ftol": 1e-15, "gtol": None}
    for scale in 0.1, 1e-3, 1e-7:
        if free.any() and np.quantile(abs(errors(factors)), 0.99) > 1e-9:
            robust = {"loss": "cauchy", "f_scale": scale, "max_nfev": 25}
            factors = least_squares(errors, factors, **robust, **tight).x
    return np.quantile(abs(errors(factors)), 0.99) <= 1e-9 and (abs(factors) >= least_factor).all()


def units(law):
    names = {name: f"x{at}" for at, name in enumerate(law["inputs"])} | {law["target"]: "y"}
    powers = {
        column: zip(BASE_UNITS, law["units"][name], strict=True) for name, column in names.items()
    }
    return {
        name: "*".join(f"{x}^{y:g}" for x, y in each if y) or "1" for name, each in powers.items()
    }


def by_operon(problem, X, y, seed, seconds):
    import operon

    model = operon.regressor(seed, seconds).fit(X, y)
    text = model.get_model_string(model.model_, 45, list(problem.inputs))
    return gpu_gp.Tree.read(text, problem.vocabulary)


@np.errstate(all="ignore")
def attempt(variant, noise, seconds, seed, law):
    warnings.simplefilter("ignore")
    features, y = table(law, False, rng := np.random.default_rng(seed))
    y = y + rng.normal(0, noise * np.sqrt(np.mean(y**2)), len(y))
    problem = gpu_gp.Problem.from_arrays(features.T, y)
    if variant == "operon":
        tree, least_factor, note = by_operon(problem, features.T, y, seed, seconds), 0, ""
    else:
        options = {"threads": 1, "seed": seed, "backend": "cpu", "time_limit": seconds}
        result = gpu_gp.run(problem, **options, units=units(law) if variant == "units" else None)
        tree, least_factor, note = result.tree, 1e-4, f"{result.seconds:.1f} s  {result.formula}"
    found = is_found(tree, *table(law, True, rng), least_factor)
    print(f"{law['name']:10} {'found' if found else 'missed':6} {note}", flush=True)
    return bool(found)


def main(path, suite, noise=0, seconds=5, *names):
    name, _, variant = suite.partition("+")
    laws = [x for x in json.loads(Path(path).read_text())["laws"] if x["suite"] == name]
    laws = [law for law in laws if not names or law["name"] in names]
    with ProcessPoolExecutor() as pool:
        jobs = (partial(attempt, variant, float(noise), float(seconds), seed) for seed in SEEDS)
        found = [sum(pool.map(job, laws)) for job in jobs]
    print(f"{suite}, noise {noise}: {found} of {len(laws)}, median {median(found) / len(laws):.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
