"""Turn a user's program, as text, a file or a saved model, into a model for a problem."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gpu_gp.errors import InputError, brief
from gpu_gp.losses import LOG_LOSS, SSE, Loss
from gpu_gp.models.formula import FormulaModel
from gpu_gp.models.model import BooleanModel, Genomes, Model
from gpu_gp.models.model_file import load
from gpu_gp.names import match_names
from gpu_gp.problems.definition import Reference
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import BaseProblem
from gpu_gp.programs.computing import LARGEST_CELL, are_whole
from gpu_gp.programs.karva import is_chromosome, read_chromosome
from gpu_gp.programs.listing import Listing, is_listing, unfold
from gpu_gp.programs.netlist import Netlist
from gpu_gp.programs.parsing import words_of
from gpu_gp.programs.tree import Forest, Tree, by_output
from gpu_gp.programs.vocabulary import spell, unspell
from gpu_gp.programs.wiring import Wiring, has_inner_signals, read_netlist
from gpu_gp.readers.files import circuit_format, read_text
from gpu_gp.readers.netlists import read_circuit
from gpu_gp.readers.pla import numbered

_PATH_LIKE = re.compile(r"[^(\"=*^]*(\.[A-Za-z]\w*|/)|(\.{0,2}|~)/[^(\"=*^]*")


def read_program(given: object) -> Model | str:
    """Return the model or the program text that the user gave or named.

    Text that names no file is itself the program, unless only a path could look like it.
    """
    if isinstance(given, Model | Tree):
        return given if isinstance(given, Model) else str(given)
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"a program is text, a file, a model or a tree, not {brief(given)}")
    # Unlike Path's, these take text that is too long for a file name.
    exists, is_folder = os.path.exists(given), os.path.isdir(given)  # noqa: PTH110, PTH112
    if isinstance(given, str) and not exists:
        if is_chromosome(given) and re.search(r"[\n?]|\d +-?\d", given):
            return given
        if not _PATH_LIKE.fullmatch(given[:4096]):
            return given
    if not is_folder and circuit_format(given) in ("aiger", "blif", "verilog"):
        source = read_circuit(given).source
        assert isinstance(source, Reference)
        return BooleanModel(source.netlist, ((0, 1),) * len(source.netlist.outputs))
    if is_folder or Path(given).suffix.lower() == ".json":
        return load(given)
    return read_text(given)


def names_in(program: Model | str) -> set[str]:
    """Return the names that a program may use as inputs, so that no such column is left out."""
    if isinstance(program, Model):
        return set(program.inputs)
    names = set()
    for word in set(words_of(program)):
        with suppress(InputError):
            names.add(unspell(word))
    return names


def forest_for(problem: BaseProblem, program: Model | Forest | str) -> Forest:
    """Read a program over a problem's names. Inputs and outputs are matched by name."""
    vocabulary, outputs = problem.vocabulary, problem.outputs
    if not isinstance(program, str):
        forest = program.forest if isinstance(program, Model) else program
        if isinstance(forest, Netlist) and not vocabulary.is_numeric:
            return _renamed(forest, problem)
        for tree in forest.trees:
            tree.check_names_in(vocabulary)
        pairs = zip(forest.outputs, forest.trees, strict=True)
        program = "\n".join(f"{spell(name)} = {tree}" for name, tree in pairs)
    elif has_inner_signals(program, vocabulary):
        return read_netlist(program, vocabulary, outputs)
    elif notation_of(program, problem) == "chromosome":
        chromosomes = (read_chromosome(text, vocabulary) for text in by_output(program, outputs))
        return Forest(outputs, tuple(each.tree(vocabulary) for each in chromosomes))
    return Forest.read(program, vocabulary, outputs)


def _renamed(netlist: Netlist, problem: BaseProblem) -> Netlist:
    """Match a netlist's ports with a problem's by name; or by place, if one side has no names."""
    wiring, used = Wiring(problem.inputs), {x for _, each in netlist.gates for x in each}
    inputs = wiring.inputs
    if not _go_by_place(netlist.inputs, problem.inputs):
        names = [x for at, x in enumerate(netlist.inputs, 2) if at in used or at in netlist.roots]
        places = dict(zip(names, match_names(names, problem.inputs, "input"), strict=True))
        inputs = [inputs[places.get(name, 0)] for name in netlist.inputs]
    roots = wiring.copy(netlist, inputs)
    if not (
        _go_by_place(netlist.outputs, problem.outputs) or len(roots) == len(problem.outputs) == 1
    ):
        roots = [
            roots[at] for at in match_names(problem.outputs, netlist.outputs, "program for output")
        ]
    return wiring.netlist(problem.outputs, roots, netlist.has_free_inverters)


def _go_by_place(names: tuple[str, ...], others: tuple[str, ...]) -> bool:
    stand_ins = [numbered(letter, len(names)) for letter in "xz"]
    is_unnamed = names in stand_ins or others in stand_ins
    return is_unnamed and len(names) == len(others) and set(names).isdisjoint(others)


def notation_of(text: str, problem: BaseProblem) -> str:
    """Say whether text is a `listing`, a `chromosome` or an ordinary `program`."""
    if has_inner_signals(text, problem.vocabulary):
        return "program"
    first = by_output(text, problem.outputs)[0]
    looks_linear = is_listing(first) or (not first and problem.method == "linear")
    if looks_linear or is_chromosome(first):
        try:
            Tree.read(first, problem.vocabulary)
        except InputError:
            return "listing" if looks_linear else "chromosome"
    return "program"


def genomes_in(program: Model | str, problem: BaseProblem) -> list[str]:
    """Return the text of each output's chromosome or listing."""
    if isinstance(program, str):
        return by_output(program, problem.outputs)
    is_alike = program.inputs == problem.inputs and program.forest.outputs == problem.outputs
    if not (program.genomes and is_alike):
        raise InputError("start_from must be a model of this method, with these inputs and outputs")
    for tree in program.forest.trees:
        tree.check_names_in(problem.vocabulary)
    return list(program.genomes.texts)


def with_registers(problem: BaseProblem, registers: str | None) -> NumericProblem:
    """Set a problem's type of registers: by default integer, for a regression on whole numbers."""
    if not isinstance(problem, NumericProblem):
        raise InputError(
            f"a register machine needs numbers, and {problem.name} is Boolean; see task"
        )
    columns = [problem.answers, *(cells.values for cells in problem.cells)]
    is_whole = not problem.classes and all((each % 1 == 0).all() for each in columns)
    if registers == "integer" and not is_whole:
        raise InputError("integer registers are for a regression on whole numbers, with no gaps")
    if registers != "real" and is_whole and not all(are_whole(each).all() for each in columns):
        raise InputError(
            f"a whole number beyond {LARGEST_CELL:,} cannot be read exactly; set registers to real"
        )
    return replace(problem, is_integer=is_whole and registers != "real")


def loss_for(problem: NumericProblem) -> Loss:
    """Return the loss of a register machine's programs on this problem."""
    return LOG_LOSS if problem.classes else SSE


def model_of(listings: Sequence[Listing], problem: NumericProblem) -> FormulaModel:
    """Make a model of a listing for each output."""
    trees = (unfold(each, problem.vocabulary) for each in listings)
    return FormulaModel.of(problem, trees, genomes=Genomes("listing", tuple(map(str, listings))))
