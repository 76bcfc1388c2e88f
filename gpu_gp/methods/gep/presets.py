"""The options that each preset sets. They depend on the problem, and on the user's own."""

from collections.abc import Mapping
from typing import Any

from gpu_gp.problems.problem import Problem
from gpu_gp.programs.karva_text import default_linking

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


def defaults_for(problem: Problem, preset: str, given: Mapping[str, Any]) -> dict[str, Any]:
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
        defaults["genes"] += given.get("linking") == "if"  # which links an odd number
        return defaults
    defaults |= FERREIRA | published
    if problem.task != "regression" or "loss" in given or given.get("gene_weights"):
        del defaults["fitness_range"]
    return defaults
