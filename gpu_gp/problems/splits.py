"""Split a problem's cases into rows to learn from and rows to test on."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gpu_gp.errors import InputError
from gpu_gp.names import match_names
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.cases import Cases, to_bits
from gpu_gp.problems.definition import Definition
from gpu_gp.problems.numeric import NumericProblem

MOST_SAMPLED_BITS = 2**32
AnyProblem = BooleanProblem | NumericProblem


def _sample_of(problem: BooleanProblem, rows: Cases) -> BooleanProblem:
    return replace(problem, source=rows, is_sample=True, is_provable=False)


def _part(problem: AnyProblem, rows: NDArray[np.intp]) -> AnyProblem:
    if isinstance(problem, NumericProblem):
        return problem.take(rows)
    return _sample_of(problem, problem.cases.take(rows))


def random_rows(
    problem: AnyProblem, count: int, rng: np.random.Generator
) -> tuple[AnyProblem, AnyProblem | None]:
    """Draw `count` rows to learn from. Test on a table's other rows, or on a whole definition.

    Listed rows are drawn without replacement, and a definition's cases with it.
    """
    if isinstance(problem, BooleanProblem) and isinstance(problem.source, Definition):
        _check_count(problem, count, MOST_SAMPLED_BITS // len(problem.inputs))
        drawn = problem.source.sample(count, range(len(problem.outputs)), rng)
        return _sample_of(problem, drawn), problem
    _check_count(problem, count, problem.size)
    first, rest = np.split(rng.permutation(problem.size), [count])
    return _part(problem, first), _part(problem, rest) if rest.size else None


def _check_count(problem: AnyProblem, count: int, most: int) -> None:
    if count > most:
        raise InputError(f"rows is {count:,}, but {problem.name} can give at most {most:,}")


def hold_out(
    problem: AnyProblem, share: float, rng: np.random.Generator
) -> tuple[AnyProblem, AnyProblem]:
    """Split off a share of the rows to test on, stratified by the outputs."""
    size = problem.size
    if isinstance(problem, NumericProblem):
        outputs = [problem.answers]
    elif problem.wide:
        raise InputError(f"{problem.name} has too many cases to hold some out; use rows instead")
    else:
        outputs = list(to_bits(problem.cases.targets, size).astype(np.float64))
    count = round(share * size)
    if not 0 < count < size:
        raise InputError(f"a holdout of {share:g} leaves no rows on one side, of {size:,}")
    by_outputs = np.lexsort([rng.random(size), *outputs])
    held = ((np.arange(count) + rng.random()) * size / count).astype(np.intp)
    return _part(problem, np.delete(by_outputs, held)), _part(problem, by_outputs[held])


def aligned(test: BooleanProblem, problem: BooleanProblem) -> BooleanProblem:
    """Return the cases of `test` with the columns of `problem`, which are matched by name."""
    inputs = match_names(problem.inputs, test.inputs, f"input in {test.name} called")
    outputs = [0]
    if len(problem.outputs) > 1 or len(test.outputs) > 1:
        outputs = match_names(problem.outputs, test.outputs, f"output in {test.name} called")
    leaves, targets, care, size = test.cases
    leaves = leaves[[0, 1, *(2 + at for at in inputs)]]
    return _sample_of(problem, Cases(leaves, targets[outputs], care[outputs], size))
