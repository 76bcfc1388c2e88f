"""Taking out of a nearly exact formula whatever its other numbers can make up for."""

from collections.abc import Iterator

import numpy as np

from gpu_gp.engine.deadline import is_overdue
from gpu_gp.fitting.samples import IDENTITY
from gpu_gp.methods.formula.candidates import Candidate, CandidateScorer
from gpu_gp.programs.computing import compute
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

ROUNDS, ROWS, FIT_STEPS = 24, 128, 10
TRIED = 6  # of a round's best, on all rows
MOST_NODES = 128


def pruned(best: Candidate, scorer: CandidateScorer) -> list[Candidate]:
    """Each better choice that is found on the way."""
    rows, found = scorer.samples.rows(min(scorer.samples.size, ROWS), "float64", IDENTITY), []
    for _ in range(ROUNDS if len(best.tree) <= MOST_NODES else 0):
        if is_overdue():
            break
        trees = scorer.refitted(list(dict.fromkeys(_smaller(best.tree, scorer))), rows, FIT_STEPS)
        losses = scorer.losses(scorer.packed(trees), rows)
        close = np.flatnonzero(losses <= 2 * best.loss + scorer.objective.least)
        trees = sorted(scorer.simplified([trees[at] for at in close]), key=len)[:TRIED]
        trees = scorer.tidied(scorer.refitted(trees, scorer.quick_rows, FIT_STEPS))
        better = [x for x in scorer.candidates(trees, best.transform) if _rank(x) < _rank(best)]
        if not better:
            break
        found.append(best := min(better, key=_rank))
    return found


def _rank(candidate: Candidate) -> tuple[int, int]:
    return round(2 * candidate.score), len(candidate.tree)


def _snapped(token: int, reach: float) -> int:
    """A small number within reach of a multiple of a half becomes it."""
    if token < FIRST_NUMBER or not 0.25 < abs(number := token_number(token)) < 10:
        return token
    half = round(2 * number) / 2
    return number_token(half) if abs(number - half) <= reach else token


def _smaller(tree: Tree, scorer: CandidateScorer) -> Iterator[Tree]:
    """A function gives way to an argument or to a number; a number becomes a multiple of a half."""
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
