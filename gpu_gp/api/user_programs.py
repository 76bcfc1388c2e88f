"""A user's program for a problem: text, a file of text, or a saved model."""

import os
import re
from contextlib import suppress
from pathlib import Path

from gpu_gp.api.loading import load
from gpu_gp.api.model import Model
from gpu_gp.errors import InputError, brief
from gpu_gp.problems.problem import Problem
from gpu_gp.programs.circuit import Circuit
from gpu_gp.programs.parsing import WORD
from gpu_gp.programs.tree import Tree
from gpu_gp.programs.vocabulary import unspell
from gpu_gp.readers.files import open_text

_LIKE_A_PATH = re.compile(r"[^(\"=*^]*(\.[A-Za-z]\w*|/)|(\.{0,2}|~)/[^(\"=*^]*")


def read_program(given: object) -> Model | str:
    """Text that names no file is itself the program, unless only a path could look like it."""
    if isinstance(given, Model | Tree):
        return given if isinstance(given, Model) else str(given)
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"a program is text, a file, a model or a tree, not {brief(given)}")
    # Unlike Path's, these take text that is too long for a file name.
    exists, is_folder = os.path.exists(given), os.path.isdir(given)  # noqa: PTH110, PTH112
    if isinstance(given, str) and not (exists or _LIKE_A_PATH.fullmatch(given[:4096])):
        return given
    if is_folder or Path(given).suffix.lower() == ".json":
        return load(given)
    with open_text(given) as file:
        return file.read()


def names_in(program: Model | str) -> set[str]:
    if isinstance(program, Model):
        return set(program.inputs)
    names = set()
    for word in set(WORD.findall(program)):
        with suppress(InputError):
            names.add(unspell(word))
    return names


def circuit_for(problem: Problem, program: Model | Circuit | str) -> Circuit:
    """Inputs and outputs are matched by name."""
    program = program.circuit if isinstance(program, Model) else program
    text = program if isinstance(program, str) else "\n".join(program.lines())
    return Circuit.read(text, problem.vocabulary, problem.outputs)
