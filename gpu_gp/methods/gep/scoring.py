"""Ways to score chromosomes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.base import Backend
from gpu_gp.fitting.objective import Objective, values_in_batches
from gpu_gp.methods.gep.settings import GepSettings
from gpu_gp.models.model import Model
from gpu_gp.native.compiler import compiled
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.cases import Cases
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.karva import Chromosome, Chromosomes, express
from gpu_gp.programs.numeric import pack_numeric
from gpu_gp.programs.pack import pack
from gpu_gp.programs.packed import Programs
from gpu_gp.programs.tree import Tree

ROUNDING = 1e-11  # a relative error, in percent, that is only float64's


class Scores(NamedTuple):
    costs: Numbers  # lower is better; infinite for an invalid chromosome
    fitness: Numbers  # each one's slice of the roulette wheel
    sizes: NDArray[np.int32]


class Champion(NamedTuple):
    chromosome: Chromosome
    tree: Tree
    loss: float
    cost: float


class Scorer(ABC):
    least_progress = 0.0  # in cost

    @abstractmethod
    def scores(self, chromosomes: Chromosomes) -> Scores: ...

    @abstractmethod
    def champion(self, chromosomes: Chromosomes, scores: Scores, row: int) -> Champion: ...

    @abstractmethod
    def is_perfect(self, best: Champion, idle: int) -> bool:
        """`idle` generations after it was found."""

    def polished(self, best: Champion) -> Champion:
        return best

    def constant(self, strand: Chromosomes) -> Champion | None:
        """Make a chromosome predict its class's share of the rows, if it has weights for that."""
        return None


@dataclass(frozen=True)
class OnBits(Scorer):
    """Fitness is the cases right."""

    problem: BooleanProblem
    output: int
    linking: int
    backend: Backend
    threads: int

    def is_perfect(self, best: Champion, idle: int) -> bool:
        return best.loss <= self.problem.unavoidable_errors[self.output]

    def scores(self, chromosomes: Chromosomes) -> Scores:
        trees = express(chromosomes, self.linking, "uint16").trees
        errors = self.backend.errors(pack(trees, self.threads), self._cases).astype(np.float64)
        return Scores(errors, self._cared - errors, trees.sizes)

    def champion(self, chromosomes: Chromosomes, scores: Scores, row: int) -> Champion:
        chromosome = Chromosome(chromosomes.only(row), self.linking)
        errors = int(self._cared - scores.fitness[row])
        return Champion(
            chromosome, chromosome.tree(self.problem.vocabulary), errors, float(scores.costs[row])
        )

    @cached_property
    def _cases(self) -> Cases:
        return self.problem.cases.of_output(self.output)

    @cached_property
    def _cared(self) -> int:
        return self._cases.cared


@dataclass(frozen=True)
class OnNumbers(Scorer):
    """Fitness is Ferreira's, if there is a range for it, and else 1 / (1 + loss)."""

    objective: Objective
    settings: GepSettings
    linking: int
    backend: Backend
    threads: int

    def is_perfect(self, best: Champion, idle: int) -> bool:
        return best.cost == 0 or best.loss <= self.objective.least

    def scores(self, chromosomes: Chromosomes) -> Scores:
        trees = express(chromosomes, self.linking, "uint64").trees
        programs = pack_numeric(trees, self.objective.problem.vocabulary, self.threads)
        if self.settings.fitness_range:
            fitness = self._fitness(programs)
            costs = np.where(fitness < 0, np.inf, self._highest - fitness)
            return Scores(costs, np.maximum(fitness, 0), trees.sizes)
        losses = self.objective.losses(programs, self._rows, self.backend, heeds_time=True)
        return Scores(losses, 1 / (1 + losses), trees.sizes)

    def champion(self, chromosomes: Chromosomes, scores: Scores, row: int) -> Champion:
        return champion_of(
            Chromosome(chromosomes.only(row), self.linking),
            self.objective,
            float(scores.costs[row]),
        )

    def _fitness(self, programs: Programs) -> Numbers:
        batches = values_in_batches(programs, self._rows, self.backend)
        limits = self.settings.fitness_range or 0, self.settings.fitness_precision
        found = [fitness_of(values, self.objective.problem, *limits) for values in batches]
        return found[0] if len(found) == 1 else np.concatenate(found)

    @cached_property
    def _highest(self) -> float:
        problem = self.objective.problem
        return float(
            fitness_of(problem.answers[None], problem, self.settings.fitness_range or 0, 0)[0]
        )

    @cached_property
    def _rows(self) -> Rows:
        objective = self.objective
        return objective.problem.rows(objective.built_in, "float64", [objective.output])


def champion_of(chromosome: Chromosome, objective: Objective, cost: float) -> Champion:
    tree = chromosome.tree(objective.problem.vocabulary)
    return Champion(chromosome, tree, objective.of_tree(tree), cost)


def fitness_of(
    outputs: Numbers, problem: NumericProblem, limit: float, precision: float
) -> Numbers:
    """Ferreira's, for each row of outputs; -1 where one is not finite."""
    fitness = np.empty(len(outputs))
    targets, weights = np.ascontiguousarray(problem.answers), np.ascontiguousarray(problem.weights)
    _relative_fitness(outputs, targets, weights, float(limit), max(precision, ROUNDING), fitness)
    return fitness


def fitness_of_model(
    model: Model, problem: NumericProblem, limit: float, precision: float
) -> float:
    """Return Ferreira's fitness of a finished model, which is 0 if it is invalid."""
    (fitness,) = fitness_of(problem.features.outputs(model.forest), problem, limit, precision)
    return max(0.0, float(fitness))


@compiled
def _relative_fitness(
    outputs: Numbers,
    targets: Numbers,
    weights: Numbers,
    limit: float,
    precision: float,
    fitness: Numbers,
) -> None:
    for row in range(len(outputs)):
        total, is_finite = 0.0, True
        for case in range(len(targets)):
            is_finite &= abs(outputs[row, case]) < np.inf
            error = abs(100 * (outputs[row, case] - targets[case]) / targets[case])
            if error < limit:  # never where the target is 0
                total += weights[case] * (limit - (error if error > precision else 0))
        fitness[row] = total if is_finite else -1
