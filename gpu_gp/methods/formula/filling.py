"""Fitting, pruning and scoring a template whose holes are filled."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpu_gp.engine.deadline import is_overdue
from gpu_gp.errors import InputError
from gpu_gp.fitting.groups import Groups
from gpu_gp.fitting.parameters import ParameterFit, fitted_by_group
from gpu_gp.fitting.round_numbers import ROUND
from gpu_gp.methods.formula.candidates import Candidate, CandidateScorer
from gpu_gp.methods.formula.template import MOST_NUMBERS, Template
from gpu_gp.primitives import ADD
from gpu_gp.problems.features import Numbers
from gpu_gp.programs.computing import compute
from gpu_gp.programs.derivatives import substituted
from gpu_gp.programs.forms import Form
from gpu_gp.programs.tokens import FIRST_NUMBER, TokenTuple, number_token
from gpu_gp.programs.tree import Tree
from gpu_gp.scores.standard_errors import uncertainty_of
from gpu_gp.simplify.algebra import simplify_formula

FITTED_ROWS = 2048  # in each group
NEAR = 3.5  # in standard errors


class Filling(NamedTuple):
    holes: tuple[TokenTuple, ...]  # with symbols for their free numbers
    values: Numbers  # (groups, parameters)


class Filled(NamedTuple):
    filling: Filling
    candidate: Candidate
    is_allowed: bool

    @property
    def rank(self) -> tuple[bool, float]:
        """Lower is better."""
        return not self.is_allowed, self.candidate.score


@dataclass(frozen=True)
class Filler:
    template: Template
    groups: Groups  # of the scorer's samples
    bounds: Numbers  # of the named parameters
    scorer: CandidateScorer

    def form(self, filling: Filling) -> Form:
        return self.template.form(filling.holes, filling.values.shape[1] - len(self.bounds))

    def whole(self, filling: Filling) -> Form:
        return self.groups.joined(self.form(filling), filling.values)

    def first(self, rng: np.random.Generator) -> Filling:
        """Fit the template with a number in each hole. That is 1, unless another does better.

        Where a parameter can make up for a hole, any other could be one at which it has no effect.
        """
        count, first = len(self.template.holes), self.template.first_number
        holes = tuple((first + at,) for at in range(count))
        fit = self._fit(Filling(holes, np.ones((1, len(self.bounds) + count))), None)
        free = Filling(holes, fitted_by_group(fit, self.groups.rows, rng))
        with suppress(InputError):
            if count and len(self.bounds):
                held = replace(fit, bounds=np.vstack([self.bounds, np.ones((count, 2))]))
                ones = Filling(holes, fitted_by_group(held, self.groups.rows, rng))
                if self.scored(ones).candidate.nll < self.scored(free).candidate.nll + 1:
                    return ones
        return free

    def with_hole(self, filling: Filling, hole: int, found: Tree) -> Filling | None:
        """Put a formula of a hole's arguments into it."""
        template, count = self.template, filling.values.shape[1] - len(self.bounds)
        tokens = substituted(found.tokens, [each.tokens for each in template.arguments[hole]])
        tokens, values = template.marked(template.tree(tokens), count, len(self.groups.rows) > 1)
        if count + len(values) >= MOST_NUMBERS // 2:
            return None
        holes = (*filling.holes[:hole], tokens, *filling.holes[hole + 1 :])
        return self._renumbered(
            holes, np.c_[filling.values, np.tile(values, (len(filling.values), 1))]
        )

    def _renumbered(self, holes: tuple[TokenTuple, ...], values: Numbers) -> Filling:
        """Number the holes' symbols in order, and drop the values that have none."""
        first, named = self.template.first_number, len(self.bounds)
        used = dict.fromkeys(x for hole in holes for x in hole if first <= x < FIRST_NUMBER)
        new = {token: first + at for at, token in enumerate(used)}
        columns = [*range(named), *(named + token - first for token in used)]
        return Filling(
            tuple(tuple(new.get(x, x) for x in hole) for hole in holes), values[:, columns]
        )

    def fitted(self, filling: Filling, noise: str | None, is_last: bool = False) -> Filled:
        fit, most = self._fit(filling, noise), None if is_last else FITTED_ROWS
        pairs = zip(self.groups.rows, filling.values, strict=True)
        values = [fit.on(rows[:most]).refined(x, is_last)[0] for rows, x in pairs]
        return self.scored(filling._replace(values=np.nan_to_num(values)))

    def _fit(self, filling: Filling, noise: str | None) -> ParameterFit:
        samples, free = self.scorer.samples, filling.values.shape[1] - len(self.bounds)
        bounds = np.vstack([self.bounds, np.tile([-np.inf, np.inf], (free, 1))])
        data = samples.features, samples.targets, self.weights(noise)
        return ParameterFit(self.form(filling), *data, bounds, self.scorer.fitter.backend)

    def weights(self, noise: str | None) -> Numbers:
        samples, power = self.scorer.samples, self.scorer.likelihood(noise).loss.variance_power
        sizes = np.abs(samples.targets) / (np.abs(samples.targets).max() or 1)
        return np.asarray(
            samples.weights / np.maximum(sizes, sizes[sizes > 0].min(initial=1)) ** power
        )

    def scored(self, filling: Filling) -> Filled:
        """Score a filling. Its form is paid for once, and its numbers once for each group."""
        scorer, form, tree = self.scorer, self.form(filling), self.whole(filling).tree
        losses = scorer.losses(programs := scorer.packed([tree]), scorer.samples.rows())
        (noise,), nlls = scorer.likeliest(programs, losses)
        trees = [form.at(each).tree for each in filling.values]
        structure = scorer.mdl.structure(trees[:1])._replace(free=np.array([filling.values.size]))
        (penalty,) = scorer.mdl.penalties(structure, scorer.baseline - nlls).tolist()
        loss, nll = float(losses[0]), float(np.nan_to_num(nlls[0], nan=np.inf, posinf=np.inf))
        is_allowed = loss < np.inf and all(map(scorer.keeps_limits, trees))
        candidate = Candidate(tree, loss, loss <= scorer.objective.least, noise, nll, penalty)
        return Filled(filling, candidate, is_allowed)

    def pruned(self, best: Filled) -> Filled:
        """Make the holes' numbers 0 or round, while that shortens the description."""
        while not is_overdue():
            trials = (self.fitted(x, best.candidate.noise) for x in self._roundings(best))
            if not (found := next((each for each in trials if each.rank < best.rank), None)):
                break
            best = found
        return best

    def _roundings(self, filled: Filled) -> list[Filling]:
        (holes, values), scorer, named = filled.filling, self.scorer, len(self.bounds)
        problem, whole = scorer.samples.whole.problem, self.whole(filled.filling)
        uncertainty = uncertainty_of(whole, problem, scorer.samples.loss, filled.candidate.noise)
        if not uncertainty:
            return []
        errors = np.array([each["error"] for each in uncertainty.parameters().values()])
        errors, moves = errors.reshape(values.T.shape), []
        for at in range(named, values.shape[1]):
            own, error = values[:, at], errors[at] + 1e-9 * np.abs(values[:, at])
            nearest = ROUND.values[np.abs(ROUND.values - abs(own.mean())).argmin()]
            for number in {0.0, 1.0, math.copysign(nearest, own.mean()) + 0.0}:
                distance = np.sqrt(np.mean(np.square((own - number) / (error + 1e-300))))
                if distance < NEAR:
                    moves.append((number != 0, distance, at, number))
        found = []
        for *_, at, number in sorted(moves):
            symbol, token = self.template.first_number + at - named, number_token(number)
            fixed = (tuple(token if x == symbol else x for x in hole) for hole in holes)
            trees = (simplify_formula(self.template.tree(x), scorer.functions) for x in fixed)
            found.append(self._renumbered(tuple(tree.tokens for tree in trees), values))
        return found

    def rewritten(self, filling: Filling, frees_all: bool) -> Filling:
        """Simplify the holes with their numbers in them, if those are the same on all rows."""
        if len(filling.values) > 1:
            return filling
        for hole in range(len(filling.holes)):
            tree = self._hole(filling, hole).at(filling.values[0]).tree
            count = filling.values.shape[1] - len(self.bounds)
            tree = self.scorer.simplest(tree, factoring=True)
            tokens, numbers = self.template.marked(tree, count, frees_all)
            holes = (*filling.holes[:hole], tokens, *filling.holes[hole + 1 :])
            filling = self._renumbered(holes, np.c_[filling.values, [numbers]])
        return filling

    def tidied(self, filled: Filled) -> Filled:
        """Simplify the holes, and drop the digits that the data do not support."""
        filling, samples = self.rewritten(filled.filling, False), self.scorer.samples
        whole, shares = self.whole(filling), self.weights(filled.candidate.noise)
        errors = compute(whole.tree, samples.features, samples.size) - samples.targets
        slopes, shares = whole.slopes(samples.features, samples.size), shares / shares.sum()
        leeway = math.sqrt(shares @ errors**2 / samples.effective_size)
        leeway = max(leeway, 5 * samples.whole.problem.rounding / (len(slopes) + 1))
        values = whole.shortened(leeway / (np.sqrt(np.square(slopes) @ shares) + 1e-300)).values
        values = values.reshape(filling.values.T.shape).T
        values[:, : len(self.bounds)] = np.clip(values[:, : len(self.bounds)], *self.bounds.T)
        found = self.scored(filling._replace(values=values))
        if not (found.is_allowed and found.candidate.nll < filled.candidate.nll + 1):
            return filled
        return found._replace(candidate=found.candidate._replace(penalty=filled.candidate.penalty))

    def _hole(self, filling: Filling, hole: int) -> Form:
        """Return one hole as a form, with all the parameters."""
        first = self.template.first_number - len(self.bounds) - len(filling.holes)
        alone = replace(self.template, tokens=(first + hole,))
        return alone.form(filling.holes, filling.values.shape[1] - len(self.bounds))

    @np.errstate(all="ignore")
    def working_targets(self, pilot: Filled, hole: int, group: int) -> tuple[Numbers, Numbers]:
        """Return what a hole should give on a group's rows, and the weight of each.

        The template is made linear in the hole around the pilot, as in a step of Gauss and Newton.
        """
        (holes, values), samples, rows = pilot.filling, self.scorer.samples, self.groups.rows[group]
        features, now = samples.features[:, rows], values[group]
        own = compute(self._hole(pilot.filling, hole).at(now).tree, features, len(rows))
        count, shift = len(now) - len(self.bounds), 1e-3 * (np.abs(own).mean() or 1)
        # The slope by a further number, which is added to the hole.
        moved = (*holes[hole], self.template.first_number + count, ADD)
        form = self.template.form((*holes[:hole], moved, *holes[hole + 1 :]), count + 1)
        sets = np.array([[*now, each] for each in (0, shift / 100, -shift / 100)])
        outputs, up, down = form.outputs(sets, features, len(rows))
        slopes = (up - down) / (shift / 50)
        slopes = np.where(np.abs(slopes - 1) < 1e-7, 1, slopes)
        weights = self.weights(pilot.candidate.noise)[rows] * slopes**2
        return own + (samples.targets[rows] - outputs) / slopes, weights
