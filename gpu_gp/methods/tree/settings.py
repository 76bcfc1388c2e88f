"""The settings of tree GP. Their defaults are those of the `koza` preset.

Each preset, as the options that it sets.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from gpu_gp.errors import InputError
from gpu_gp.methods.options import FUNCTION_LIST, LOSS, check_functions, names_of, refuse_on_bits
from gpu_gp.options import (
    FRACTION,
    SWITCH,
    Options,
    choice,
    number,
    option,
    or_function,
    weights,
    whole,
)
from gpu_gp.primitives import CONSTANTS, FUNCTIONS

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


def on_numbers(preset: str, features: int) -> dict[str, Any]:
    """A published preset keeps its setting, but not its Boolean functions."""
    if preset != "auto":
        return {name: value for name, value in PRESETS[preset].items() if name != "functions"}
    room = max(128, 5 * features)  # for a linear fit
    return {
        "population": None,
        "max_nodes": room,
        "max_depth": room,
        "scoring": "fit",
        "tournament_size": 2,
        "mutation": "point=0.4,unwrap=0.3,shrink=0.1,subtree=0.1,hoist=0.1",
        "max_mutation_depth": 2,
        "stagnation": 300,
        "time_limit": 60,
    }


MUTATIONS = ("subtree", "point", "hoist", "shrink", "full", "wrap", "unwrap")
PLAIN_TREES_ONLY = (
    *("initial_trees", "min_initial_depth", "max_initial_depth", "parsimony", "elitism"),
    *("crossover", "crossover_rate", "function_point_rate", "mutation_rate", "mutate_crossed"),
)
MOST_NODES_IN_ALL = 2**32
FIRST_POPULATION = 2048  # of one that adapts


@dataclass(frozen=True)
class TreeSettings(Options):
    population: int | None = option(4000, whole(2, 10**7), "Individuals in each generation.")
    functions: tuple[str, ...] = option(
        None,
        FUNCTION_LIST,
        f"From {', '.join([*FUNCTIONS, *CONSTANTS])}; or NAME=FORMULA. Default: the problem's.",
    )
    loss: Any = option(None, LOSS, "On numbers. Default: mse, or log_loss for classes.")
    precision: str | None = option(
        None, choice("float32", "float64"), "Of a search on numbers. Default: what the data need."
    )
    max_nodes: int = option(1024, whole(1, 10**6), "The most nodes in a tree.")
    max_depth: int = option(17, whole(0, 10**6), "The deepest tree; a lone leaf has depth 0.")
    initial_trees: str = option(
        "ramped",
        choice("ramped", "random"),
        "Koza's even shares of distinct trees, or DEAP's independent draws.",
    )
    min_initial_depth: int = option(2, whole(0, 64), "The shallowest depth of the first trees.")
    max_initial_depth: int = option(6, whole(0, 64), "The deepest depth of the first trees.")
    scoring: str = option(
        "fixed",
        choice("fixed", "race", "fit"),
        "Score all trees on the same cases, race them on fresh samples, or fit them as sums.",
    )
    sample_size: int | None = option(
        None, whole(64, 2**24), "Cases in a race's last round. Default: it adapts."
    )
    selection: str | Callable[..., Any] = option(
        "tournament",
        or_function(choice("tournament", "lexicase")),
        "How parents are picked. GEP has roulette or tournament.",
    )
    tournament_size: int = option(7, whole(1, 10**4), "Entrants in each tournament on loss.")
    parsimony: float = option(
        1.4,
        number(1, 2)._replace(metavar="D"),
        "The smaller of two tournament winners breeds with probability D/2.",
    )
    lexicase_steps: int = option(200, whole(1, 10**6), "Cases that filter each lexicase pick.")
    front_runner_rate: float = option(
        0.4, FRACTION, "In a race with lexicase, the share of parents drawn from the first four."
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
    mutation: dict[str, float] | Callable[..., Any] = option(
        "subtree=0.5,point=0.3,hoist=0.1,shrink=0.1",
        or_function(weights(*MUTATIONS)),
        f"The mix of mutations, from {', '.join(MUTATIONS)}.",
    )
    min_mutation_depth: int = option(2, whole(0, 64), "The shallowest subtree of a full mutation.")
    max_mutation_depth: int = option(4, whole(0, 64), "The deepest subtree that a mutation grows.")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_functions(self.functions)
        if self.min_initial_depth > self.max_initial_depth:
            raise InputError(
                f"min_initial_depth is {self.min_initial_depth}, "
                f"above max_initial_depth of {self.max_initial_depth}"
            )
        if "min_mutation_depth" not in self.unused() and (
            self.min_mutation_depth > self.max_mutation_depth
        ):
            raise InputError("min_mutation_depth is above max_mutation_depth")
        if self.population is None and self.scoring == "fixed":
            raise InputError("scoring is fixed, so population cannot adapt; give it a number")
        if (self.population or FIRST_POPULATION) * self.max_nodes > MOST_NODES_IN_ALL:
            raise InputError(
                f"population times max_nodes can be at most {MOST_NODES_IN_ALL:,}; lower one"
            )

    @property
    def function_names(self) -> tuple[str, ...]:
        return names_of(self.functions)

    def for_bits(self) -> Self:
        """Refuses what a Boolean problem cannot use."""
        others = [name for name in ("loss", "precision") if getattr(self, name)]
        refuse_on_bits(self.functions, others + ["scoring fit"] * (self.scoring == "fit"))
        return self

    def for_numbers(self) -> Self:
        """Refuses what a regression or classification cannot use."""
        for name, value in ("scoring", "race"), ("selection", "lexicase"):
            if getattr(self, name) == value:
                raise InputError(f"{name} {value} is for Boolean problems")
        return self

    def unused(self) -> dict[str, str]:
        """The settings that the others leave without effect, each with what it needs."""
        mix = self.mutation if isinstance(self.mutation, dict) else {}
        needs = {
            "tournament_size": (self.selection == "tournament", "selection is tournament"),
            "parsimony": (self.selection == "tournament", "selection is tournament"),
            "lexicase_steps": (self.selection == "lexicase", "selection is lexicase"),
            "front_runner_rate": (
                self.scoring == "race" and self.selection == "lexicase",
                "scoring is race and selection is lexicase",
            ),
            "sample_size": (self.scoring == "race", "scoring is race"),
            "function_point_rate": (self.crossover == "koza", "crossover is koza"),
            "min_mutation_depth": ("full" in mix, "mutation has full"),
            "max_mutation_depth": (
                "full" in mix or "subtree" in mix or callable(self.mutation),
                "mutation has subtree or full",
            ),
        }
        needs |= dict.fromkeys(["loss", "precision"], (self.loss is not None, "there are numbers"))
        if self.scoring == "fit":
            needs |= dict.fromkeys(PLAIN_TREES_ONLY, (False, "scoring is fixed"))
        return {name: condition for name, (is_met, condition) in needs.items() if not is_met}
