"""From a user's options to checked settings: the preset, under a config file, under the rest."""

import secrets
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from gpu_gp.backends.base import Backend
from gpu_gp.backends.choice import acquire
from gpu_gp.backends.options import Hardware
from gpu_gp.engine.stop import BUDGETS, StopRules
from gpu_gp.errors import InputError, using_file, warn
from gpu_gp.methods.base import Method, Request
from gpu_gp.models.user_programs import names_in, read_program
from gpu_gp.native.streams import generator
from gpu_gp.options import instance, refuse_strays
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import Problem
from gpu_gp.problems.splits import AnyProblem, aligned, hold_out, random_rows
from gpu_gp.readers.files import FileName, is_pla, read_text
from gpu_gp.readers.like import check_test, read_like
from gpu_gp.readers.settings import Roles
from gpu_gp.readers.sources import as_problem
from gpu_gp.runs.options import GROUPS, METHODS, PUBLISHED_PRESETS, RunOptions, Split
from gpu_gp.scores.evaluation import Trial

CONFIG_FILE = instance("FILE", "a file name", str, PathLike)


@dataclass(frozen=True)
class Plan:
    method: Method
    run_options: RunOptions
    roles: Roles
    split: Split
    stop: StopRules
    test: AnyProblem | None
    first_seed: int
    hardware: Hardware
    preset_stops: tuple[str, ...]  # the stop rules that a new budget would lift
    id: str

    @property
    def problem(self) -> AnyProblem:
        return self.method.problem

    @property
    def has_own_functions(self) -> bool:
        return any(map(callable, self.method.settings().values()))

    def identity(self, seed: int) -> str:
        return f"{self.id}-{seed}"

    def place(self) -> tuple[Backend, int]:
        """The backend and the threads, on this machine."""
        return acquire(self.hardware, self.split.rows or self.problem.size)

    def trial(self, seed: int) -> Trial:
        return Trial(self.problem, *self.divided(seed), *self.place(), seed)

    def divided(self, seed: int) -> tuple[AnyProblem, AnyProblem | None]:
        """What to learn from, and what to test on."""
        training, test, rng = self.problem, self.test, generator(seed)
        if self.split.holdout is not None:
            training, test = hold_out(training, self.split.holdout, rng)
        if self.split.rows:
            training, rest = random_rows(training, self.split.rows, rng)
            test = test or rest
        if isinstance(self.problem, NumericProblem):
            test = test or self.problem.test
        return training, test

    def settings(self) -> dict[str, Any]:
        """As resolved. With the problem and a seed, they repeat the run on any hardware."""
        chosen: dict[str, Any] = {"method": self.method.name, "preset": self.method.preset}
        extras = vars(self.roles) | vars(self.split)
        chosen |= {name: value for name, value in extras.items() if value is not None}
        chosen |= self.method.settings() | vars(self.stop)
        return {name: _plain(value) for name, value in chosen.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, PathLike):
        return str(value)
    if callable(value) or isinstance(value, Problem):
        return getattr(value, "__name__", type(value).__name__)
    return list(value) if isinstance(value, tuple) else value


def make_plan(
    source: FileName | Problem, options: Mapping[str, Any], needed: Iterable[str] = ()
) -> Plan:
    """Columns that are `needed` are never left out."""
    given = {name: value for name, value in options.items() if value is not None}
    if "config" in given:
        given = read_config(CONFIG_FILE.convert("config", given.pop("config"))) | given
    refuse_strays(given, [name for group in GROUPS.values() for name in group.names()])
    roles, split = Roles(**Roles.among(given)), Split(**Split.among(given))
    hardware = Hardware(**Hardware.among(given))
    if split.test is not None and split.holdout is not None:
        raise InputError("give test or holdout, not both")
    run_options = RunOptions(**RunOptions.among(given))
    method = _method(source, roles, run_options, given, set(needed))
    problem = method.problem
    if isinstance(problem, BooleanProblem) and (contradicted := sum(problem.unavoidable_errors)):
        warn(f"Some rows contradict others, so the fewest errors possible is {contradicted:,}.")
    # The user's budget replaces all of the preset's stop rules.
    stops = {} if given.keys() & BUDGETS else method.default_stops()
    stop = StopRules(**(stops | StopRules.among(given)))
    test = None if split.test is None else _test_rows(split.test, problem, roles)
    seed = secrets.randbelow(10**9) if run_options.seed is None else run_options.seed
    preset_stops, id = tuple(name for name in stops if name not in given), secrets.token_hex(8)
    plan = Plan(method, run_options, roles, split, stop, test, seed, hardware, preset_stops, id)
    # These refuse what is impossible before anything is written.
    if run_options.scheduler is None:
        plan.place()
    if split.rows or split.holdout is not None:
        plan.divided(seed)
    return plan


def _method(
    source: FileName | Problem,
    roles: Roles,
    run_options: RunOptions,
    given: dict[str, Any],
    needed: set[str],
) -> Method:
    name = run_options.method or PUBLISHED_PRESETS.get(run_options.preset or "")
    if (
        run_options.preset in PUBLISHED_PRESETS
        and (owner := PUBLISHED_PRESETS[run_options.preset]) != name
    ):
        raise InputError(f"preset {run_options.preset} is for method {owner}, not {name}")
    start = None if run_options.start_from is None else read_program(run_options.start_from)
    needed = needed if start is None else needed | names_in(start)
    problem = as_problem(source, roles, needed, bool(name and Method.called(name).prefers_classes))
    name = name or problem.method
    preset = run_options.preset or (problem.preset if name == problem.method else "auto")
    options = METHODS[name].among(given)
    for other, settings in METHODS.items():
        if strays := [each for each in settings.among(given) if each not in options]:
            raise InputError(f"{strays[0]} is for method {other}, not {name}")
    return Method.called(name).prepared(problem, Request(preset, start, options))


def _test_rows(source: Any, problem: AnyProblem, roles: Roles) -> AnyProblem:
    is_table = isinstance(source, str | PathLike) and not is_pla(source) and Path(source).suffix
    roles = replace(roles, skip_rows=roles.skip_rows if roles.no_header else None)
    if isinstance(problem, NumericProblem) and is_table:
        learnt = problem.target, problem.classes, problem.notation
        test: AnyProblem = read_like(source, roles, problem.vocabulary, *learnt)
    else:
        columns = replace(
            roles, target=problem.outputs, inputs=problem.inputs, ignore=None, task="boolean"
        )
        test = as_problem(source, columns if is_table else Roles())
    if isinstance(problem, NumericProblem) and isinstance(test, NumericProblem):
        check_test(test, problem.vocabulary, problem.classes, problem.notation)
        return test
    if isinstance(problem, NumericProblem) or isinstance(test, NumericProblem):
        raise InputError(f"the test is a {test.task} problem, unlike the one to learn from")
    return aligned(test, problem)


def read_config(path: FileName) -> dict[str, Any]:
    text = read_text(path)
    with using_file(path, ValueError, RecursionError):
        table = tomllib.loads(text)
    options = {name.replace("-", "_"): value for name, value in table.items()}
    if len(options) < len(table):
        raise InputError(f"{path}: an option is set twice, once with - and once with _")
    return options
