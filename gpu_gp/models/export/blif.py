"""The Berkeley Logic Interchange Format."""

from functools import cache
from itertools import combinations, product

from gpu_gp.models.export._gates import Gate, caption, port_names, wire
from gpu_gp.models.model import BooleanModel

IS_NETLIST = True


def render(model: BooleanModel, module: str = "model") -> list[str]:
    inputs, outputs, prefix = port_names(model.forest)
    false, true = f"{prefix}false", f"{prefix}true"
    gates, roots = wire(model.forest, [false, true, *inputs], prefix)
    used = {*roots, *(operand for gate in gates for operand in gate.operands)}
    lines = [f"# {caption(model)}", f".model {module}"]
    lines += [f".inputs {' '.join(inputs)}", f".outputs {' '.join(outputs)}"]
    lines += [f".names {false}"] if false in used else []
    lines += [f".names {true}", "1"] if true in used else []
    for gate in gates:
        lines += _table(gate)
    for name, root in zip(outputs, roots, strict=True):
        lines += [f".names {root} {name}", "1 1"]
    return [*lines, ".end"]


def _table(gate: Gate) -> list[str]:
    """Write a gate as a cover of the rows that give 1. A signal read twice gets one column."""
    signals = list(dict.fromkeys(gate.operands))
    ones = frozenset(
        "".join(map(str, bits))
        for bits in product((0, 1), repeat=len(signals))
        if gate.operation.apply(*(bits[signals.index(each)] for each in gate.operands)) & 1
    )
    rows = [f"{cube} 1" for cube in _minimal_cover(ones, len(signals))]
    return [f".names {' '.join(signals)} {gate.name}", *(rows or ["-" * len(signals) + " 0"])]


@cache
def _minimal_cover(ones: frozenset[str], inputs: int) -> tuple[str, ...]:
    """Find the fewest cubes, with the fewest literals, by trying all sets of a gate's cubes."""
    cubes = [cube for cube in map("".join, product("-10", repeat=inputs)) if _rows(cube) <= ones]
    covers = (
        cover
        for size in range(len(ones) + 1)
        for cover in combinations(cubes, size)
        if set().union(*map(_rows, cover)) == ones
    )
    return min(covers, key=lambda cover: (len(cover), -"".join(cover).count("-")))


def _rows(cube: str) -> set[str]:
    return set(map("".join, product(*(bit.replace("-", "01") for bit in cube))))
