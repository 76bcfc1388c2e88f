"""Scoring one program of the user's, with a case that it gets wrong."""

from dataclasses import dataclass
from typing import Any

from gpu_gp.api.hardware import acquire
from gpu_gp.api.options import Hardware
from gpu_gp.problems.cases import to_bits
from gpu_gp.problems.problem import Problem
from gpu_gp.programs.pack import pack
from gpu_gp.programs.tokens import stack_trees
from gpu_gp.programs.tree import Tree


@dataclass(frozen=True)
class Verdict:
    problem: str
    backend: str
    program: str
    size: int
    depth: int
    loss: int
    solved: bool
    errors: int
    cases: int
    proved: bool
    counterexample: dict[str, Any] | None


def judge(problem: Problem, text: str, hardware: Hardware) -> Verdict:
    tree, cases = Tree(tuple(problem.vocabulary.read(text)), problem.vocabulary), problem.cases
    backend, _ = acquire(hardware, cases.size)
    answers = backend.outputs(pack(stack_trees([tree.tokens])), cases)
    is_wrong = to_bits((answers ^ cases.targets) & cases.care, cases.size)[0]
    errors, counterexample = int(is_wrong.sum()), None
    if errors:
        word, bit = divmod(int(is_wrong.argmax()), 64)
        *values, expected = (int(c[word]) >> bit & 1 for c in (*cases.leaves[2:], *cases.targets))
        inputs = dict(zip(problem.inputs, values, strict=True))
        counterexample = {"inputs": inputs, "expected": expected, "got": 1 - expected}
    return Verdict(
        problem=problem.name,
        backend=backend.name,
        program=str(tree),
        size=len(tree),
        depth=tree.depth,
        loss=errors,
        solved=not errors,
        errors=errors,
        cases=cases.size,
        proved=not errors,
        counterexample=counterexample,
    )
