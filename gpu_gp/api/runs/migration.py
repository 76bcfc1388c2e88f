"""Going on with a run of release 0.1.0, which made other assumptions when it read a table."""

import warnings
from contextlib import suppress
from itertools import product
from typing import Any

from gpu_gp.errors import DataWarning, InputError
from gpu_gp.export.records import Record
from gpu_gp.export.run_folder import RunFolder
from gpu_gp.problems.digest import digest
from gpu_gp.readers.files import is_pla
from gpu_gp.readers.like import categorical_inputs
from gpu_gp.readers.settings import Roles
from gpu_gp.readers.sources import as_problem

FIRST_RELEASE = "0.1.0"
_WORDS = "na", "n/a", "#n/a", "<na>", "nan", "nat", "null"
_EMPTY = ["?", "NaN", "NaT", *(case(x) for x in _WORDS for case in (str, str.upper, str.title))]


def options_that_read_as_first_release(
    source: Any, options: Record, manifest: Record, folder: RunFolder
) -> Record:
    """The table options under which the data have the digest that the run kept, if any do."""
    origin, given = manifest["problem"], Roles.among(options)
    folders = [folder, folder.of_seed(manifest["seed"])]
    checkpoint = next(filter(None, map(RunFolder.checkpoint, folders)), None)
    texts = categorical_inputs(checkpoint.part("vocabulary")) if checkpoint else []
    columns = {"inputs": origin["inputs"], "ignore": None}
    cells = {"categorical": texts or None, "missing": _EMPTY}
    tasks = [given["task"]] if given.get("task") else [None, "classification", "regression"]
    candidates: list[Record] = [{}]
    if not is_pla(source):
        candidates += [columns]
        layouts: list[Record] = [{}, {"decimal": "point"}, {"skip_rows": 0}]
        switches = None, True
        for layout, keep_rows, merge_case, task in product(layouts, switches, switches, tasks):
            guesses = {"keep_rows": keep_rows, "merge_case": merge_case, "task": task}
            candidates.append(columns | cells | guesses | layout)
    for candidate in candidates:
        with suppress(InputError), warnings.catch_warnings(action="ignore", category=DataWarning):
            prefers_classes = options.get("method") == "rules"
            roles = Roles.checked(given | candidate)
            if (
                digest(as_problem(source, roles, origin["inputs"], prefers_classes))
                == origin["digest"]
            ):
                return candidate
    raise InputError(
        f"{source} differs from the data that this run began with, or release {FIRST_RELEASE} "
        f"misread it; restore them, or start a new run with --start-from {folder.path}"
    )
