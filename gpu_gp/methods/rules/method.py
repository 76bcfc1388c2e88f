"""Rule learning for a whole problem."""

import math
from typing import Any

import numpy as np

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Search
from gpu_gp.errors import InputError
from gpu_gp.methods.each_output import together
from gpu_gp.methods.rules.examples import Examples
from gpu_gp.methods.rules.goal import Goal
from gpu_gp.methods.rules.search import RuleSearch
from gpu_gp.methods.rules.settings import MOST_CONDITIONS, RuleSettings
from gpu_gp.names import match_names
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import Problem
from gpu_gp.problems.rows import Numbers
from gpu_gp.problems.splits import AnyProblem

HANDFUL = 64


def rule_search(
    problem: AnyProblem, settings: RuleSettings, backend: Backend, threads: int, seed: int
) -> Search[Any]:
    examples = Examples.of(problem, priors(problem, settings))
    # Past this many conditions, a rule on bits would match less than one row of a sample.
    usual = math.ceil(math.log2(examples.cases.size + 1))
    usual = min(len(problem.inputs), MOST_CONDITIONS) if examples.is_complete else usual
    width = settings.max_conditions or usual
    # A handful of rows can pay for nothing, yet they are all that there is to go on.
    pruning = settings.pruning * min(1, examples.weights.sum() / HANDFUL)
    goals = [Goal(examples, at, width, pruning, threads) for at in range(len(problem.outputs))]
    searches: list[Search[Any]] = [
        RuleSearch(problem, goal, settings, backend, seed) for goal in goals
    ]
    return together(searches)


def priors(problem: Problem, settings: RuleSettings) -> Numbers:
    """A weight for each input."""
    given, count = settings.attribute_weights, len(problem.inputs)
    if isinstance(given, tuple):
        if len(given) != count:
            raise InputError(f"attribute_weights has {len(given):,} numbers, for {count:,} inputs")
        weights = np.array(given, np.float64)
    else:
        left_out = problem.left_out if isinstance(problem, NumericProblem) else {}
        named = {name: weight for name, weight in (given or {}).items() if name not in left_out}
        weights = np.ones(count)
        weights[match_names(named, problem.inputs, "input to weight called")] = list(named.values())
    if not weights.any():
        raise InputError("attribute_weights are all 0")
    return weights
