"""The methods by name. Importing this is quick, since a method's own code loads on first use.

A method is a folder here, whose `method.py` has a subclass of `Method` called `METHOD`, and one
entry of `METHODS`.
"""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, NamedTuple

from gpu_gp.errors import InputError
from gpu_gp.methods.circuit.settings import CircuitSettings
from gpu_gp.methods.formula.settings import FormulaSettings
from gpu_gp.methods.gep.settings import GepSettings
from gpu_gp.methods.linear.settings import LinearSettings
from gpu_gp.methods.rules.settings import RuleSettings
from gpu_gp.methods.tree.settings import TreeSettings, needs_plain_trees
from gpu_gp.options import Options


class Registration(NamedTuple):
    """What the command line must know of a method before its code is loaded."""

    settings: type[Options]
    heading: str  # of its options in `--help`
    presets: tuple[str, ...] = ()  # the published ones; every method has `auto` too
    prefers_classes: bool = False  # then a target of a few numbers is no regression


METHODS = {
    "tree": Registration(TreeSettings, "Tree GP and formulas", ("koza", "deap")),
    "formula": Registration(FormulaSettings, "Formulas"),
    "gep": Registration(GepSettings, "Gene expression programming", ("ferreira",)),
    "linear": Registration(LinearSettings, "Linear GP", ("parrot",)),
    "rules": Registration(RuleSettings, "Rules", prefers_classes=True),
    "circuit": Registration(CircuitSettings, "Circuits"),
}
PRESET_METHODS = {preset: name for name, each in METHODS.items() for preset in each.presets}
CIRCUITS_OWN = set(CircuitSettings.names()).difference(TreeSettings.names())
FOR_TREES = {"rows", "holdout", "population", *TreeSettings.names()} - {"functions", "max_depth"}


def default_method(problem: Any, given: Mapping[str, Any]) -> str:
    """Return the problem's method, unless the options ask for circuits, or for tree GP."""
    if given.keys() & CIRCUITS_OWN:
        return "circuit"
    if problem.method != "circuit":
        return str(problem.method)
    suits = not given.keys() & FOR_TREES and _method("circuit").is_default_for(problem, given)
    return "circuit" if suits else "tree"


def _method(name: str) -> Any:
    return import_module(f"gpu_gp.methods.{name}.method").METHOD


def prepared(
    name: str, problem: Any, preset: str, start_from: Any, given: Mapping[str, Any]
) -> Any:
    """Set the named method up for a problem, with those of the `given` options that are its own.

    Tree GP's `auto` on numbers is the formula search, unless `scoring` asks for plain trees.
    """
    given, scoring = dict(given), given.get("scoring", "fit" if preset == "auto" else None)
    if not problem.has_cases and name != "tree":
        raise InputError(f"a fitness of your own is for method tree, not {name}")
    is_plain = not problem.has_cases or needs_plain_trees(given, problem.task == "boolean")
    if name == "tree" and is_plain and "scoring" not in given:
        scoring = given["scoring"] = "fixed"
    if name == "tree" and problem.task != "boolean" and scoring == "fit":
        name, preset = "formula", "auto"
        given.pop("scoring", None)
    own = METHODS[name].settings.among(given)
    for option in (x for x in given if x not in own):
        if owners := [other for other, each in METHODS.items() if option in each.settings.names()]:
            is_plain = name == "formula" and "tree" in owners
            hint = "; plain trees need scoring fixed" if is_plain else ""
            raise InputError(f"{option} is for method {' or '.join(owners)}, not {name}{hint}")
    return _method(name).prepared(problem, preset, start_from, own)
