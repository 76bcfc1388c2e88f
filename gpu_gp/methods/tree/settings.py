"""The settings of tree GP, and its presets. The defaults are those of the `koza` preset."""

from dataclasses import dataclass
from typing import Any, Self

from gpu_gp.errors import InputError
from gpu_gp.operators.options import TreeOptions, defaults_on_numbers
from gpu_gp.options import FRACTION, SWITCH, choice, number, option, whole

PRESETS: dict[str, dict[str, Any]] = {
    # Koza (1992), with the operators of genoxide's mux11 example: the defaults of TreeSettings.
    "koza": {"generations": 50},
    # DEAP's eaSimple with genHalfAndHalf, cxOnePoint, mutUniform and a static limit on depth.
    "deap": {
        "population": 500,
        "functions": ("and", "or", "not", "if", "false", "true"),
        "max_depth": 5,
        "initial_trees": "random",
        "max_initial_depth": 4,
        "tournament_size": 3,
        "parsimony": 1.1,
        "elitism": False,
        "crossover": "uniform",
        "crossover_rate": 0.5,
        "mutation": "full",
        "generations": 25,
    },
    "auto": {
        "population": None,
        "max_nodes": 4096,
        "max_depth": 48,
        "max_initial_depth": 4,
        "scoring": "race",
        "selection": "lexicase",
        "elitism": False,
        "crossover_rate": 0.35,
        "function_point_rate": 0.7,
        "mutation_rate": 1.0,
        "mutate_crossed": False,
        "mutation": "wrap=0.6,unwrap=0.2,shrink=0.1,point=0.1",
        "stagnation": 5000,
        "time_limit": 180,
    },
}


@dataclass(frozen=True)
class TreeSettings(TreeOptions):
    initial_trees: str = option(
        "ramped",
        choice("ramped", "random"),
        "Koza's even shares of distinct trees, or DEAP's independent draws.",
    )
    min_initial_depth: int = option(2, whole(0, 64), "The shallowest depth of the first trees.")
    max_initial_depth: int = option(6, whole(0, 64), "The deepest depth of the first trees.")
    scoring: str = option(
        "fixed",
        choice("fixed", "race"),
        "Score all trees on the same cases, or race them on fresh samples.",
    )
    sample_size: int | None = option(
        None, whole(64, 2**24), "Cases in a race's last round. Default: it adapts."
    )
    parsimony: float = option(
        1.4,
        number(1, 2)._replace(metavar="D"),
        "The smaller of two tournament winners breeds with probability D/2.",
    )
    lexicase_steps: int = option(200, whole(1, 10**6), "Cases that filter each lexicase pick.")
    front_runner_rate: float = option(
        0.4, FRACTION, "In a race with lexicase, the share of parents drawn from the first four."
    )
    semantic_mutation: bool = option(
        True, SWITCH, "In a race, the winner's subtrees give way to the best small expressions."
    )
    elitism: bool = option(True, SWITCH, "The best tree survives each generation.")
    crossover: str = option(
        "koza",
        choice("koza", "uniform"),
        "Points that favour functions and keep the limits, or any below the root, as in DEAP.",
    )
    crossover_rate: float = option(0.9, FRACTION, "The share of children that have two parents.")
    function_point_rate: float = option(
        0.9, FRACTION, "The share of crossover points that are function nodes."
    )
    mutation_rate: float = option(
        0.1, FRACTION, "The share of children that mutate; in GEP, of symbols."
    )
    mutate_crossed: bool = option(True, SWITCH, "Children of a crossover may mutate too.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_initial_depth > self.max_initial_depth:
            raise InputError(
                f"min_initial_depth is {self.min_initial_depth}, "
                f"above max_initial_depth of {self.max_initial_depth}"
            )
        if self.population is None and self.scoring == "fixed":
            raise InputError("scoring is fixed, so population cannot adapt; give it a number")

    def suited_to(self, problem: Any) -> Self:
        if problem.task != "boolean" and self.scoring == "race":
            raise InputError("scoring race is for Boolean problems")
        return super().suited_to(problem)

    def needs(self) -> dict[str, tuple[bool, str]]:
        is_race = self.scoring == "race"
        return super().needs() | {
            "front_runner_rate": (
                is_race and self.selection == "lexicase",
                "scoring is race and selection is lexicase",
            ),
            "semantic_mutation": (is_race, "scoring is race"),
            "sample_size": (is_race, "scoring is race"),
            "function_point_rate": (self.crossover == "koza", "crossover is koza"),
        }


def defaults_for(problem: Any, preset: str) -> dict[str, Any]:
    """Return the options that a preset sets. On numbers it has other functions than on bits."""
    functions = {"functions": problem.default_functions(preset)}
    if problem.task == "boolean":
        return functions | PRESETS[preset]
    return (defaults_on_numbers(problem) if preset == "auto" else PRESETS[preset]) | functions
