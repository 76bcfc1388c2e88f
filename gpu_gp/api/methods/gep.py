"""`--method gep`."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from gpu_gp.api.conclusion import Conclusion, Trial, of_circuit, of_formulas
from gpu_gp.api.fit import Fit
from gpu_gp.api.methods.base import Method, Request, refuse_unused
from gpu_gp.api.model import BooleanModel, FormulaModel
from gpu_gp.api.user_programs import genomes_in
from gpu_gp.api.verdict import Simplification
from gpu_gp.engine.loop import Generation, Search
from gpu_gp.engine.stop import StopRules
from gpu_gp.errors import InputError
from gpu_gp.export.stored import Genomes
from gpu_gp.methods.gep.method import gep_search, starting_strands
from gpu_gp.methods.gep.presets import defaults_for
from gpu_gp.methods.gep.settings import GepSettings
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.problems.splits import AnyProblem
from gpu_gp.programs.circuit import Circuit
from gpu_gp.programs.karva_text import linking_token, write_chromosome
from gpu_gp.programs.own_primitive import macros_among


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
        circuit = Circuit(training.outputs, tuple(each.tree for each in finished))
        texts = (write_chromosome(each.chromosome, training.vocabulary) for each in finished)
        genomes = Genomes("chromosome", tuple(texts))
        if isinstance(training, NumericProblem):
            model = FormulaModel(circuit, training.target, training.classes, genomes=genomes)
            verdict, _, test = of_formulas(trial, model, gep.loss)
            assert isinstance(verdict, Fit)
            verdict = verdict.with_fitness(training, gep.fitness_range, gep.fitness_precision)
            return Conclusion(verdict, model, test)
        simplification = Simplification(training, (*gep.functions, gep.linking), None, seconds)
        new_model = partial(BooleanModel, genomes=genomes)
        if is_published:
            return of_circuit(trial, circuit, new_model, simplification)
        return of_circuit(trial, simplification.of(circuit), new_model)


METHOD = GepMethod
