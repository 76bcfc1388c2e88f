"""`--method rules`.

Rule learning for a whole problem.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Generation, Search
from gpu_gp.engine.outputs import together
from gpu_gp.errors import InputError
from gpu_gp.methods.base import Method, Request, Reserve
from gpu_gp.methods.rules.goal import Goal, TrainingRows
from gpu_gp.methods.rules.search import RuleSearch
from gpu_gp.methods.rules.settings import MOST_CONDITIONS, RuleSettings, default_stops
from gpu_gp.models.explanation import explained
from gpu_gp.models.rules import RuleList, RuleVote
from gpu_gp.names import match_names
from gpu_gp.problems.features import Numbers
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import Problem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.rules import forest_of
from gpu_gp.scores.evaluation import Conclusion, Trial, of_forest, of_formulas

HANDFUL = 64


def rule_search(
    problem: AnyProblem, settings: RuleSettings, backend: Backend, threads: int, seed: int
) -> Search[Any]:
    training = TrainingRows.of(problem, priors(problem, settings))
    # Past this many conditions, a rule on bits would match less than one row of a sample.
    usual = math.ceil(math.log2(training.cases.size + 1))
    usual = min(len(problem.inputs), MOST_CONDITIONS) if training.is_complete else usual
    width = settings.max_conditions or usual
    # A handful of rows can pay for nothing, yet they are all that there is to go on.
    pruning = settings.pruning * min(1, training.weights.sum() / HANDFUL)
    goals = [Goal(training, at, width, pruning, threads) for at in range(len(problem.outputs))]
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


FINISHING_SECONDS, LIST_SECONDS_PER_ROW = 0.03, 1e-6
VOTE_SECONDS_PER_ROW_AND_NODE = 3e-9


@dataclass(frozen=True)
class RuleMethod(Method):
    rules: RuleSettings

    name, prefers_classes = "rules", True

    @classmethod
    def prepared(cls, problem: AnyProblem, request: Request) -> Self:
        if request.start_from is not None:
            raise InputError("start_from has no effect under method rules")
        if problem.task == "regression":
            raise InputError(
                f"rules predict classes, and {problem.name} is a regression; "
                "if its target's numbers are labels, set task to classification"
            )
        if isinstance(problem, NumericProblem):
            problem = replace(problem, fills_gaps=False)
        rules = RuleSettings(**request.options)
        priors(problem, rules)
        return cls(problem, "auto", rules)

    def default_stops(self) -> dict[str, Any]:
        return default_stops(len(self.problem.inputs) * (self.problem.task == "boolean"))

    def reserve(self, trial: Trial) -> Reserve:
        rows, outputs = self.problem.size, len(self.problem.outputs)
        if self.problem.task == "boolean":
            return Reserve(FINISHING_SECONDS + LIST_SECONDS_PER_ROW * rows * math.sqrt(outputs))
        concluding = 3 * super().reserve(trial).concluding  # as rules are explained, too
        return Reserve(FINISHING_SECONDS, concluding, VOTE_SECONDS_PER_ROW_AND_NODE * rows)

    def settings(self) -> dict[str, Any]:
        return vars(self.rules)

    def summary(self) -> str:
        return "a list of rules" if self.problem.task == "boolean" else "rules that vote"

    def search(self, trial: Trial) -> Search[Any]:
        return rule_search(trial.training, self.rules, trial.backend, trial.threads, trial.seed)

    def conclude(
        self, trial: Trial, last: Generation[Any], finished: list[Any], seconds: float
    ) -> Conclusion:
        training = trial.training
        forest = forest_of(finished, training.outputs, training.vocabulary)
        rulebook = explained(tuple(finished), training)
        if not isinstance(training, NumericProblem):
            return of_forest(trial, forest, partial(RuleList, rulebook=rulebook))
        model = RuleVote(forest, training.target, training.classes, rulebook=rulebook)
        return of_formulas(trial, model, "log_loss")


METHOD = RuleMethod
