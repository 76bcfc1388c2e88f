"""Gene expression programming for a whole problem."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Search
from gpu_gp.errors import InputError
from gpu_gp.methods.each_output import together
from gpu_gp.methods.gep.scoring import OnBits, OnNumbers, Scorer
from gpu_gp.methods.gep.search import GepSearch
from gpu_gp.methods.gep.settings import GepSettings
from gpu_gp.methods.gep.variation import Breeder
from gpu_gp.methods.scoring import Objective
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.karva import Chromosomes
from gpu_gp.programs.karva_text import linking_token, read_chromosome
from gpu_gp.programs.tokens import FIRST_LEAF


def gep_search(
    problem: AnyProblem,
    settings: GepSettings,
    start_from: Sequence[str] | None,
    backend: Backend,
    threads: int,
    seed: int,
) -> Search[Any]:
    breeder, searches = Breeder(settings, problem.vocabulary), list[Search[Any]]()
    for output, start in enumerate(starting_strands(start_from, settings, problem)):
        scorer = _scorer(problem, output, settings, backend, threads)
        searches.append(
            GepSearch(problem.outputs[output], output, settings, breeder, scorer, start, seed)
        )
    return together(searches)


def _scorer(
    problem: AnyProblem, output: int, settings: GepSettings, backend: Backend, threads: int
) -> Scorer:
    linking = linking_token(settings.linking, settings.genes, problem.vocabulary)
    if not isinstance(problem, NumericProblem):
        return OnBits(problem, output, linking, backend, threads)
    objective = Objective.of(settings.loss, problem, output)
    if not settings.gene_weights:
        return OnNumbers(objective, settings, linking, backend, threads)
    from gpu_gp.methods.gep.weighting import Weighted

    return Weighted(objective, settings, backend, threads)


def starting_strands(
    texts: Sequence[str] | None, settings: GepSettings, problem: AnyProblem
) -> list[Chromosomes | None]:
    """For each output. One that the run could not have bred is refused."""
    if texts is None:
        return [None] * len(problem.outputs)
    breeder, vocabulary = Breeder(settings, problem.vocabulary), problem.vocabulary
    strands: list[Chromosomes | None] = []
    for strand, linking, _ in (read_chromosome(text, vocabulary) for text in texts):
        symbols = strand.genes[0, :, : strand.length]
        is_alike = (*symbols.shape, strand.genes.shape[2]) == (
            settings.genes,
            breeder.length,
            breeder.width,
        )
        if not is_alike or (symbols[:, settings.head_length :] < FIRST_LEAF).any():
            raise InputError("start_from must have the run's genes, head_length and constants")
        if (
            linking != vocabulary.functions[settings.linking]
            or not np.isin(symbols, breeder.symbols).all()
        ):
            raise InputError("start_from must keep to the run's functions and linking")
        strands.append(strand)
    return strands
