"""Tree GP for a whole problem."""

from typing import Any

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Search
from gpu_gp.errors import InputError
from gpu_gp.methods.each_output import floors, together
from gpu_gp.methods.tree.fixed import FixedSearch
from gpu_gp.methods.tree.grammar import Grammar
from gpu_gp.methods.tree.racing import RacingSearch
from gpu_gp.methods.tree.settings import TreeSettings
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import Problem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.circuit import Circuit
from gpu_gp.programs.infix import respelled
from gpu_gp.programs.tree import Tree


def tree_search(
    problem: AnyProblem,
    settings: TreeSettings,
    start_from: Circuit | None,
    backend: Backend,
    threads: int,
    seed: int,
) -> Search[Any]:
    kind = _kind(problem, settings.scoring)
    starts = _starts(start_from, settings) if start_from else [None] * len(problem.outputs)
    searches: list[Search[Any]] = [
        kind(problem, output, settings, start, backend, threads, seed)
        for output, start in enumerate(starts)
    ]
    return together(searches, floors(problem, settings.loss))


def _starts(start_from: Circuit, settings: TreeSettings) -> list[Tree]:
    return [respelled(tree, settings.function_names) for tree in start_from.trees]


def _kind(problem: Problem, scoring: str) -> Any:
    """A Boolean run does not wait for the code for numbers to load."""
    if not isinstance(problem, NumericProblem):
        return RacingSearch if scoring == "race" else FixedSearch
    from gpu_gp.methods.formula.gaps import formula_search
    from gpu_gp.methods.tree.numeric import NumericSearch

    return formula_search if scoring == "fit" else NumericSearch


def check_start(start_from: Circuit, settings: TreeSettings, problem: Problem) -> None:
    from gpu_gp.methods.tree.numbers import objection

    grammar = Grammar.of(settings, problem)
    for tree in _starts(start_from, settings):
        if fault := objection(tree, grammar):
            raise InputError(f"start_from {fault}")
        if not grammar.admits(tree):
            raise InputError(
                f"start_from has {len(tree):,} nodes and depth {tree.depth}, but max_nodes is "
                f"{settings.max_nodes:,} and max_depth is {settings.max_depth}"
            )
