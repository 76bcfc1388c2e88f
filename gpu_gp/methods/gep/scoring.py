"""Score chromosomes: on bits, on numbers, or as weighted sums of their genes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_gp.backends.base import Backend
from gpu_gp.fitting.description_length import NODE_PENALTY, DescriptionLength
from gpu_gp.fitting.fitter import FitOptions, Fitter
from gpu_gp.fitting.noise import Likelihood
from gpu_gp.fitting.objective import Objective, values_in_batches
from gpu_gp.fitting.samples import Samples
from gpu_gp.fitting.sums import TERM_NODES, Sums, pack_sums
from gpu_gp.methods.gep.settings import GepSettings
from gpu_gp.models.model import Model
from gpu_gp.native.compiler import compiled
from gpu_gp.primitives import ADD
from gpu_gp.problems.boolean import BooleanProblem
from gpu_gp.problems.cases import Cases
from gpu_gp.problems.features import Numbers, Rows
from gpu_gp.problems.numeric import NumericProblem
from gpu_gp.programs.computing import significant
from gpu_gp.programs.karva import UNLINKED, Chromosome, Chromosomes, Expressed, express
from gpu_gp.programs.numeric import pack_numeric
from gpu_gp.programs.pack import pack
from gpu_gp.programs.packed import PackedSums, Programs
from gpu_gp.programs.tokens import FIRST_NUMBER, to_number
from gpu_gp.programs.tree import Tree
from gpu_gp.simplify.algebra import simplify_formula

ROUNDING = 1e-11  # a relative error, in percent, that is only float64's
MOST_ROWS = 4096
STEPS, LAST_STEPS = 4, 30  # a quadratic loss takes one step in place of the first
DISCOUNT = 0.7  # on a node's penalty, as a weight's own three nodes count here
SETTLING = 50  # generations for which an exact fit must not have shrunk
DIGITS = 3, 4, 6, 8, 10, 12


class Scores(NamedTuple):
    costs: Numbers  # lower is better; infinite for an invalid chromosome
    fitness: Numbers  # each one's slice of the roulette wheel
    sizes: NDArray[np.int32]


class Champion(NamedTuple):
    """The best chromosome so far, with the tree that it expresses."""

    chromosome: Chromosome
    tree: Tree
    loss: float
    cost: float


class Scorer(ABC):
    """A way to score the chromosomes of one output."""

    least_progress = 0.0  # in cost

    @abstractmethod
    def scores(self, chromosomes: Chromosomes) -> Scores:
        """Score a generation."""

    @abstractmethod
    def champion(self, chromosomes: Chromosomes, scores: Scores, row: int) -> Champion:
        """Express the chromosome in this row, and score it in full."""

    @abstractmethod
    def is_perfect(self, best: Champion, idle: int) -> bool:
        """Say whether the search can stop, `idle` generations after `best` was found."""

    def polished(self, best: Champion) -> Champion:
        """Return the final form of the best chromosome."""
        return best

    def constant(self, strand: Chromosomes) -> Champion | None:
        """Make a chromosome predict its class's share of the rows, if it has weights for that."""
        return None


@dataclass(frozen=True)
class OnBits(Scorer):
    """Scores Boolean chromosomes, whose fitness is the number of cases that they get right."""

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
        tree = chromosome.tree(self.problem.vocabulary)
        return Champion(chromosome, tree, errors, float(scores.costs[row]))

    @cached_property
    def _cases(self) -> Cases:
        return self.problem.cases.of_output(self.output)

    @cached_property
    def _cared(self) -> int:
        return self._cases.cared


@dataclass(frozen=True)
class OnNumbers(Scorer):
    """Scores formulas by Ferreira's fitness if there is a range for it, or by 1 / (1 + loss)."""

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
        chromosome = Chromosome(chromosomes.only(row), self.linking)
        return champion_of(chromosome, self.objective, float(scores.costs[row]))

    def _fitness(self, programs: Programs) -> Numbers:
        batches = values_in_batches(programs, self._rows, self.backend)
        limits = self.settings.fitness_range or 0, self.settings.fitness_precision
        found = [fitness_of(values, self.objective.problem, *limits) for values in batches]
        return found[0] if len(found) == 1 else np.concatenate(found)

    @cached_property
    def _highest(self) -> float:
        problem, limit = self.objective.problem, self.settings.fitness_range or 0
        return float(fitness_of(problem.answers[None], problem, limit, 0)[0])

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
    """Return Ferreira's fitness of each row of outputs, or -1 where an output is not finite."""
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


@dataclass(frozen=True)
class Weighted(OnNumbers):
    """Scores a weighted sum of the genes by its description length.

    The weights and the constants are fitted, and the constants are written back to their genes.
    """

    least_progress = 0.05

    def is_perfect(self, best: Champion, idle: int) -> bool:
        """Stop at an exact fit, but give it some generations to shrink."""
        return best.loss <= self.objective.least and idle >= SETTLING

    def scores(self, chromosomes: Chromosomes) -> Scores:
        sums, expressed = _sums(chromosomes)
        steps = 1 if self._samples.loss.is_quadratic else STEPS
        scores = self._fitted(sums, self._lowered(sums), steps)
        _write_back(expressed, chromosomes)
        return scores

    def champion(self, chromosomes: Chromosomes, scores: Scores, row: int) -> Champion:
        """Fit the weights once more, since two question marks may share a constant."""
        sums, _ = _sums(strand := chromosomes.only(row))
        cost = float(self._fitted(sums, self._lowered(sums).frozen(), LAST_STEPS).costs[0])
        weights = np.nan_to_num(sums.weights[0], nan=0, posinf=0, neginf=0)
        return champion_of(Chromosome(strand, ADD, tuple(weights.tolist())), self.objective, cost)

    def constant(self, strand: Chromosomes) -> Champion:
        weights = (self.objective.prior_log_odds(), *[0.0] * self.settings.genes)
        return champion_of(Chromosome(strand, ADD, weights), self.objective, np.inf)

    def _fitted(self, sums: Sums, packed: PackedSums, steps: int) -> Scores:
        likelihood, mdl = self._likelihood, self._mdl
        rows = self._samples.rows(MOST_ROWS)
        share, amount = likelihood.savings(NODE_PENALTY)
        options = FitOptions(steps, 1e-4, share, amount + self.objective.least / 100)
        self._fitter.fit_in_place(sums, packed, rows, options)
        losses = self._fitter.losses(self._lowered(sums), rows)
        is_used = sums.weights[:, 1:] != 0
        sizes = (1 + ((np.diff(sums.ends) + TERM_NODES) * is_used).sum(axis=1)).astype(np.int32)
        numbers = 1 + ((1 + packed.free) * is_used).sum(axis=1)
        crowding = likelihood.size / np.maximum(likelihood.size - numbers - 1, 1)
        costs = likelihood.nll(losses) + DISCOUNT * NODE_PENALTY * sizes * crowding
        costs += np.where(losses > likelihood.least, mdl.surcharges(sums, likelihood.size)[1], 0)
        costs[~np.isfinite(costs) | (sizes > (self.settings.max_nodes or np.inf))] = np.inf
        ranks = costs.argsort(kind="stable").argsort()
        return Scores(costs, (len(ranks) - ranks) * (costs < np.inf), sizes)

    def polished(self, best: Champion) -> Champion:
        best = self._rounded(best)
        return best._replace(tree=simplify_formula(best.tree, self.settings.function_names))

    def _rounded(self, best: Champion) -> Champion:
        """Round the weights and the constants to the fewest digits that fit about as well."""
        share, amount = self._likelihood.savings(0.01)
        bar, old = max(best.loss * (1 + share) + amount, self.objective.least), best.chromosome
        for digits in DIGITS:
            shorten = np.vectorize(partial(significant, digits=digits), [float])
            strand = old.strand._replace(constants=shorten(old.strand.constants))
            intercept, *weights = shorten(old.weights).tolist()
            for first in 0.0, intercept:
                rounded = Chromosome(strand, ADD, (first, *weights))
                if (found := champion_of(rounded, self.objective, best.cost)).loss <= bar:
                    return found
        return best

    def _lowered(self, sums: Sums) -> PackedSums:
        return pack_sums(sums, self.objective.problem.vocabulary, self.threads)

    @cached_property
    def _samples(self) -> Samples:
        return Samples(self.objective)

    @cached_property
    def _mdl(self) -> DescriptionLength:
        """Prices poles, but no finite range: a gene cannot be pruned back into it."""
        return replace(DescriptionLength.of(self._samples), span=np.inf)

    @cached_property
    def _likelihood(self) -> Likelihood:
        samples, least = self._samples, self.objective.least
        size = samples.effective_size * min(1, MOST_ROWS / samples.size)
        return Likelihood(samples.loss, size, least)

    @cached_property
    def _fitter(self) -> Fitter:
        return Fitter(self.objective.problem.vocabulary, self.backend, self.threads)


def _sums(chromosomes: Chromosomes) -> tuple[Sums, Expressed]:
    expressed, (count, genes, _) = express(chromosomes, UNLINKED, "uint64"), chromosomes.genes.shape
    counts, weights = np.full(count, genes, np.int32), np.zeros((count, genes + 1))
    return Sums(expressed.trees.tokens, expressed.ends, counts, weights), expressed


@compiled
def _write_back(expressed: Expressed, chromosomes: Chromosomes) -> None:
    """Copy the fitted numbers of the expressed trees to their genes' constants."""
    tokens, ends = expressed.trees.tokens, expressed.ends
    for row in range(len(tokens)):
        for gene in range(ends.shape[1] - 1):
            for at in range(ends[row, gene], ends[row, gene + 1]):
                if tokens[row, at] >= np.uint64(FIRST_NUMBER):
                    digit = expressed.digits[row, at]
                    chromosomes.constants[row, gene, digit] = to_number(tokens[row, at])
