"""Judging a user's own program."""

from collections.abc import Mapping
from typing import Any

from gpu_gp.api.hardware import acquire
from gpu_gp.api.options import Hardware
from gpu_gp.api.user_programs import circuit_for
from gpu_gp.api.verdict import Simplification, Verdict, score
from gpu_gp.errors import InputError
from gpu_gp.methods.tree.settings import TreeSettings
from gpu_gp.programs.tokens import PRIMITIVE_TOKENS
from gpu_gp.readers.settings import Roles
from gpu_gp.readers.sources import as_problem


def judge(source: str, program: str, functions: str | None, options: Mapping[str, Any]) -> Verdict:
    """`functions` are those to simplify with: by default, the ones that the program uses."""
    hardware = Hardware.checked(Hardware.among(options))
    problem = as_problem(source, Roles.checked(Roles.among(options)))
    circuit = circuit_for(problem, program)
    tokens = {token for tree in circuit.trees for token in tree.tokens}
    used = tuple(name for name, token in PRIMITIVE_TOKENS.items() if token in tokens)
    allowed = TreeSettings.checked({"functions": functions}).functions if functions else used
    if missing := [name for name in used if name not in allowed]:
        raise InputError(f"the program uses {missing[0]!r}; add it to functions")
    backend, _ = acquire(hardware, problem.cases.size)
    scores = score(circuit, problem, backend)
    return Verdict(problem.name, backend.name, circuit, scores, Simplification(problem, allowed))
