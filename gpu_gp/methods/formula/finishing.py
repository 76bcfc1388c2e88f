"""The last work on a front: fitted to the end, rounded, and scored on every row."""

import numpy as np

from gpu_gp.engine.deadline import overtime
from gpu_gp.engine.loop import Finalist
from gpu_gp.methods.formula.front import Candidate, Front
from gpu_gp.methods.formula.judge import Judge
from gpu_gp.methods.formula.outliers import sturdiest
from gpu_gp.methods.formula.own_loss import polished
from gpu_gp.problems.rows import Numbers, rows_of

FIT_STEPS, FIT_ROWS = 30, 2**20  # the second bounds steps times rows times formulas
LAST_FIT_STEPS, LAST_FIT_VALUES = 1, 2**25
CONTENDERS = 3
FITTING_SHARE, ROUNDING_SHARE = 0.6, 0.8  # of the time left, which a slow loss could use up
FEW_ROWS = 8192
VALUES_AT_A_TIME = 2**21


def finish(front: Front, judge: Judge, rng: np.random.Generator) -> list[Finalist]:
    with overtime(FITTING_SHARE):
        front = front.admitting(_fitted(front, judge, rng))
    is_exact = front.choice.loss <= judge.objective.least
    if (judge.samples.is_thinned or is_exact) and not judge.objective.own:
        front = _with_last_fit(front, judge)
    with overtime(ROUNDING_SHARE):
        front = _rounded(front, judge)
    losses, scores = _on_every_row(front, judge), np.array([each.score for each in front])
    if judge.samples.is_thinned:  # a formula may fail on a row that the search never saw
        seen = judge.occam.misfit(np.array([each.loss for each in front]))
        scores += judge.occam.misfit(losses) - seen
    order = [at for at in scores.argsort(kind="stable").tolist() if losses[at] < np.inf]
    ranked = [front[at] for at in order]
    if not (judge.objective.own or judge.samples.is_class) and judge.samples.size <= FEW_ROWS:
        order.insert(0, order.pop(sturdiest(ranked, judge)))
    return [Finalist(front[at].tree, float(losses[at])) for at in order]


def _fitted(front: Front, judge: Judge, rng: np.random.Generator) -> list[Candidate]:
    rows, contenders = judge.samples.all_rows, sorted(front, key=lambda x: x.score)[:CONTENDERS]
    if judge.objective.own:
        return judge.candidates([polished(each.tree, judge, rng) for each in contenders])
    fitted = front if rows.size * len(front) < FIT_ROWS / 8 else contenders
    steps = min(FIT_STEPS, FIT_ROWS // (rows.size * len(fitted)))
    return judge.candidates(judge.simplified(judge.refitted([x.tree for x in fitted], rows, steps)))


def _with_last_fit(front: Front, judge: Judge) -> Front:
    """The choice is fitted again: to as many rows as there is room for, and to the last digit."""
    objective, choice = judge.objective, front.choice
    problem = objective.problem
    part = slice(None, None, problem.size * len(problem.features) // LAST_FIT_VALUES + 1)
    features, targets = problem.features.take(part), problem.targets(objective.output)[None, part]
    rows = rows_of(features, targets, problem.weights[part], objective.built_in, "float64")
    trees = judge.simplified(judge.refitted([choice.tree], rows, LAST_FIT_STEPS))
    found = judge.candidates(trees, choice.link, choice.price)
    is_sound = found and found[0].score < choice.score + choice.price  # as chance alone would cost
    return Front(found[0] if each is choice and is_sound else each for each in front)


def _rounded(front: Front, judge: Judge) -> Front:
    """Except where that costs more on all rows than it seemed to on a few."""
    trees, leeway = judge.tidied([each.tree for each in front]), 1 + judge.samples.worth / 2000
    found = {each.tree: each for each in judge.candidates(trees)}
    rounded = []
    for old, tree in zip(front, trees, strict=True):
        new = found.get(tree, old)
        new = new._replace(price=min(new.price, old.price))
        rounded.append(new if new.score <= old.score + leeway else old)
    return Front().admitting(rounded)


def _on_every_row(front: Front, judge: Judge) -> Numbers:
    objective, problem = judge.samples.whole, judge.samples.whole.problem
    if objective.own:
        return np.array([objective.of_tree(each.tree) for each in front])
    programs, losses = judge.packed([each.tree for each in front]), np.zeros(len(front))
    targets, shares = problem.targets(objective.output), problem.shares
    step = max(1024, VALUES_AT_A_TIME // len(problem.features))
    for first in range(0, problem.size, step):
        part = slice(first, first + step)
        features = problem.features.take(part)
        rows = rows_of(features, targets[None, part], shares[part], objective.built_in, "float64")
        losses += shares[part].sum() * judge.losses(programs, rows)
    return losses
