"""The last work on formulas: pruned, fitted to the end, rounded, and scored on every row."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gpu_gp.engine.deadline import is_overdue, overtime
from gpu_gp.engine.loop import Finalist
from gpu_gp.fitting.samples import IDENTITY
from gpu_gp.methods.formula.candidates import Candidate, CandidateScorer, Front
from gpu_gp.methods.formula.own_loss import polished
from gpu_gp.problems.features import Numbers, Rows, rows_of
from gpu_gp.programs.computing import NUMPY, compute
from gpu_gp.programs.tokens import (
    ARITIES,
    FIRST_LEAF,
    FIRST_NUMBER,
    number_token,
    span,
    token_number,
)
from gpu_gp.programs.tree import Tree
from gpu_gp.simplify.algebra import simplify_formula

HANDFUL = 3
STANDARD_ERRORS = 1.75


@np.errstate(all="ignore")
def most_robust(ranked: Sequence[Candidate], scorer: CandidateScorer) -> int:
    """Pick the simplest that the first beats neither significantly, nor without a few rows."""
    best, samples, mdl = ranked[0], scorer.samples, scorer.mdl
    if best.loss <= scorer.objective.least or samples.size <= 4 * HANDFUL:
        return 0
    shares, targets = samples.weights / samples.weights.sum(), samples.targets
    outputs = scorer.fitter.backend.values(
        scorer.packed([x.tree for x in ranked]), samples.all_rows
    )

    def by_row(f: Numbers, y: Numbers) -> Numbers:
        return np.asarray(samples.loss.of(NUMPY, f, y))

    def score_on(rows: NDArray[np.intp], at: int) -> float:
        """Score a formula that is scaled again, since the rows left out have pulled on it."""
        weights = shares[rows] / shares[rows].sum()
        f, y = (each[rows] - weights @ each[rows] for each in (outputs[at], targets))
        loss = weights @ by_row(f * np.nan_to_num((weights @ (f * y)) / (weights @ f**2)), y)
        return float(ranked[at].score - mdl.nll(ranked[at].loss) + mdl.nll(loss))

    for at in sorted(range(len(ranked)), key=lambda at: ranked[at].penalty):
        gains = by_row(outputs[at], targets) - by_row(outputs[0], targets)
        gain, usual = shares @ gains, gains.argsort()[:-HANDFUL]
        error = np.sqrt(shares @ np.square(gains - gain) / samples.effective_size)
        if gain <= STANDARD_ERRORS * error and score_on(usual, at) <= score_on(usual, 0):
            return at
    return 0


FIT_STEPS, FIT_ROWS = 30, 2**20  # the second bounds steps times rows times formulas
LAST_FIT_STEPS = 1
CONTENDERS = 3
FITTING_SHARE, ROUNDING_SHARE = 0.6, 0.8  # of the time left, which a slow loss could use up
FEW_ROWS = 8192
VALUES_AT_A_TIME = 2**25


def finish(front: Front, scorer: CandidateScorer, rng: np.random.Generator) -> list[Finalist]:
    with overtime(FITTING_SHARE):
        front = front.admitting(_fitted(front, scorer, rng))
    is_exact, problem = front.choice.loss <= scorer.objective.least, scorer.objective.problem
    parts = problem.size * len(problem.features) // VALUES_AT_A_TIME + 1
    rows_of_part = lru_cache(1)(lambda part: _rows(scorer, slice(part, None, parts)))
    if (scorer.samples.is_thinned or is_exact) and not scorer.objective.own:
        front = _with_last_fit(front, scorer, rows_of_part(0))
    with overtime(ROUNDING_SHARE):
        front = _rounded(front, scorer)
    losses, scores = (
        _on_every_row(front, scorer, parts, rows_of_part),
        np.array([each.score for each in front]),
    )
    if scorer.samples.is_thinned:  # a formula may fail on a row that the search never saw
        seen = scorer.mdl.nll(np.array([each.loss for each in front]))
        scores += scorer.mdl.nll(losses) - seen
    order = [at for at in scores.argsort(kind="stable").tolist() if losses[at] < np.inf]
    ranked = [front[at] for at in order]
    if not (scorer.objective.own or scorer.samples.is_class) and scorer.samples.size <= FEW_ROWS:
        order.insert(0, order.pop(most_robust(ranked, scorer)))
    return [Finalist(front[at].tree, float(losses[at])) for at in order]


def _fitted(front: Front, scorer: CandidateScorer, rng: np.random.Generator) -> list[Candidate]:
    rows, contenders = scorer.samples.all_rows, sorted(front, key=lambda x: x.score)[:CONTENDERS]
    if scorer.objective.own:
        return scorer.candidates([polished(each.tree, scorer, rng) for each in contenders])
    fitted = front if rows.size * len(front) < FIT_ROWS / 8 else contenders
    steps = min(FIT_STEPS, FIT_ROWS // (rows.size * len(fitted)))
    return scorer.candidates(
        scorer.simplified(scorer.refitted([x.tree for x in fitted], rows, steps))
    )


def _rows(scorer: CandidateScorer, part: slice) -> Rows:
    """Return a part of the whole table, in float64."""
    objective, problem = scorer.objective, scorer.objective.problem
    features, targets = problem.features.take(part), problem.targets(objective.output)[None, part]
    weights, threads = problem.weights[part], scorer.fitter.threads
    return rows_of(features, targets, weights, objective.built_in, "float64", threads)


def _with_last_fit(front: Front, scorer: CandidateScorer, rows: Rows) -> Front:
    """Fit the choice again: to as many rows as there is room for, and to the last digit."""
    choice = front.choice
    trees = scorer.simplified(scorer.refitted([choice.tree], rows, LAST_FIT_STEPS))
    found = scorer.candidates(trees, choice.transform, choice.penalty)
    # Chance alone would cost as much as its penalty.
    is_sound = found and found[0].score < choice.score + choice.penalty
    return Front(found[0] if each is choice and is_sound else each for each in front)


def _rounded(front: Front, scorer: CandidateScorer) -> Front:
    """Round each formula, unless that costs more on all rows than it seemed to on a few."""
    trees, leeway = (
        scorer.tidied([each.tree for each in front]),
        1 + scorer.samples.effective_size / 2000,
    )
    found = {each.tree: each for each in scorer.candidates(trees)}
    rounded = []
    for old, tree in zip(front, trees, strict=True):
        new = found.get(tree, old)
        new = new._replace(penalty=min(new.penalty, old.penalty))
        rounded.append(new if new.score <= old.score + leeway else old)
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


ROUNDS, PRUNING_ROWS, PRUNING_STEPS = 24, 128, 10
TRIED = 6  # of a round's best, on all rows
MOST_NODES = 128


def pruned(best: Candidate, scorer: CandidateScorer) -> list[Candidate]:
    """Take out of a nearly exact formula what its other numbers can make up for.

    Returns each better choice that is found on the way.
    """
    rows, found = (
        scorer.samples.rows(min(scorer.samples.size, PRUNING_ROWS), "float64", IDENTITY),
        [],
    )
    for _ in range(ROUNDS if len(best.tree) <= MOST_NODES else 0):
        if is_overdue():
            break
        trees = scorer.refitted(
            list(dict.fromkeys(_smaller(best.tree, scorer))), rows, PRUNING_STEPS
        )
        losses = scorer.losses(scorer.packed(trees), rows)
        close = np.flatnonzero(losses <= 2 * best.loss + scorer.objective.least)
        trees = sorted(scorer.simplified([trees[at] for at in close]), key=len)[:TRIED]
        trees = scorer.tidied(scorer.refitted(trees, scorer.quick_rows, PRUNING_STEPS))
        better = [x for x in scorer.candidates(trees, best.transform) if _rank(x) < _rank(best)]
        if not better:
            break
        found.append(best := min(better, key=_rank))
    return found


def _rank(candidate: Candidate) -> tuple[int, int]:
    return round(2 * candidate.score), len(candidate.tree)


def _snapped(token: int, reach: float) -> int:
    """Round a small number that is within reach of a multiple of a half."""
    if token < FIRST_NUMBER or not 0.25 < abs(number := token_number(token)) < 10:
        return token
    half = round(2 * number) / 2
    return number_token(half) if abs(number - half) <= reach else token


def _smaller(tree: Tree, scorer: CandidateScorer) -> Iterator[Tree]:
    """Yield the tree with a function replaced by an argument or a number, or a number rounded."""
    tokens, first_row = tree.tokens, scorer.samples.features[:, :1]
    for each in tree, scorer.tree([_snapped(token, 0.01) for token in tokens]):
        yield simplify_formula(each, scorer.functions, may_lose_signs=True)
    for node, token in enumerate(tokens):
        place = span(tokens, node)
        before, after = tokens[: place.start], tokens[place.stop :]
        if token >= FIRST_NUMBER:
            if (snapped := _snapped(token, 0.25)) != token:
                yield simplify_formula(scorer.tree((*before, snapped, *after)), scorer.functions)
            continue
        if np.isfinite(value := compute(scorer.tree(tokens[place]), first_row, 1).item()):
            yield scorer.tree((*before, number_token(value), *after))
        for _ in range(ARITIES[min(token, FIRST_LEAF)]):
            node = (child := span(tokens, node - 1)).start
            yield scorer.tree(before + tokens[child] + after)
