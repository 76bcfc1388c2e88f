"""Operon as a peer: constants optimised, and no limit but the clock."""

from pyoperon.sklearn import SymbolicRegressor

SYMBOLS = "add,sub,mul,div,square,sqrt,exp,log,sin,cos,tanh,constant,variable"


def regressor(seed, seconds):
    """On one thread."""
    return SymbolicRegressor(
        allowed_symbols=SYMBOLS,
        optimizer_iterations=5,
        generations=10**9,
        max_evaluations=10**15,
        max_time=round(seconds),
        n_threads=1,
        random_state=seed,
    )
