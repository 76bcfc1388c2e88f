"""How good a circuit is on a problem: its errors, a proof, or a case that it gets wrong."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gpu_gp.backends.base import Backend
from gpu_gp.models.model_file import StoredModel
from gpu_gp.native.streams import generator
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.cases import Cases, to_bits
from gpu_gp.programs.pack import pack_forest
from gpu_gp.programs.tree import Forest
from gpu_gp.scores.evaluation import Judged


class Score(NamedTuple):
    errors: int
    cases: int
    proved: bool
    counterexample: dict[str, Any] | None

    @classmethod
    def total(cls, scores: Sequence["Score"]) -> "Score":
        errors, cases, proved, examples = zip(*scores, strict=True)
        return cls(sum(errors), sum(cases), all(proved), next(filter(None, examples), None))

    def counts(self) -> dict[str, Any]:
        accuracy = 1 - self.errors / self.cases if self.cases else None
        return {
            "loss": self.errors,
            "errors": self.errors,
            "cases": self.cases,
            "accuracy": accuracy,
        }


def score(forest: Forest, problem: BooleanProblem, backend: Backend) -> list[Score]:
    """For each output. A counterexample that only a proof finds joins the cases scored."""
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
    """What to simplify under, kept so that it is only done if someone looks."""

    problem: BooleanProblem
    functions: Sequence[str]
    max_depth: int | None = None
    seconds: float = math.inf

    def of(self, forest: Forest) -> Forest:
        from gpu_gp.simplify.simplifier import simplify

        return simplify(forest, *self)


@dataclass(frozen=True)
class Verdict(Judged):
    scores: list[Score] = field(repr=False)
    simplification: Simplification | Forest = field(repr=False)  # or what it came to

    JSON_KEYS: ClassVar[tuple[str, ...]] = (
        *("problem", "backend", "program", "size", "depth", "gates", "loss", "solved", "errors"),
        *("cases", "proved", "counterexample", "simplified", "simplified_size", "outputs"),
    )

    @property
    def gates(self) -> int:
        return len(self.forest.netlist()[0])

    @property
    def errors(self) -> int:
        return Score.total(self.scores).errors

    loss = errors

    @property
    def cases(self) -> int:
        return Score.total(self.scores).cases

    @property
    def solved(self) -> bool:
        return self.errors == 0

    @property
    def proved(self) -> bool:
        return Score.total(self.scores).proved

    @property
    def counterexample(self) -> dict[str, Any] | None:
        return Score.total(self.scores).counterexample

    @cached_property
    def simplest(self) -> Forest:
        known = self.simplification
        return known if isinstance(known, Forest) else known.of(self.forest)

    def __reduce__(self) -> Any:
        """Without the problem's cases."""
        return Verdict, (self.problem, self.backend, self.forest, self.scores, self.simplest)

    @classmethod
    def restored(cls, record: dict[str, Any], model: StoredModel) -> "Verdict":
        forest, outputs = model.forest, record.get("outputs", [record])
        scores = [Score._make(each[key] for key in Score._fields) for each in outputs]
        simplest = Forest.read(record["simplified"], forest.vocabulary, forest.outputs)
        return cls(record["problem"], record["backend"], forest, scores, simplest)

    @property
    def simplified(self) -> str:
        return str(self.simplest)

    @property
    def simplified_size(self) -> int:
        return self.simplest.size

    @property
    def outputs(self) -> list[dict[str, Any]] | None:
        """The same figures for each output, where there are several."""
        parts = zip(self.forest.outputs, self.forest.trees, self.scores, strict=True)
        records = [
            {"name": name, "program": str(tree), "size": len(tree), "depth": tree.depth}
            | {"loss": each.errors, "solved": not each.errors, **each._asdict()}
            for name, tree, each in parts
        ]
        return records if len(records) > 1 else None

    def as_dict(self) -> dict[str, Any]:
        record = {key: getattr(self, key) for key in self.JSON_KEYS}
        return {key: value for key, value in record.items() if value or key != "outputs"}
