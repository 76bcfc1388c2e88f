"""`run.json`: what was asked for and of which data, so that the same plan can be made again."""

import hashlib
import json
import os
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from gpu_gp.backends.options import Hardware
from gpu_gp.engine.stop import BUDGETS, StopRules
from gpu_gp.errors import DataWarning, InputError, reading
from gpu_gp.options import refuse_strays
from gpu_gp.problems.builtin import BUILT_IN
from gpu_gp.problems.cases import Cases, without_padding
from gpu_gp.problems.definition import Cover, Reference
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import BaseProblem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.readers.files import circuit_format
from gpu_gp.readers.like import categorical_inputs
from gpu_gp.readers.settings import Roles
from gpu_gp.readers.sources import as_problem
from gpu_gp.records import Record, field_of
from gpu_gp.runs.plan import Plan, make_plan
from gpu_gp.storage.run_folder import RUN_FILE, RunFolder

FIELDS: Record = {"id": str, "seed": int, "runs": int | None, "problem": dict, "test": dict | None}
FIELDS |= {"settings": dict, "preset_stops": list, "own_functions": list, "hardware": dict}
FIRST_RELEASE = "0.1.0"
_WORDS = "na", "n/a", "#n/a", "<na>", "nan", "nat", "null"
_EMPTY = ["?", "NaN", "NaT", *(case(x) for x in _WORDS for case in (str, str.upper, str.title))]


def origins(plan: Plan, source: object, folder: RunFolder) -> Record:
    """Record where the problem's and the test's data are, and what they hold."""
    test = plan.test and _origin(plan.split.test, plan.test, folder)
    return {"problem": _origin(source, plan.problem, folder), "test": test}


def _origin(source: Any, problem: AnyProblem, folder: RunFolder) -> Record:
    if isinstance(source, str) and source in BUILT_IN:
        return {"name": source}
    origin = {"name": problem.name, "inputs": problem.inputs, "digest": digest(problem)}
    if isinstance(source, BaseProblem):
        return origin
    path = Path(source).absolute()
    return origin | {"paths": [str(path), os.path.relpath(path, folder.path.resolve())]}


def manifest_of(plan: Plan, data: Record) -> Record:
    """Return the record of `run.json`, given the `origins` of the data."""
    own = [name for name, value in plan.method.resolved().items() if callable(value)]
    manifest = {"id": plan.id, "seed": plan.first_seed, "runs": plan.runs} | data
    manifest |= {"settings": plan.settings(), "preset_stops": plan.preset_stops}
    return manifest | {"own_functions": own, "hardware": vars(plan.hardware)}


def manifest_of_seed(manifest: Record, seed: int) -> Record:
    """Return the manifest of one seed's folder, which lies one level further down."""

    def deeper(origin: Record | None) -> Record | None:
        if not origin or "paths" not in origin:
            return origin
        return origin | {"paths": [origin["paths"][0], str(Path("..", origin["paths"][1]))]}

    data = {key: deeper(manifest[key]) for key in ("problem", "test")}
    return manifest | data | {"seed": seed, "runs": None}


def read_manifest(folder: RunFolder) -> Record:
    """Read a folder's `run.json`, and check the types of its fields."""
    if not folder.has(RUN_FILE):
        raise InputError(f"{folder.path} is no run folder: it has no {RUN_FILE}")
    manifest = folder.read_record(RUN_FILE)
    with reading(folder.path / RUN_FILE, "run"):
        for key, kind in FIELDS.items():
            field_of(manifest, key, kind)
        field_of(manifest["problem"], "name", str)
    return manifest


def plan_again(
    folder: RunFolder, manifest: Record, source: Any, options: Mapping[str, Any]
) -> tuple[Plan, Record]:
    """Rebuild a folder's plan, and return it with the data's origins. Refuse changed data."""
    given = {name: value for name, value in options.items() if value is not None}
    own, stored = manifest["own_functions"], dict(manifest["settings"])
    refuse_strays(given, [*StopRules.names(), *Hardware.names(), "scheduler", "test", *own])
    for name in own:
        if not callable(given.get(name)):
            raise InputError(
                f"this run has a {name} of your own; from Python, pass it to gpu_gp.resume again"
            )
    if "test" in given and not manifest["test"]:
        raise InputError("this run had no test file; eval scores its model on one")
    preset_stops = [name for name in manifest["preset_stops"] if name not in given]
    if given.keys() & BUDGETS:
        stored |= dict.fromkeys([*BUDGETS, *preset_stops])
        preset_stops = []
    source = _found(manifest["problem"], "problem", folder) if source is None else source
    if manifest["test"] and "test" not in given:
        given["test"] = _found(manifest["test"], "test", folder)
    if isinstance(source, BaseProblem):
        stored |= dict.fromkeys(Roles.names())
    hardware = manifest["hardware"] | ({"device": None} if "backend" in given else {})
    options = stored | hardware | given | {"seed": manifest["seed"], "out": folder.path}
    is_file = "paths" in manifest["problem"] and not isinstance(source, BaseProblem)
    if is_file and manifest.get("written_by") == FIRST_RELEASE:
        options |= _first_release_options(source, options, manifest, folder)
    plan = make_plan(source, options, manifest["runs"], manifest["problem"].get("inputs", ()))
    data = origins(plan, source, folder)
    for key, now in data.items():
        if now and _mark(now) != _mark(then := manifest[key]):
            name = now["paths"][0] if "paths" in now else f"the {key}"
            raise InputError(
                f"{name} differs from the data that this run began with; "
                "restore them, or start a new run"
            )
        data[key] = now and now | {"name": then["name"]}
    return _as_first_made(plan, manifest, preset_stops), data


def _mark(origin: Record) -> Any:
    return origin.get("digest", origin["name"])


def _found(origin: Record, role: str, folder: RunFolder) -> str:
    """Return the name or the present path of the data that a run began with."""
    if "digest" not in origin:
        return str(origin["name"])
    if "paths" not in origin:
        raise InputError(
            f"this run's {role} was a Python object; from Python, pass it to gpu_gp.resume again"
        )
    for path in (folder.path / each for each in reversed(origin["paths"])):
        if path.exists():
            return str(path.resolve())
    where = "after the folder" if role == "problem" else "as test"
    raise InputError(f"{origin['paths'][0]} is gone; if it has moved, name it {where}")


def _as_first_made(plan: Plan, manifest: Record, preset_stops: list[str]) -> Plan:
    """Give a rebuilt plan the identity, file names and preset stop rules of the original."""
    problem = replace(plan.problem, name=manifest["problem"]["name"])
    return replace(
        plan,
        id=manifest["id"],
        method=replace(plan.method, problem=problem),
        split=replace(plan.split, test=manifest["settings"].get("test")),
        preset_stops=tuple(preset_stops),
    )


def _first_release_options(
    source: Any, options: Record, manifest: Record, folder: RunFolder
) -> Record:
    """Find the table options under which the data have the digest that the run kept.

    Release 0.1.0 made other assumptions when it read a table.
    """
    origin, given = manifest["problem"], Roles.among(options)
    folders = [folder, folder.of_seed(manifest["seed"])]
    checkpoint = next(filter(None, map(RunFolder.checkpoint, folders)), None)
    texts = categorical_inputs(checkpoint.vocabulary()) if checkpoint else []
    columns = {"inputs": origin["inputs"], "ignore": None}
    cells = {"categorical": texts or None, "missing": _EMPTY}
    tasks = [given["task"]] if given.get("task") else [None, "classification", "regression"]
    candidates: list[Record] = [{}]
    if not circuit_format(source):
        candidates += [columns]
        layouts: list[Record] = [{}, {"decimal": "point"}, {"skip_rows": 0}]
        switches = None, True
        for layout, keep_rows, merge_case, task in product(layouts, switches, switches, tasks):
            guesses = {"keep_rows": keep_rows, "merge_case": merge_case, "task": task}
            candidates.append(columns | cells | guesses | layout)
    prefers_classes = options.get("method") == "rules"
    for candidate in candidates:
        with suppress(InputError), warnings.catch_warnings(action="ignore", category=DataWarning):
            roles = Roles.checked(given | candidate)
            problem = as_problem(source, roles, origin["inputs"], prefers_classes)
            if digest(problem) == origin["digest"]:
                return candidate
    raise InputError(
        f"{source} differs from the data that this run began with, or release {FIRST_RELEASE} "
        f"misread it; restore them, or start a new run with --start-from {folder.path}"
    )


def digest(problem: AnyProblem) -> str:
    """Hash a problem's data, however their file looked. Run folders keep it, so it is fixed."""
    words, arrays = _contents(problem)
    found = hashlib.sha256(json.dumps([problem.inputs, problem.outputs, *words]).encode())
    for array in arrays:
        found.update(b"none" if array is None else np.ascontiguousarray(array).data)
    return found.hexdigest()


def _contents(problem: AnyProblem) -> tuple[list[Any], list[Any]]:
    if isinstance(problem, NumericProblem):
        columns = [problem.answers, problem.weights, *(each.values for each in problem.cells)]
        columns += [each.values for each in problem.further]
        return [problem.classes, *(each.categories for each in problem.cells)], columns
    if not problem.has_cases:
        return [each.name for each in problem.vocabulary.macros], []
    source = problem.source
    if isinstance(source, Cases):
        return [problem.labels], [without_padding(x.copy(), source.size) for x in source[:3]]
    if isinstance(source, Cover):
        return list(source.inverted), [source.cubes, source.on, source.off, source.dont_care]
    if isinstance(source, Reference):
        return [str(x) for x in (source.netlist, source.dont_cares) if x], []
    return [problem.name], []
