"""From a user's options to checked settings: the preset, under a config file, under the rest."""

import logging
import secrets
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from gpu_gp.api.hardware import acquire
from gpu_gp.api.options import GROUPS, Hardware, Recipe, Split
from gpu_gp.api.user_programs import circuit_for, names_in, read_program
from gpu_gp.backends.base import Backend
from gpu_gp.engine.stop import StopRules
from gpu_gp.errors import InputError, using_file
from gpu_gp.export import run_folder
from gpu_gp.methods.tree.method import check_start
from gpu_gp.methods.tree.presets import PRESETS, on_numbers
from gpu_gp.methods.tree.settings import TreeSettings
from gpu_gp.native.streams import generator
from gpu_gp.options import instance, refuse_strays
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import Problem
from gpu_gp.problems.splits import AnyProblem, aligned, hold_out, random_rows
from gpu_gp.programs.circuit import Circuit
from gpu_gp.programs.own_primitive import macros_among
from gpu_gp.readers.files import FileName, is_pla, open_text
from gpu_gp.readers.like import in_terms_of, read_like
from gpu_gp.readers.settings import Roles
from gpu_gp.readers.sources import as_problem

BUDGETS = {"generations", "evaluations", "time_limit"}
CONFIG_FILE = instance("FILE", "a file name", str, PathLike)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    problem: AnyProblem
    recipe: Recipe
    roles: Roles
    split: Split
    stop: StopRules
    tree: TreeSettings
    test: AnyProblem | None
    start_from: Circuit | None
    first_seed: int
    backend: Backend
    threads: int

    def training_and_test(self, seed: int) -> tuple[AnyProblem, AnyProblem | None]:
        training, test, rng = self.problem, self.test, generator(seed)
        if self.split.holdout is not None:
            training, test = hold_out(training, self.split.holdout, rng)
        if self.split.rows:
            training, rest = random_rows(training, self.split.rows, rng)
            test = test or rest
        return training, test

    def folder(self, seed: int, is_one_of_many: bool) -> Path | None:
        if self.recipe.out is None:
            return None
        return Path(self.recipe.out, f"seed-{seed}" if is_one_of_many else "")

    def settings(self) -> dict[str, Any]:
        """As resolved. With the problem and a seed, they repeat the run on any hardware."""
        chosen: dict[str, Any] = {"method": self.recipe.method, "preset": self.recipe.preset}
        extras = vars(self.roles) | vars(self.split) | {"start_from": self.start_from}
        chosen |= {name: value for name, value in extras.items() if value is not None}
        chosen |= vars(self.tree) | vars(self.stop)
        unused = self.tree.unused()
        return {name: _plain(value) for name, value in chosen.items() if name not in unused}


def _plain(value: Any) -> Any:
    if isinstance(value, Circuit | PathLike):
        return str(value)
    if callable(value) or isinstance(value, Problem):
        return getattr(value, "__name__", type(value).__name__)
    return list(value) if isinstance(value, tuple) else value


def make_plan(source: FileName | Problem, options: Mapping[str, Any]) -> Plan:
    given = {name: value for name, value in options.items() if value is not None}
    if "config" in given:
        given = read_config(CONFIG_FILE.convert("config", given.pop("config"))) | given
    refuse_strays(given, [name for group in GROUPS.values() for name in group.names()])
    roles, split = Roles(**Roles.among(given)), Split(**Split.among(given))
    hardware = Hardware(**Hardware.among(given))
    if split.test is not None and split.holdout is not None:
        raise InputError("give test or holdout, not both")
    start = None if given.get("start_from") is None else read_program(given["start_from"])
    problem = as_problem(source, roles, () if start is None else names_in(start))
    recipe = Recipe.checked({"preset": problem.preset} | Recipe.among(given))
    tree, stop = _search_settings(problem, recipe.preset, given)
    if isinstance(problem, NumericProblem):
        problem = replace(problem, macros=macros_among(tree.functions))
    elif contradicted := sum(problem.unavoidable_errors):
        log.info("Some rows contradict others, so the fewest errors possible is %d.", contradicted)
    start_from = None if start is None else circuit_for(problem, start)
    if start_from:
        check_start(start_from, tree, problem)
    test = None if split.test is None else _test_rows(split.test, problem, roles)
    seed = secrets.randbelow(10**9) if recipe.seed is None else recipe.seed
    backend, threads = acquire(hardware, split.rows or problem.size)
    plan = Plan(problem, recipe, roles, split, stop, tree, test, start_from, seed, backend, threads)
    if split.rows or split.holdout is not None:
        plan.training_and_test(seed)  # refuses an impossible split before anything is written
    if recipe.out is not None:
        run_folder.check_free(Path(recipe.out))
    return plan


def _search_settings(
    problem: Problem, preset: str, given: dict[str, Any]
) -> tuple[TreeSettings, StopRules]:
    is_numeric = isinstance(problem, NumericProblem)
    defaults: dict[str, Any] = {"functions": problem.default_functions(preset)}
    defaults |= (
        on_numbers(preset, len(problem.vocabulary.features)) if is_numeric else PRESETS[preset]
    )
    if given.keys() & BUDGETS:  # the user's budget replaces all of the preset's stop rules
        defaults = TreeSettings.among(defaults)
    tree = TreeSettings(**TreeSettings.among(defaults | given))
    if isinstance(problem, NumericProblem):
        tree = replace(tree.for_numbers(), loss=problem.checked_loss(tree.loss))
    else:
        tree.for_bits()
    for name, condition in tree.unused().items():
        if name in given:
            raise InputError(f"{name} has no effect under preset {preset} unless {condition}")
    return tree, StopRules(**StopRules.among(defaults | given))


def _test_rows(source: Any, problem: AnyProblem, roles: Roles) -> AnyProblem:
    is_table = isinstance(source, str | PathLike) and not is_pla(source) and Path(source).suffix
    if isinstance(problem, NumericProblem) and is_table:
        return read_like(source, roles, problem.vocabulary, problem.target, bool(problem.classes))
    columns = replace(
        roles, target=problem.outputs, inputs=problem.inputs, ignore=None, task="boolean"
    )
    test = as_problem(source, columns if is_table else Roles())
    if isinstance(problem, NumericProblem) and isinstance(test, NumericProblem):
        in_terms_of(test, problem.vocabulary, problem.classes)  # refuses a misfit before the search
        return test
    if isinstance(problem, NumericProblem) or isinstance(test, NumericProblem):
        raise InputError(f"the test is a {test.task} problem, unlike the one to learn from")
    return aligned(test, problem)


def read_config(path: FileName) -> dict[str, Any]:
    with open_text(path) as file, using_file(path, tomllib.TOMLDecodeError):
        table = tomllib.loads(file.read())
    options = {name.replace("-", "_"): value for name, value in table.items()}
    if len(options) < len(table):
        raise InputError(f"{path}: an option is set twice, once with - and once with _")
    return options
