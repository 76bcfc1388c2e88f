"""Score a Boolean model: count its errors, and prove it or find a case that it gets wrong."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpu_gp.backends.base import Backend, outputs_of
from gpu_gp.native.streams import generator
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.cases import Cases, Words, to_bits
from gpu_gp.problems.distance import Tolerance, distance, largest, wrong_cases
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


def score(
    forest: Forest, problem: BooleanProblem, backend: Backend, tolerance: Tolerance | None = None
) -> list[Score]:
    """Score each output. A counterexample that only a proof finds counts as one more case.

    With a `tolerance`, every output is wrong on the cases where their number is too far off.
    """
    cases, scores = problem.cases, dict[int, Score]()
    values = outputs_of(forest, cases, backend)
    regions = cases.wrong(values)
    if tolerance:
        regions[:] = wrong_cases(*_as_numbers(values, cases, tolerance), tolerance.max_error)[0]
    for output, wrong in enumerate(regions):
        errors, cared = int(np.bitwise_count(wrong).sum()), cases.of_output(output).cared
        scores[output] = Score(0, cared, problem.is_provable, None)
        if errors:
            first = int(to_bits(wrong, cases.size).argmax())
            example = _describe(cases.of_output(output), first, problem, output)
            scores[output] = Score(errors, cared, False, example)
    if problem.wide:
        from gpu_gp.problems.proof import provers

        for each in provers(problem.wide, len(scores), tolerance):
            each = replace(each, outputs=[x for x in each.outputs if not scores[x].errors])
            proofs = each.check(forest.values, 1, generator(0)) if each.outputs else []
            for output, (proved, found) in zip(each.outputs, proofs, strict=True):
                case = _describe(found, 0, problem, output) if found else None
                cared = scores[output].cases + bool(found)
                scores[output] = Score(int(bool(found)), cared, proved, case)
    return list(scores.values())


def _as_numbers(values: Words, cases: Cases, tolerance: Tolerance) -> tuple[Any, Any]:
    bits = list(tolerance.bits)
    return values[bits], list(zip(cases.targets[bits], cases.care[bits], strict=True))


def worst_error(
    forest: Forest, problem: BooleanProblem, backend: Backend, tolerance: Tolerance
) -> int | None:
    """Return how far the outputs' number is off at most, if that can be worked out."""
    if not problem.wide:
        values = outputs_of(forest, problem.cases, backend)
        return largest(distance(*_as_numbers(values, problem.cases, tolerance)), np.any)
    from gpu_gp.problems.proof import Diagram, OverBudget, Prover

    with suppress(OverBudget):
        leaves, expected = Prover(problem.wide, tolerance.bits).expected()
        return largest(
            distance(forest.values(leaves, tolerance.bits), expected), Diagram.satisfiable
        )
    return None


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
