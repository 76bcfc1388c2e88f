"""Least squares for the parameters of a given form, with no starting values.

Thousands of starts are drawn on the scales of the data. The linear parameters are solved exactly at
each, and the others take Levenberg-Marquardt steps (variable projection). Later rounds also redraw
one or two parameters of the best fit, until that stops helping.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gpu_gp.backends.base import Backend
from gpu_gp.engine.deadline import is_overdue
from gpu_gp.errors import InputError, brief, unknown
from gpu_gp.losses import MSE
from gpu_gp.problems.features import Numbers, Rows, rows_of
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.forms import FIXED, STEP, Form
from gpu_gp.programs.numeric import pack_numeric
from gpu_gp.programs.packed import Programs
from gpu_gp.programs.tokens import FIRST_INPUT, FIRST_NUMBER, stack_trees

DRAWS, STARTS, STEPS, LAST_STEPS = 1024, 16, 30, 200
PATIENCE, MOST_ROUNDS = 6, 30
SEARCHED_ROWS, MOST_PARAMETERS = 400, 40
HUGE = 1e100  # as a linear parameter, it drowns the other terms
RIDGE, CONVERGED = 1e-14, 1e-15
ROUGHNESS = 1e-6  # of equal fits, such as a wave and its aliases, the least sensitive wins


@dataclass(frozen=True)
class ParameterFit:
    form: Form
    features: Numbers  # (features, rows)
    targets: Numbers
    weights: Numbers
    bounds: Numbers  # (parameters, 2)
    backend: Backend

    @classmethod
    def of(
        cls, form: Form, problem: NumericProblem, bounds: Numbers, backend: Backend
    ) -> "ParameterFit":
        features = problem.features.matrix()
        return cls(form, features, problem.answers, problem.weights, bounds, backend)

    def best(self, rng: np.random.Generator, known: Numbers | None = None) -> tuple[Numbers, float]:
        """Return the best values and their loss. With values `known` to be good, it looks less."""
        best, count = np.clip(1.0, *self.bounds.T) if known is None else known, len(self.targets)
        if self._nonlinear:
            rows = np.sort(rng.choice(count, min(count, SEARCHED_ROWS), replace=False))
            best = self.on(rows)._searched(best, PATIENCE if known is None else 1, rng)
        values, loss = self.refined(best)
        negative = [at for at in self._nonlinear if 0 < -values[at] <= self.bounds[at, 1]]
        for some in [negative, *([at] for at in negative)]:  # such as a width that is squared
            flipped = values.copy()
            flipped[some] = np.abs(values[some])
            (other,), (other_loss,), _ = self._solved(flipped[None])
            values = other if other_loss <= loss * (1 + 1e-9) + self._least else values
        return values, loss

    def refined(self, values: Numbers, is_precise: bool = True) -> tuple[Numbers, float]:
        """Descend from these values, and return where that ends and its loss."""
        (found,), (loss,) = self._descended(np.clip(values, *self.bounds.T)[None], is_precise)
        return found, float(loss)

    def on(self, rows: np.ndarray) -> "ParameterFit":
        """Return the same fit on some of its rows."""
        targets, weights = self.targets[rows], self.weights[rows]
        return replace(self, features=self.features[:, rows], targets=targets, weights=weights)

    def _searched(self, best: Numbers, patience: int, rng: np.random.Generator) -> Numbers:
        idle, lowest = 0, np.inf
        for _ in range(MOST_ROUNDS):
            fresh, chances = self._drawn(2 * DRAWS, rng), 1.2 / len(self._nonlinear)
            is_kept = rng.random(fresh.shape) > chances
            is_kept[:DRAWS] = False
            values, losses, _ = self._solved(np.where(is_kept, best, fresh))
            starts = [np.clip(best, *self.bounds.T)[None]]
            changed = np.flatnonzero(~is_kept[:, self._nonlinear].all(axis=1))
            for half in changed[:DRAWS], changed[DRAWS:]:
                order = half[losses[half].argsort(kind="stable")]
                others = rng.choice(order[: len(order) // 3 + 1], STARTS)
                starts.append(values[np.append(order[:STARTS], others)])
            values, losses = self._descended(np.vstack(starts), False)
            costs = np.log(losses + self._least) + ROUGHNESS * self._roughness(values)
            best = values[at := np.nan_to_num(costs, nan=np.inf).argmin()]
            idle, lowest = 0 if costs[at] < lowest - ROUGHNESS else idle + 1, min(lowest, costs[at])
            if idle >= patience or is_overdue():
                break
        return best

    def _drawn(self, count: int, rng: np.random.Generator) -> Numbers:
        """Draw values near 1, or on the scale of the target, an input, its powers or its range."""
        shape, used = (count, len(self.bounds)), set(self.form.tree.tokens)
        columns = self.features[
            [x - FIRST_INPUT for x in used if FIRST_INPUT <= x < FIRST_NUMBER] or [0]
        ]
        which = rng.integers(len(columns), size=shape)
        row = rng.integers(len(self.targets), size=shape)
        cells, spans = columns[which, row], np.ptp(columns, axis=1)[which]
        about_one, part = 10 ** rng.uniform(-1, 1, shape), 10 ** rng.uniform(-2.3, 0.3, shape)
        with np.errstate(all="ignore"):
            kinds = (
                about_one,
                cells,
                spans * part,
                1 / (spans * part),
                about_one * np.abs(cells) ** rng.integers(-3, 4, shape),
                about_one * self.targets[row],
                10 ** rng.uniform(-8, 8, shape),
            )
            drawn = np.choose(rng.integers(len(kinds), size=shape), kinds)
            drawn = np.where(np.isfinite(drawn), drawn, 1) * rng.choice([1, 1, -1], shape)
            low, high = self.bounds.T
            inside = np.where(low > -np.inf, low + np.abs(drawn), high - np.abs(drawn))
            inside = np.where(high - low < np.inf, low + (high - low) * rng.random(shape), inside)
        return np.where((low <= drawn) & (drawn <= high), drawn, inside)

    @np.errstate(all="ignore")
    def _descended(self, starts: Numbers, is_precise: bool) -> tuple[Numbers, Numbers]:
        (values, losses, bases), nonlinear = self._solved(starts), self._nonlinear
        damping, going = np.full(len(values), 1e-3), np.flatnonzero(losses < np.inf)
        for _ in range(LAST_STEPS if is_precise else STEPS):
            if not (nonlinear and len(going)):
                break
            now, outputs = values[going], self._outputs(values[going])
            slopes, errors = self._slopes(now, outputs, is_precise), self._scaled - outputs
            pulls, (low, high) = (slopes @ errors[..., None])[..., 0], self.bounds[nonlinear].T
            slopes[np.where(pulls < 0, now[:, nonlinear] <= low, now[:, nonlinear] >= high)] = 0
            dampings = damping[going, None] * (np.arange(len(self.bounds)) < len(nonlinear))
            dampings = dampings[:, : len(nonlinear) + len(self._linear)]
            moves = _regression(np.hstack([slopes, bases[going]]), errors, dampings)
            now[:, nonlinear] = np.clip(now[:, nonlinear] + moves[:, : len(nonlinear)], low, high)
            trials, found, trial_bases = self._solved(now)
            is_better, gains = found < losses[going], 1 - found / losses[going]
            better = going[is_better]
            values[better], losses[better] = trials[is_better], found[is_better]
            bases[better] = trial_bases[is_better]
            damping[going] *= np.where(is_better, 0.1, 10)
            is_flat = np.abs(gains) < (CONVERGED if is_precise else 1e-9)
            going = going[~is_flat & (damping[going] < 1e6) & (losses[going] > self._least)]
        return values, losses

    @np.errstate(all="ignore")
    def _solved(self, values: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        """Solve for the linear parameters. Returns all values, the losses and the linear terms."""
        linear = self._linear
        sets = np.repeat(values[:, None], 1 + len(linear), axis=1)
        sets[:, :, linear] = HUGE * np.eye(1 + len(linear))[:, 1:]
        outputs = self._outputs(sets)
        errors, bases = self._scaled - outputs[:, 0], (outputs[:, 1:] - outputs[:, :1]) / HUGE
        values = sets[:, 0]
        for _ in range(2 if linear else 0):  # the second makes up for the rounding of the first
            values[:, linear] += (moves := _regression(bases, errors, 0))
            errors = errors - (moves[:, None] @ bases)[:, 0]
        losses = np.square(errors).sum(axis=1)
        return values, np.where(losses < np.inf, losses, np.inf), bases

    def _slopes(self, values: Numbers, outputs: Numbers, is_precise: bool) -> Numbers:
        """Return (sets, nonlinear parameters, rows)."""
        steps = (STEP if is_precise else STEP / 30) * np.where(values, np.abs(values), 1)
        moves = steps[:, None] * np.eye(values.shape[1])[self._nonlinear]
        down = self._outputs(values[:, None] - moves) if is_precise else outputs[:, None]
        rises = self._outputs(values[:, None] + moves) - down
        return np.asarray(rises / ((1 + is_precise) * steps[:, self._nonlinear, None]))

    @np.errstate(all="ignore")
    def _roughness(self, values: Numbers) -> Numbers:
        slopes = self._slopes(values, self._outputs(values), False)
        sizes = np.linalg.norm(slopes, axis=2) * np.abs(values[:, self._nonlinear])
        return np.asarray(np.log1p(sizes / (self._scaled.std() or 1)).sum(axis=1))

    def _outputs(self, values: Numbers) -> Numbers:
        """Return the weighted outputs, with the rows in place of the last axis of `values`."""
        sets = values.reshape(math.prod(values.shape[:-1]), values.shape[-1])
        places = np.array(self.form.places, np.intp)
        programs, free = self._program.only(np.zeros(len(sets), np.intp)), places != FIXED
        programs.constants[:, np.flatnonzero(free)] = sets[:, places[free]]
        outputs = self.backend.values(programs, self._rows) * self._roots
        return np.asarray(outputs.reshape(*values.shape[:-1], -1))

    @cached_property
    def _linear(self) -> list[int]:
        return self.form.linear_among(np.flatnonzero(np.isinf(self.bounds).all(axis=1)).tolist())

    @cached_property
    def _nonlinear(self) -> list[int]:
        movable = np.flatnonzero(self.bounds[:, 0] < self.bounds[:, 1]).tolist()
        return [at for at in movable if at not in self._linear]

    @cached_property
    def _roots(self) -> Numbers:
        return np.sqrt(self.weights / self.weights.sum())

    @cached_property
    def _scaled(self) -> Numbers:
        return self.targets * self._roots

    @cached_property
    def _least(self) -> float:
        return float(1e-30 * np.square(self._scaled).sum() + 1e-300)

    @cached_property
    def _rows(self) -> Rows:
        return rows_of(self.features, self.targets[None], self.weights, MSE, "float64")

    @cached_property
    def _program(self) -> Programs:
        tree = self.form.tree
        return pack_numeric(stack_trees([tree.tokens], np.uint64), tree.vocabulary)


def bounds_for(
    names: Sequence[str], problem: NumericProblem, given: Mapping[str, Sequence[float]] | None
) -> Numbers:
    """Check a form's parameters, and return their bounds as (parameters, 2)."""
    if problem.target in names:
        raise InputError(f"{brief(problem.target)} is the target, so the formula cannot use it")
    if len(names) > MOST_PARAMETERS:
        raise InputError(f"a formula can have at most {MOST_PARAMETERS} parameters")
    for name in (x for x in given or () if x not in names):
        raise unknown("parameter", name, names)
    ends = [(given or {}).get(name, (-np.inf, np.inf)) for name in names]
    return np.array(ends, np.float64).reshape(-1, 2)


def fitted_by_group(
    whole: ParameterFit, groups: Sequence[np.ndarray], rng: np.random.Generator
) -> Numbers:
    """Fit each group of rows by itself, and return (groups, parameters)."""
    found, known = np.zeros((len(groups), len(whole.bounds))), None
    for at in np.argsort([-len(rows) for rows in groups], kind="stable"):
        found[at], loss = whole.on(groups[at]).best(rng, known)
        known = found[at]
        if loss == np.inf:
            raise InputError("no values were found that make the formula finite on every row")
    return found


def _regression(terms: Numbers, errors: Numbers, damping: Numbers | float) -> Numbers:
    """Return the weights of (sets, terms, rows) that best explain each set's errors."""
    products = terms @ terms.mT
    scales = 1 / np.sqrt(products.diagonal(0, 1, 2) + 1e-300)
    products *= scales[:, None] * scales[..., None]
    pulls = (terms @ errors[..., None]) * scales[..., None]
    products[~np.isfinite(products).all(axis=(1, 2))] = 0
    places = np.arange(terms.shape[1])
    products[:, places, places] += damping + RIDGE
    return np.asarray(np.linalg.solve(products, pulls)[..., 0] * scales)
