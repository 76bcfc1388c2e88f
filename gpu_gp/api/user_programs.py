"""A user's program for a problem: text, a file of text, or a saved model."""

import os
import re
from contextlib import suppress
from pathlib import Path

from gpu_gp.api.loading import load
from gpu_gp.api.model import Model
from gpu_gp.errors import InputError, brief
from gpu_gp.problems.problem import Problem
from gpu_gp.programs.circuit import Circuit, by_output
from gpu_gp.programs.karva_text import is_chromosome, read_chromosome
from gpu_gp.programs.listing import is_listing
from gpu_gp.programs.parsing import words_of
from gpu_gp.programs.tree import Tree
from gpu_gp.programs.vocabulary import unspell
from gpu_gp.readers.files import read_text

_LIKE_A_PATH = re.compile(r"[^(\"=*^]*(\.[A-Za-z]\w*|/)|(\.{0,2}|~)/[^(\"=*^]*")


def read_program(given: object) -> Model | str:
    """Text that names no file is itself the program, unless only a path could look like it."""
    if isinstance(given, Model | Tree):
        return given if isinstance(given, Model) else str(given)
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"a program is text, a file, a model or a tree, not {brief(given)}")
    # Unlike Path's, these take text that is too long for a file name.
    exists, is_folder = os.path.exists(given), os.path.isdir(given)  # noqa: PTH110, PTH112
    if isinstance(given, str) and not exists:
        if is_chromosome(given) and re.search(r"[\n?]|\d +-?\d", given):
            return given
        if not _LIKE_A_PATH.fullmatch(given[:4096]):
            return given
    if is_folder or Path(given).suffix.lower() == ".json":
        return load(given)
    return read_text(given)


def names_in(program: Model | str) -> set[str]:
    if isinstance(program, Model):
        return set(program.inputs)
    names = set()
    for word in set(words_of(program)):
        with suppress(InputError):
            names.add(unspell(word))
    return names


def circuit_for(problem: Problem, program: Model | Circuit | str) -> Circuit:
    """Inputs and outputs are matched by name."""
    program = program.circuit if isinstance(program, Model) else program
    if isinstance(program, str) and notation_of(program, problem) == "chromosome":
        chromosomes = (
            read_chromosome(x, problem.vocabulary) for x in by_output(program, problem.outputs)
        )
        return Circuit(
            problem.outputs, tuple(each.tree(problem.vocabulary) for each in chromosomes)
        )
    text = program if isinstance(program, str) else "\n".join(program.lines())
    return Circuit.read(text, problem.vocabulary, problem.outputs)


def notation_of(text: str, problem: Problem) -> str:
    """chromosome or listing, if it looks like one and is no ordinary program; else program."""
    first = by_output(text, problem.outputs)[0]
    is_empty_listing = not first and problem.method == "linear"
    found = (
        "listing" if is_listing(first) or is_empty_listing else "chromosome" * is_chromosome(first)
    )
    if found:
        try:
            Tree.read(first, problem.vocabulary)
        except InputError:
            return found
    return "program"


def genomes_in(program: Model | str, problem: Problem) -> list[str]:
    """The text of each output's chromosome or listing."""
    if isinstance(program, str):
        return by_output(program, problem.outputs)
    if not program.genomes or (program.inputs, program.circuit.outputs) != (
        problem.inputs,
        problem.outputs,
    ):
        raise InputError("start_from must be a model of this method, with these inputs and outputs")
    return list(program.genomes.texts)
