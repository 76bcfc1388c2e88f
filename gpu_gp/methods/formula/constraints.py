"""What a user demands of a formula. Signs and slopes are proved on the whole box of the inputs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from gpu_gp.errors import InputError, brief
from gpu_gp.fitting.description_length import DescriptionLength
from gpu_gp.fitting.samples import Samples
from gpu_gp.fitting.sums import Sum
from gpu_gp.methods.formula.settings import Knowledge
from gpu_gp.methods.formula.units import Dimensions
from gpu_gp.names import match_names, split_names
from gpu_gp.primitives import FUNCTIONS
from gpu_gp.problems.features import Numbers
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.derivatives import derivative
from gpu_gp.programs.intervals import bounds_on
from gpu_gp.programs.tokens import FIRST_INPUT, FIRST_LEAF, FIRST_NUMBER
from gpu_gp.programs.tree import Tree
from gpu_gp.simplify.algebra import simplify_formula

MOST_BOXES = 128  # at one level of splitting
EDGE = 1e-12  # of a range: a root's slope is infinite at its very end
SLIGHT = 1e-3  # of the target's range: what a required input adds before it is fitted


def slopes_in(knowledge: Knowledge, problem: NumericProblem) -> dict[int, int]:
    """Return the sign that the slope must have, by input's token."""
    signs: dict[int, int] = {}
    for sign, names in (1, knowledge.increasing), (-1, knowledge.decreasing):
        for token, *_ in features_of(names or (), problem):
            feature = problem.vocabulary.features[token - FIRST_INPUT]
            name = problem.inputs[feature.input]
            if feature.test:
                raise InputError(f"{brief(name)} holds categories, which have no order")
            if signs.setdefault(token, sign) != sign:
                raise InputError(f"{brief(name)} cannot be both increasing and decreasing")
    return signs


def features_of(names: Iterable[str], problem: NumericProblem) -> list[list[int]]:
    """Return the tokens that stand for each of these inputs."""
    known = problem.vocabulary.feature_tokens.items()
    places = match_names(split_names(names, problem.inputs), problem.inputs, "input")
    return [[token for x, token in known if x.input == at and x.test != "missing"] for at in places]


@dataclass(frozen=True)
class Constraints:
    knowledge: Knowledge
    mdl: DescriptionLength
    slopes: dict[int, int]
    required: list[list[int]]
    dimensions: Dimensions | None

    @classmethod
    def of(cls, knowledge: Knowledge, samples: Samples) -> "Constraints":
        problem, costs = samples.whole.problem, knowledge.costs or {}
        by_token = {problem.vocabulary.functions[name]: cost for name, cost in costs.items()}
        mdl = replace(
            DescriptionLength.of(samples), costs=by_token, most_depth=knowledge.max_nesting
        )
        are_free = bool(knowledge.dimensional_constants)
        dimensions = Dimensions.of(problem, knowledge.units, are_free) if knowledge.units else None
        required = features_of(knowledge.require or (), problem)
        return cls(knowledge, mdl, slopes_in(knowledge, problem), required, dimensions)

    def admits(self, tree: Tree) -> bool:
        knowledge, most = self.knowledge, self.knowledge.max_nesting
        return not (
            self._lacking(tree)
            or (self.dimensions and not self.dimensions.admits(tree))
            or (knowledge.no_intercept and _expanded(tree).intercept)
            or (most is not None and self.mdl.structure([tree]).depth[0] > most)
            or (
                knowledge.positive
                and not _is_above(tree.expanded_tokens(), self.mdl.box, 1, 1e-300)
            )
            or (self.slopes and not self._has_slopes(tree))
        )

    def mended(self, tree: Tree) -> Tree:
        """Take out an intercept that is not wanted, and add a little of each input that is."""
        lacking = self._lacking(tree)
        if not (lacking or self.knowledge.no_intercept):
            return tree
        intercept, terms = _expanded(tree)
        for token in lacking:
            size = np.abs(self.mdl.box[token - FIRST_LEAF]).max() or 1
            weight = SLIGHT * (self.mdl.span or 1) / size * self.slopes.get(token, 1)
            terms.append((float(weight), (token,)))
        tokens = Sum(0.0 if self.knowledge.no_intercept else intercept, terms).tokens()
        return replace(tree, tokens=tokens)

    def _lacking(self, tree: Tree) -> list[int]:
        return [tokens[0] for tokens in self.required if set(tokens).isdisjoint(tree.tokens)]

    def _has_slopes(self, tree: Tree) -> bool:
        box = self.mdl.box
        if np.isinf(bounds_on(tree.expanded_tokens(), box[None])).any():  # a pole turns a slope
            return False
        inner = box + EDGE * np.ptp(box, axis=1, keepdims=True) * [1, -1]
        try:
            slopes = [(derivative(tree, token), sign) for token, sign in self.slopes.items()]
        except KeyError:
            return False
        return all(_is_above(slope, inner, sign, 0) for slope, sign in slopes if slope)


def _expanded(tree: Tree) -> Sum:
    return Sum.of(simplify_formula(tree, FUNCTIONS).tokens)


def _is_above(tokens: tuple[int, ...], box: Numbers, sign: int, least: float) -> bool:
    """Prove that `sign` times a tree is at least `least`, by halving the boxes that leave doubt."""
    leaves = sorted({token - FIRST_LEAF for token in tokens if FIRST_INPUT <= token < FIRST_NUMBER})
    boxes = box[None]
    for turn in range(40):
        points = boxes.mean(axis=2, keepdims=True).repeat(2, axis=2)
        lows = (sign * bounds_on(tokens, np.vstack([boxes, points]))).min(axis=1)
        is_refuted, boxes = (lows[len(boxes) :] < least).any(), boxes[lows[: len(boxes)] < least]
        if is_refuted or not 0 < len(boxes) <= MOST_BOXES:
            break
        leaf, lower, upper = leaves[turn % len(leaves)], boxes.copy(), boxes.copy()
        lower[:, leaf, 1] = upper[:, leaf, 0] = boxes[:, leaf].mean(axis=1)
        boxes = np.vstack([lower, upper])
    return not len(boxes)
