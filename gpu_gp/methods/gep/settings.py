"""The settings and presets of gene expression programming, whose defaults are `ferreira`'s."""

# `--help` needs only the options, and does not wait for this.
__lazy_modules__ = ["gpu_gp.programs.karva"]

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from gpu_gp.errors import InputError
from gpu_gp.losses import LOSS
from gpu_gp.operators.options import FUNCTION_LIST, check_functions, names_of, refuse_on_bits
from gpu_gp.options import FRACTION, SWITCH, Options, choice, instance, number, option, whole
from gpu_gp.programs.karva import default_linking

FERREIRA = {"fitness_range": 100, "generations": 1000}
AUTO = {
    "population": 500,
    "head_length": 5,
    "genes": 8,
    "function_rate": 0.4,
    "selection": "tournament",
    "mutation_rate": 0.02,
    "restart_after": 100,
    "stagnation": 500,
    "time_limit": 60,
}
AUTO_ON_BITS = AUTO | {
    "population": 1000,
    "head_length": 15,
    "genes": 4,
    "function_rate": 0.5,
    "mutation_rate": 0.01,
    "restart_after": 500,
    "stagnation": 2000,
}


def defaults_for(problem: Any, preset: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that a preset sets for this problem, given the user's own."""
    published, is_boolean = problem.published.get("ferreira", {}), problem.task == "boolean"
    usual = problem.default_functions("auto")
    usual = ("add", "sub", "mul", "div") if preset == "ferreira" and not is_boolean else usual
    defaults: dict[str, Any] = {
        "functions": published.get("functions", usual),
        "constants": not is_boolean,
    }
    defaults["linking"] = default_linking(problem.vocabulary)
    if preset == "auto":
        is_sum = given.get("linking", defaults["linking"]) == "add" and "fitness_range" not in given
        defaults["gene_weights"] = is_sum and not callable(given.get("loss"))
        defaults |= AUTO_ON_BITS if is_boolean else AUTO
        defaults["genes"] += 1 if given.get("linking") == "if" else 0  # it links an odd number
        return defaults
    defaults |= FERREIRA | published
    if problem.task != "regression" or "loss" in given or given.get("gene_weights"):
        del defaults["fitness_range"]
    return defaults


MOST_SYMBOLS, MOST_WEIGHTED_GENES = 2**28, 31
CONSTANT = number(-1e100, 1e100)
CONSTANTS_ONLY = (
    *("min_constant", "max_constant", "whole_constants"),
    *("dc_transposition_rate", "constant_mutation_rate"),
)


@dataclass(frozen=True)
class GepSettings(Options):
    population: int = option(100, whole(2, 10**7), "Chromosomes in each generation.")
    functions: tuple[str, ...] = option(None, FUNCTION_LIST, "As for trees.")
    loss: Any = option(None, LOSS, "As for trees.")
    max_nodes: int | None = option(None, whole(1, 10**6), "The most that a chromosome expresses.")
    head_length: int = option(7, whole(1, 1000), "Symbols in a gene's head.")
    genes: int = option(3, whole(1, 1000), "Genes in a chromosome.")
    linking: str = option(
        None,
        instance("FUNCTION", "a function's name", str),
        "What joins the genes. Default: add, or on bits or.",
    )
    gene_weights: bool = option(False, SWITCH, "Fit a weight to each gene, and tune its constants.")
    function_rate: float | None = option(
        None, FRACTION, "The share of functions among a head's draws. Default: all symbols alike."
    )
    constants: bool = option(True, SWITCH, "Genes have a Dc domain, and ten constants each.")
    min_constant: float = option(-1, CONSTANT, "The least that a constant is drawn as.")
    max_constant: float = option(1, CONSTANT, "The most.")
    whole_constants: bool = option(False, SWITCH, "Constants are drawn as whole numbers.")
    fitness_range: float | None = option(
        None, number(1e-100, 1e100), "Score each case by this, less its relative error in percent."
    )
    fitness_precision: float = option(0, number(0), "A relative error up to this counts as none.")
    selection: str = option("roulette", choice("roulette", "tournament"), "How parents are picked.")
    tournament_size: int = option(4, whole(1, 10**4), "Entrants in each tournament.")
    mutation_rate: float = option(0.044, FRACTION, "The share of symbols that are drawn again.")
    constant_mutation_rate: float = option(0.01, FRACTION, "The share of constants drawn again.")
    one_point_rate: float = option(0.3, FRACTION, "The share of pairs that recombine at a point.")
    two_point_rate: float = option(0.3, FRACTION, "The share that swap what is between two.")
    gene_recombination_rate: float = option(0.1, FRACTION, "The share that swap a gene.")
    is_transposition_rate: float = option(
        0.1, FRACTION, "The share of children in which 1 to 3 symbols are copied into a head."
    )
    ris_transposition_rate: float = option(0.1, FRACTION, "The same, from a function to a root.")
    gene_transposition_rate: float = option(0.1, FRACTION, "The share that move a gene up front.")
    dc_transposition_rate: float = option(0.1, FRACTION, "The share that copy 1 to 3 digits.")
    restart_after: int | None = option(
        None, whole(1), "Start afresh after this many generations in which the population stalls."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_functions(self.functions)
        can_be_weighted = self.linking == "add" and not (self.fitness_range or callable(self.loss))
        if self.gene_weights and not can_be_weighted:
            raise InputError(
                "gene_weights needs linking by add, a built-in loss and no fitness_range"
            )
        if self.min_constant > self.max_constant:
            raise InputError("min_constant is above max_constant")
        if self.whole_constants and self.min_constant % 1 + self.max_constant % 1:
            raise InputError("whole_constants needs a whole min_constant and max_constant")
        if self.population * self.genes * (5 * self.head_length + 40) > MOST_SYMBOLS:
            raise InputError("population, genes and head_length are too large together; lower one")
        if self.gene_weights and self.genes > MOST_WEIGHTED_GENES:
            raise InputError(f"gene_weights is for at most {MOST_WEIGHTED_GENES} genes")

    @property
    def function_names(self) -> tuple[str, ...]:
        return names_of(self.functions)

    def suited_to(self, task: str) -> Self:
        """Refuse the settings that a problem with this task cannot use."""
        if task == "boolean":
            others = "loss", "constants", "gene_weights", "fitness_range"
            refuse_on_bits(self.functions, [name for name in others if getattr(self, name)])
        if task == "classification" and self.fitness_range:
            raise InputError("fitness_range is for a regression")
        return self

    def needs(self) -> dict[str, tuple[bool, str]]:
        needs = dict.fromkeys(CONSTANTS_ONLY, (self.constants, "there are constants"))
        needs["tournament_size"] = self.selection == "tournament", "selection is tournament"
        needs["fitness_precision"] = bool(self.fitness_range), "there is a fitness_range"
        return needs
