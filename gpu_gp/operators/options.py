"""The options of the methods that breed trees: their functions, limits and operators."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

from gpu_gp.errors import InputError, unknown
from gpu_gp.losses import LOSS
from gpu_gp.operators.selection import SELECTIONS, Scheme
from gpu_gp.options import NAMES, Kind, Options, choice, option, or_function, weights, whole
from gpu_gp.primitives import CONSTANTS, FUNCTIONS, GATES


def _function_list(name: str, value: Any) -> tuple[str, ...]:
    """Read names, and users' own primitives as `name=formula`, whose commas are in brackets."""
    if isinstance(value, str):
        parts = [""]
        for piece in re.split("(,)", value):
            is_between = piece == "," and parts[-1].count("(") == parts[-1].count(")")
            parts[-1:] = [parts[-1], ""] if is_between else [parts[-1] + piece]
        value = [part.strip() for part in parts]
    elif isinstance(value, Iterable):
        value = [str(each) if hasattr(each, "formula") else each for each in value]
    return tuple(NAMES.convert(name, value))


FUNCTION_LIST = Kind("A,B,...", _function_list)


def check_functions(functions: tuple[str, ...]) -> None:
    """Refuse an unknown function, and a set with nothing but constants."""
    for name in functions:
        if name not in FUNCTIONS and name not in CONSTANTS and "=" not in name:
            raise unknown("function", name, [*FUNCTIONS, *CONSTANTS])
    if set(functions) <= set(CONSTANTS):
        raise InputError("functions needs at least one of those that take arguments")


def names_of(functions: tuple[str, ...]) -> tuple[str, ...]:
    """Return the names of these functions, without the formulas of the user's own."""
    return tuple(dict.fromkeys(each.partition("=")[0].strip() for each in functions))


def refuse_on_bits(functions: tuple[str, ...], others: list[str]) -> None:
    """Refuse functions on numbers, and the `others`: settings in use that need numbers."""
    names = names_of(tuple(x for x in functions if x not in (*GATES, *CONSTANTS)))
    strays = [f"function {x!r}" for x in names]
    for name in strays + others:
        raise InputError(f"{name} is for numbers, and this problem is Boolean; see task")


MUTATIONS = ("subtree", "point", "hoist", "shrink", "full", "wrap", "unwrap")
MOST_NODES_IN_ALL = 2**32
FIRST_POPULATION = 2048  # of one that adapts


@dataclass(frozen=True)
class TreeOptions(Options):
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
    selection: str | Callable[..., Any] = option(
        "tournament",
        or_function(choice(*SELECTIONS)),
        "How parents are picked. GEP has roulette or tournament.",
    )
    tournament_size: int = option(7, whole(1, 10**4), "Entrants in each tournament on loss.")
    mutation: dict[str, float] | Callable[..., Any] = option(
        "subtree=0.5,point=0.3,hoist=0.1,shrink=0.1",
        or_function(weights(*MUTATIONS)),
        f"The mix of mutations, from {', '.join(MUTATIONS)}.",
    )
    min_mutation_depth: int = option(2, whole(0, 64), "The shallowest subtree of a full mutation.")
    max_mutation_depth: int = option(4, whole(0, 64), "The deepest subtree that a mutation grows.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.functions:  # a problem with Python functions may need no others
            check_functions(self.functions)
        is_inverted = self.min_mutation_depth > self.max_mutation_depth
        if is_inverted and "min_mutation_depth" not in self.unused():
            raise InputError("min_mutation_depth is above max_mutation_depth")
        if (self.population or FIRST_POPULATION) * self.max_nodes > MOST_NODES_IN_ALL:
            raise InputError(
                f"population times max_nodes can be at most {MOST_NODES_IN_ALL:,}; lower one"
            )

    @property
    def function_names(self) -> tuple[str, ...]:
        return names_of(self.functions or ())

    @property
    def scheme(self) -> Scheme | None:
        """The built-in selection scheme, unless the user gave a function."""
        return None if callable(self.selection) else SELECTIONS[self.selection]

    def suited_to(self, problem: Any) -> Self:
        """Refuse what the problem cannot use, and on numbers fill in the default loss."""
        if problem.task == "boolean":
            refuse_on_bits(self.functions, [x for x in ("loss", "precision") if getattr(self, x)])
            return self
        if not problem.has_cases:
            if self.loss or self.precision:
                raise InputError(
                    "loss and precision are for tables, and this problem has a fitness"
                )
            return self
        return replace(self, loss=problem.checked_loss(self.loss))

    def needs(self) -> dict[str, tuple[bool, str]]:
        mix = self.mutation if isinstance(self.mutation, dict) else {}
        grows = "full" in mix or "subtree" in mix or callable(self.mutation)
        in_use = self.scheme.settings if self.scheme else ()
        needs = {
            setting: (setting in in_use, f"selection is {name}")
            for name, scheme in SELECTIONS.items()
            for setting in scheme.settings
        }
        needs["min_mutation_depth"] = "full" in mix, "mutation has full"
        needs["max_mutation_depth"] = grows, "mutation has subtree or full"
        return needs | dict.fromkeys(["loss", "precision"], (bool(self.loss), "there are numbers"))


def defaults_on_numbers(problem: Any) -> dict[str, Any]:
    """Return the options that the `auto` preset sets for trees on a table of numbers."""
    limit = max(128, 5 * len(problem.vocabulary.features))  # enough for a linear fit
    return {
        "population": None,
        "functions": problem.default_functions("auto"),
        "max_nodes": limit,
        "max_depth": limit,
        "tournament_size": 2,
        "mutation": "point=0.4,unwrap=0.3,shrink=0.1,subtree=0.1,hoist=0.1",
        "max_mutation_depth": 2,
        "stagnation": 300,
        "time_limit": 60,
    }
