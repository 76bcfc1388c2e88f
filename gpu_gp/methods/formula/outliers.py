"""Passing over a formula that earns its extra nodes on a handful of rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpu_gp.losses import LOSSES
from gpu_gp.methods.formula.front import Candidate
from gpu_gp.methods.formula.judge import Judge
from gpu_gp.primitives import evaluate
from gpu_gp.problems.rows import Numbers
from gpu_gp.programs.computing import NUMPY

HANDFUL = 3
STANDARD_ERRORS = 1.75


@np.errstate(all="ignore")
def sturdiest(ranked: Sequence[Candidate], judge: Judge) -> int:
    """The cheapest that the first does not beat significantly, nor at all without a few rows."""
    best, samples, occam = ranked[0], judge.samples, judge.occam
    if best.loss <= judge.objective.least or samples.size <= 4 * HANDFUL:
        return 0
    shares, targets = samples.weights / samples.weights.sum(), samples.targets
    outputs = judge.fitter.backend.values(judge.packed([x.tree for x in ranked]), samples.all_rows)

    def by_row(f: Numbers, y: Numbers) -> Numbers:
        return np.asarray(evaluate(LOSSES[samples.loss].value, NUMPY, f=f, y=y))

    def score_on(rows: NDArray[np.intp], at: int) -> float:
        """Scaled again, since the rows left out have pulled on it."""
        weights = shares[rows] / shares[rows].sum()
        f, y = (each[rows] - weights @ each[rows] for each in (outputs[at], targets))
        loss = weights @ by_row(f * np.nan_to_num((weights @ (f * y)) / (weights @ f**2)), y)
        return float(ranked[at].score - occam.misfit(ranked[at].loss) + occam.misfit(loss))

    for at in sorted(range(len(ranked)), key=lambda at: ranked[at].price):
        gains = by_row(outputs[at], targets) - by_row(outputs[0], targets)
        gain, usual = shares @ gains, gains.argsort()[:-HANDFUL]
        error = np.sqrt(shares @ np.square(gains - gain) / samples.worth)
        if gain <= STANDARD_ERRORS * error and score_on(usual, at) <= score_on(usual, 0):
            return at
    return 0
