"""From a user's options to a checked plan: the preset, under a config file, under the rest."""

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
from gpu_gp.errors import InputError, some, using_file, warn
from gpu_gp.losses import Loss
from gpu_gp.methods.base import Method
from gpu_gp.methods.formula.settings import Knowledge
from gpu_gp.methods.registry import METHODS, PRESET_METHODS, default_method, prepared
from gpu_gp.models.user_programs import names_in, read_program
from gpu_gp.names import split_names
from gpu_gp.native.streams import generator
from gpu_gp.options import instance, refuse_strays, whole
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import BaseProblem
from gpu_gp.problems.splits import AnyProblem, aligned, hold_out, random_rows
from gpu_gp.readers.files import FileName, circuit_format, read_text
from gpu_gp.readers.like import check_test, read_like
from gpu_gp.readers.settings import Roles
from gpu_gp.readers.sources import as_problem
from gpu_gp.records import Record
from gpu_gp.runs.options import GROUPS, RunOptions, Split

RUNS = whole(1, 10**6)
CONFIG_FILE = instance("FILE", "a file name", str, PathLike)


@dataclass(frozen=True)
class Plan:
    """All that one call asks for, checked and resolved."""

    method: Method[Any, Any]
    roles: Roles
    split: Split
    stop: StopRules
    test: AnyProblem | None
    first_seed: int
    hardware: Hardware
    preset_stops: tuple[str, ...]  # the stop rules that a new budget would lift
    id: str
    runs: int | None  # None for a single run, which has no folder of its own seed
    out: FileName | None
    scheduler: Any

    @property
    def seeds(self) -> range:
        return range(self.first_seed, self.first_seed + (self.runs or 1))

    @property
    def problem(self) -> AnyProblem:
        return self.method.problem

    @property
    def has_own_functions(self) -> bool:
        return not self.problem.has_cases or any(map(callable, self.method.resolved().values()))

    def identity(self, seed: int) -> str:
        return f"{self.id}-{seed}"

    def place(self) -> tuple[Backend, int]:
        """Return the backend and the threads to use on this machine."""
        return acquire(self.hardware, self.problem, self.split.rows)

    def divided(self, seed: int) -> tuple[AnyProblem, AnyProblem | None]:
        """Return the rows to learn from, and those to test on."""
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
        """Return the resolved options. With the problem and a seed, they repeat the run."""
        chosen: dict[str, Any] = {"method": self.method.name, "preset": self.method.preset}
        extras = vars(self.roles) | vars(self.split)
        chosen |= {name: value for name, value in extras.items() if value is not None}
        chosen |= self.method.resolved() | vars(self.stop)
        return {name: _plain(value) for name, value in chosen.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, PathLike | Loss):
        return str(value)
    if callable(value) or isinstance(value, BaseProblem):
        return getattr(value, "__name__", type(value).__name__)
    return list(value) if isinstance(value, tuple) else value


def make_plan(
    source: FileName | BaseProblem,
    options: Mapping[str, Any],
    runs: Any = None,
    needed: Iterable[str] = (),
) -> Plan:
    """Check and resolve a request. Columns that are `needed` are never left out."""
    runs = None if runs is None else RUNS.convert("runs", runs)
    given = {name: value for name, value in options.items() if value is not None}
    if "config" in given:
        given = read_config(CONFIG_FILE.convert("config", given.pop("config"))) | given
    refuse_strays(given, [name for group in GROUPS.values() for name in group.names()])
    roles, split = Roles.picked(given), Split.picked(given)
    hardware = Hardware.picked(given)
    if split.test is not None and split.holdout is not None:
        raise InputError("give test or holdout, not both")
    run_options = RunOptions.picked(given)
    method = _method(source, roles, run_options, given, set(needed))
    problem = method.problem
    if not problem.has_cases and split != Split():
        raise InputError("rows, holdout and test are for tables, and this problem has a fitness")
    if isinstance(problem, BooleanProblem) and (contradicted := sum(problem.unavoidable_errors)):
        warn(f"Some rows contradict others, so the fewest errors possible is {contradicted:,}.")
    # The user's budget replaces all of the preset's stop rules.
    stops = {} if given.keys() & BUDGETS else method.default_stops
    stop = StopRules.picked(stops | given)
    if (stop.target_loss or 0) < 0 <= min(problem.least_losses(None)):
        raise InputError("target_loss must be a number of at least 0, except under a fitness")
    test = None if split.test is None else _test_rows(split.test, problem, roles)
    seed = secrets.randbelow(10**9) if run_options.seed is None else run_options.seed
    preset_stops, id = tuple(name for name in stops if name not in given), secrets.token_hex(8)
    places = run_options.out, run_options.scheduler
    plan = Plan(method, roles, split, stop, test, seed, hardware, preset_stops, id, runs, *places)
    # These refuse what is impossible before anything is written.
    if run_options.scheduler is None:
        plan.place()
    if split.rows or split.holdout is not None:
        plan.divided(seed)
    return plan


def _method(
    source: FileName | BaseProblem, roles: Roles, asked: RunOptions, given: Record, needed: set[str]
) -> Method[Any, Any]:
    """Read the problem, and set up the method that the options or the problem call for."""
    owner = PRESET_METHODS.get(asked.preset or "")
    if owner and (asked.method or owner) != owner:
        raise InputError(f"preset {asked.preset} is for method {owner}, not {asked.method}")
    name = asked.method or owner
    start = None if asked.start_from is None else read_program(asked.start_from)
    needed = needed if start is None else needed | names_in(start)
    needed |= _columns_known_of(Knowledge.picked(given))
    problem = as_problem(source, roles, needed, bool(name and METHODS[name].prefers_classes))
    name = name or default_method(problem, given)
    preset = asked.preset or (problem.preset if name == problem.method else "auto")
    method: Method[Any, Any] = prepared(name, problem, preset, start, given)
    if isinstance(problem, NumericProblem) and problem.further and method.name != "formula":
        raise InputError(f"several targets of numbers are for method formula, not {method.name}")
    return method


def _columns_known_of(knowledge: Knowledge) -> set[str]:
    lists = knowledge.increasing, knowledge.decreasing, knowledge.require, [knowledge.group or ""]
    units = knowledge.units if isinstance(knowledge.units, dict) else ()
    names = [name for each in lists for name in each or ()]
    return names_in(knowledge.template or "").union(units, names, split_names(names, ()))


def _test_rows(source: Any, problem: AnyProblem, roles: Roles) -> AnyProblem:
    is_table = (
        isinstance(source, str | PathLike) and not circuit_format(source) and Path(source).suffix
    )
    roles = replace(roles, skip_rows=roles.skip_rows if roles.no_header else None)
    if isinstance(problem, NumericProblem) and is_table:
        learnt = problem.target, problem.classes, problem.notation
        test: AnyProblem = read_like(
            source,
            roles,
            problem.vocabulary,
            *learnt,
            problem.outputs[1:] if problem.further else (),
        )
    else:
        columns = replace(
            roles, target=problem.outputs, inputs=problem.inputs, ignore=None, task="boolean"
        )
        test = as_problem(source, columns if is_table else Roles())
    if isinstance(problem, NumericProblem) and isinstance(test, NumericProblem):
        if (test.further or problem.further) and test.outputs != problem.outputs:
            raise InputError(f"the test needs the targets {some(problem.outputs)}, in that order")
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
