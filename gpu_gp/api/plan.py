"""From a user's options to checked settings: the preset, under a config file, under the rest."""

import secrets
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from gpu_gp.api.hardware import acquire
from gpu_gp.api.options import GROUPS, Hardware, Recipe
from gpu_gp.backends.base import Backend
from gpu_gp.engine.stop import StopRules
from gpu_gp.errors import InputError, brief, reading, unknown
from gpu_gp.methods.tree.settings import TreeSettings
from gpu_gp.problems.builtin import built_in
from gpu_gp.problems.problem import Problem

KOZA_GENERATIONS = 50


@dataclass(frozen=True)
class Plan:
    problem: Problem
    recipe: Recipe
    first_seed: int
    stop: StopRules
    tree: TreeSettings
    backend: Backend
    threads: int

    def settings(self) -> dict[str, Any]:
        """As resolved. With a seed, they repeat the run on any hardware."""
        chosen = {"method": self.recipe.method, "preset": self.recipe.preset}
        chosen |= vars(self.tree) | vars(self.stop)
        unused = self.tree.unused()
        return {name: _plain(value) for name, value in chosen.items() if name not in unused}


def _plain(value: Any) -> Any:
    if callable(value):
        return getattr(value, "__name__", type(value).__name__)
    return list(value) if isinstance(value, tuple) else value


def as_problem(problem: str | Problem) -> Problem:
    if isinstance(problem, Problem):
        return problem
    if not isinstance(problem, str):
        raise InputError(f"a problem is a name or a gpu_gp.Problem, not {brief(problem)}")
    return built_in(problem)


def make_plan(problem: str | Problem, options: Mapping[str, Any]) -> Plan:
    given = {name: value for name, value in options.items() if value is not None}
    if config := given.pop("config", None):
        given = read_config(config) | given
    known = [name for group in GROUPS.values() for name in group.names()]
    if strays := [name for name in given if name not in known]:
        raise unknown("option", strays[0], known)

    problem = as_problem(problem)
    recipe, hardware = Recipe(**Recipe.among(given)), Hardware(**Hardware.among(given))
    preset: dict[str, Any] = {"functions": problem.functions}
    if not given.keys() & {"time_limit", "evaluations"}:
        preset["generations"] = KOZA_GENERATIONS
    tree = TreeSettings(**TreeSettings.among(preset | given))
    for name, reason in tree.unused().items():
        if name in given:
            raise InputError(f"{name} has no effect when {reason}")
    stop = StopRules(**StopRules.among(preset | given))
    seed = secrets.randbelow(10**9) if recipe.seed is None else recipe.seed
    return Plan(problem, recipe, seed, stop, tree, *acquire(hardware, 2 ** len(problem.inputs)))


def read_config(path: str | PathLike[str]) -> dict[str, Any]:
    with reading(path, tomllib.TOMLDecodeError):
        table = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    options = {name.replace("-", "_"): value for name, value in table.items()}
    if len(options) < len(table):
        raise InputError(f"{path}: an option is set twice, once with - and once with _")
    return options
