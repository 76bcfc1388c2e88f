"""Passing over a formula that earns its extra nodes on a handful of rows."""

from collections.abc import Sequence

import numpy as np

from gpu_gp.losses import LOSSES
from gpu_gp.methods.formula.front import Candidate
from gpu_gp.methods.formula.judge import Judge
from gpu_gp.primitives import evaluate
from gpu_gp.programs.computing import NUMPY

HANDFUL = 3
STANDARD_ERRORS = 1.75


@np.errstate(all="ignore")
def sturdiest(ranked: Sequence[Candidate], judge: Judge) -> int:
    """The cheapest that the first does not beat significantly, nor at all without a few rows."""
    best, samples, occam = ranked[0], judge.samples, judge.occam
    if best.loss <= judge.objective.least or samples.size <= 4 * HANDFUL:
        return 0
    programs, shares = (
        judge.packed([each.tree for each in ranked]),
        samples.weights / samples.weights.sum(),
    )
    outputs = judge.fitter.backend.values(programs, samples.all_rows)
    by_row = evaluate(LOSSES[samples.loss].value, NUMPY, f=outputs, y=samples.targets)
    for at in sorted(range(len(ranked)), key=lambda at: ranked[at].price):
        each, gains = ranked[at], by_row[at] - by_row[0]
        gain, usual = shares @ gains, gains.argsort()[:-HANDFUL]
        error = np.sqrt(shares @ np.square(gains - gain) / samples.worth)
        theirs, bests = occam.misfit(by_row[[at, 0]][:, usual] @ shares[usual])
        apart_from_fit = each.score - occam.misfit(each.loss) - best.score + occam.misfit(best.loss)
        if at == 0 or (gain <= STANDARD_ERRORS * error and theirs + apart_from_fit < bests):
            return at
    return 0
