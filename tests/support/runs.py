"""A small run of each kind of search, and what must be equal in two that are the same."""

import json
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"
PENDULUM, GENOTYPES = str(EXAMPLES / "pendulum.csv"), str(EXAMPLES / "genotypes.csv")

SEARCHES = {
    "fixed": ("mux11", {"population": 60}),
    "lexicase": ("mux11", {"population": 60, "selection": "lexicase"}),
    "race": ("mux37", {"population": 100}),
    "outputs": (
        str(EXAMPLES / "adder.csv"),
        {"target": ["sum", "carry"], "functions": "and", "method": "tree"},
    ),
    "circuit": (str(EXAMPLES / "adder.csv"), {"target": ["sum", "carry"], "gates": "aig"}),
    "plain-numbers": ("sunspots", {"preset": "koza", "population": 40}),
    "formula": ("sunspots", {"method": "tree", "population": 40, "max_nodes": 15}),
    "classes": (GENOTYPES, {"population": 40, "max_nodes": 15, "holdout": 0.3}),
    "gep": ("sunspots", {"population": 20}),
    "gep-auto": ("sunspots", {"preset": "auto", "population": 20}),
    "gep-bits": ("mux11", {"method": "gep", "population": 20}),
    "linear": ("register-sum", {"population": 40, "fights": 50}),
    "linear-auto": (PENDULUM, {"method": "linear", "population": 40, "fights": 50}),
    "rule-list": ("mux20", {"method": "rules", "rows": 200, "population": 50}),
    "rule-vote": (GENOTYPES, {"method": "rules", "population": 50}),
}
UNTIMED = {"seconds": 0, "evaluator_seconds": 0}


def essence(result):
    history = [
        (x.generation, x.evaluations, x.loss, x.program, x.population) for x in result.history
    ]
    return (
        result.as_dict() | UNTIMED | {"backend": ""},
        json.loads(result.model.to_json()),
        history,
    )


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
