"""Score a Boolean model: count its errors, and prove it or find a case that it gets wrong."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpu_gp.backends.base import Backend
from gpu_gp.native.streams import generator
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.cases import Cases, to_bits
from gpu_gp.programs.pack import pack_forest
from gpu_gp.programs.tree import Forest


class Score(NamedTuple):
    """How one output, or all together, did on the cases."""

    errors: int
    cases: int
    proved: bool
    counterexample: dict[str, Any] | None

    @classmethod
    def total(cls, scores: Sequence["Score"]) -> "Score":
        errors, cases, proved, examples = zip(*scores, strict=True)
        return cls(sum(errors), sum(cases), all(proved), next(filter(None, examples), None))

    def counts(self) -> dict[str, Any]:
        """Return the figures that a result shows for its test cases."""
        accuracy = 1 - self.errors / self.cases if self.cases else None
        counts = {"loss": self.errors, "errors": self.errors, "cases": self.cases}
        return counts | {"accuracy": accuracy}


def score(forest: Forest, problem: BooleanProblem, backend: Backend) -> list[Score]:
    """Score each output. A counterexample that only a proof finds counts as one more case."""
    cases, scores = problem.cases, []
    for output, wrong in enumerate(cases.wrong(backend.outputs(pack_forest(forest), cases))):
        errors, cared = int(np.bitwise_count(wrong).sum()), cases.of_output(output).cared
        if errors:
            first = int(to_bits(wrong, cases.size).argmax())
            example = _describe(cases.of_output(output), first, problem, output)
            scores.append(Score(errors, cared, False, example))
        elif problem.wide:
            from gpu_gp.problems.proof import prove

            proved, found = prove(forest.trees[output], problem.wide, output, 1, generator(0))
            counterexample = _describe(found, 0, problem, output) if found else None
            scores.append(Score(int(bool(found)), cared + bool(found), proved, counterexample))
        else:
            scores.append(Score(0, cared, problem.is_provable, None))
    return scores


def _describe(cases: Cases, index: int, problem: BooleanProblem, output: int) -> dict[str, Any]:
    word, bit = divmod(index, 64)
    inputs = (cases.leaves[2:, word] >> np.uint64(bit) & 1).tolist()
    expected = int(cases.targets[0, word]) >> bit & 1
    return {
        "inputs": dict(zip(problem.inputs, inputs, strict=True)),
        "output": problem.outputs[output],
        "expected": expected,
        "got": 1 - expected,
    }


class Simplification(NamedTuple):
    """The arguments of `simplify`, kept so that it only runs if its result is asked for."""

    problem: BooleanProblem
    functions: Sequence[str]
    max_depth: int | None = None
    seconds: float = math.inf

    def of(self, forest: Forest) -> Forest:
        from gpu_gp.simplify.simplifier import simplify

        return simplify(forest, *self)
