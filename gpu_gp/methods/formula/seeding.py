"""Terms that random variation rarely hits on, read from a residual: waves, peaks and decays."""

import math
from collections.abc import Container, Iterator
from functools import cache

import numpy as np

from gpu_gp.fitting.sums import Sum
from gpu_gp.methods.formula.transforms import LOGARITHM
from gpu_gp.primitives import ADD, DIV, EXP, FUNCTIONS, MUL, SQUARE
from gpu_gp.problems.features import Numbers
from gpu_gp.programs.tokens import TokenTuple, number_token

WAVES, OVERSAMPLING, MOST_CYCLES = 2, 8, 512
BINS, WIDTHS = 128, 2.0 ** -np.arange(2, 7)  # of a peak, as shares of the input's range
DECAYS = 3, 12  # lengths in the input's range


def terms_for(
    token: int, x: Numbers, pulls: Numbers, weights: Numbers, functions: Container[str]
) -> Iterator[TokenTuple]:
    """Yield terms in one input that would explain `pulls`, which are the weighted residuals."""
    low, span = float(x.min()), float(np.ptp(x))
    if not 1e-100 < span < 1e100:
        return
    shares = (x - low) / span

    def number(value: float, function: int) -> TokenTuple:
        return number_token(float(value)), function

    if wave := next((name for name in ("sin", "cos") if name in functions), None):
        for cycles, phase in _waves(shares, pulls):
            rate = 2 * math.pi * cycles / span
            phase = math.remainder(phase - rate * low + math.pi / 2 * (wave == "sin"), 2 * math.pi)
            yield token, *number(rate, MUL), *number(phase, ADD), FUNCTIONS[wave]
    centre, width = _peak(shares, pulls, weights)
    distance = token, *number(-low - span * centre, ADD), SQUARE
    if "square" in functions and "exp" in functions:
        yield *distance, *number(-1 / (span * width) ** 2, MUL), EXP
    if "square" in functions and "div" in functions:
        yield number_token(1.0), *distance, *number((span * width) ** 2, ADD), DIV
    if "exp" in functions and abs(low) < span:
        yield from ((token, *number(-lengths / span, MUL), EXP) for lengths in DECAYS)


def closed_series(logs: Sum) -> list[Sum]:
    """Take each plain term of a sum of logarithms for the first in the series of k*log(1 + t/k)."""
    found = []
    for at, (weight, tree) in enumerate(logs.terms):
        for k in (-1, 1) if tree[-1] != LOGARITHM else ():
            term = *tree, number_token(weight / k), MUL, number_token(1.0), ADD, LOGARITHM
            found.append(Sum(logs.intercept, [*logs.terms[:at], (k, term), *logs.terms[at + 1 :]]))
    return found


def _waves(shares: Numbers, pulls: Numbers) -> Iterator[tuple[float, float]]:
    """Yield the cycles and the phases of the cosines at a periodogram's highest peaks."""
    cycles = min(len(np.unique(shares)) // 2, MOST_CYCLES)
    cells = 1 << (8 * cycles).bit_length()
    binned = np.bincount(np.rint(shares * cells).astype(np.intp), pulls)
    spectrum = np.fft.rfft(binned, OVERSAMPLING * cells)[: OVERSAMPLING * cycles]
    power = np.abs(spectrum)
    peaks = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
    for at in peaks[np.argsort(-power[peaks], kind="stable")[:WAVES]]:
        yield at / OVERSAMPLING, float(np.angle(spectrum[at]))


def _peak(shares: Numbers, pulls: Numbers, weights: Numbers) -> tuple[float, float]:
    """Return the centre and the width of the Gaussian that explains most."""
    bins = np.rint(shares * (BINS - 1)).astype(np.intp)
    binned_pulls, masses = (np.bincount(bins, each, BINS) for each in (pulls, weights))
    bells = _bells()
    spreads = bells**2 @ masses - (bells @ masses) ** 2 / masses.sum()
    gains = (bells @ binned_pulls) ** 2 / (spreads + 1e-6 * masses.sum())
    width, centre = np.unravel_index(gains.argmax(), gains.shape)
    return float(centre / (BINS - 1)), float(WIDTHS[width])


@cache
def _bells() -> Numbers:
    """(widths, centres, bins)."""
    grid = np.linspace(0, 1, BINS)
    return np.asarray(
        np.exp(-np.minimum(((grid - grid[:, None]) / WIDTHS[:, None, None]) ** 2, 50))
    )
