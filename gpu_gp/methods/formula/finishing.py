"""The last work on formulas: pruned, fitted to the end, rounded, and scored on every row."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from gpu_gp.engine.deadline import is_overdue, overtime
from gpu_gp.engine.loop import Finalist
from gpu_gp.fitting.least_squares import MOST_NUMBERS
from gpu_gp.fitting.noise import independent_rows, likelihoods
from gpu_gp.fitting.rounding import numbers_of
from gpu_gp.methods.formula.candidates import Candidate, CandidateScorer, Front
from gpu_gp.methods.formula.own_loss import polished
from gpu_gp.methods.formula.pruning import ROUNDS, Pruner
from gpu_gp.problems.features import Numbers, Rows, rows_of

FIT_STEPS, FIT_ROWS = 30, 2**20  # the second bounds steps times rows times formulas
CONTENDERS, MOST_PRUNED_NODES = 3, 64
FITTING_SHARE, ROUNDING_SHARE = 0.6, 0.8  # of the time left, which a slow loss could use up
VALUES_AT_A_TIME = 2**25


def discounted(front: Front, scorer: CandidateScorer) -> tuple[Front, CandidateScorer]:
    """Score the front again on fewer rows of evidence, if its choice's errors are correlated."""
    rows = independent_rows(scorer.samples.whole.problem, front.choice.tree)
    if rows >= scorer.samples.effective_size:
        return front, scorer
    samples = scorer.samples.with_effective_size(rows)
    scorer = replace(scorer, samples=samples, likelihoods=likelihoods(samples, "auto"))
    found = scorer.candidates([each.tree for each in front]) + scorer.plain_fits()
    return Front().admitting(found), scorer


def finish(front: Front, scorer: CandidateScorer, rng: np.random.Generator) -> list[Finalist]:
    """Return the front's formulas, from the shortest description up."""
    with overtime(FITTING_SHARE):
        front = front.admitting(_fitted(front, scorer, rng))
    problem = scorer.objective.problem
    parts = problem.size * len(problem.features) // VALUES_AT_A_TIME + 1
    rows_of_part = lru_cache(1)(lambda part: _rows(scorer, slice(part, None, parts)))
    if (scorer.samples.is_thinned or front.choice.is_exact) and not scorer.objective.own:
        front = _with_last_fit(front, scorer, rows_of_part(0))
    with overtime(ROUNDING_SHARE):
        front = _rounded(front, scorer)
    losses = _on_every_row(front, scorer, parts, rows_of_part)
    scores = np.array([each.score for each in front])
    if scorer.samples.is_thinned:  # a formula may fail on a row that the search never saw
        likelihood = scorer.likelihoods[0]
        scores += likelihood.nll(losses) - likelihood.nll(np.array([x.loss for x in front]))
    order = [at for at in scores.argsort(kind="stable").tolist() if losses[at] < np.inf]
    return [
        Finalist(front[at].tree, float(losses[at]), float(scores[at]), front[at].noise)
        for at in order
    ]


def _fitted(front: Front, scorer: CandidateScorer, rng: np.random.Generator) -> list[Candidate]:
    rows, contenders = scorer.samples.rows(), sorted(front, key=lambda x: x.score)[:CONTENDERS]
    if scorer.objective.own:
        return scorer.candidates([polished(each.tree, scorer, rng) for each in contenders])
    found = []
    for each in contenders:
        if not is_overdue():
            pruner = Pruner.of(each, scorer, None)
            found += pruner.pruned(each, ROUNDS if len(each.tree) <= MOST_PRUNED_NODES else 0)
            if not each.is_exact and 0 < len(numbers_of(each.tree)) <= MOST_NUMBERS:
                # A number that was round in a larger formula may not be in this one.
                freed = pruner.snapped(pruner.fitted(each.tree, frees_all=True).tree)
                found += scorer.candidates([freed])
    fitted = front if rows.size * len(front) < FIT_ROWS / 8 else contenders
    steps = min(FIT_STEPS, FIT_ROWS // (rows.size * len(fitted)))
    trees = scorer.refitted([each.tree for each in fitted], rows, steps)
    return found + scorer.candidates(scorer.simplified(trees))


def _rows(scorer: CandidateScorer, part: slice) -> Rows:
    """Return a part of the whole table, in float64."""
    objective, problem = scorer.objective, scorer.objective.problem
    features, targets = problem.features.take(part), problem.targets(objective.output)[None, part]
    weights, threads = problem.weights[part], scorer.fitter.threads
    return rows_of(features, targets, weights, objective.built_in, "float64", threads)


def _with_last_fit(front: Front, scorer: CandidateScorer, rows: Rows) -> Front:
    """Fit the choice again: to as many rows as there is room for, and to the last digit."""
    choice = front.choice
    pruner = Pruner.of(choice, scorer, None)
    if len(numbers_of(choice.tree)) > MOST_NUMBERS:
        return front
    tree = pruner.fitted(choice.tree, rows._replace(loss=pruner.likelihood.loss.code)).tree
    found = [x._replace(penalty=choice.penalty) for x in scorer.candidates([tree])]
    # Chance alone would cost as much as its penalty.
    is_sound = found and found[0].nll < choice.score and found[0].is_exact >= choice.is_exact
    return Front(found[0] if each is choice and is_sound else each for each in front)


def _rounded(front: Front, scorer: CandidateScorer) -> Front:
    """Round each formula, unless that costs more on all rows than it seemed to on a few."""
    leeway, rounded = 1 + scorer.samples.effective_size / 2000, []
    for noise in dict.fromkeys(each.noise for each in front):
        group = [each for each in front if each.noise == noise]
        trees = scorer.tidied([each.tree for each in group], noise)
        found = {each.tree: each for each in scorer.candidates(trees)}
        for old, tree in zip(group, trees, strict=True):
            new = found.get(tree, old)._replace(penalty=old.penalty)
            is_as_good = new.nll <= old.nll + leeway and new.is_exact >= old.is_exact
            rounded.append(new if is_as_good else old)
    return Front().admitting(rounded)


def _on_every_row(
    front: Front, scorer: CandidateScorer, parts: int, rows_of_part: Callable[[int], Rows]
) -> Numbers:
    objective, problem = scorer.samples.whole, scorer.samples.whole.problem
    if objective.own:
        return np.array([objective.of_tree(each.tree) for each in front])
    programs, losses = scorer.packed([each.tree for each in front]), np.zeros(len(front))
    for part in range(parts):
        losses += problem.shares[part::parts].sum() * scorer.losses(programs, rows_of_part(part))
    return losses
