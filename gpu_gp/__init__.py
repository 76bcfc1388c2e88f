"""Genetic programming on a GPU or a CPU.

Start with `run`, which searches for a program and returns a `Result`. Names load on first use, so
that `gpu-gp --help` does not wait for NumPy and Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpu_gp.errors import DataWarning as DataWarning
from gpu_gp.errors import InputError as InputError
from gpu_gp.version import __version__ as __version__

if TYPE_CHECKING:
    from gpu_gp.api.evaluator import Evaluator as Evaluator
    from gpu_gp.api.evolution import Evolution as Evolution
    from gpu_gp.api.fitting import fit as fit
    from gpu_gp.api.problem import Problem as Problem
    from gpu_gp.api.reporting import write_report as write_report
    from gpu_gp.api.running import resume as resume
    from gpu_gp.api.running import run as run
    from gpu_gp.api.running import run_many as run_many
    from gpu_gp.engine.loop import Progress as Progress
    from gpu_gp.methods.tree.batch import Batch as Batch
    from gpu_gp.models.model import Model as Model
    from gpu_gp.models.model_file import load as load
    from gpu_gp.operators.custom import hoist_mutation as hoist_mutation
    from gpu_gp.operators.custom import point_mutation as point_mutation
    from gpu_gp.operators.custom import shrink_mutation as shrink_mutation
    from gpu_gp.operators.custom import subtree_mutation as subtree_mutation
    from gpu_gp.operators.custom import unwrap_mutation as unwrap_mutation
    from gpu_gp.operators.custom import wrap_mutation as wrap_mutation
    from gpu_gp.operators.population import Population as Population
    from gpu_gp.operators.tournament import double_tournament as double_tournament
    from gpu_gp.problems.fitness import Function as Function
    from gpu_gp.programs.callables import Program as Program
    from gpu_gp.programs.parsing import Primitive as Primitive
    from gpu_gp.programs.tree import Tree as Tree
    from gpu_gp.runs.result import Result as Result
    from gpu_gp.runs.result import Results as Results

_EXPORTS = {
    "api.evaluator": ["Evaluator"],
    "api.fitting": ["fit"],
    "api.problem": ["Problem"],
    "api.reporting": ["write_report"],
    "api.running": ["resume", "run", "run_many"],
    "engine.loop": ["Progress"],
    "models.model": ["Model"],
    "models.model_file": ["load"],
    "operators.custom": [
        f"{kind}_mutation" for kind in ("hoist", "point", "shrink", "subtree", "unwrap", "wrap")
    ],
    "operators.population": ["Population"],
    "api.evolution": ["Evolution"],
    "methods.tree.batch": ["Batch"],
    "problems.fitness": ["Function"],
    "programs.callables": ["Program"],
    "operators.tournament": ["double_tournament"],
    "programs.parsing": ["Primitive"],
    "programs.tree": ["Tree"],
    "runs.result": ["Result", "Results"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = ["DataWarning", "InputError", "__version__"]
__all__.extend(sorted(_HOMES))


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gpu_gp' has no attribute {name!r}")
    return getattr(import_module(f"gpu_gp.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
