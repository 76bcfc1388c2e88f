"""`--method rules`: a list of rules on bits, and rules that vote on a table."""

import math
from dataclasses import replace
from typing import Any, Self

import numpy as np

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Search
from gpu_gp.engine.outputs import together
from gpu_gp.errors import InputError
from gpu_gp.losses import LOG_LOSS
from gpu_gp.methods.base import Method, Reserve
from gpu_gp.methods.rules.goal import Goal, TrainingRows
from gpu_gp.methods.rules.search import RuleSearch
from gpu_gp.methods.rules.settings import MOST_CONDITIONS, RuleSettings, default_stops
from gpu_gp.models.explanation import explained
from gpu_gp.models.model import Model
from gpu_gp.models.rules import RuleList, RuleVote
from gpu_gp.names import match_names
from gpu_gp.problems.features import Numbers
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import BaseProblem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.rules import Rules, forest_of
from gpu_gp.records import Record
from gpu_gp.scores.evaluation import Solution

HANDFUL = 64


def priors(problem: BaseProblem, settings: RuleSettings) -> Numbers:
    """Return a weight for each input."""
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


FINISHING_SECONDS, LIST_SECONDS_PER_ROW = 0.03, 1e-6
VOTE_SECONDS_PER_ROW_AND_NODE = 3e-9


class RuleMethod(Method[RuleSettings, Rules]):
    name = "rules"

    @classmethod
    def prepared(
        cls, problem: AnyProblem, preset: str, start_from: Model | str | None, given: Record
    ) -> Self:
        if start_from is not None:
            raise InputError("start_from has no effect under method rules")
        if problem.task == "regression":
            raise InputError(
                f"rules predict classes, and {problem.name} is a regression; "
                "if its target's numbers are labels, set task to classification"
            )
        if isinstance(problem, NumericProblem):
            problem = replace(problem, fills_gaps=False)
        priors(problem, settings := RuleSettings(**given))
        stops = default_stops(len(problem.inputs) if problem.task == "boolean" else 0)
        return cls(problem, "auto", settings, None, stops)

    def reserve(self, training: Any) -> Reserve:
        rows, outputs = self.problem.size, len(self.problem.outputs)
        if self.problem.task == "boolean":
            return Reserve(FINISHING_SECONDS + LIST_SECONDS_PER_ROW * rows * math.sqrt(outputs))
        scoring = 3 * super().reserve(training).scoring  # as rules are explained, too
        return Reserve(FINISHING_SECONDS, scoring, VOTE_SECONDS_PER_ROW_AND_NODE * rows)

    def summary(self) -> str:
        return "a list of rules" if self.problem.task == "boolean" else "rules that vote"

    def search(
        self, training: AnyProblem, backend: Backend, threads: int, seed: int
    ) -> Search[Any, Rules]:
        settings = self.settings
        rows = TrainingRows.of(training, priors(training, settings), threads)
        # Past this many conditions, a rule on bits would match less than one row of a sample.
        usual = math.ceil(math.log2(rows.niche_cases.size + 1))
        usual = min(len(training.inputs), MOST_CONDITIONS) if rows.is_complete else usual
        width = settings.max_conditions or usual
        # A handful of rows can pay for nothing, yet they are all that there is to go on.
        pruning = settings.pruning * min(1, rows.weights.sum() / HANDFUL) * rows.strictness
        goals = [
            Goal(rows, at, width, pruning, backend, threads) for at in range(len(training.outputs))
        ]
        searches = [RuleSearch(training, goal, settings, seed) for goal in goals]
        return together(searches)

    def solution(self, training: Any, found: list[Rules], seconds: float) -> Solution:
        forest = forest_of(found, training.outputs, training.vocabulary)
        rulebook = explained(tuple(found), training)
        if training.task == "boolean":
            return Solution(RuleList(forest, rulebook=rulebook))
        return Solution(RuleVote.of(training, forest.trees, rulebook=rulebook), LOG_LOSS)


METHOD = RuleMethod
