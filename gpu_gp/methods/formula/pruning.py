"""Taking out of a formula what the data do not support, while its description gets shorter.

A function may give way to one of its arguments, and a number to a round one or to nothing. After
each such move the other numbers are fitted again, so that they can make up for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpu_gp.engine.deadline import is_overdue
from gpu_gp.fitting.least_squares import MOST_NUMBERS, Fit, LeastSquares
from gpu_gp.fitting.noise import Likelihood
from gpu_gp.fitting.round_numbers import ROUND, are_round, exactly_round
from gpu_gp.fitting.rounding import numbers_of, with_numbers
from gpu_gp.methods.formula.candidates import LEAST_GAIN, Candidate, CandidateScorer
from gpu_gp.primitives import ADD, MUL, OPERATIONS, SQUARE
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.programs.computing import NUMPY
from gpu_gp.programs.intervals import COS
from gpu_gp.programs.tokens import FIRST_INPUT, FIRST_LEAF, FIRST_NUMBER, number_token, token_number
from gpu_gp.programs.tree import Tree, fold
from gpu_gp.simplify.algebra import simplify_formula

STEPS, EXACT_STEPS = 4, 12
MOVES_TRIED = 3  # of the roundings that promise most
FOR_NOTHING = 3.0  # nats: about what goes with a number that becomes 0
VAGUE = 1.5
ROUNDS, MOST_NODES, TREES_TRIED, LEEWAY = 24, 128, 2, 3.0
TRIAL_ROWS, EXACT_TRIAL_ROWS, EXAMPLES = 512, 128, 48
NEARLY_EXACT = 9.0  # nats a row, by which a formula beats a constant


class Fitted(NamedTuple):
    tree: Tree
    fit: Fit
    score: float


@dataclass(frozen=True)
class Pruner:
    scorer: CandidateScorer
    likelihood: Likelihood
    most_rows: int | None
    is_nearly_exact: bool = False

    @classmethod
    def of(cls, start: Candidate, scorer: CandidateScorer, most_rows: int | None) -> "Pruner":
        likelihood = scorer.likelihood(start.noise)
        gain = scorer.baseline - start.nll
        return cls(scorer, likelihood, most_rows, gain > NEARLY_EXACT * likelihood.size / 2)

    def pruned(self, start: Candidate, rounds: int) -> list[Candidate]:
        """Return the formulas met on the way down, in which up to so many functions are lost."""
        scorer = self.scorer
        found = scorer.candidates([self.snapped(start.tree)], start.transform)
        best = min([*found, start], key=lambda each: each.score)
        for _ in range(rounds if len(best.tree) <= MOST_NODES else 0):
            if is_overdue():
                break
            trees = scorer.simplified(self._best_smaller(best.tree))
            found += (new := scorer.candidates(list(map(self.snapped, trees)), start.transform))
            simpler = (x for x in new if x.penalty < best.penalty or len(x.tree) < len(best.tree))
            if not (better := [each for each in simpler if _rank(each) < _rank(best)]):
                break
            best = min(better, key=_rank)
        return found

    def snapped(self, tree: Tree) -> Tree:
        """Fit a tree's free numbers, and make round or drop those that may as well be."""
        if not 0 < len(numbers_of(tree)) <= MOST_NUMBERS:
            return tree
        best = self.fitted(tree)
        while best.score < np.inf and not is_overdue():
            trials = (self.fitted(self.scorer.simplest(x)) for x in self._roundings(best))
            if not (better := next((x for x in trials if x.score < best.score - LEAST_GAIN), None)):
                break
            best = better
        return self.scorer.simplest(best.tree)

    def fitted(self, tree: Tree, rows: Rows | None = None, frees_all: bool = False) -> Fitted:
        """Fit the numbers of a tree that are not round, or all of them."""
        scorer, numbers, rows = self.scorer, numbers_of(tree), rows or self._rows(self.most_rows)
        fitting = LeastSquares(
            scorer.packed([tree]), frees_all | ~are_round(numbers), rows, scorer.fitter.backend
        )
        enough = scorer.objective.problem.least_loss(self.likelihood.loss) * 1e-7
        steps = EXACT_STEPS if self.is_nearly_exact else STEPS
        fit = fitting.fitted(numbers, steps, 0.01 / self.likelihood.size, enough)
        tree = with_numbers(tree, exactly_round(fit.numbers)) if fit.loss < np.inf else tree
        score = float(self._scores([tree], np.array([fit.loss]), rows)[0])
        return Fitted(tree, fit, score + self._overflow(tree))

    def _rows(self, most: int | None) -> Rows:
        return self.scorer.samples.rows(most, self.likelihood.loss)

    def _share(self, rows: Rows) -> float:
        return min(rows.size / self.scorer.samples.size, 1)

    def _scores(self, trees: Sequence[Tree], losses: Numbers, rows: Rows) -> Numbers:
        penalties = self.scorer.penalties(trees, losses, self.likelihood)
        return np.asarray(self.likelihood.nll(losses) * self._share(rows) + penalties)

    def _overflow(self, tree: Tree) -> float:
        """Return a cost for nodes past the run's limit, which outweighs any fit."""
        return 100 * self.likelihood.size * max(len(tree) - self.scorer.grammar.max_nodes, 0)

    @np.errstate(all="ignore")
    def _roundings(self, fitted: Fitted) -> list[Tree]:
        """Return trees with one more round number, from the most promising by Wald's test down."""
        tree, fit, _ = fitted
        free, likelihood = np.flatnonzero(~are_round(fit.numbers)), self.likelihood
        if len(free) != len(fit.pull) or not len(free):
            return []
        inverse, now = fit.inverse(), fit.numbers[free, None]
        moves = np.sign(now) * ROUND.values - now
        losses = fit.loss + moves**2 / inverse.diagonal()[:, None]
        if likelihood.loss.power == 1:  # the weights of a least-squares step overstate these
            losses = fit.loss + (losses - fit.loss) / 8
        gain = self.scorer.gains(np.array(fit.loss), likelihood)
        digits = np.diff(self.scorer.mdl.numbers(np.array([len(free) - 1, len(free)]), gain))
        share = self._share(self._rows(self.most_rows))
        nats = (likelihood.nll(losses) - likelihood.nll(fit.loss)) * share
        # A vague number is near some round one by chance, so it saves only the digits that it has.
        savings = np.minimum(digits, np.log(1 + 2 * nats[:, :1]) / 2 + VAGUE) - ROUND.costs
        savings[:, :1] = digits + FOR_NOTHING + self._overflow(tree)
        savings -= nats
        # Far from a number its curvature says little, so of equal moves the nearest comes first.
        savings = np.where(savings > 0, savings - np.abs(moves / now), -np.inf)
        found = []
        for flat in np.argsort(-savings, axis=None)[:MOVES_TRIED]:
            which, value = np.unravel_index(flat, savings.shape)
            if savings[which, value] > -np.inf:
                numbers = fit.numbers.copy()
                numbers[free] += inverse[which] / inverse[which, which] * moves[which, value]
                numbers[free[which]] = np.sign(now[which, 0]) * ROUND.values[value]
                if np.isfinite(numbers).all():
                    found.append(with_numbers(tree, numbers))
        return found

    def _best_smaller(self, tree: Tree) -> list[Tree]:
        """Refit the tree with each function taken out, and return the few that do as well."""
        scorer = self.scorer
        # With its round powers as products and roots, refitting leaves them alone.
        tree = simplify_formula(tree, {*scorer.functions, "sqrt", "square"} - {"pow"})
        rows = self._rows(EXACT_TRIAL_ROWS if self.is_nearly_exact else TRIAL_ROWS)
        steps = EXACT_STEPS if self.is_nearly_exact else STEPS
        smaller = [x for x in dict.fromkeys(_smaller(tree, scorer)) if x != tree]
        own, others = (scorer.refitted(x, rows, steps) for x in ([tree], smaller))
        trees = (own or [tree]) + others
        scores = self._scores(trees, scorer.fitter.backend.losses(scorer.packed(trees), rows), rows)
        order = 1 + np.argsort(scores[1:], kind="stable")
        distinct = order[np.diff(scores[order], prepend=-np.inf) > 1e-3][:TREES_TRIED]
        return [trees[at] for at in distinct if scores[at] < scores[0] + LEEWAY]


def _rank(candidate: Candidate) -> tuple[int, int]:
    return round(4 * candidate.score), len(candidate.tree)


class _Subtree(NamedTuple):
    start: int
    stop: int
    values: Numbers


@np.errstate(all="ignore")
def _smaller(tree: Tree, scorer: CandidateScorer) -> list[Tree]:
    """Return the tree with each function in turn made a number, a line or a square."""
    tokens, features = tree.tokens, scorer.samples.features[:, :EXAMPLES]
    found = [scorer.simplest(scorer.simplest(tree, factoring=True), may_lose_signs=True)]
    places = iter(range(len(tokens)))

    def leaf(token: int) -> _Subtree:
        at, is_input = next(places), FIRST_INPUT <= token < FIRST_NUMBER
        value = token_number(token) if token >= FIRST_NUMBER else token - FIRST_LEAF
        ones = np.ones(features.shape[1])
        return _Subtree(at, at + 1, features[token - FIRST_INPUT] if is_input else value * ones)

    def node(opcode: int, operands: Sequence[_Subtree]) -> _Subtree:
        values, start, stop = operands[0].values, operands[0].start, next(places) + 1
        if opcode < len(OPERATIONS):
            values = OPERATIONS[opcode].compute(NUMPY, *(each.values for each in operands))
        varying = [each for each in operands if np.ptp(each.values) > 0]
        options: list[tuple[int, ...]] = []
        if np.isfinite(values.mean()):
            options.append((number_token(float(values.mean())),))
        for each in varying:
            options.append(argument := tokens[each.start : each.stop])
            if len(varying) == 1 and opcode not in (ADD, MUL):
                options += _line(argument, each.values, values)
            if opcode == COS and SQUARE in scorer.grammar.primitives:  # its series has no line
                options += _line((*argument, SQUARE), each.values**2, values)
        found.extend(scorer.tree(tokens[:start] + each + tokens[stop:]) for each in options)
        return _Subtree(start, stop, values)

    fold(tokens, leaf, node)
    return found


def _line(tokens: tuple[int, ...], x: Numbers, y: Numbers) -> list[tuple[int, ...]]:
    """Return the line in a tree, whose values are `x`, that best gives `y`, if there is one."""
    centred = x - x.mean()
    slope = float(centred @ y / (centred @ centred))
    level = float(y.mean() - slope * x.mean())
    line = *tokens, number_token(slope), MUL, number_token(level), ADD
    return [line] if np.isfinite(slope + level) else []
