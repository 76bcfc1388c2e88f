"""`--method gep`.

Gene expression programming for a whole problem.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from gpu_gp.backends.base import Backend
from gpu_gp.engine.loop import Generation, Search
from gpu_gp.engine.outputs import together
from gpu_gp.engine.stop import StopRules
from gpu_gp.errors import InputError
from gpu_gp.fitting.objective import Objective
from gpu_gp.methods.base import Method, Request, refuse_unused
from gpu_gp.methods.gep.scoring import OnBits, OnNumbers, Scorer
from gpu_gp.methods.gep.search import GepSearch
from gpu_gp.methods.gep.settings import GepSettings, defaults_for
from gpu_gp.methods.gep.variation import Breeder
from gpu_gp.models.model import BooleanModel, FormulaModel
from gpu_gp.models.model_file import Genomes
from gpu_gp.models.user_programs import genomes_in
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.karva import Chromosomes
from gpu_gp.programs.own_primitive import macros_among
from gpu_gp.programs.text.karva import linking_token, read_chromosome, write_chromosome
from gpu_gp.programs.tokens import FIRST_LEAF
from gpu_gp.programs.tree import Forest
from gpu_gp.scores.bits import Simplification
from gpu_gp.scores.evaluation import Conclusion, Trial, of_forest, of_formulas
from gpu_gp.scores.numbers import Fit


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


@dataclass(frozen=True)
class GepMethod(Method):
    gep: GepSettings
    start_from: list[str] | None

    name = "gep"

    @classmethod
    def prepared(cls, problem: AnyProblem, request: Request) -> Self:
        options = defaults_for(problem, request.preset, request.options) | dict(request.options)
        gep = GepSettings(**GepSettings.among(options)).suited_to(problem.task)
        if isinstance(problem, NumericProblem):
            gep = replace(gep, loss=problem.checked_loss(gep.loss))
            problem = replace(problem, macros=macros_among(gep.functions))
        refuse_unused(gep.unused(), request)
        linking_token(gep.linking, gep.genes, problem.vocabulary)
        start = None if request.start_from is None else genomes_in(request.start_from, problem)
        starting_strands(start, gep, problem)
        return cls(problem, request.preset, gep, start)

    def default_stops(self) -> dict[str, Any]:
        return StopRules.among(defaults_for(self.problem, self.preset, {}))

    @property
    def polishes(self) -> bool:
        return self.gep.gene_weights

    def settings(self) -> dict[str, Any]:
        return self._settings(self.gep, self.start_from, self.gep.unused())

    def summary(self) -> str:
        gep = self.gep
        shape = (
            f"{gep.population:,} chromosomes of {gep.genes} genes with heads of {gep.head_length}"
        )
        return f"{shape}, of {', '.join(gep.function_names)}"

    def search(self, trial: Trial) -> Search[Any]:
        _, training, _, backend, threads, seed = trial
        return gep_search(training, self.gep, self.start_from, backend, threads, seed)

    def conclude(
        self, trial: Trial, last: Generation[Any], finished: list[Any], seconds: float
    ) -> Conclusion:
        training, gep, is_published = trial.training, self.gep, self.preset != "auto"
        if gep.max_nodes and any(len(each.tree) > gep.max_nodes for each in finished):
            raise InputError(f"no chromosome kept within {gep.max_nodes} nodes; raise max_nodes")
        forest = Forest(training.outputs, tuple(each.tree for each in finished))
        texts = (write_chromosome(each.chromosome, training.vocabulary) for each in finished)
        genomes = Genomes("chromosome", tuple(texts))
        if isinstance(training, NumericProblem):
            model = FormulaModel(forest, training.target, training.classes, genomes=genomes)
            verdict, _, test = of_formulas(trial, model, gep.loss)
            assert isinstance(verdict, Fit)
            verdict = verdict.with_fitness(training, gep.fitness_range, gep.fitness_precision)
            return Conclusion(verdict, model, test)
        simplification = Simplification(training, (*gep.functions, gep.linking), None, seconds)
        new_model = partial(BooleanModel, genomes=genomes)
        if is_published:
            return of_forest(trial, forest, new_model, simplification)
        return of_forest(trial, simplification.of(forest), new_model)


METHOD = GepMethod
