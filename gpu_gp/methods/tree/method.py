"""Tree GP for a whole problem."""

from typing import Any

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Search
from gpu_gp.errors import InputError
from gpu_gp.methods.each_output import EachOutput
from gpu_gp.methods.tree.fixed import FixedSearch
from gpu_gp.methods.tree.grammar import Grammar
from gpu_gp.methods.tree.racing import RacingSearch
from gpu_gp.methods.tree.settings import TreeSettings
from gpu_gp.problems.problem import Problem
from gpu_gp.programs.circuit import Circuit


def tree_search(
    problem: Problem,
    settings: TreeSettings,
    start_from: Circuit | None,
    backend: Backend,
    threads: int,
    seed: int,
) -> Search[Any]:
    kind = RacingSearch if settings.scoring == "race" else FixedSearch
    starts = start_from.trees if start_from else [None] * len(problem.outputs)
    searches: list[Search[Any]] = [
        kind(problem, output, settings, start, backend, threads, seed)
        for output, start in enumerate(starts)
    ]
    return searches[0] if len(searches) == 1 else EachOutput(searches, problem.unavoidable_errors)


def check_start(start_from: Circuit, settings: TreeSettings) -> None:
    grammar = Grammar.of(settings, len(start_from.inputs))
    for tree in start_from.trees:
        if objection := grammar.objection(tree):
            raise InputError(f"start_from {objection}")
        if not grammar.admits(tree):
            raise InputError(
                f"start_from has {len(tree):,} nodes and depth {tree.depth}, but max_nodes is "
                f"{settings.max_nodes:,} and max_depth is {settings.max_depth}"
            )
