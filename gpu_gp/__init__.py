"""Genetic programming on a GPU or a CPU.

Names load on first use, so that `gpu-gp --help` does not wait for NumPy and Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpu_gp.errors import DataWarning as DataWarning
from gpu_gp.errors import InputError as InputError
from gpu_gp.version import __version__ as __version__

if TYPE_CHECKING:
    from gpu_gp.api.evaluator import Evaluator as Evaluator
    from gpu_gp.api.problem import Problem as Problem
    from gpu_gp.api.reporting import write_report as write_report
    from gpu_gp.api.running import resume as resume
    from gpu_gp.api.running import run as run
    from gpu_gp.api.running import run_many as run_many
    from gpu_gp.engine.loop import Progress as Progress
    from gpu_gp.models.model import Model as Model
    from gpu_gp.models.model_file import load as load
    from gpu_gp.operators.custom import hoist_mutation as hoist_mutation
    from gpu_gp.operators.custom import point_mutation as point_mutation
    from gpu_gp.operators.custom import shrink_mutation as shrink_mutation
    from gpu_gp.operators.custom import subtree_mutation as subtree_mutation
    from gpu_gp.operators.custom import unwrap_mutation as unwrap_mutation
    from gpu_gp.operators.custom import wrap_mutation as wrap_mutation
    from gpu_gp.operators.grammar import Population as Population
    from gpu_gp.operators.tournament import double_tournament as double_tournament
    from gpu_gp.programs.parsing import Primitive as Primitive
    from gpu_gp.programs.tree import Tree as Tree
    from gpu_gp.runs.result import Result as Result
    from gpu_gp.runs.result import Results as Results

_HOMES = {
    "Evaluator": "api.evaluator",
    "Model": "models.model",
    "Population": "operators.grammar",
    "Primitive": "programs.parsing",
    "Problem": "api.problem",
    "Progress": "engine.loop",
    "Result": "runs.result",
    "Results": "runs.result",
    "Tree": "programs.tree",
    "double_tournament": "operators.tournament",
    "hoist_mutation": "operators.custom",
    "load": "models.model_file",
    "point_mutation": "operators.custom",
    "resume": "api.running",
    "run": "api.running",
    "run_many": "api.running",
    "shrink_mutation": "operators.custom",
    "subtree_mutation": "operators.custom",
    "unwrap_mutation": "operators.custom",
    "wrap_mutation": "operators.custom",
    "write_report": "api.reporting",
}
__all__ = ["DataWarning", "InputError", "__version__"]
__all__.extend(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gpu_gp' has no attribute {name!r}")
    return getattr(import_module(f"gpu_gp.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
