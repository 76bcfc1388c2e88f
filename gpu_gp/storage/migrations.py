"""Bring the checkpoints and samples of earlier releases to the current form.

Version 1 stored objects by a tag and their fields' names, and operations by their bare opcodes.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any

from gpu_gp.engine.stored import require
from gpu_gp.primitives import FIRST_OPERATIONS
from gpu_gp.records import Record

FIRST_OWN_PRIMITIVE, OWN_PER_ARITY, FIRST_LEAF = 40, 8, 64  # its tokens
INSTRUCTIONS = [
    *("inc 1", "dec 1", "null 1", "abs 1", "abs 2", "add 2", "sub 2", "mul 2", "div 2"),
    *("add 3", "sub 3", "mul 3", "div 3", "set 2", "exchange 2", "noop 0", "ret 0"),
]


def from_version_1(kind: str, index: Record, array: Callable[[str], Any]) -> Record:
    """Return today's record for the index of a version 1 file. `array` loads a member by name."""
    if kind == "sample":
        return dict(_decoded(index["sample"], array))
    record = {key: _decoded(value, array) for key, value in index.items()}
    old, history, state = record["vocabulary"], record["history"], record["state"]
    vocabulary, own, used = {"inputs": old["inputs"]}, {}, Counter[int]()
    if old["encodings"]:
        primitives = {macro["name"]: macro["formula"] for macro in old["macros"]}
        vocabulary |= {"encodings": old["encodings"], "primitives": primitives}
        vocabulary |= {"registers": "integer"} if old["is_integer"] else {}
    for macro in old["macros"]:
        arity = macro["arity"]
        own[macro["name"]] = FIRST_OWN_PRIMITIVE + OWN_PER_ARITY * (arity - 1) + used[arity]
        used[arity] += 1
    operations = {name: opcode for opcode, name in enumerate(FIRST_OPERATIONS)}
    return record | {
        "vocabulary": vocabulary,
        "evaluator_seconds": 0.0,
        "tokens": {"operations": operations, "primitives": own, "first_leaf": FIRST_LEAF},
        "history": history | {"milestones": list(map(_with_best, history["milestones"]))},
        "state": state and state | state["progress"] | {"latest": _generation(state["latest"])},
    }


def _decoded(value: Any, array: Callable[[str], Any]) -> Any:
    """Decode a value. An object becomes a record with its `tag`, and a padded array its cells."""
    match value:
        case list():
            return [_decoded(x, array) if isinstance(x, dict | list) else x for x in value]
        case {"dict": entries}:
            return {key: _decoded(each, array) for key, each in entries.items()}
        case {"object": tag, "fields": entries}:
            return {"tag": tag, **_decoded({"dict": entries}, array)}
        case {"tuple": items} | {"frozenset": items} | {"items": items} | {"scalar": items}:
            return _decoded(items, array)
        case {"rows": cells, "lengths": lengths}:
            require(array(lengths).ndim == 1 and array(lengths).sum() == array(cells).size)
            return array(cells)
        case {"array": member}:
            return array(member)
    return value


def _with_best(old: Record) -> Record:
    best = [tree["tokens"] for tree in old["best"]["trees"]]
    return old | {"outputs": old["best"]["outputs"], "best": best}


def _generation(old: Record) -> Record:
    memory = old["memory"]
    if isinstance(memory, list):
        form, search = "search for each output 1", {"outputs": list(map(_generation, memory))}
    else:
        form, migrate = _SEARCHES[memory["tag"]]
        search = migrate(memory)
    statistics = [value for key, value in old["statistics"].items() if key != "tag"]
    return _with_best(old) | {"form": form, "search": search, "statistics": statistics}


def _population(old: Record) -> Record:
    return {"losses": old["losses"], "wrong": old["wrong"], **old["trees"]}


def _fixed(old: Record) -> Record:
    return _population(old["population"]) | {"counterexamples": old["refutations"]}


def _race(old: Record) -> Record:
    pace, hard = old["pace"], old["hard"] or {}
    return _population(old["finalists"]) | {
        "schedule": pace | {"penalty": pace["price"]},
        "counterexamples": old["refutations"],
        "hard_cases": hard.get("cases"),
        "missed": hard.get("missed"),
    }


def _formulas(old: Record) -> Record:
    return {
        "islands": [
            each | each["pool"] | each["pool"]["sums"] | {"weighting": None}
            for each in old["islands"]
        ],
        "current": old["current"],
        "front": [each["tree"]["tokens"] for each in old["front"]],
        "front_scores": None,
        "waited": 0,
        "reduction": [],
    }


def _gep(old: Record) -> Record:
    best, chromosome = old["best"], old["best"]["chromosome"]
    best |= chromosome["strand"]
    best |= {"weights": chromosome["weights"], "tree": [best["tree"]["tokens"]]}
    return {**old, **old["chromosomes"], **old["scores"], "best": best}


def _linear(old: Record) -> Record:
    return {**old, **old["population"], "instructions": INSTRUCTIONS}


def _rules(old: Record) -> Record:
    return {**old, **old["niches"], **old["niches"]["pool"], "counted": None}


_SEARCHES: dict[str, tuple[str, Callable[[Record], Record]]] = {
    "tree population": ("population of trees 1", _population),
    "fixed search": ("population of circuits 1", _fixed),
    "racing search": ("race 1", _race),
    "formula search": ("formula search 1", _formulas),
    "gep search": ("population of chromosomes 1", _gep),
    "linear search": ("population of listings 1", _linear),
    "rule search": ("rule search 1", _rules),
}
