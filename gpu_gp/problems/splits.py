"""Problems made of some of another's cases: rows to learn from, and rows to test on."""

from dataclasses import replace

import numpy as np

from gpu_gp.errors import InputError
from gpu_gp.names import match_names
from gpu_gp.problems.cases import Cases, to_bits
from gpu_gp.problems.problem import Problem

MOST_SAMPLED_BITS = 2**32


def _sample_of(problem: Problem, rows: Cases) -> Problem:
    return replace(problem, source=rows, is_sample=True, is_provable=False)


def random_rows(
    problem: Problem, count: int, rng: np.random.Generator
) -> tuple[Problem, Problem | None]:
    """The rows to learn from, and what to test on: a table's other rows, or a whole definition.

    Listed rows are drawn without replacement, and a definition's cases with it.
    """
    source = problem.source
    most = source.size if isinstance(source, Cases) else MOST_SAMPLED_BITS // len(problem.inputs)
    if count > most:
        raise InputError(f"rows is {count:,}, but {problem.name} can give at most {most:,}")
    if not isinstance(source, Cases):
        return _sample_of(problem, source.sample(count, range(len(problem.outputs)), rng)), problem
    drawn, rest = map(source.take, np.split(rng.permutation(most), [count]))
    return _sample_of(problem, drawn), _sample_of(problem, rest) if rest.size else None


def hold_out(problem: Problem, share: float, rng: np.random.Generator) -> tuple[Problem, Problem]:
    """The rows to learn from and the rest, each with the same mix of outputs."""
    if problem.wide:
        raise InputError(f"{problem.name} has too many cases to hold some out; use rows instead")
    cases = problem.cases
    count = round(share * cases.size)
    if not 0 < count < cases.size:
        raise InputError(f"a holdout of {share:g} leaves no rows on one side, of {cases.size:,}")
    by_outputs = np.lexsort([rng.random(cases.size), *to_bits(cases.targets, cases.size)])
    held = ((np.arange(count) + rng.random()) * cases.size / count).astype(np.intp)
    kept = np.delete(by_outputs, held)
    return _sample_of(problem, cases.take(kept)), _sample_of(problem, cases.take(by_outputs[held]))


def aligned(test: Problem, problem: Problem) -> Problem:
    """`test`'s cases, with the columns of `problem`, matched by name."""
    inputs = match_names(problem.inputs, test.inputs, f"input in {test.name} called")
    outputs = [0]
    if len(problem.outputs) > 1 or len(test.outputs) > 1:
        outputs = match_names(problem.outputs, test.outputs, f"output in {test.name} called")
    leaves, targets, care, size = test.cases
    leaves = leaves[[0, 1, *(2 + at for at in inputs)]]
    return _sample_of(problem, Cases(leaves, targets[outputs], care[outputs], size))
