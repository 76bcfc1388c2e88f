"""Score a user's own program on a problem, as `gpu-gp eval` does."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from gpu_gp.backends.choice import acquire
from gpu_gp.backends.options import Hardware
from gpu_gp.errors import InputError
from gpu_gp.losses import LOSS
from gpu_gp.methods.linear.settings import REGISTERS
from gpu_gp.models.formula import FormulaModel
from gpu_gp.models.model import BooleanModel
from gpu_gp.models.user_programs import (
    forest_for,
    loss_for,
    model_of,
    names_in,
    notation_of,
    read_program,
    with_registers,
)
from gpu_gp.operators.options import FUNCTION_LIST, TreeOptions
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.builtin import PUBLISHED
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.listing import read_listing
from gpu_gp.programs.netlist import Netlist
from gpu_gp.programs.parsing import macros_among
from gpu_gp.programs.tokens import BOOLEAN_TOKENS
from gpu_gp.programs.tree import by_output
from gpu_gp.readers.like import check_test, in_terms_of, read_like
from gpu_gp.readers.settings import Roles
from gpu_gp.readers.sources import as_problem
from gpu_gp.scores.bits import Simplification
from gpu_gp.scores.evaluation import Evaluation, Solution
from gpu_gp.scores.scoring import evaluate, on_numbers


def evaluate_program(
    source: str,
    program: str,
    functions: str | None,
    loss: str | None,
    registers: str | None,
    options: Mapping[str, Any],
) -> Evaluation:
    """Score a program's text, a file of it or a saved model on the problem `source`.

    On bits `functions` are those to simplify with, and on numbers the user's own primitives.
    """
    options = {name: value for name, value in options.items() if value is not None}
    hardware, roles = Hardware.picked(options), Roles.picked(options)
    given = read_program(program)
    if "pick" in options:
        if isinstance(given, str):
            raise InputError("pick is for a run folder or a saved model")
        given = given.pick(options["pick"])
    if isinstance(given, FormulaModel) and not registers:
        vocabulary, target = given.forest.vocabulary, (roles.target or given.outputs)[0]
        learnt = given.classes, given.notation
        if source in PUBLISHED:
            rows = PUBLISHED[source]()
        else:
            rows = read_like(source, roles, vocabulary, target, *learnt, given.outputs[1:])
        check_test(rows, vocabulary, *learnt)
        return _on_numbers(given, in_terms_of(rows, vocabulary, *learnt), loss, hardware)
    problem = as_problem(source, roles, names_in(given))
    if isinstance(given, str) and notation_of(given, problem) == "listing":
        problem = with_registers(problem, registers and REGISTERS.convert("registers", registers))
        listings = [read_listing(text) for text in by_output(given, problem.outputs)]
        return _on_numbers(model_of(listings, problem), problem, loss, hardware)
    if registers:
        raise InputError("registers is for the text of a listing")
    if isinstance(problem, BooleanProblem):
        if loss:
            raise InputError("loss is for regression and classification; see --task")
        model = BooleanModel(forest_for(problem, given))
        if isinstance(given, BooleanModel) and given.outputs == problem.outputs:
            model = replace(model, tolerance=given.tolerance)
        return _on_bits(model, problem, functions, hardware)
    own = FUNCTION_LIST.convert("functions", functions) if functions else ()
    problem = replace(problem, macros=macros_among(own))
    formula = FormulaModel.of(problem, forest_for(problem, given).trees)
    return _on_numbers(formula, problem, loss, hardware)


def _on_numbers(
    model: FormulaModel, problem: NumericProblem, loss: str | None, hardware: Hardware
) -> Evaluation:
    """Score a formula with NumPy. A backend that was asked for but cannot run is still refused."""
    if hardware.backend == "cuda" or hardware.device is not None:
        acquire(hardware, problem)
    chosen = problem.checked_loss(loss and LOSS.convert("loss", loss))
    chosen = loss_for(problem) if model.listings and not loss else chosen
    fitness = None
    if limit := problem.published.get("ferreira", {}).get("fitness_range"):
        from gpu_gp.methods.gep.scoring import fitness_of_model

        fitness = fitness_of_model(model, problem, limit, 0)
    return on_numbers(
        Solution(replace(model, uncertainty=None), chosen, fitness=fitness), problem, None, "numpy"
    )


def _on_bits(
    model: BooleanModel, problem: BooleanProblem, functions: str | None, hardware: Hardware
) -> Evaluation:
    backend, _ = acquire(hardware, problem)
    if isinstance(forest := model.forest, Netlist):
        if functions:
            raise InputError(
                "functions is for simplifying trees; run --start-from shrinks a netlist"
            )
        return evaluate(Solution(model), problem, problem, None, backend)
    tokens = {token for tree in forest.trees for token in tree.tokens}
    used = tuple(name for name, token in BOOLEAN_TOKENS.items() if token in tokens)
    allowed = used
    if functions:
        allowed = TreeOptions.checked({"functions": functions}).suited_to(problem).functions
    if missing := [name for name in used if name not in allowed]:
        raise InputError(f"the program uses {missing[0]!r}; add it to functions")
    solution = Solution(model, simplification=Simplification(problem, allowed))
    return evaluate(solution, problem, problem, None, backend)
