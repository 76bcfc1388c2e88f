"""Operon as a peer: constants optimised, and no limit but the clock."""

from pyoperon.sklearn import SymbolicRegressor

SYMBOLS = "add,sub,mul,div,square,sqrt,exp,log,sin,cos,tanh,constant,variable"


def fit(X, y, seed, seconds, threads, **options):
    return SymbolicRegressor(
        allowed_symbols=SYMBOLS,
        optimizer_iterations=5,
        generations=10**9,
        max_evaluations=10**15,
        max_time=seconds,
        n_threads=threads,
        random_state=seed,
        **options,
    ).fit(X, y)
