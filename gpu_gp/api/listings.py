"""What running and judging a register machine's programs share."""

from collections.abc import Sequence
from dataclasses import replace

from gpu_gp.api.model import FormulaModel
from gpu_gp.errors import InputError
from gpu_gp.export.stored import Genomes
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.problem import Problem
from gpu_gp.programs.circuit import Circuit
from gpu_gp.programs.integers import LARGEST_CELL, are_whole
from gpu_gp.programs.listing import Listing
from gpu_gp.programs.unfolding import unfold


def with_registers(problem: Problem, registers: str | None) -> NumericProblem:
    """By default integer ones, for a regression on nothing but whole numbers."""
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


def loss_for(problem: NumericProblem) -> str:
    return "log_loss" if problem.classes else "sse"


def model_of(listings: Sequence[Listing], problem: NumericProblem) -> FormulaModel:
    circuit = Circuit(problem.outputs, tuple(unfold(each, problem.vocabulary) for each in listings))
    genomes = Genomes("listing", tuple(map(str, listings)))
    return FormulaModel(circuit, problem.target, problem.classes, genomes=genomes)
