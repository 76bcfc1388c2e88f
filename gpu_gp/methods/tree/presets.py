"""Each preset, as the options that it sets."""

from typing import Any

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
