"""`--method rules`."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from gpu_gp.api.conclusion import Conclusion, Trial, of_circuit, of_formulas
from gpu_gp.api.explanation import explained
from gpu_gp.api.methods.base import Method, Request, Reserve
from gpu_gp.api.rule_model import RuleList, RuleVote
from gpu_gp.engine.loop import Generation, Search
from gpu_gp.errors import InputError
from gpu_gp.methods.rules.method import priors, rule_search
from gpu_gp.methods.rules.settings import RuleSettings, default_stops
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.rules import circuit_of

FINISHING_SECONDS, LIST_SECONDS_A_ROW = 0.03, 1e-6
VOTE_SECONDS_A_ROW_AND_NODE = 3e-9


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
            return Reserve(FINISHING_SECONDS + LIST_SECONDS_A_ROW * rows * math.sqrt(outputs))
        concluding = 3 * super().reserve(trial).concluding  # as rules are explained, too
        return Reserve(FINISHING_SECONDS, concluding, VOTE_SECONDS_A_ROW_AND_NODE * rows)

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
        circuit = circuit_of(finished, training.outputs, training.vocabulary)
        rulebook = explained(tuple(finished), training)
        if not isinstance(training, NumericProblem):
            return of_circuit(trial, circuit, partial(RuleList, rulebook=rulebook))
        model = RuleVote(circuit, training.target, training.classes, rulebook=rulebook)
        return of_formulas(trial, model, "log_loss")


METHOD = RuleMethod
