"""Numeric programs as nested tuples, and an independent scalar evaluator."""

import math

import numpy as np
from hypothesis import strategies

import gpu_gp

INF, NAN = math.inf, math.nan


def _or(function, on_domain_error=NAN):
    def guarded(*values):
        try:
            return function(*values)
        except OverflowError:
            return INF
        except ValueError:
            return on_domain_error

    return guarded


def _divide(a, b):
    return a / b if b else NAN if a == 0 else math.copysign(INF, a) * math.copysign(1, b)


def _logarithm(function):
    return lambda a: -INF if a == 0 else _or(function)(a)


def _power(a, b):
    is_odd = math.isfinite(b) and b % 2 == 1
    size = INF if a == 0 and b < 0 else _or(math.pow)(a, b)
    return math.copysign(size, a) if is_odd else size


FUNCTIONS = {
    "neg": lambda a: -a,
    "inv": lambda a: _divide(1, a),
    "square": lambda a: a * a,
    "sqrt": _or(math.sqrt),
    "exp": _or(math.exp),
    "log": _logarithm(math.log),
    "log10": _logarithm(math.log10),
    "exp10": lambda a: _power(10, a),
    "sin": _or(math.sin),
    "cos": _or(math.cos),
    "tan": _or(math.tan),
    "atan": lambda a: math.atan(a),
    "erf": lambda a: math.erf(a),
    "tanh": lambda a: math.tanh(a),
    "abs": lambda a: abs(a),
    "plog": lambda a: math.log(abs(a)) if a else 0,
    "psqrt": lambda a: math.sqrt(abs(a)),
    "not": lambda a: not a > 0,
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": _divide,
    "pow": _power,
    "min": lambda a, b: min(b, a),
    "max": lambda a, b: max(b, a),
    "pdiv": lambda a, b: a / b if b else 1,
    "gt": lambda a, b: a > b,
    "lt": lambda a, b: a < b,
    "ge": lambda a, b: a >= b,
    "le": lambda a, b: a <= b,
    "and": lambda a, b: a > 0 and b > 0,
    "or": lambda a, b: a > 0 or b > 0,
    "xor": lambda a, b: (a > 0) != (b > 0),
    "nand": lambda a, b: not (a > 0 and b > 0),
    "nor": lambda a, b: not (a > 0 or b > 0),
    "xnor": lambda a, b: (a > 0) == (b > 0),
    "maj": lambda a, b, c: sum(x > 0 for x in (a, b, c)) >= 2,
    "if": lambda a, b, c: b if a > 0 else c,
}
ARITIES = {name: each.__code__.co_argcount or 1 for name, each in FUNCTIONS.items()}
SMOOTH = ["add", "sub", "mul", "div", "neg", "inv", "square", "sqrt", "exp", "log", "tanh", "pow"]
FEW_NUMBERS = strategies.sampled_from([-2.5, -1.0, 0.5, 1.0, 2.0, 3.0])
SPECIAL = [-8.0, -0.0, 0.0, 0.5, 1.0, 3.0, 1e30, INF, -INF, NAN]


def value(tree, row):
    """NaN in gives NaN out, except from the branch that `if` leaves."""
    if not isinstance(tree, tuple):
        return float(row.get(tree, tree))
    values = [value(child, row) for child in tree[1:]]
    if any(map(math.isnan, values[:1] if tree[0] == "if" else values)):
        return NAN
    return float(FUNCTIONS[tree[0]](*values))


def text(tree):
    return f"{tree[0]}({', '.join(map(text, tree[1:]))})" if isinstance(tree, tuple) else str(tree)


def trees(inputs, names=FUNCTIONS, numbers=FEW_NUMBERS, most_leaves=12):

    return strategies.recursive(
        strategies.sampled_from(inputs) | numbers,
        lambda children: strategies.one_of(
            strategies.tuples(strategies.just(name), *[children] * ARITIES[name]) for name in names
        ),
        max_leaves=most_leaves,
    )


def problem(X, y=None, **options):
    X = np.asarray(X, float).reshape(len(X), -1)
    y = np.zeros(len(X)) if y is None else y
    return gpu_gp.Problem.from_arrays(X, y, task="regression", **options)


def sample(rows, columns, seed=0, low=1, high=3):
    return np.random.default_rng(seed).uniform(low, high, (rows, columns))


def python_module(model):
    exec(model.export("python"), module := {})
    return module
