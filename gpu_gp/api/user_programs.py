"""A user's program for a problem: text, a file of text, or a saved model."""

import os
from pathlib import Path

from gpu_gp.api.model import Model
from gpu_gp.errors import InputError, brief
from gpu_gp.problems.problem import Problem
from gpu_gp.programs.circuit import Circuit
from gpu_gp.programs.tree import Tree
from gpu_gp.readers.files import FileName, open_text


def circuit_for(problem: Problem, given: FileName | Model | Tree) -> Circuit:
    """Inputs and outputs are matched by name."""
    if isinstance(given, str | os.PathLike) and _is_file(given, problem):
        given = _read(given)
    if isinstance(given, Model):
        text = "\n".join(given.circuit.lines())
    elif isinstance(given, str | Tree):
        text = str(given)
    else:
        raise InputError(f"a program is text, a file, a model or a tree, not {brief(given)}")
    return Circuit.read(text, problem.vocabulary, problem.outputs)


def _is_file(given: FileName, problem: Problem) -> bool:
    if not isinstance(given, str):
        return True
    is_like_a_path = not set(given) & set('("=') and bool(set(given) & set("./"))
    # Unlike Path.exists, this takes text that is too long for a file name.
    return given not in problem.inputs and (is_like_a_path or os.path.exists(given))  # noqa: PTH110


def _read(path: FileName) -> Model | str:
    if os.path.isdir(path) or Path(path).suffix.lower() == ".json":  # noqa: PTH112
        return Model.load(path)
    with open_text(path) as file:
        return file.read()
