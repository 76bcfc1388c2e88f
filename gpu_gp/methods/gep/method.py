"""`--method gep`: set up gene expression programming, and make a model of its result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Search
from gpu_gp.engine.outputs import together
from gpu_gp.engine.stop import StopRules
from gpu_gp.errors import InputError
from gpu_gp.fitting.objective import Objective
from gpu_gp.methods.base import Method, boolean_solution, refuse_unused
from gpu_gp.methods.gep.scoring import (
    Champion,
    OnBits,
    OnNumbers,
    Scorer,
    Weighted,
    fitness_of_model,
)
from gpu_gp.methods.gep.search import GepSearch
from gpu_gp.methods.gep.settings import GepSettings, defaults_for
from gpu_gp.methods.gep.variation import Breeder
from gpu_gp.models.formula import FormulaModel
from gpu_gp.models.model import BooleanModel, Genomes, Model
from gpu_gp.models.user_programs import genomes_in
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.karva import Chromosomes, linking_token, read_chromosome, write_chromosome
from gpu_gp.programs.parsing import macros_among
from gpu_gp.programs.tokens import FIRST_LEAF
from gpu_gp.programs.tree import Forest
from gpu_gp.records import Record
from gpu_gp.scores.bits import Simplification
from gpu_gp.scores.evaluation import Solution


class GepMethod(Method[GepSettings, Champion]):
    name = "gep"

    @classmethod
    def prepared(
        cls, problem: AnyProblem, preset: str, start_from: Model | str | None, given: Record
    ) -> Self:
        options = defaults_for(problem, preset, given) | given
        settings = GepSettings.picked(options).suited_to(problem.task)
        if isinstance(problem, NumericProblem):
            settings = replace(settings, loss=problem.checked_loss(settings.loss))
            problem = replace(problem, macros=macros_among(settings.functions))
        refuse_unused(settings, given, preset)
        linking_token(settings.linking, settings.genes, problem.vocabulary)
        texts = None if start_from is None else genomes_in(start_from, problem)
        _starting_chromosomes(texts, settings, problem)
        stops = StopRules.among(defaults_for(problem, preset, {}))
        return cls(problem, preset, settings, texts, stops)

    @property
    def polishes(self) -> bool:
        return self.settings.gene_weights

    def summary(self) -> str:
        settings = self.settings
        genes = f"{settings.genes} genes with heads of {settings.head_length}"
        functions = ", ".join(settings.function_names)
        return f"{settings.population:,} chromosomes of {genes}, of {functions}"

    def search(
        self, training: AnyProblem, backend: Backend, threads: int, seed: int
    ) -> Search[Any, Champion]:
        settings, searches = self.settings, []
        breeder = Breeder(settings, training.vocabulary)
        for output, start in enumerate(_starting_chromosomes(self.start_from, settings, training)):
            scorer = _scorer(training, output, settings, backend, threads)
            name = training.outputs[output]
            searches.append(GepSearch(name, output, settings, breeder, scorer, start, seed))
        return together(searches)

    def solution(self, training: Any, found: list[Champion], seconds: float) -> Solution:
        settings, trees = self.settings, tuple(each.tree for each in found)
        if (most := settings.max_nodes) and max(map(len, trees)) > most:
            raise InputError(f"no chromosome kept within {most} nodes; raise max_nodes")
        texts = (write_chromosome(each.chromosome, training.vocabulary) for each in found)
        genomes = Genomes("chromosome", tuple(texts))
        if training.task == "boolean":
            how = Simplification(training, (*settings.functions, settings.linking), None, seconds)
            bits = BooleanModel(Forest(training.outputs, trees), genomes=genomes)
            return boolean_solution(bits, how, self.preset)
        model, fitness = FormulaModel.of(training, trees, genomes=genomes), None
        if limit := settings.fitness_range:
            fitness = fitness_of_model(model, training, limit, settings.fitness_precision)
        return Solution(model, settings.loss, fitness=fitness)


METHOD = GepMethod


def _scorer(
    problem: AnyProblem, output: int, settings: GepSettings, backend: Backend, threads: int
) -> Scorer:
    linking = linking_token(settings.linking, settings.genes, problem.vocabulary)
    if not isinstance(problem, NumericProblem):
        return OnBits(problem, output, linking, backend, threads)
    objective = Objective.of(settings.loss, problem, output)
    kind = Weighted if settings.gene_weights else OnNumbers
    return kind(objective, settings, linking, backend, threads)


def _starting_chromosomes(
    texts: Sequence[str] | None, settings: GepSettings, problem: AnyProblem
) -> list[Chromosomes | None]:
    """Read each output's chromosome to start from. Refuse one that the run could not breed."""
    if texts is None:
        return [None] * len(problem.outputs)
    breeder, vocabulary = Breeder(settings, problem.vocabulary), problem.vocabulary
    strands: list[Chromosomes | None] = []
    for strand, linking, _ in (read_chromosome(text, vocabulary) for text in texts):
        symbols = strand.genes[0, :, : strand.length]
        shape = *symbols.shape, strand.genes.shape[2]
        is_alike = shape == (settings.genes, breeder.length, breeder.width)
        if not is_alike or (symbols[:, settings.head_length :] < FIRST_LEAF).any():
            raise InputError("start_from must have the run's genes, head_length and constants")
        has_other_linking = linking != vocabulary.functions[settings.linking]
        if has_other_linking or not np.isin(symbols, breeder.symbols).all():
            raise InputError("start_from must keep to the run's functions and linking")
        strands.append(strand)
    return strands
