"""The settings of tree GP, and its presets. The defaults are those of the `koza` preset."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any, Self

from gpu_gp.errors import InputError
from gpu_gp.operators.options import TreeOptions, defaults_on_numbers
from gpu_gp.options import (
    FRACTION,
    SWITCH,
    Kind,
    choice,
    instance,
    number,
    option,
    or_function,
    refusal,
    whole,
)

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


# A race breeds only a few finalists, and formulas are sums of trees, so these need plain trees.
FOR_PLAIN_TREES = {"survival", "islands", "adfs", "start_population", "epsilon", "downsample"}
MOST_PYTHON_DEPTH = 90  # Python compiles no deeper nesting of lazy arguments
WITH_DEFINITIONS = {"elitism": True, "max_nodes": 256, "max_depth": 17}
OWN_FITNESS = {"population": 1000, "max_initial_depth": 4, "mutation_rate": 0.2, "generations": 50}


def needs_plain_trees(given: Mapping[str, Any], is_boolean: bool) -> bool:
    schemes = ["nsga2"] if is_boolean else ["nsga2", "lexicase"]
    is_own = given.get("selection") in schemes or (
        callable(given.get("crossover")) and not is_boolean
    )
    return is_own or not FOR_PLAIN_TREES.isdisjoint(given)


def _arities(name: str, value: Any) -> tuple[int, ...]:
    parts = value if isinstance(value, list | tuple) else str(value).split(",")
    if not 1 <= len(parts) <= 4:
        raise refusal(name, "one to four numbers of arguments", value)
    return tuple(whole(1, 3).convert(name, each) for each in parts)


def read_programs(name: str, value: Any) -> tuple[str, ...]:
    """Read a population, a file of one, or a list of trees or their texts."""
    if isinstance(value, str | PathLike):
        from gpu_gp.readers.files import read_text

        value = list(filter(str.strip, read_text(value).split("\n")))
    value = value.texts() if hasattr(value, "texts") else value
    if not isinstance(value, Iterable) or not (texts := tuple(map(str, value))):
        raise refusal(name, "a population, a file or a list of programs", value)
    return texts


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
    crossover: str | Callable[..., Any] = option(
        "koza",
        or_function(choice("koza", "uniform")),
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
    epsilon: float | None = option(
        None, number(0), "On numbers, lexicase passes errors this near the best. Default: adapts."
    )
    downsample: float | None = option(
        None,
        number(1e-9, 1)._replace(metavar="FRACTION"),
        "On numbers, the share of the cases that lexicase sees. Default: up to 1,024.",
    )
    survival: Callable[..., Any] | None = option(
        None,
        instance("FUNCTION", "a function", Callable),  # type: ignore[arg-type]
        "From Python, your own choice of the next generation among parents and children.",
    )
    islands: int | None = option(None, whole(2, 10**4), "Split the population into this many.")
    migrants: int = option(5, whole(0), "The best trees that each island sends to the next.")
    migration_interval: int = option(10, whole(1), "The generations between migrations.")
    adfs: tuple[int, ...] | None = option(
        None,
        Kind("N,N,...", _arities),
        "The numbers of arguments of each tree's automatically defined functions, such as 2,3.",
    )
    start_population: tuple[str, ...] | None = option(
        None, Kind("FILE", read_programs), "Start from these programs, with one on each line."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_initial_depth > self.max_initial_depth:
            raise InputError(
                f"min_initial_depth is {self.min_initial_depth}, "
                f"above max_initial_depth of {self.max_initial_depth}"
            )
        if self.population is None and self.scoring == "fixed":
            raise InputError("scoring is fixed, so population cannot adapt; give it a number")
        if self.scoring == "race" and needs_plain_trees(self._in_use(), True):
            raise InputError(
                "islands, adfs, survival, nsga2 and start_population need scoring fixed"
            )
        if self.islands and (self.population or 0) < 2 * self.islands * max(1, self.migrants):
            raise InputError("each island needs at least twice as many trees as it has migrants")
        if len(self.start_population or ()) > (self.population or 0):
            raise InputError("start_population has more programs than population allows")
        if self.adfs and (
            self.start_population or callable(self.mutation) or callable(self.crossover)
        ):
            raise InputError(
                "adfs take no start_population, and no mutation or crossover of your own"
            )

    def _in_use(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def suited_to(self, problem: Any) -> Self:
        if problem.task != "boolean" and self.scoring == "race":
            raise InputError("scoring race is for Boolean problems")
        if problem.task == "boolean" and (self.epsilon is not None or self.downsample):
            raise InputError("epsilon and downsample are for numbers, and this problem is Boolean")
        if (self.adfs or self.start_population) and len(problem.outputs) > 1:
            raise InputError("adfs and start_population are for a problem with one output")
        if self.adfs and (problem.task == "fitness" or getattr(problem, "wide", None)):
            raise InputError("adfs are for tables, and Boolean problems of up to 20 inputs")
        if problem.task == "fitness" and self.max_depth > MOST_PYTHON_DEPTH:
            raise InputError(f"under a fitness, max_depth can be at most {MOST_PYTHON_DEPTH}")
        return super().suited_to(problem)

    def needs(self) -> dict[str, tuple[bool, str]]:
        is_race, needs = self.scoring == "race", super().needs()
        unset = FOR_PLAIN_TREES - self._in_use().keys()
        return (
            needs
            | dict.fromkeys(unset, (False, "it is given"))
            | {
                "front_runner_rate": (
                    is_race and self.selection == "lexicase",
                    "scoring is race and selection is lexicase",
                ),
                "semantic_mutation": (is_race, "scoring is race"),
                "sample_size": (is_race, "scoring is race"),
                "function_point_rate": (self.crossover == "koza", "crossover is koza"),
                "migrants": (bool(self.islands), "there are islands"),
                "migration_interval": (bool(self.islands), "there are islands"),
            }
        )


def defaults_for(problem: Any, preset: str) -> dict[str, Any]:
    """Return the options that a preset sets. On numbers it has other functions than on bits."""
    functions = {"functions": problem.default_functions(preset)}
    if problem.task == "boolean":
        return functions | PRESETS[preset]
    if problem.task == "fitness":
        preset_options = OWN_FITNESS if preset == "auto" else PRESETS[preset]
        return preset_options | {"functions": ",".join(functions["functions"]) or None}
    return (defaults_on_numbers(problem) if preset == "auto" else PRESETS[preset]) | functions
